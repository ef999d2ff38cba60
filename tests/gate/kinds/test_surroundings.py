"""Kinds of change that a table of texts cannot express, or that concern the whole suite."""

import os
import sqlite3
from contextlib import closing

import pytest


def failures(gate, **options):
    """The tests that ran and those that failed, in a gate that must be red."""
    data = gate(error="tests_failed", **options)
    assert "could not analyse" not in (data["full"] or "")
    names = [one["id"] for one in data["failures"]]
    return [{one.rpartition("::")[2] for one in ids} for ids in (data["selected"], names)]


def put_rows(project, count):
    with closing(sqlite3.connect(project.root / "rows.db")) as database:
        database.executescript(f"DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT {count} AS n")


def test_databases_links_and_source_read_as_text(shop_gate, project):
    tests = """
        import inspect, sqlite3
        import cart, linked

        def test_database():
            database = sqlite3.connect("file:rows.db?mode=ro", uri=True)
            assert database.execute("SELECT n FROM t").fetchall() == [(1,)]
            database.close()

        def test_link():
            assert linked.NAME == "first"

        def test_link_from_outside(tmp_path):
            (tmp_path / "words").symlink_to(__import__("os").path.abspath("words.txt"))
            assert (tmp_path / "words").read_text() == "old"

        def test_source_is_cached():
            assert inspect.getsource(cart)

        def test_source():
            assert "#" not in inspect.getsource(cart)

        def test_line():
            cart.size()
            assert cart.size.__code__.co_firstlineno == 1
    """
    project.write({"tests/test_more.py": tests, "words.txt": "old"})
    project.write({"one.py": "NAME = 'first'", "two.py": "NAME = 'the second'"})
    os.symlink("one.py", project.root / "linked.py")
    put_rows(project, 1)
    shop_gate()

    put_rows(project, 2)
    (project.root / "linked.py").unlink()
    os.symlink("two.py", project.root / "linked.py")
    project.write({"words.txt": "new"})
    shop_gate.edit("cart.py", "def size", "# A comment.\ndef size")
    ran, failed = failures(shop_gate)
    assert failed == ran - {"test_source_is_cached"}
    assert len(failed) == 5


def test_doctests_see_the_names_that_they_use(shop_gate, project):
    shop_gate.settings("addopts = '--doctest-modules --doctest-glob=*.md'")
    project.write({"limits.py": "MOST = 3", "guide.md": ">>> import limits\n>>> limits.MOST\n3\n"})
    project.write(
        {"half.py": 'def half(n):\n    """\n    >>> half(8)\n    4\n    """\n    return n // 2'}
    )
    shop_gate()
    project.write({"limits.py": "MOST = 30"})
    shop_gate.edit("half.py", "half(8)", "half(80)")
    ran, failed = failures(shop_gate)
    assert ran == failed == {"guide.md", "half.half"}


def test_same_size_and_time_and_equal_code_in_two_files(shop_gate, project):
    project.write({"cart.py": "def rate():\n    return 20\n"})
    project.write(
        {"tests/test_cart.py": "import cart\ndef test_twin():\n    assert cart.rate() == 20"}
    )
    shop_gate()
    path = project.root / "tax.py"
    status = path.stat()
    path.write_text(path.read_text().replace("20", "21"))  # its cached bytecode stays
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert failures(shop_gate) == [{"test_rate"}, {"test_rate"}]


@pytest.mark.parametrize(
    "files",
    [
        {"pytest.ini": "[pytest]\npythonpath = .\nusefixtures = missing"},
        {"conftest.py": "def pytest_runtest_call():\n    raise ValueError"},
        {
            "tests/deep/conftest.py": "import pytest\ndef pytest_collection_modifyitems(items):\n"
            "    for item in items: item.add_marker(pytest.mark.xfail(strict=True))"
        },
    ],
    ids=["settings", "hook", "hook of another folder"],
)
def test_shared_infrastructure_reaches_every_test(shop_gate, project, files):
    shop_gate()
    project.write(files)
    assert failures(shop_gate)[1] == {"test_size", "test_rate", "test_other"}


def test_installed_version_counts_and_the_projects_own_does_not(shop_gate, project, tmp_path):
    site = tmp_path / "site-packages"
    (site / "library-1.0.dist-info").mkdir(parents=True)
    (site / "shop-1.0.dist-info").mkdir()
    origin = f'{{"url": "file://{project.root}", "dir_info": {{"editable": true}}}}'
    (site / "shop-1.0.dist-info/direct_url.json").write_text(origin)
    project.env["PYTHONPATH"] = str(site)
    shop_gate()
    (site / "shop-1.0.dist-info").rename(site / "shop-1.1.dist-info")
    shop_gate.settings("[project]\nname = 'shop'\nversion = '1.1'")
    assert shop_gate.ran() == []
    (site / "library-1.0.dist-info").rename(site / "library-2.0.dist-info")
    assert "package library (1.0 → 2.0)" in shop_gate()["full"]


