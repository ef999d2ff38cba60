import os
import signal
import subprocess
import tempfile

import psutil
import pytest

from pinfold.core.git import Workspace
from pinfold.gate.store.database import Store
from pinfold.gate.store.ledger import Ledger
from pinfold.harness import eventually

TEST = """
    import atexit, os, random, sys, time
    import library, app

    def test_app():
        log = os.environ["PINFOLD_LOG"]
        with open(log, "w") as file:
            file.write(f"{library.PID != os.getpid()} {os.getpid()} {random.random()}")
        atexit.register(lambda: open(log + ".exit", "w").close())
        time.sleep(app.PAUSE)
        assert app.answer() == library.MODE

    def test_other():
        pass
"""
LIBRARY = "import os\nPID = os.getpid()\nMODE = os.environ.get('MODE', 'plain')\n"


class Warm:
    """A project with a library outside it, which tells whether it was imported before the fork."""

    def __init__(self, project, tmp_path):
        self.project, self.log, self.edits = project, tmp_path / "log", 0
        self.library = tmp_path / "site-packages" / "library.py"
        self.library.parent.mkdir()
        self.library.write_text(LIBRARY)
        project.env |= {"PYTHONPATH": str(self.library.parent), "PINFOLD_LOG": str(self.log)}
        project.write({"pytest.ini": "[pytest]\npythonpath = .", "test_app.py": TEST})
        self.edit()

    def edit(self, answer="plain", pause=0):
        self.edits += 1
        body = f"def answer():\n    {self.edits}\n    return {answer!r}\n"
        self.project.write({"app.py": f"PAUSE = {pause}\n{body}"})

    def parents(self):
        return self.project.json("warm")["data"]["parents"]

    def gate(self, **options):
        """Returns whether the library was preloaded, and the finished command."""
        self.parents()  # waits for one that is still importing
        self.log.write_text("")
        done = self.project.pinfold("gate", "--warm", **options)
        return self.log.read_text().startswith("True"), done


@pytest.fixture
def warm(project, tmp_path):
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:  # their paths must be short
        project.env["PINFOLD_WARM_DIR"] = sockets
        yield Warm(project, tmp_path)
        project.pinfold("warm", "--stop")


def test_warm_runs_give_the_cold_verdict_with_fresh_state(warm):
    preloaded, done = warm.gate()
    assert (preloaded, done.returncode) == (False, 0)
    assert "Running cold: this run makes a new record" in done.stdout
    numbers = set()
    for answer, code in (("plain", 0), ("wrong", 1), ("plain", 0)):
        warm.edit(answer)
        os.unlink(f"{warm.log}.exit")
        preloaded, done = warm.gate()
        assert (preloaded, done.returncode) == (True, code), done.stdout
        assert "1 left out" in done.stdout and "1 deselected" in done.stdout
        assert os.path.exists(f"{warm.log}.exit")
        numbers.add(warm.log.read_text().split()[2])
    assert len(numbers) == 3
    assert "warm" in warm.project.pinfold("doctor").stdout
    # What the library read at import is in the record that warm runs kept.
    assert warm.gate(env={"MODE": "other"})[1].returncode == 1


def test_parent_is_replaced_when_what_it_imported_has_changed(warm):
    warm.gate()
    [first] = warm.parents()
    warm.library.write_text(LIBRARY.replace("plain", "newest"))
    warm.edit("newest")
    preloaded, done = warm.gate()
    assert (preloaded, done.returncode) == (False, 0)
    assert "library.py has changed" in done.stdout
    assert warm.parents()[0]["pid"] != first["pid"]
    warm.edit("newest")
    assert warm.gate()[0]


def test_library_that_the_project_sets_up_is_not_preloaded(warm):
    warm.gate()
    warm.project.write({"conftest.py": "import os\nos.environ['MODE'] = 'set'\n"})
    for _ in range(3):
        warm.edit("set")
        preloaded, done = warm.gate()
        assert (preloaded, done.returncode) == (False, 0), done.stdout
    assert "Running cold" not in done.stdout


@pytest.mark.parametrize(
    "act",
    [
        "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()",
        "import socket\nPAIR = socket.socketpair()",
    ],
    ids=["thread", "socket"],
)
def test_library_that_a_fork_would_break_is_not_preloaded(warm, act):
    warm.library.write_text(LIBRARY + act)
    warm.gate()
    warm.edit()
    preloaded, done = warm.gate()
    assert (preloaded, done.returncode) == (False, 0)
    assert "Running cold" not in done.stdout


