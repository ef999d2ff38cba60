import json
import os
import signal
import subprocess
import sys

import pytest

from pinfold.core.errors import BadInput
from pinfold.harness import eventually
from pinfold.safeguards.mutants.declared import declared_mutants
from pinfold.tiers import load_tiers

GATES = """
LIMIT = 10

def is_eligible(source):
    '''Whether a source may be cited.'''
    if source["retracted"]:
        return False
    return True

def within_limit(count):
    return count <= LIMIT

def weakly_tested(count):
    return count > 0

def untested():
    return "nobody"
"""
TESTS = """
import subprocess, sys
from app import gates

def test_limit():
    assert gates.within_limit(10) and not gates.within_limit(11)

def test_retracted():
    assert not gates.is_eligible({"retracted": True})

def test_weak():
    gates.weakly_tested(1)

def test_child():
    script = "from app import server; assert server.guard()"
    subprocess.run([sys.executable, "-c", script], check=True)
"""
TIERS = '[tool.pinfold.tiers.unit]\npytest = "tests"\n'
PATCH = """\
--- a/src/app/gates.py
+++ b/src/app/gates.py
@@ -1,3 +1,3 @@
-LIMIT = 10
+LIMIT = 99
 
 def is_eligible(source):
"""  # noqa: W293


def declare(name, old=None, new=None, **keys):
    keys = {"name": name, "file": "src/app/gates.py", "killed_by": "unit"} | keys
    keys |= {"replace": old, "with": new} if old else {}
    return "[[tool.pinfold.mutants]]\n" + "".join(
        f"{k} = {json.dumps(v)}\n" for k, v in keys.items()
    )


@pytest.fixture
def app(project):
    project.env["PYTHONPATH"] = str(project.root / "src")  # as an editable install would
    files = {"src/app/__init__.py": "", "src/app/gates.py": GATES, "tests/test_gates.py": TESTS}
    return project.write(files | {"src/app/server.py": "def guard():\n    return True\n"})


def verdicts(project, *arguments):
    answer = project.json("mutants", *arguments)
    assert "mutants" in answer.get("data", {}), answer
    found = {one["name"]: one for one in answer["data"]["mutants"]}
    assert answer["ok"] == all(one["status"] == "killed" for one in found.values())
    return found


def snapshot(root):
    # git refreshes the dates of the objects that a copy borrows.
    paths = [path for path in [root, *root.rglob("*")] if "objects" not in path.parts]
    return {path: path.stat().st_mtime_ns for path in paths}


def test_every_verdict_is_told_apart_and_the_tree_is_never_written(app):
    server = {"file": "src/app/server.py"}
    mutants = [
        declare("same size", "count <= LIMIT", "count >= LIMIT"),
        declare("function", function="is_eligible", returns="True"),
        declare("patch", patch="limit.patch"),
        declare("in a child", "True", "None", **server),
        declare("weak test", "count > 0", "True"),
        declare("no test", "nobody", "anybody"),
        declare("gone", "if source.retracted:", "if False:"),
        declare("twice", "return count", "return 0"),
        declare("syntax", "LIMIT = 10", "LIMIT = ("),
        declare("import", "LIMIT = 10", "LIMIT = 1 / 0"),
        declare("import in a child", "def guard", "import absent\ndef guard", **server),
        declare("typo", 'if source["retracted"]', "if Flase"),
        declare("exit", "return count > 0", "import os; os._exit(0)"),
    ]
    app.write({"pyproject.toml": TIERS + "".join(mutants), "limit.patch": PATCH.encode()}).commit()
    assert app.pytest().returncode == 0  # leaves bytecode that would hide an edit of the same size
    before = snapshot(app.root)
    found = verdicts(app)
    assert snapshot(app.root) == before
    assert {
        name: (one["status"], (one["test"] or "").partition("::")[2]) for name, one in found.items()
    } == {
        "same size": ("killed", "test_limit"),
        "function": ("killed", "test_retracted"),
        "patch": ("killed", "test_limit"),
        "in a child": ("killed", "test_child"),
        **dict.fromkeys(["weak test", "no test"], ("survived", "")),
        **dict.fromkeys(["gone", "twice"], ("stale", "")),
        **dict.fromkeys(["syntax", "import", "import in a child", "typo", "exit"], ("broken", "")),
    }
    assert "+    return True" in found["weak test"]["diff"]
    assert "lines 10 and 13" in found["twice"]["detail"]
    assert [found[name]["tests_run"] for name in ("function", "weak test", "no test")] == [1, 1, 0]


