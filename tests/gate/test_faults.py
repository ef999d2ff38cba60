"""Whatever goes wrong, the worst result is that more tests run."""

import json
import os
import signal
import sqlite3
import sys
import time
from contextlib import closing

import pytest

ALL = ["test_other", "test_rate", "test_size"]


@pytest.fixture
def gate(shop_gate):
    return shop_gate


@pytest.fixture
def store(project):
    return project.root / ".git/pinfold/gate.db"


@pytest.mark.parametrize(
    ("ending", "error"),
    [
        ("os._exit(0)", "crashed"),
        ("os.kill(os.getpid(), signal.SIGSEGV)", "crashed"),
        ("pytest.exit('enough', returncode=0)", "incomplete"),
        ("raise KeyboardInterrupt", "interrupted"),
    ],
)
def test_a_test_that_ends_pytest_is_never_green(gate, project, ending, error):
    project.write({"tax.py": f"import os, signal, pytest\ndef rate():\n    {ending}\n"})
    gate(error=error)
    assert gate.ran(error=error) == ["test_other", "test_rate"]


@pytest.fixture
def hang(gate, project, tmp_path):
    """`test_rate` makes this file and then hangs, unless the file exists."""
    path = tmp_path / "hanging"
    source = f"""
        import os, time

        def rate():
            try:
                os.mkdir({str(path)!r})
            except FileExistsError:
                return 20
            time.sleep(600)
    """
    project.write({"tax.py": source})
    return path


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_next_run_carries_on_after_a_signal(gate, hang, number):
    with gate.started(until=hang) as process:
        os.killpg(process.pid, number)
        said = process.communicate()[0]
    assert process.returncode != 0
    ran = gate.ran()
    assert {"test_other", "test_rate"} <= set(ran)
    if number == signal.SIGINT:
        assert json.loads(said)["error"]["code"] == "interrupted"
        assert "test_size" not in ran


def test_a_killed_run_keeps_what_passed_before_a_slow_test(gate, hang, store):
    gate.edit("cart.py", "return", "import time; time.sleep(0.6); return")  # long enough to save
    with gate.started(until=hang):
        for _ in range(600):
            with closing(sqlite3.connect(store)) as connection:
                if connection.execute("SELECT 1 FROM states").fetchall():
                    break
            time.sleep(0.1)
    assert gate.ran() == ["test_other", "test_rate"]


def test_the_budget_ends_a_run_without_a_verdict(gate, hang):
    gate("--budget", "2s", error="incomplete")
    hang.mkdir(exist_ok=True)
    assert "test_rate" in gate.ran()


def test_a_file_edited_during_the_run_has_not_passed(gate, project):
    source = """
        def test_edit():
            import os
            file = os.open("tax.py", os.O_WRONLY)
            os.write(file, b"def rate():\\n    return 21 # edited\\n")
            os.close(file)
    """
    project.write({"tests/test_z.py": source})
    assert any("tax.py" in note for note in gate()["notes"])
    assert "test_rate" in gate.ran(error="tests_failed")


def test_a_session_that_fails_as_a_whole_fails_again(gate, project):
    hook = "def pytest_sessionfinish(session):\n    session.exitstatus = 1\n"
    project.write({"conftest.py": hook})
    for _ in range(2):
        assert project.pinfold("gate").returncode == 1
    for _ in range(2):
        assert project.pytest("--pinfold-gate").returncode == 1


def test_a_failing_teardown_of_a_session_fixture_fails_again(gate, project):
    source = """
        import pytest

        @pytest.fixture(scope="session")
        def server():
            yield
            raise OSError("still running")

        def test_user(server): pass
    """
    project.write({"tests/test_a.py": source})
    for _ in range(3):
        gate(error="tests_failed")


def test_a_broken_conftest_fails_again(gate, project):
    gate()
    project.write({"tests/conftest.py": "import absent_module"})
    for _ in range(2):
        gate(error="tests_failed")


def test_a_damaged_or_newer_store(gate, store):
    gate()
    with closing(sqlite3.connect(store)) as connection, connection:
        connection.execute("UPDATE blobs SET data = x'00'")
    gate.edit("tax.py", "20", "21")
    assert "test_rate" in gate.ran(error="tests_failed")
    assert "damaged" in str(gate.envelope["data"]["notes"])
    gate.edit("tax.py", "21", "20")
    store.write_bytes(b"rubbish" * 999)
    assert "damaged" in gate()["notes"][0]
    assert gate.ran() == []
    with closing(sqlite3.connect(store)) as connection:
        connection.execute("PRAGMA user_version = 999")
    before = store.read_bytes()
    assert gate.ran() == ALL
    assert "newer" in gate.envelope["data"]["notes"][0]
    assert store.read_bytes() == before


def test_a_store_that_cannot_be_written(gate, project, store):
    gate()
    gate.edit("tax.py", "20", "21")
    limited = "trap '' XFSZ; ulimit -f 8; exec pinfold gate"
    for _ in range(2):
        done = project.run("sh", "-c", limited)
        assert done.returncode == 1
        assert "1 failed" in done.stdout
        assert "the store" in done.stdout
    # A write version above 2 makes SQLite treat the file as read-only, even for root.
    data = bytearray(store.read_bytes())
    data[18] = 3
    store.write_bytes(data)
    assert "readonly" in str(gate(error="tests_failed")["notes"])


def test_a_fault_in_the_analysis_gives_a_full_run(gate, project):
    script = """
        import sys
        from pinfold.gate import GateRequest, run_gate
        from pinfold.gate.run.carry import Carry

        if sys.argv[1:]:
            Carry.run = lambda self: 1 / 0
        run_gate(GateRequest())
    """
    project.write({"../faulty.py": script})
    assert project.run(sys.executable, "../faulty.py").returncode == 0
    gate.edit("tax.py", "20", "10 + 10")
    done = project.run(sys.executable, "../faulty.py", "break")
    assert done.returncode == 0, done.stderr
    assert "could not analyse the change (ZeroDivisionError" in done.stdout
    assert "pinfold: 3 passed" in done.stdout


@pytest.mark.skipif(pytest.version_tuple < (8, 4), reason="older ones do not look at the end")
@pytest.mark.parametrize(
    ("later", "error"),
    [("gc.collect()", "tests_failed"), ("pass", "failed")],
    ids=["in another test", "at the end"],
)
def test_a_warning_about_an_earlier_tests_file_fails_again(shop_gate, project, later, error):
    shop_gate.settings("filterwarnings = ['error']")
    tests = f"""
        import gc

        def test_leaks():
            gc.disable()
            loop = [open(__file__)]
            loop.append(loop)

        def test_later():
            {later}
    """
    project.write({"tests/test_zz.py": tests})
    shop_gate(error=error)
    assert "test_leaks" in shop_gate.ran(error=error)
