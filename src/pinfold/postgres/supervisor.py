"""The process that owns a run's server, and removes it when the run ends in any way.

Whichever pytest process needs the server first starts a supervisor; of several, the one that
creates the run's folder stays. It locks the folder for as long as it lives, writes `ready.json`
there, and waits for SIGTERM or for the death of the run's owner.
"""

import fcntl
import json
import os
import shutil
import signal
import sys
import threading
import time
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from pinfold.core.files import write_atomically
from pinfold.postgres import launch
from pinfold.postgres.server import PID_FILE, Invocation, sweep
from pinfold.postgres.sources import Source


def main() -> None:
    run, source = json.load(sys.stdin)  # not as arguments, which other users can read
    folder = Path(run["folder"])
    try:
        folder.mkdir(mode=0o700)
    except FileExistsError:
        return
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
    # Leave pytest's process tree, so that whatever kills the tree leaves us to clean up.
    if pid := os.fork():
        write_atomically(folder / PID_FILE, str(pid))
        return
    os.umask(0o077)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        signal.signal(signal.SIGTERM, _leave)
        threading.Thread(target=_watch, args=(run["owner"],), daemon=True).start()
        _serve(run, Source(*source), folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)


def _serve(run: Invocation, source: Source, folder: Path) -> None:
    try:
        with _server(run, source, folder) as port:
            write_atomically(folder / "ready.json", json.dumps({"port": port}))
            with suppress(OSError):
                sweep(folder.parent)
            _idle()
    except Exception as error:
        if signal.getsignal(signal.SIGTERM) is _leave:  # every worker has to learn why
            write_atomically(folder / "ready.json", json.dumps({"error": str(error)}))
            _idle()


def _server(run: Invocation, source: Source, folder: Path) -> AbstractContextManager[int]:
    if source.kind == "binaries":
        return launch.from_binaries(source, folder, run["password"])
    if source.kind == "container":
        return launch.from_container(source, run["name"], run["password"])
    return launch.from_url(run["name"])


def _idle() -> None:
    while True:
        time.sleep(1)


def _leave(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second signal must not cut the clean-up short
    raise SystemExit


def _watch(pid: int) -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        owner = psutil.Process(pid)
        while owner.is_running() and owner.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


if __name__ == "__main__":
    main()