def test_a_mutant_that_hangs_is_not_killed(app):
    app.write({"pyproject.toml": TIERS + declare("hang", "return count > 0", "while True: pass")})
    done = app.pinfold("mutants", "--timeout", "1s")
    assert done.returncode == 1
    assert "TIMED OUT hang" in done.stdout


def test_only_the_named_tier_can_kill_and_it_may_be_a_command(app):
    script = "from app import gates; assert not gates.within_limit(11)"
    tier = f'[tool.pinfold.tiers.script]\nrun = ["python", "-c", "{script}"]\n'
    mutants = declare("limit", "= 10", "= 11", killed_by="script")
    mutants += declare("other", function="is_eligible", returns=True, killed_by="script")
    app.write({"pyproject.toml": TIERS + tier + mutants})
    assert [one["status"] for one in verdicts(app).values()] == ["killed", "survived"]
    assert app.json("mutants", "limit")["ok"]


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({"tests/test_red.py": "def test_red(): assert False"}, "baseline_failed"),
        ({"tests/test_gates.py": "import pytest\ndef test_a(): pytest.skip()"}, "baseline_failed"),
        ({"conftest.py": "import sys; sys.path.insert(0, 'ROOT/src')"}, "copy_not_imported"),
    ],
)
def test_no_mutant_is_tried_without_a_green_baseline_in_the_copy(app, files, code):
    files = {name: text.replace("ROOT", str(app.root)) for name, text in files.items()}
    app.write(files | {"pyproject.toml": TIERS + declare("limit", "= 10", "= 11")})
    assert app.json("mutants")["error"]["code"] == code


@pytest.mark.parametrize(
    "tests",
    [
        # Fails whenever the test before it is left out.
        "seen = []\ndef test_a(): seen.append(1)\n"
        "def test_b(): gates.untested(); assert globals()['se' + 'en']",
        # Fails on its second run only, which is the mutant's.
        "def test_b():\n  gates.untested()\n  with open(COUNTER, 'a') as file:\n"
        "    file.write('x'); assert file.tell() != 2",
    ],
)
def test_a_failure_that_the_mutant_did_not_cause_kills_nothing(app, tmp_path, tests):
    head = f"from app import gates\nCOUNTER = {str(tmp_path / 'counter')!r}\n"
    settings = TIERS + declare("harmless", "nobody", "anybody")
    app.write({"tests/test_gates.py": head + tests, "pyproject.toml": settings})
    assert verdicts(app)["harmless"]["status"] == "survived"


def test_changed_lines_are_mutated_and_survivors_shown_as_diffs(app):
    app.commit().git("checkout", "-qb", "work")
    assert app.json("mutants", "--changed")["error"]["code"] == "no_mutants"
    app.write({"src/app/gates.py": GATES.replace("<= LIMIT", "<= LIMIT  # inclusive")}).commit()
    new = """
        def at_import(): return 2
        SIZE = [at_import()]
        class Box:
            @staticmethod
            def big(n): return (lambda: n > 3)()
        """
    tests = """
        from app.new import SIZE, Box
        big = Box.big
        def test_size(): assert SIZE == [2]
        def test_big(): assert big(9) and not big(3)
        def test_lazy():
            from app import lazy
            assert lazy.one() == 1
        """
    lazy = "def one(): return 1"
    app.write({"src/app/new.py": new, "src/app/lazy.py": lazy, "tests/test_new.py": tests})
    done = app.pinfold("mutants", "--changed", "--json")
    found = {one["name"]: one["status"] for one in json.loads(done.stdout)["data"]["mutants"]}
    assert {name.split()[0] for name in found} == {
        f"src/app/{place}"
        for place in ["gates.py:10", "lazy.py:1", "new.py:1", "new.py:2", "new.py:5"]
    }
    assert {name: status for name, status in found.items() if status != "killed"} == {
        "src/app/new.py:5 `3` → `4`": "survived"
    }
    assert "+    def big(n): return (lambda: n > 4)()" in done.stderr
    assert done.returncode == 1


@pytest.mark.parametrize(
    "tests",
    [
        # Each run leaves a file that must not trip the next.
        "def test_it(): open('made', 'x'); assert pair()[0] == 1",
        # The last killer goes first, where it fails for want of the test that it overtook.
        "seen = []\ndef test_a(): seen.append(pair())\n"
        "def test_b(): assert pair()[0] == seen[0][0] == 1",
    ],
    ids=["leftover", "order"],
)
def test_a_forked_mutant_is_not_killed_by_what_came_before_it(project, tests):
    files = {"lib.py": "def pair():\n    return (\n        1,\n        2,\n    )\n"}
    project.write(files | {"test_lib.py": f"from lib import pair\n{tests}\n"}).git("init", "-q")
    found = project.json("mutants", "--changed", "--jobs=1")["data"]["mutants"]
    assert [one["status"] for one in found] == ["killed", "survived"]


