"""A fork of the warm parent: it takes the caller's place, and does the caller's work."""

import fcntl
import os
import pkgutil
import signal
import sys
from contextlib import suppress
from socket import socket
from typing import NoReturn

from pinfold.core.git import Workspace
from pinfold.core.settings import section
from pinfold.gate.run.request import GateSettings, project_folder
from pinfold.gate.warm import door, protocol
from pinfold.gate.warm.preload import Preload

Request = tuple[str, str, list[str], dict[str, str]]  # the caller's process, folder, argv, environ


def serve(connection: socket, streams: list[int], request: Request, preload: Preload) -> NoReturn:
    try:
        process, here, sys.argv, environ = request
        os.setsid()
        os.chdir(here)
        if not _is_wanted(here, preload.start.project):
            protocol.tell(connection, (0, ""))
        elif why := preload.outdated(process, environ):
            with suppress(OSError):
                os.unlink(preload.start.address)  # the parent ends when it sees this
            protocol.tell(connection, (0, why))
        else:
            protocol.tell(connection, (os.getpid(), ""))
            _take_over(streams, environ)
            if connection.recv(1):
                _work(connection, preload)
    finally:
        os._exit(0)


def _is_wanted(here: str, project: str) -> bool:
    """The door reads no settings, and knocks for a project within ours too."""
    if project_folder(here, Workspace(here).root) != project:
        return False
    return "--warm" in sys.argv or (section(project, "gate", GateSettings) or GateSettings()).warm


def _take_over(streams: list[int], environ: dict[str, str]) -> None:
    for target, descriptor in enumerate(streams):
        os.dup2(descriptor, target)
        os.close(descriptor)
    if os.isatty(1) and not environ.get("PYTHONUNBUFFERED"):
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    os.environ.clear()
    os.environ.update(environ)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGCHLD, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()  # `random` does this by itself after a fork


def _work(connection: socket, preload: Preload) -> None:
    door.current = call = door.Call(preload.start.entry, preload.start.variant)
    call.preload = preload
    _die_with_caller(connection)
    code = pkgutil.resolve_name(call.entry)()
    sys.stdout.flush()
    sys.stderr.flush()
    os.closerange(0, 3)  # whoever reads them need not wait until our memory is freed
    signal.signal(signal.SIGIO, signal.SIG_IGN)
    protocol.tell(connection, code)


def _die_with_caller(connection: socket) -> None:
    """The caller says nothing more, so any event on the connection is its death."""

    def abandon(*signalled: object) -> None:
        from pinfold.core.processes import end_tree

        end_tree(os.getpid(), grace=0)
        os._exit(1)

    def leave_to_parent() -> None:
        if connection.fileno() >= 0:
            connection.close()
            signal.signal(signal.SIGIO, signal.SIG_DFL)

    signal.signal(signal.SIGIO, abandon)
    os.register_at_fork(after_in_child=leave_to_parent)
    fcntl.fcntl(connection, fcntl.F_SETOWN, os.getpid())
    connection.setblocking(False)
    fcntl.fcntl(connection, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    with suppress(BlockingIOError):
        connection.recv(1)  # returns only if it has died already
        abandon()