def test_another_editable_install_is_part_of_the_project(
    shop_gate, project, make_project, tmp_path
):
    other, info = make_project("other"), tmp_path / "site-packages/other-1.0.dist-info"
    other.write({"units.py": "def dozen():\n    return 12"})
    info.mkdir(parents=True)
    origin = f'{{"url": "file://{other.root}", "dir_info": {{"editable": true}}}}'
    (info / "direct_url.json").write_text(origin)
    project.env["PYTHONPATH"] = f"{info.parent}{os.pathsep}{other.root}"
    project.write(
        {"tests/test_units.py": "import units\ndef test_dozen(): assert units.dozen() == 12"}
    )
    shop_gate()
    other.write({"units.py": "def dozen():\n    return 13"})
    assert failures(shop_gate) == [{"test_dozen"}, {"test_dozen"}]


def test_collecting_garbage_by_hand_still_frees_what_an_import_made(shop_gate, project):
    tests = """
        import gc, weakref

        class Loop:
            pass

        HELD = [Loop()]
        HELD[0].itself = HELD[0]

        def test_freed():
            watch = weakref.ref(HELD.pop())
            gc.collect()
            assert watch() is None
    """
    project.write({"tests/test_garbage.py": tests})
    assert shop_gate()["passed"] == 4


def test_footprints_are_whole_while_finalizers_run(shop_gate, project):
    many = "".join(f"def f{n}(): return {n}\n" for n in range(200))
    tests = """
        import gc, pytest, many

        def busy(phase, details):
            for n in range(0, 200, 7):
                sorted([n], key=lambda one: one)

        @pytest.mark.parametrize("turn", range(30))
        def test_all(turn):
            gc.callbacks[:] = [busy]
            gc.set_threshold(50)
            assert [getattr(many, f"f{n}")() for n in range(200)] == list(range(200))
    """
    project.write({"many.py": many, "tests/test_many.py": tests})
    shop_gate()
    for n in (3, 77, 150, 199):
        assert len(project.json("why", f"many.py::f{n}")["data"]["tests"]) == 30


def test_a_setting_of_the_interpreter_reaches_tests_that_do_not_import_it(project):
    files = {"test_a.py": "X = 1", "test_b.py": "def test_long(): assert str(10**700)"}
    assert project.write(files).pinfold("gate").returncode == 0
    project.write({"test_a.py": "X = 1\n__import__('sys').set_int_max_str_digits(640)"})
    assert project.json("gate")["data"]["failed"] == 1


def test_a_name_put_into_builtins_reaches_every_test(shop_gate, project):
    project.write(
        {
            "boot.py": "import builtins\nbuiltins.LIMIT = 1\n",
            "tests/test_a.py": "import boot\n",
            "tests/test_limit.py": "def test_limit(): assert LIMIT == 1\n",
        }
    )
    shop_gate()
    shop_gate.edit("boot.py", "1", "22")
    assert failures(shop_gate)[1] == {"test_limit"}


def test_code_that_runs_only_inside_an_audit_hook(shop_gate, project):
    test = """
        import sys, cart

        def test_hook():
            sizes = []
            sys.addaudithook(lambda event, _: event == "ask" and sizes.append(cart.size()))
            sys.audit("ask")
            assert sizes == [1]
    """
    project.write({"tests/test_z.py": test})
    shop_gate()
    shop_gate.edit("cart.py", "1", "22")
    assert failures(shop_gate)[1] == {"test_size", "test_hook"}


def test_a_library_that_lists_methods_sees_a_new_one(shop_gate, project, tmp_path):
    (library := tmp_path / "site-packages").mkdir()
    source = "import inspect\ndef tools(kit): return inspect.getmembers(kit, inspect.ismethod)\n"
    (library / "toolbox.py").write_text(source)
    test = f"""
        import sys, kit
        sys.path.append({str(library)!r})
        import toolbox

        def test_tools():
            assert len(toolbox.tools(kit.Kit())) == 1
    """
    project.write({"tests/test_kit.py": test, "kit.py": "class Kit:\n    def a(self): pass\n"})
    shop_gate()
    shop_gate.edit("kit.py", "pass", "pass\n    def b(self): pass")
    assert failures(shop_gate) == [{"test_tools"}, {"test_tools"}]
