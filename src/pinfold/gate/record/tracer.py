"""Scopes, and the footprints that gather in them."""

import sys
from _thread import get_ident
from collections.abc import Callable, Iterable
from itertools import product
from types import CodeType, FrameType

from pinfold.gate import facts
from pinfold.gate.record.calls import Calls, start_calls
from pinfold.gate.record.firsts import Firsts
from pinfold.gate.record.origins import Origins
from pinfold.gate.territory import Territory, kind_of, listing_of

# Besides footprints, the keeper hears these notes, each with two strings.
NAMED = "named"  # path, the module name that it was imported under
SIGHTED = "sighted"  # a probe or listing, its value when first made
READER = "reader"  # a fact, the function or library behind it: a reader, a caller, what HELD ran
SEARCHED = "searched"  # folder, the package whose modules were looked for in it
RETIMED = "retimed"  # path, nothing. A test set its times or mode, which is no edit
LOADED = "loaded"  # a library module, and why a warm parent must not hold it, if it must not
Note = tuple[str, str, str]

_current_frames = sys._current_frames


class Scope:
    """A test, a fixture, a collector or a module's import."""

    def __init__(self, *, running: bool) -> None:
        self.facts: set[str] = set()
        self.running = running  # within a test or fixture, rather than collection
        self.written: set[str] = set()  # files that it made, which are no input to it
        self.unread: set[str] = set()  # variables that a bulk read has yet to fetch
        self.executed: list[str] = []  # modules that ran here without a scope of their own


class Tracer:
    def __init__(self, territory: Territory) -> None:
        self.territory = territory
        self.origins = Origins(territory)
        self.session = self.scope = Scope(running=False)
        self.firsts = Firsts()
        self.notes: list[Note] = []
        self.imports: list[tuple[str, set[str], bool]] = []  # path, footprint, whether it failed
        self.library_imports = 0  # how many third-party modules are being imported right now
        self.kept: dict[str, set[str]] = {}  # by library: the modules that it has imported
        self._open = [self.session]
        self._noted: set[Note] = set()
        self._sighted: set[str] = set()
        self._diverted: Callable[[], list[CodeType]] | None = None
        self.calls = self._start()

    def _start(self) -> Calls:
        return start_calls(self.origins)

    def add(self, *found: str) -> None:
        # A library is imported once and used by everybody.
        (self.session if self.library_imports else self.scope).facts.update(found)

    def share(self, fact: str) -> None:
        """Every test depends on `fact`."""
        self.session.facts.add(fact)

    def widen(self, cause: str, frame: FrameType | None = None) -> None:
        """What cannot be bounded depends on everything."""
        self.use(frame, facts.TREE + facts.storable(cause), facts.ENVIRON)

    def use(self, frame: FrameType | None, *found: str) -> None:
        """Add facts that the code at `frame` caused."""
        self.add(*found)
        for fact in found:
            self.credit(fact, frame)

    def note(self, kind: str, first: str, second: str) -> None:
        if (note := (kind, first, second)) not in self._noted:
            self._noted.add(note)
            self.notes.append(note)

    def sight(self, kind: str, name: str) -> str:
        """A probe or listing. Its value is taken now, since a file may be gone a moment later."""
        if (fact := kind + name) not in self._sighted:
            self._sighted.add(fact)
            look = kind_of if kind == facts.PROBED else listing_of
            self.note(SIGHTED, fact, look(self.territory.path(name)))
        return fact

    def credit(self, fact: str, frame: FrameType | None) -> None:
        """Note the project function behind `fact`: it may keep what it got for later tests."""
        for function in () if self.library_imports else self.origins.function_at(frame):
            self.note(READER, fact, function)

    def watch(self, code: CodeType) -> None:
        """Arm `code` and the functions within it."""
        self.calls.watch(code)
        within = [one for one in code.co_consts if type(one) is CodeType]
        if code.co_name == "<module>":
            self.origins.tell_apart([one for one in within if one.co_qualname == "_"])
        for one in within:
            self.watch(one)

    def enter(self, *, running: bool = False) -> Scope:
        self.settle()
        scope = Scope(running=running or self.scope.running)
        scope.written = self.scope.written if self.scope.running else scope.written
        self._open.append(scope)
        self.scope = scope
        self._other_threads()
        return scope

    def leave(self, scope: Scope) -> set[str]:
        self.settle()
        for package, modules in self.kept.items():
            if facts.LIBRARY + package in scope.facts:
                scope.facts |= modules
        self._open.remove(scope)
        self.scope = self._open[-1]
        self.imports += [(path, scope.facts, False) for path in scope.executed]
        if self.scope.running:
            # Other threads went on working for the test, and we cannot tell their calls apart.
            self.scope.facts |= scope.facts
        return scope.facts

    def settle(self) -> None:
        """Credit the current scope with the code that ran up to now."""
        ran = self.calls.drain()
        if ran is None:
            self.widen("another profiler took over")
        self.scope.facts.update(*map(self.origins.facts_of, ran or ()))
        while self.calls.edges:
            callee, caller = map(self.origins.facts_of, self.calls.edges.pop())
            if callee and caller and callee[0].startswith(facts.RAN):
                self.note(READER, callee[0], caller[0])
                if self.scope.running:
                    self.firsts.called(callee[0], caller[0])
        self._follow_libraries(ran or ())
        self._other_threads()

    def _follow_libraries(self, ran: Iterable[CodeType]) -> None:
        while self.calls.detours:
            code, path = self.calls.detours.pop()
            for callee in self.origins.facts_of(code)[:1] if self.scope.running else ():
                for one in self.firsts.called_back(callee, path):
                    self.calls.watch(one)
        if self.scope.running:
            self.firsts.ran(ran)

    def collecting(self, phase: str) -> None:
        """A garbage collection starts or stops. It runs finalizers of any test's objects."""
        if phase == "start":
            self._diverted = self.calls.divert()
        elif diverted := self._diverted:
            self._diverted = None
            if ran := diverted():
                self._finalized(ran)

    def _finalized(self, ran: list[CodeType]) -> None:
        known = [(code, found) for code in ran if (found := self.origins.facts_of(code))]
        own = [(code, found[0]) for code, found in known if found[0].startswith(facts.RAN)]
        roots = [
            facts.subject(fact)
            for code, fact in own
            if code.co_name == "__del__" or not any(self.calls.is_called(code, c) for c, _ in own)
        ]
        for (_, fact), root in product(own, roots):
            self.note(READER, fact, facts.FINALIZER + root)
        # Nobody names a lambda, so its makers cannot be told.
        told = roots and self.scope is self.session and not any("<lambda>" in r for r in roots)
        for _, found in known:
            if not (told and found[0].startswith(facts.RAN)):
                self.scope.facts.update(found)

    def _other_threads(self) -> None:
        """A loop that is already running in another thread starts nothing, yet does its work."""
        frames = _current_frames()
        del frames[get_ident()]
        frame: FrameType | None
        for frame in frames.values():
            while frame:
                self.scope.facts.update(self.origins.facts_of(frame.f_code))
                frame = frame.f_back