def test_termination_ends_the_tests_and_removes_the_copies(app, tmp_path):
    started, temporary = tmp_path / "started", tmp_path / "temporary"
    temporary.mkdir()
    hang = f"import os, time; print(os.getpid(), file=open({str(started)!r}, 'w'))"
    hang += "; time.sleep(600)"
    app.write({"pyproject.toml": TIERS + declare("hang", "return count > 0", hang)})
    command = [sys.executable, "-m", "pinfold", "mutants", "--timeout", "10m"]
    with subprocess.Popen(command, cwd=app.root, env=app.env | {"TMPDIR": str(temporary)}) as run:
        pid = eventually(lambda: int(started.read_text()), timeout=120)
        run.send_signal(signal.SIGTERM)
    assert run.returncode == 130
    assert not list(temporary.glob("pinfold-*/copy"))
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


@pytest.mark.parametrize(
    ("source", "function"),
    [
        ("def f(): return 1", "f"),
        ("def f():\r\n\t'doc'\r\n\t@staticmethod\r\n\tdef g(): pass\r\n\treturn 1", "f"),
        ("class A:\n  def f(): return 1\nclass B:\n  def f(): 'doc'\nf = B.f", "B.f"),
        ("\ufefffrom typing import overload\n@overload\ndef f(): ...\ndef f(é=1): return é", "f"),
    ],
)
def test_a_function_of_any_layout_returns_at_once(project, source, function):
    settings = TIERS + declare("m", file="a.py", function=function, returns="7")
    project.write({"a.py": source.encode(), "pyproject.toml": settings})
    [mutant] = declared_mutants(load_tiers(project.root), project.root)
    exec(mutant.files["a.py"], names := {})
    assert names["f"]() == 7


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (declare("m", "a", "b", killed_by="unti"), "Did you mean `unit`"),
        (declare("m", "a", "b", function="f"), "give `file`"),
        (declare("m", "a", "b", wiht="c"), "Did you mean `with`"),
        (declare("m", "a", "b") * 2, "name of its own"),
        (declare("m", "a", "b", file="../outside.py"), "outside the work tree"),
    ],
)
def test_a_bad_declaration_is_refused(project, settings, message):
    project.write({"pyproject.toml": TIERS + settings})
    with pytest.raises(BadInput, match=message):
        declared_mutants(load_tiers(project.root), project.root)


def test_a_test_that_only_reads_the_text_kills_nothing(project):
    shop = "def allowed(amount):\n    return amount < 100 and amount > 0  # checked\n"
    script = '"""A script."""\nfrom __future__ import annotations\nprint(1 < 2)\n'
    tests = f"""
        import subprocess, sys
        import shop

        def test_text(): assert open("shop.py").read() == {shop!r}
        def test_negative(): assert not shop.allowed(-1)
        def test_script(): assert b"True" in subprocess.check_output([sys.executable, "tool.py"])
    """
    mutants = [
        declare("unchecked", "amount < 100", "True", file="shop.py"),
        declare("checked", "amount > 0", "True", file="shop.py"),
        declare("run as a script", "1 < 2", "False", file="tool.py"),
    ]
    files = {"shop.py": shop, "tool.py": script, "tests/test_shop.py": tests}
    files |= {"conftest.py": "", "pyproject.toml": TIERS + "".join(mutants)}
    found = verdicts(project.write(files).commit())
    assert {name: (verdict["status"], verdict["test"]) for name, verdict in found.items()} == {
        "unchecked": ("survived", None),
        "checked": ("killed", "tests/test_shop.py::test_negative"),
        "run as a script": ("killed", "tests/test_shop.py::test_script"),
    }
    assert "by: tests/test_shop.py::test_text" in found["unchecked"]["detail"]


@pytest.mark.parametrize(
    "edit",
    [{"old": "'é'", "new": "'ü'"}, {"function": "café", "returns": "'ü'"}],
    ids=["text", "function"],
)
def test_a_source_is_mutated_in_the_encoding_that_it_declares(project, edit):
    source = "# coding: latin-1\ndef café(): return 'é'\n".encode("latin-1")
    project.write({"app.py": source, "pyproject.toml": TIERS + declare("m", file="app.py", **edit)})
    [mutant] = declared_mutants(load_tiers(project.root), project.root.resolve())
    names = {}
    exec(mutant.files["app.py"], names)
    assert names["café"]() == "ü"
    assert "'é'" in mutant.diff