def test_plugin_is_preloaded_with_its_assertions_rewritten(warm):
    warm.library.write_text(LIBRARY + "def check(text):\n    assert text == 'plain'\n")
    settings = (
        "[pytest]\npythonpath = .\naddopts = -p library -Werror::pytest.PytestAssertRewriteWarning"
    )
    test = TEST.replace("assert app.answer() == library.MODE", "library.check(app.answer())")
    warm.project.write({"pytest.ini": settings, "test_app.py": test})
    assert warm.gate()[1].returncode == 0
    warm.edit("wrong")
    preloaded, done = warm.gate()
    assert (preloaded, done.returncode) == (True, 1)
    assert "assert 'wrong' == 'plain'" in done.stdout


def test_tiers_run_warm(warm):
    tier = '[tool.pinfold.tiers.unit]\npytest = "test_app.py"\nproves = "it"'
    warm.project.write({"pyproject.toml": tier})
    warm.gate()
    for answer, code in (("wrong", 1), ("plain", 0)):
        warm.edit(answer)
        preloaded, done = warm.gate()
        assert (preloaded, done.returncode) == (True, code), done.stdout


def test_parent_serves_only_those_who_ask_for_it(warm):
    warm.gate()
    warm.parents()
    warm.edit()
    assert warm.project.pinfold("gate").returncode == 0
    assert warm.log.read_text().startswith("False")
    warm.project.write({"pyproject.toml": "[tool.pinfold.gate]\nwarm = true"})
    for flags, preloaded in (([], "True"), (["--cold"], "False")):
        warm.edit()
        assert warm.project.json("gate", *flags)["data"]["passed"] == 1
        assert warm.log.read_text().startswith(preloaded)


def test_warm_footprints_are_those_of_a_cold_run(warm):
    def record(*flags):
        warm.edit()
        assert warm.project.pinfold("gate", *flags).returncode == 0
        store = Store(Workspace(warm.project.root))
        ledger = Ledger(store, store.state(store.rows()[0].id))
        file = ledger.record("test_app.py")
        own = {test.name: set(file.unpack(file.bits(test))) for test in file.tests}
        return own, ledger.details.shared, ledger.details.hooks, ledger.details.modules

    warm.gate()
    warm.parents()
    assert record("--cold") == record("--warm")
    assert warm.log.read_text().startswith("True")


@pytest.mark.parametrize(
    ("victim", "number", "code"),
    [("caller", signal.SIGKILL, -9), ("caller", signal.SIGTERM, 130), ("gate", signal.SIGKILL, 3)],
)
def test_a_stopped_run_is_not_green_and_leaves_no_test_running(warm, victim, number, code):
    warm.gate()
    warm.parents()
    warm.edit(pause=60)
    warm.log.write_text("")
    project = warm.project
    with subprocess.Popen(
        ["pinfold", "gate", "--warm"], cwd=project.root, env=project.env
    ) as caller:
        preloaded, pid, _ = eventually(lambda: warm.log.read_text().split(), timeout=60)
        tests = psutil.Process(int(pid))
        os.kill(caller.pid if victim == "caller" else tests.ppid(), number)
    assert (preloaded, caller.returncode) == ("True", code)
    eventually(lambda: not tests.is_running(), timeout=30)


def test_a_dead_parent_means_cold(warm):
    warm.gate()
    os.kill(warm.parents()[0]["pid"], signal.SIGKILL)
    warm.edit()
    preloaded, done = warm.gate()
    assert (preloaded, done.returncode) == (False, 0)
    assert "Running cold" in done.stdout


def test_parent_is_private_and_ends_when_idle(warm):
    warm.gate(env={"PINFOLD_WARM_IDLE": "0.2"})
    [folder] = os.scandir(warm.project.env["PINFOLD_WARM_DIR"])
    assert folder.stat().st_mode & 0o777 == 0o700
    eventually(lambda: not os.listdir(folder), timeout=30)

    os.chmod(folder, 0o777)
    warm.edit()
    assert "is not a private folder" in warm.gate()[1].stdout
    assert not os.listdir(folder)
