"""Changes outside the code reach only their readers, and a full run checks the gate."""

import contextlib
import json
import os
import signal
import sys
import time

import psutil
import pytest


@pytest.fixture
def install(project, tmp_path):
    """Puts a distribution into a `site-packages` of the project's own."""
    site = tmp_path / "site-packages"
    site.mkdir()
    project.env |= {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}

    def install(name, version, source="", entry_points=""):
        for old in site.glob(f"{name}*"):
            project.run("rm", "-r", old)
        if version:
            info = site / f"{name}-{version}.dist-info"
            info.mkdir()
            (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
            (info / "RECORD").write_text(f"{name}.py,,\n")
            (info / "entry_points.txt").write_text(entry_points)
            (site / f"{name}.py").write_text(source)

    return install


def test_a_package_reaches_those_that_import_it_or_looked_for_it(shop_gate, project, install):
    install("units", "1", "DOZEN = 12")
    install("boxes", "1", "import units\ndef size(): return units.DOZEN")
    project.write(
        {
            "tests/test_boxes.py": "import boxes\ndef test_box(): assert boxes.size() == 12",
            "tests/test_extras.py": """
                import importlib.metadata, importlib.util
                def test_absent(): assert not importlib.util.find_spec("extra")
                def test_version(): assert importlib.metadata.version("units") == "1"
            """,
        }
    )
    shop_gate()
    install("unrelated", "1")
    assert shop_gate.ran() == []
    install("extra", "1")
    assert shop_gate.ran(error="tests_failed") == ["test_absent"]
    install("extra", None)
    assert shop_gate.ran() == ["test_absent"]
    install("units", "2", "DOZEN = 13")
    data = shop_gate(error="tests_failed")
    assert (data["failed"], data["passed"]) == (2, 0)
    assert data["changed"] == ["package units (1 → 2)"]


def test_a_removed_package_breaks_its_importers(shop_gate, project, install):
    install("units", "1")
    project.write({"tests/test_units.py": "def test_units(): import units"})
    shop_gate()
    install("units", None)
    assert shop_gate.ran(error="tests_failed") == ["test_units"]


def test_a_plugin_reaches_every_test(shop_gate, install):
    shop_gate()
    install("checker", "1", entry_points="[pytest11]\nchecker = checker\n")
    assert "package checker (none → 1)" in shop_gate()["full"]


def test_a_librarys_copy_of_the_environment_counts_for_the_names_it_knows(
    shop_gate, project, install
):
    source = "import os\nSET = {k: v for k, v in os.environ.items() if k.startswith('BAR_')}"
    install("progress", "1", source)
    test = "import progress\ndef test_plain(): assert not progress.SET"
    project.write({"conftest.py": "import wsgiref.handlers", "tests/test_progress.py": test})
    shop_gate()
    assert shop_gate.ran(env={"FOO": "1", "_TOOL_HOME": "x", "UV_RUN_RECURSION_DEPTH": "1"}) == []
    data = shop_gate(env={"BAR_WIDTH": "1"}, error="tests_failed")
    [reason] = data["reasons"]
    assert all(part in reason for part in ("$BAR_WIDTH", "progress", "`volatile`"))


def test_a_registered_marker_reaches_nothing_and_a_lost_one_its_users(shop_gate, project):
    project.write({"tests/test_slow.py": "import pytest\n@pytest.mark.slow\ndef test_slow(): pass"})
    strict = "addopts = '--strict-markers'\n"
    shop_gate.settings(strict + "markers = ['slow']")
    shop_gate()
    shop_gate.settings(strict + "markers = ['slow', 'quick']")
    assert shop_gate.ran() == []
    shop_gate.settings(strict + "markers = ['quick']")
    assert [failure["id"] for failure in shop_gate(error="tests_failed")["failures"]] == [
        "tests/test_slow.py"
    ]


def test_a_database_that_the_run_writes_as_it_starts_settles(shop_gate, project):
    conftest = """
        import sqlite3
        queue = sqlite3.connect("queue.sqlite3")
        queue.execute("pragma journal_mode=wal")
        queue.execute("create table if not exists task (id)")
        queue.execute("insert into task values (1)")
        queue.commit()
    """
    project.write({"conftest.py": conftest, ".gitignore": "queue.*"})
    shop_gate()
    assert shop_gate.ran() == []
    data = shop_gate()
    assert (data["selected"], data["changed"]) == ([], [])


def test_an_ignored_path_is_named_whenever_it_mattered(shop_gate, project):
    test = "import os\ndef test_log(): assert open('var/log').read() and os.listdir('var')"
    project.write({"tests/test_log.py": test, "var/log": "a"})
    shop_gate.settings("[tool.pinfold.gate]\nignore = ['var']")
    assert shop_gate()["notes"] == []
    project.write({"var/log": "b", "var/new": ""})
    data = shop_gate()
    assert data["selected"] == []
    assert data["notes"] == ["Changed, but the settings say to ignore: var/log, var/new"]
    shop_gate.settings("")
    assert shop_gate.ran() == ["test_log"]


def test_a_new_row_runs_with_its_golden_and_without_its_siblings(shop_gate, project):
    test = """
        import pytest
        @pytest.mark.parametrize("n", [1, 2])
        def test_square(golden, n): golden.json(f"square-{n}", n * n)
    """
    project.write({"tests/test_rows.py": test})
    project.pytest("--golden-update")
    shop_gate()
    shop_gate.edit("tests/test_rows.py", "2]", "2, 3]")
    project.pytest("--golden-update")
    assert shop_gate.ran() == ["test_square[3]"]


def test_the_record_of_ci_serves_a_developer(shop_gate, project, make_project, tmp_path):
    project.write({"tests/test_locale.py": "import locale\ndef test_it(): locale.getlocale()"})
    project.commit()
    record = tmp_path / "record"
    in_ci = {"LD_LIBRARY_PATH": f"{sys.base_prefix}/lib", "LANG": "C.UTF-8", "CI": "true"}
    shop_gate("--all", env=in_ci | {"pythonLocation": sys.base_prefix})
    assert project.json("store", "export", record, env=in_ci)["ok"]
    mine = make_project("mine")
    mine.git("clone", "-q", project.root, ".")
    mine.env = {name: value for name, value in mine.env.items() if name != "LD_LIBRARY_PATH"}
    mine.env["LANG"] = "C.utf8"
    assert mine.json("store", "import", record)["ok"]
    assert mine.json("gate")["data"]["selected"] == ["tests/test_locale.py::test_it"]


def test_another_shared_library_counts_only_if_it_is_loaded(shop_gate, tmp_path):
    shop_gate()
    (tmp_path / "libunused.so.1").write_text("")
    assert shop_gate.ran(env={"LD_LIBRARY_PATH": str(tmp_path)}) == []
    (tmp_path / "libc.so.99").write_text("")
    assert "libc.so.99" in shop_gate(env={"LD_LIBRARY_PATH": str(tmp_path)})["full"]


def test_add_reads_a_report_with_a_prefix(shop_gate, project):
    shop_gate.edit("tax.py", "20", "21")
    project.pytest("--junitxml=report.xml", "--junit-prefix=linux.py313")
    shop_gate.edit("tax.py", "21", "20")
    shop_gate()
    assert shop_gate.ran("--add", "report.xml") == ["test_rate"]


def test_a_full_run_says_what_the_gate_would_have_run_and_missed(shop_gate, project, tmp_path):
    unseen = tmp_path / "service-is-down"  # a probe outside the project, which no record has
    test = f"import os\ndef test_service(): assert not os.path.exists({str(unseen)!r})"
    project.write({"tests/test_service.py": test, "cart.py": "N = 1\ndef size(): return N"})
    assert shop_gate("--all")["checked"] is None
    shop_gate.edit("cart.py", "N = 1", "N = 2")
    checked = shop_gate("--all", error="tests_failed")["checked"]
    assert checked == {"tests": 4, "would_run": 1, "missed": []}

    shop_gate.edit("cart.py", "N = 2", "N = 1")
    assert "would have run, with no miss" in project.pinfold("gate", "--all").stdout
    unseen.touch()
    said = project.pinfold("gate", "--all").stdout
    assert "would have MISSED 1 failure" in said
    assert "tests/test_service.py::test_service: nothing has changed" in said

    project.write({"github.json": json.dumps({"version": 1, "pulls": []})})
    checks = project.json("velocity", "--github", "github.json")["data"]["self_checks"]
    assert (checks["runs"], checks["runs_with_a_miss"], checks["tests"]) == (3, 1, 12)


def test_recording_does_not_show(shop_gate, project):
    test = """
        import builtins, os, pickle, traceback, uuid
        import pytest
        def test_import_function():
            assert builtins.__import__.__module__ == "builtins"
            assert builtins.__import__.__name__ == "__import__"
        def test_tapped_functions_can_be_pickled():
            for function in (os.stat, uuid.uuid4):
                assert pickle.loads(pickle.dumps(function)) is function
        @pytest.mark.parametrize("name", ["broken", "absent"])
        def test_frames(name):
            with pytest.raises((ZeroDivisionError, ImportError)) as caught:
                exec(f"import {name}")
            names = [frame.name for frame in traceback.extract_tb(caught.tb)]
            assert names == ["test_frames", "<module>", *["<module>"] * (name == "broken")]
    """
    project.write({"tests/test_unseen.py": test, "broken.py": "1 / 0"})
    assert project.pytest().returncode == 0
    assert shop_gate()["passed"] == 7


def test_pytest_ends_when_the_gate_is_killed(shop_gate, project):
    test = """
        import os, pathlib, time, pytest
        @pytest.mark.parametrize("n", range(3000))
        def test_many(n):
            pathlib.Path("pid").write_text(str(os.getpid())) if n == 0 else time.sleep(0.1)
    """
    project.write({"tests/test_many.py": test})
    with shop_gate.started(until=project.root / "pid") as gate:
        time.sleep(0.1)
        pytest_process = psutil.Process(int((project.root / "pid").read_text()))
        os.kill(gate.pid, signal.SIGKILL)
        deadline = time.monotonic() + 30
        while pytest_process.is_running() and time.monotonic() < deadline:
            with contextlib.suppress(psutil.NoSuchProcess):
                if pytest_process.status() == psutil.STATUS_ZOMBIE:
                    return
            time.sleep(0.05)
        assert not pytest_process.is_running()


def test_there_is_a_verdict_when_no_file_can_be_written(shop_gate, project):
    limited = ["sh", "-c", "ulimit -f 0; exec pinfold gate -s -p no:cacheprovider"]
    assert project.run(*limited).returncode == 0
    shop_gate.edit("tax.py", "20", "21")
    assert project.run(*limited).returncode == 1


def test_a_child_that_cannot_be_identified_depends_on_everything(shop_gate, project):
    """Windows tells of a child with no program, and one line for its arguments."""
    test = "import sys\ndef test_child(): sys.audit('subprocess.Popen', None, 'tool x', None, None)"
    project.write({"tests/test_child.py": test})
    shop_gate()
    project.write({"notes.txt": "new"})
    assert shop_gate.ran() == ["test_child"]


def test_a_class_that_a_library_has_filed_is_read_by_its_users(shop_gate, project, install):
    install("registry", "1", "KNOWN = []\ndef register(cls): KNOWN.append(cls); return cls")
    project.write(
        {
            "plans.py": "import registry\n@registry.register\nclass Plan:\n    price = 1",
            "conftest.py": "import plans",
            "tests/test_plans.py": """
                import registry
                def test_price(): assert registry.KNOWN[0].price == 1
            """,
        }
    )
    shop_gate()
    shop_gate.edit("plans.py", "price = 1", "price = 2")
    assert shop_gate.ran(error="tests_failed") == ["test_price"]
