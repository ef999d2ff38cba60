"""The gate's side: get pytest from a warm parent where that is safe, and keep one in waiting."""

import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pinfold.gate import facts
from pinfold.gate.environment import key_of
from pinfold.gate.plan import Plan
from pinfold.gate.warm import protocol

if TYPE_CHECKING:
    from pinfold.gate.process import Job, Place

_PATIENCE = 2.0  # seconds to wait for a parent that is still importing
_IDLE = 1800.0


class Warmth:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.project = plan, plan.setting.folder
        self._offered: int | None = None  # by the parent that answered

    def _key(self) -> str:
        """What a fork inherits, besides the environment variables."""
        umask = os.umask(0o22)
        os.umask(umask)
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        inherited = ascii((sys.path, umask, cores, self.plan.setting.territory.roots))
        environment = self.plan.state.environment | {"pytest arguments": "", "process": inherited}
        return key_of({name: value for name, value in environment.items() if name[0] != "$"})

    def _banned(self) -> set[str]:
        details = self.plan.ledger.details
        own = {name.partition(".")[0] for one in details.modules.values() for name in one.names}
        unfit = {name for name, why in details.libraries.items() if why}
        return (own | unfit) - {"pinfold", "__main__"}

    def _unsafe(self) -> str:
        """The record tells which libraries the project sets up before importing them, but only
        of code that has run."""
        plan, carry = self.plan, self.plan.history.carry
        if plan.full or plan.history.reason:
            return "this run makes a new record"
        effects = carry and any(fact.startswith(facts.MODULE) for fact in carry.reach.hits)
        if effects or set(plan.state.unproven) - (carry.reach.touched if carry else set()):
            return "what happens at import has changed"
        return ""

    def fork(
        self, place: "Place", job: "Job", pipe: int
    ) -> tuple[int, Callable[[], object]] | None:
        """The pid of pytest and a function that waits for it, or None to run cold."""
        why = self._unsafe()
        try:
            if not why:
                connection = protocol.connect(protocol.address_of(self.project), _PATIENCE)
                request = protocol.RUN, self._key(), self._banned(), place, job
                protocol.tell(connection, request, (0, 1, 2, pipe))
                why, self._offered = protocol.hear(connection)[0]
        except TimeoutError:
            connection.close()
            why = "the parent is busy"
        except PermissionError as error:
            why = str(error)
        except OSError:
            why = "no parent is running"
        if why:
            print(f"pinfold: Running cold: {why}.", flush=True)
            return None
        connection.settimeout(None)
        connection.sendall(b"!")
        return protocol.hear(connection)[0], lambda: _wait(connection)

    def prepare(self) -> None:
        """After a run: see that a parent waits, with the libraries that the record now lists."""
        with suppress(OSError):
            address = protocol.address_of(self.project)
            if self._offered is not None and self._offered < len(self._libraries()):
                ask(address, protocol.STOP)
            try:
                protocol.connect(address, _PATIENCE).close()
            except (FileNotFoundError, ConnectionRefusedError):
                self._start(address)

    def _libraries(self) -> list[str]:
        banned = self._banned()
        names = ("pytest", "pinfold.gate.session.reporting", *self.plan.ledger.details.libraries)
        return [name for name in names if banned.isdisjoint((name, name.partition(".")[0]))]

    def _start(self, address: str) -> None:
        import subprocess

        import msgspec

        from pinfold.gate.warm.server import Start

        roots, libraries = self.plan.setting.territory.roots, self._libraries()
        idle = float(os.environ.get("PINFOLD_WARM_IDLE") or _IDLE)
        start = Start(
            address,
            self.project,
            roots,
            sys.path,
            self._key(),
            libraries,
            self._banned(),
            len(libraries),
            idle,
        )
        flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        code = "from pinfold.gate.warm.server import main; main()"
        with socket.socket(socket.AF_UNIX) as listener:
            # Of two gates that do this at once, the loser's parent finds its socket gone, and ends.
            listener.bind(draft := f"{address}.{os.getpid()}")
            listener.listen()
            os.replace(draft, address)
            descriptor, nothing = listener.fileno(), subprocess.DEVNULL
            parent = subprocess.Popen(
                [
                    sys.executable,
                    *flags,
                    "-P",
                    "-c",
                    code,
                    str(descriptor),
                    msgspec.json.encode(start),
                ],
                cwd=self.project,
                stdin=nothing,
                stdout=nothing,
                stderr=nothing,
                pass_fds=[descriptor],
                start_new_session=True,
            )
        parent.returncode = 0  # it outlives us on purpose


def _wait(connection: socket.socket) -> None:
    with connection, suppress(OSError):
        connection.recv(1)  # the parent hangs up when pytest has ended


def ask(address: str, request: str) -> dict[str, Any]:
    with protocol.connect(address, 30) as connection:
        protocol.tell(connection, (request,))
        description: dict[str, Any] = protocol.hear(connection)[0]
    return description


def warm_parents(*, stop: str | None = None) -> Iterator[dict[str, Any]]:
    """Describe each of this user's parents, stopping those of projects at or under `stop`."""
    with suppress(OSError, AttributeError):  # Windows has none
        folder = protocol.folder()
        for name in sorted(os.listdir(folder)):
            address = f"{folder}/{name}"
            try:
                found = ask(address, protocol.DESCRIBE)
                if stop is not None and f"{found['project']}/".startswith(f"{stop.rstrip('/')}/"):
                    found = ask(address, protocol.STOP) | {"stopped": True}
                yield found
            except ConnectionRefusedError:
                os.unlink(address)
            except OSError:
                continue
