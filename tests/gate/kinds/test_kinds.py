"""Kinds of change that the gate must not miss. They are in the `.txt` files beside this one.

`=== name` starts a kind, which becomes a package, and `--- path` one of its files. `<<old|new>>` is
the change, and `PKG` the package's name. A file whose text is `ABSENT` does not exist. The change
breaks exactly the tests named `test_hit*`. Each kind also gets a test that must be spared: in its
`test_it.py` or, if the kind is `wide`, in a file of its own. Where `test_it.py` imports a module of
the kind, that test calls a function of the very module.

All kinds of one file share a project and its runs, and each is then judged as a test of its own.
"""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from filelock import FileLock

EDIT = re.compile(r"<<(.*?)\|(.*?)>>", re.DOTALL)
IMPORTED = re.compile(r"^from (?:\.|PKG) import (\w+)$", re.MULTILINE)
TABLES = sorted(Path(__file__).parent.glob("*.txt"))
SETTINGS = "[pytest]\naddopts = --continue-on-collection-errors --tb=no --assert=plain\n"


def read_kinds(table):
    for block in re.split(r"^=== ", table.read_text(), flags=re.MULTILINE)[1:]:
        head, *parts = re.split(r"^--- (.+)\n", block, flags=re.MULTILINE)
        name, *flags = head.split()
        files = {"__init__.py": "", **dict(zip(parts[::2], parts[1::2], strict=True))}
        spared = "test_apart.py" if "wide" in flags else "test_it.py"
        imported = IMPORTED.search(files.get(spared, ""))
        body = "pass"
        if imported and f"{imported[1]}.py" in files:
            files[f"{imported[1]}.py"] += "\ndef untouched(): return 7\n"
            body = f"assert {imported[1]}.untouched() == 7"
        files[spared] = files.get(spared, "") + f"def test_spared(): {body}\n"
        yield name, {f"{name}/{path}": text.replace("PKG", name) for path, text in files.items()}


def side(files, group):
    texts = {path: EDIT.sub(group, text) for path, text in files.items()}
    return {path: None if text.strip() == "ABSENT" else text for path, text in texts.items()}


def put(project, files):
    project.write({path: text for path, text in files.items() if text is not None})
    for path in (path for path, text in files.items() if text is None):
        (project.root / path).unlink(missing_ok=True)


def outcomes(project, *command, **env):
    """Whether each test that ran failed, by kind and name."""
    report = project.root.parent / "report.xml"
    report.unlink(missing_ok=True)
    done = project.run(*command, f"--junitxml={report}", env=env)
    assert done.returncode in (0, 1) and report.exists(), done.stdout + done.stderr
    found = {}
    for one in ElementTree.parse(report).iter("testcase"):
        kind = (one.get("classname") or one.get("name")).partition(".")[0]
        found[kind, one.get("name")] = any(part.tag in ("failure", "error") for part in one)
    assert done.returncode == any(found.values()), done.stdout
    return found


def red(found):
    return {test for test, failed in found.items() if failed}


def problems_in(project, table):
    """By kind: each test that the gate got wrong, and how."""
    kinds = dict(read_kinds(table))
    files = {path: text for kind in kinds.values() for path, text in kind.items()}
    put(project, {"pytest.ini": SETTINGS, **side(files, r"\1")})
    project.commit()
    recorded = outcomes(project, "pinfold", "gate", KIND_MODE="old")
    put(project, side(files, r"\2"))
    first = outcomes(project, "pinfold", "gate", KIND_MODE="new")
    second = outcomes(project, "pinfold", "gate", KIND_MODE="new")
    broken = red(outcomes(project, "pytest", KIND_MODE="new"))
    stated = {test for test in recorded if test[1].startswith("test_hit")}
    problems = {
        "red before the change": red(recorded),
        "breaks nothing": {(kind, "") for kind in kinds.keys() - {kind for kind, _ in broken}},
        "does not fail": stated - broken,
        "fails unstated": {test for test in broken if "test_hit" not in test[1]},
        "missed": broken - red(first),
        "green the second time": red(first) - red(second),
        "not spared": {test for test in first if test[1].startswith("test_spared")},
    }
    found = {kind: [] for kind in kinds}
    for problem, tests in problems.items():
        for kind, name in sorted(tests):
            found[kind].append(f"{name}: {problem}")
    return found


@pytest.mark.parametrize(
    ("table", "kind"),
    [(table, kind) for table in TABLES for kind, _ in read_kinds(table)],
    ids=lambda value: getattr(value, "stem", value),
)
def test_kind_is_caught(table, kind, make_project, tmp_path_factory, worker_id):
    folder = tmp_path_factory.getbasetemp()
    saved = (folder if worker_id == "master" else folder.parent) / f"kinds-{table.stem}.json"
    with FileLock(f"{saved}.lock"):
        if not saved.exists():
            saved.write_text(json.dumps(problems_in(make_project("project"), table)))
    assert json.loads(saved.read_text())[kind] == []
