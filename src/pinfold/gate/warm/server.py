"""The warm parent. Started as `python -c`, with its listening socket and a `Start` as arguments."""

import gc
import os
import selectors
import signal
import socket
import sys
import time
from contextlib import suppress
from typing import Any, NoReturn

import msgspec

from pinfold.gate.process import Job, Place, be_pytest
from pinfold.gate.territory import Territory
from pinfold.gate.warm import protocol
from pinfold.gate.warm.preload import Preload, Unfit

_LOOK_AROUND = 5.0  # seconds between checks that the project and our socket are still there


class Start(msgspec.Struct):
    address: str
    project: str
    roots: dict[str, str]
    path: list[str]
    key: str
    libraries: list[str]
    banned: set[str]
    offered: int  # how many libraries the record listed
    idle: float


def main() -> None:
    descriptor, start = int(sys.argv[1]), msgspec.json.decode(sys.argv[2], type=Start)
    sys.path[:] = start.path
    gc.disable()
    try:
        preload = Preload(Territory(start.roots), start.libraries, start.banned)
    except Unfit as unfit:  # what it did cannot be undone, so begin again without it
        package = unfit.args[0].partition(".")[0]
        start.libraries = [one for one in start.libraries if one.partition(".")[0] != package]
        os.closerange(3, descriptor)
        os.environ.clear()
        os.environ.update(_AT_START)
        os.execv(sys.executable, [*sys.orig_argv[:-1], msgspec.json.encode(start).decode()])
    gc.freeze()
    _Server(socket.socket(fileno=descriptor), start, preload).serve()


_AT_START = dict(os.environ)


class _Server:
    def __init__(self, listener: socket.socket, start: Start, preload: Preload) -> None:
        self.listener, self.start, self.preload = listener, start, preload
        self.began = self.used = time.time()
        self.runs = 0
        self.children: dict[int, socket.socket] = {}
        self.open = True
        self._inode = os.stat(start.address).st_ino
        self._selector = selectors.PollSelector()
        self._alarm, self._bell = socket.socketpair()

    def serve(self) -> None:
        self._bell.setblocking(False)
        signal.set_wakeup_fd(self._bell.fileno())
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._selector.register(self.listener, selectors.EVENT_READ)
        self._selector.register(self._alarm, selectors.EVENT_READ)
        while self.open or self.children:
            for key, _ in self._selector.select(min(_LOOK_AROUND, self.start.idle)):
                if key.fileobj is self._alarm:
                    self._alarm.recv(1024)
                elif key.fileobj is self.listener:
                    self._answer()
                else:
                    self._abandon(key.data)
            self._reap()
            idle = not self.children and time.time() - self.used > self.start.idle
            if self.open and (
                idle or not self._is_reachable() or not os.path.isdir(self.start.project)
            ):
                self._close()

    def _is_reachable(self) -> bool:
        with suppress(OSError):
            return os.stat(self.start.address).st_ino == self._inode
        return False

    def _close(self) -> None:
        """Take no more requests. The runs under way go on."""
        if self._is_reachable():
            os.unlink(self.start.address)
        self.open = False
        self._selector.unregister(self.listener)
        self.listener.close()

    def _answer(self) -> None:
        connection, descriptors = self.listener.accept()[0], list[int]()
        try:
            connection.settimeout(5)
            (kind, *details), descriptors = protocol.hear(connection)
            if kind == protocol.RUN:
                self._run(connection, descriptors, *details)
            else:
                if kind == protocol.STOP:
                    self._close()
                protocol.tell(connection, self._description())
        except OSError:
            pass  # the client has given up, and runs cold
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
            if connection not in self.children.values():
                connection.close()

    def _description(self) -> dict[str, Any]:
        return {
            "pid": os.getpid(),
            "project": self.start.project,
            "python": sys.executable,
            "modules": len(sys.modules),
            "runs": self.runs,
            "seconds": round(time.time() - self.began),
        }

    def _run(
        self,
        connection: socket.socket,
        descriptors: list[int],
        key: str,
        banned: set[str],
        place: Place,
        job: Job,
    ) -> None:
        stale = (
            "the environment has changed"
            if key != self.start.key
            else self.preload.outdated(job.environ)
        )
        if unfit := (banned - self.start.banned) & self.preload.packages:
            stale = f"{min(unfit)} can no longer be preloaded"
        if stale:
            self._close()
        protocol.tell(connection, (stale, self.start.offered))
        # A client that has waited too long has gone on cold, and its tests must not run twice.
        if stale or not connection.recv(1):
            return
        if not (pid := os.fork()):
            self._become_pytest(connection, descriptors, place, job)
        self.children[pid] = connection
        self._selector.register(connection, selectors.EVENT_READ, pid)
        self.runs += 1
        protocol.tell(connection, pid)

    def _become_pytest(
        self, connection: socket.socket, descriptors: list[int], place: Place, job: Job
    ) -> NoReturn:
        try:
            os.setsid()
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            for one in (
                connection,
                self.listener,
                self._alarm,
                self._bell,
                *self.children.values(),
            ):
                one.close()
            *streams, pipe = descriptors
            os.set_inheritable(pipe, False)
            for target, descriptor in enumerate(streams):
                os.dup2(descriptor, target)
                os.close(descriptor)
            if os.isatty(1) and not job.environ.get("PYTHONUNBUFFERED"):
                sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
            os.environ.clear()
            os.environ.update(job.environ)
            if numpy_random := sys.modules.get("numpy.random"):
                numpy_random.seed()  # `random` does this by itself after a fork
            be_pytest(place, lambda: job, pipe, self.preload.footprint)
        finally:
            os._exit(1)

    def _abandon(self, pid: int) -> None:
        """The client was killed. A fork of ours does the rest, so that we import nothing more."""
        self._selector.unregister(self.children[pid])
        if not os.fork():
            try:
                from pinfold.core.processes import end_tree

                end_tree(pid, grace=0)
            finally:
                os._exit(0)

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while pid := os.waitpid(-1, os.WNOHANG)[0]:
                if connection := self.children.pop(pid, None):
                    with suppress(KeyError):
                        self._selector.unregister(connection)
                    connection.close()
                    self.used = time.time()
