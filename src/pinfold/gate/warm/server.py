"""The warm parent. It only listens and forks, so nothing of one run is left for the next."""

import gc
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec

import msgspec

from pinfold.gate.store import held
from pinfold.gate.territory import Territory
from pinfold.gate.warm import fork, protocol
from pinfold.gate.warm.preload import Preload, Start, Unfit

_LOOK_AROUND = 2.0  # seconds between checks that the project and our socket are still there


def main() -> None:
    """Arguments: the listening socket, a file with a `Start`, and packages to leave out."""
    listener, orders, unfit = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
    start = msgspec.json.decode(os.pread(orders, os.fstat(orders).st_size, 0), type=Start)
    environ = dict(os.environ)
    gc.disable()
    if start.is_module:
        sys.modules["__main__"].__spec__ = ModuleSpec("pinfold.__main__", None)
    for name in start.own:
        import_module(name)
    if _uses_project(Territory(start.roots)):
        os.unlink(start.address)
        return
    try:
        preload = Preload(start, unfit)
    except Unfit as error:  # what it did cannot be undone, so begin again without it
        os.execve(sys.executable, [*sys.orig_argv, error.args[0].partition(".")[0]], environ)
    os.close(orders)
    held.load(start.project)
    gc.freeze()
    _Server(socket.socket(fileno=listener), preload).serve()


def _uses_project(territory: Territory) -> bool:
    """Is the project one of the libraries that pinfold itself needs?"""
    others = (one for name, one in sys.modules.items() if not name.startswith("pinfold"))
    files = (getattr(one, "__file__", None) for one in others)
    return any(file and territory.name(file) is not None for file in files)


class _Server:
    def __init__(self, listener: socket.socket, preload: Preload) -> None:
        self.listener, self.preload, self.start = listener, preload, preload.start
        self.began = self.used = time.time()
        self.runs = 0

    def serve(self) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # no fork needs waiting for
        self.listener.settimeout(min(_LOOK_AROUND, self.start.idle))
        while self._is_reachable():
            with suppress(TimeoutError):
                self._answer(self.listener.accept()[0])
            if time.time() - self.used > self.start.idle or not os.path.isdir(self.start.project):
                self._close()

    def _is_reachable(self) -> bool:
        with suppress(OSError):
            status = os.stat(self.start.address)
            return (status.st_ino, status.st_mtime_ns) == self.start.socket
        return False

    def _close(self) -> None:
        """Take no more requests. The runs under way go on."""
        if self._is_reachable():
            os.unlink(self.start.address)

    def _answer(self, connection: socket.socket) -> None:
        streams: list[int] = []
        with connection, suppress(OSError):  # the caller has given up, and runs cold
            connection.settimeout(5)
            request, streams = protocol.hear(connection)
            if request[0] == protocol.RUN:
                self.runs, self.used = self.runs + 1, time.time()
                if not os.fork():
                    self.listener.close()
                    fork.serve(connection, streams, request[1:], self.preload)
            else:
                if request[0] == protocol.STOP:
                    self._close()
                protocol.tell(connection, self._description())
        for descriptor in streams:
            os.close(descriptor)

    def _description(self) -> dict[str, object]:
        return {
            "pid": os.getpid(),
            "project": self.start.project,
            "python": sys.executable,
            "modules": len(sys.modules),
            "runs": self.runs,
            "seconds": round(time.time() - self.began),
        }
