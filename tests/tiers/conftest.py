import os
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """A machine of the test's own, on which no other run holds a lock or a slot."""
    for name in [name for name in os.environ if name.startswith("PINFOLD_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PINFOLD_MACHINE_DIR", str(tmp_path / "machine"))
    return tmp_path / "machine"


@pytest.fixture
def until():
    def until(condition):
        deadline = time.monotonic() + 120
        while not (value := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)
        return value

    return until


@pytest.fixture
def gone():
    def gone(pid):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
        return True

    return gone


@pytest.fixture
def launch(tmp_path):
    """Start `pinfold` in the background. `.said()` is its output so far."""
    started = []

    def launch(project, *arguments, on_hangup=signal.SIG_DFL):
        path = tmp_path / f"output-{len(started)}"
        with path.open("wb") as output:
            process = subprocess.Popen(
                ["pinfold", *arguments],
                cwd=project.root,
                env=project.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                # Set either way: under nohup, the child would inherit an ignored SIGHUP.
                preexec_fn=lambda: signal.signal(signal.SIGHUP, on_hangup),
            )
        process.said = path.read_text
        started.append(process)
        return process

    yield launch
    for process in started:
        process.send_signal(signal.SIGKILL)
        process.wait()
