"""The budget, timeouts, Ctrl-C and kill -9: the right verdict, and no process left behind."""

import json
import signal

import pytest

HANGS = """
    import os, subprocess, time, pytest

    @pytest.fixture
    def server():
        yield subprocess.Popen(["sleep", "600"], start_new_session=True).pid
        open("torn-down", "w").close()

    def test_first(): pass

    def test_hangs(server):
        with open("draft", "w") as file:
            print(os.getpid(), server, file=file)
        os.rename("draft", "pids")
        time.sleep(600)

    def test_last(): pass
"""
SETTINGS = """
    [tool.pinfold.tiers]
    hangs = { pytest = "test_hangs.py" }
    later = { run = "touch later" }
    quick = { run = "true" }
    red = { run = "false" }
    sleeps = { run = "sleep 600 & echo $$ $! > pids; wait", heavy = true }
    limited = { run = "trap 'exit 0' INT; sleep 600 & echo $$ $! > pids; wait", timeout = "1s" }
"""


@pytest.fixture
def project(project):
    return project.write({"pyproject.toml": SETTINGS, "test_hangs.py": HANGS})


@pytest.fixture
def pids(project, until):
    path = project.root / "pids"
    return lambda: until(lambda: path.exists() and path.read_text().split())


def test_ctrl_c_tears_down_names_what_is_left_and_ends_the_tree(project, launch, pids, gone):
    run = launch(project, "run", "hangs", "later", "--json")
    tree = pids()
    run.send_signal(signal.SIGINT)
    assert run.wait(120) == 130
    assert all(map(gone, tree))
    assert (project.root / "torn-down").exists()
    assert not (project.root / "later").exists()
    hangs, later = json.loads(run.said().splitlines()[-2])["data"]["tiers"]
    assert (hangs["status"], hangs["counts"], later["status"]) == (
        "incomplete",
        {"passed": 1},
        "not_run",
    )
    assert hangs["not_run"] == ["test_hangs.py::test_hangs", "test_hangs.py::test_last"]
    assert "hangs: not run:\n  test_hangs.py::test_hangs\n" in run.said()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_termination_ends_the_tree(project, launch, pids, gone, number):
    run = launch(project, "run", "sleeps")
    tree = pids()
    run.send_signal(number)
    assert run.wait(120) == 130
    assert all(map(gone, tree))


def test_hangup_is_ignored_under_nohup(make_project, launch, until):
    settings = """
        [tool.pinfold.tiers.waits]
        run = "touch started; until [ -e go ]; do sleep 0.05; done; sleep 0.3"
    """
    project = make_project("nohup").write({"pyproject.toml": settings})
    run = launch(project, "run", "waits", on_hangup=signal.SIG_IGN)
    until((project.root / "started").exists)
    run.send_signal(signal.SIGHUP)
    project.write({"go": ""})
    assert run.wait(120) == 0


def test_tree_does_not_outlive_a_killed_run(project, launch, pids, gone, until):
    run = launch(project, "run", "hangs")
    tree = pids()
    run.kill()
    assert until(lambda: all(map(gone, tree)))


def test_timeout_fails_even_a_command_that_then_exits_0(project, pids, gone):
    envelope = project.json("run", "limited", "later")
    assert envelope["error"]["exit_code"] == 1
    assert [one["status"] for one in envelope["data"]["tiers"]] == ["timed_out", "passed"]
    assert all(map(gone, pids()))


@pytest.mark.parametrize(
    ("first", "status", "code"), [("quick", "passed", 75), ("red", "failed", 1)]
)
def test_budget_has_its_own_exit_code_unless_something_failed(
    project, pids, gone, first, status, code
):
    envelope = project.json("run", first, "sleeps", "later", "--budget", "4s")
    assert envelope["error"]["exit_code"] == code
    statuses = {one["name"]: one["status"] for one in envelope["data"]["tiers"]}
    assert statuses == {first: status, "sleeps": "incomplete", "later": "not_run"}
    assert ("`pinfold run sleeps later`" in envelope["error"]["message"]) == (code == 75)
    assert all(map(gone, pids()))


def test_budget_covers_the_wait_for_the_heavy_lock(project, launch, pids):
    holder = launch(project, "run", "sleeps")
    pids()
    envelope = project.json("run", "sleeps", "--budget", "1s")
    assert envelope["error"]["exit_code"] == 75
    assert f"(pid {holder.pid}) has held it for" in envelope["data"]["tiers"][0]["detail"]
