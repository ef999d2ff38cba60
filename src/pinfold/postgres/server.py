"""Start and stop the run's server, from pytest's side. `supervisor` is the other side."""

import fcntl
import json
import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from pinfold.core import processes
from pinfold.core.errors import Missing
from pinfold.postgres.sources import Source

# Holds the supervisor's process id. Other versions of pinfold look for it under this name.
PID_FILE = "keeper"


class Invocation(TypedDict):
    """One pytest invocation. xdist workers get it from the controller, in memory."""

    name: str  # starts the name of each of its databases
    folder: str
    password: str
    owner: int  # the process whose end is the server's


def start(run: Invocation, source: Source) -> None:
    """See to it that a supervisor is at work. `wait` says when the server is."""
    if os.path.isdir(run["folder"]):
        return
    supervisor = [sys.executable, "-P", "-m", "pinfold.postgres.supervisor"]
    done = processes.run(supervisor, cwd="/", input=json.dumps([run, source]).encode(), merge=True)
    if not done.ok:
        output = done.stdout.decode(errors="replace")
        raise Missing(f"The process that keeps PostgreSQL did not start:\n{output}")


def wait(run: Invocation) -> int:
    """The server's port, once it takes connections."""
    folder = Path(run["folder"])
    while not (folder / "ready.json").exists():
        if not folder.exists() or _abandoned(folder):
            raise Missing("The process that keeps PostgreSQL was killed.")
        time.sleep(0.005)
    ready = json.loads((folder / "ready.json").read_bytes())
    if "error" in ready:
        raise Missing(ready["error"])
    return int(ready["port"])


def stop(path: str) -> None:
    """Returns when the server and its folder are gone."""
    folder = Path(path)
    with suppress(FileNotFoundError, ProcessLookupError):
        if not _abandoned(folder):
            os.kill(int((folder / PID_FILE).read_text()), signal.SIGTERM)
            deadline = time.monotonic() + 60  # the supervisor carries on without us
            while folder.exists() and not _abandoned(folder) and time.monotonic() < deadline:
                time.sleep(0.002)
    if _abandoned(folder):
        _remove(folder)


def sweep(parent: Path) -> None:
    """Remove what this user's earlier runs left because their supervisor was killed too."""
    for folder in parent.glob("pinfold_" + "[0-9a-f]" * 12):
        if not folder.is_symlink() and folder.stat().st_uid == os.geteuid() and _abandoned(folder):
            _remove(folder)


def _abandoned(folder: Path) -> bool:
    if not (folder / PID_FILE).exists():  # written after the lock is taken
        return False
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    finally:
        os.close(descriptor)
    return True


def _remove(folder: Path) -> None:
    import psutil

    data = folder / "server" / "data"
    with suppress(OSError, ValueError, IndexError, psutil.Error):
        server = psutil.Process(int((data / "postmaster.pid").read_bytes().split()[0]))
        if Path(server.cwd()) == data.resolve():  # else the id is another process's by now
            server.send_signal(signal.SIGQUIT)
            server.wait(5)
    shutil.rmtree(folder, ignore_errors=True)
