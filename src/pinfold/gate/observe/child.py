"""The tracer of a Python child process. It writes as it goes, since tests kill their children."""

import marshal
import os
import sys
from os import O_APPEND, O_CREAT, O_WRONLY, close, getpid, unlink, urandom, write
from types import CodeType

from pinfold.gate.observe.calls import Calls, start_calls
from pinfold.gate.observe.spawns import CELL, STARTED, VARIABLE
from pinfold.gate.observe.tracer import Note, Scope, Tracer
from pinfold.gate.territory import Territory

_open = os.open


class ChildTracer(Tracer):
    """Everything goes into one footprint. `parent` is the tracer that a fork has copied."""

    def __init__(self, territory: Territory, spool: str, parent: Tracer | None = None) -> None:
        self._journal = f"{spool}{os.sep}{getpid()}-{urandom(4).hex()}"
        self._parent = parent
        self._told: set[str] = set()
        close(_open(self._journal, O_WRONLY | O_CREAT, 0o600))
        super().__init__(territory)
        self.origins = parent.origins if parent else self.origins
        self.session.running = True
        self.tell(STARTED, str(os.getppid()))

    def _start(self) -> Calls:
        if not self._parent:
            return start_calls(self.origins, self._ran)
        self._parent.calls.stream(self._ran)
        return self._parent.calls

    def _ran(self, code: CodeType) -> None:
        if (found := self.origins.cells_of(code)) and not self._told.issuperset(found):
            self.add(*found)

    def add(self, *found: str) -> None:
        for cell in found:
            if cell not in self._told:
                self._told.add(cell)
                self.tell(CELL, cell)

    def share(self, cell: str) -> None:
        self.add(cell)

    def note(self, kind: Note, first: str, second: str = "") -> None:
        if (note := (int(kind), first, second)) not in self._noted:
            self._noted.add(note)
            self.tell(*note)

    def tell(self, kind: int, first: str = "", second: str = "") -> None:
        entry = marshal.dumps((kind, first, second))
        try:
            # Opened each time, as daemons close every descriptor that they do not know.
            descriptor = _open(self._journal, O_WRONLY | O_APPEND)
            try:
                if write(descriptor, entry) == len(entry):
                    return
            finally:
                close(descriptor)
        except OSError:
            pass
        try:  # noqa: SIM105 (contextlib would slow every child's start)
            unlink(self._journal)  # a journal with a gap must not be trusted
        except OSError:
            pass

    def settle(self, *, libraries: bool = True) -> None:
        """There is one scope, and `_ran` keeps it up to date."""

    def enter(self, *, running: bool = False) -> Scope:
        return self.session

    def leave(self, scope: Scope) -> set[str]:
        return set()


def follow(before: set[str]) -> None:
    """Called by `pinfold.pth` when Python starts under a gate, with the modules that it had."""
    from pinfold.gate.observe import hooks, watchers

    if sys.version_info < (3, 12):
        from pinfold.gate.observe import profiling  # noqa: F401 (so that its imports go too)

    # A test may check which modules its program imports. Ours live on without their names.
    for name in sys.modules.keys() - before:
        if not name.startswith("pinfold"):
            del sys.modules[name]

    spool = os.environ[VARIABLE]
    if hooks.current():  # `site` reads the file twice in a virtual environment
        return
    try:
        with open(os.path.join(spool, "roots"), "rb") as file:
            roots, began = marshal.load(file)
        territory = Territory(roots)
        territory.began = began
        tracer = ChildTracer(territory, spool)
    except (OSError, EOFError):
        return  # the gate has ended, or cannot hear us and will say so
    hooks.start(watchers.Watchers(tracer, spool))
