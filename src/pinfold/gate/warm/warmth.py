"""Judge whether a run may use what a warm parent has imported, and keep a parent in waiting."""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import msgspec

from pinfold.gate.model import REWRITTEN
from pinfold.gate.run.plan import Plan
from pinfold.gate.warm import protocol
from pinfold.gate.warm.door import Call

_IDLE = 1800.0
# What a gate may need, even if this one did not.
_OWN = (
    *(f"pinfold.gate.run.{name}" for name in ("carry", "keeper", "launch", "saving")),
    *(f"pinfold.gate.select.{name}" for name in ("company", "comparison")),
    *("pinfold.gate.source.build", "pinfold.core.guard"),
)


class Warmth:
    def __init__(self, plan: Plan, call: Call) -> None:
        self.plan, self.call, self.preload = plan, call, call.preload

    def _banned(self) -> set[str]:
        """Worked out anew each time, since the run adds to the record."""
        details = self.plan.ledger.details
        own = {name.partition(".")[0] for one in details.modules.values() for name in one.names}
        unfit = {name for name, why in details.libraries.items() if why}
        return (own | unfit) - {"pinfold", "__main__"}

    def _rewritten(self) -> set[str]:
        libraries = self.plan.ledger.details.libraries
        return {one.removeprefix(REWRITTEN) for one in libraries if one.startswith(REWRITTEN)}

    def _libraries(self) -> list[str]:
        banned, libraries = self._banned(), self.plan.ledger.details.libraries
        names = (one for one in libraries if not one.startswith(REWRITTEN))
        return [
            name
            for name in ("pytest", "pinfold.gate.run.session.reporting", *names)
            if banned.isdisjoint((name, name.partition(".")[0]))
        ]

    def why_cold(self) -> str:
        """The record tells which libraries the project sets up before importing them, but only
        of code that has run."""
        plan, carry = self.plan, self.plan.history.carry
        if plan.history.reason:
            return "this run makes a new record"
        if plan.full:
            return "the whole suite is due"
        edited = {path for baseline in plan.state.baselines for path in baseline.edited}
        earlier = edited - (carry.reimported if carry else set())
        if earlier or (carry and carry.acts_at_import):
            return "what happens at import has changed"
        return self._misfit() if self.preload else self.call.refusal

    def _misfit(self) -> str:
        assert self.preload
        start = self.preload.start
        names = (self._banned() - start.banned) | (self._rewritten() - start.rewritten)
        names &= self.preload.modules
        return f"{min(names)} can no longer be preloaded as it is" if names else ""

    def prepare(self) -> None:
        """After a run: see that a parent waits, with the libraries that the record now lists."""
        with suppress(OSError):
            name = protocol.name_of(self.plan.setting.folder, self.call.variant)
            address = f"{protocol.folder(make=True)}/{name}"
            if not self.preload:
                with suppress(FileNotFoundError, ConnectionRefusedError):
                    return protocol.connect(address, protocol.PATIENCE).close()
            elif not self.plan.needs_pytest or not (
                self._misfit() or set(self._libraries()).difference(self.preload.start.libraries)
            ):
                return None
            self._start(address)
        return None

    def _start(self, address: str) -> None:
        """A parent that had this address finds it taken, and ends."""
        import tempfile

        from pinfold.core import processes
        from pinfold.gate.run.process import python_command
        from pinfold.gate.warm.preload import Start

        setting = self.plan.setting
        own = (self.call.entry.partition(":")[0], *_OWN)
        with socket.socket(socket.AF_UNIX) as listener, tempfile.TemporaryFile() as orders:
            listener.bind(draft := f"{address}.{os.getpid()}")
            listener.listen()
            status = os.stat(draft)
            start = Start(
                address=address,
                socket=(status.st_ino, status.st_mtime_ns),
                project=setting.folder,
                roots=setting.territory.roots,
                process=self.preload.start.process if self.preload else protocol.process(),
                is_module=protocol.is_module(),
                entry=self.call.entry,
                variant=self.call.variant,
                own=self.preload.start.own if self.preload else [*own, *_loaded()],
                libraries=self._libraries(),
                rewritten=self._rewritten(),
                banned=self._banned(),
                idle=float(os.environ.get("PINFOLD_WARM_IDLE") or _IDLE),
            )
            orders.write(msgspec.json.encode(start))
            orders.flush()
            os.replace(draft, address)
            descriptors = [listener.fileno(), orders.fileno()]
            parent = processes.start(
                [*python_command("pinfold.gate.warm.server"), *map(str, descriptors)],
                cwd=setting.folder,
                env=setting.world.environ,
                pass_fds=descriptors,
            )
        parent.returncode = 0  # it outlives us on purpose


def _loaded() -> list[str]:
    """What this gate had to import, the next will want too."""
    wanted = {"pinfold", "tomllib", "iniconfig", "json", "click"}
    return [name for name in sys.modules if name.partition(".")[0] in wanted and "__" not in name]


def _ask(address: str, request: str) -> dict[str, Any]:
    with closing(protocol.connect(address, 30)) as connection:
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
                found = _ask(address, protocol.DESCRIBE)
                if stop is not None and f"{found['project']}/".startswith(f"{stop.rstrip('/')}/"):
                    found = _ask(address, protocol.STOP) | {"stopped": True}
                yield found
            except ConnectionRefusedError:
                os.unlink(address)
            except OSError:
                continue
