"""Scopes, and the footprints that gather in them."""

import sys
from _thread import get_ident
from collections.abc import Callable
from enum import IntEnum
from types import CodeType, FrameType

from pinfold.gate import model
from pinfold.gate.model import Cell, Kind
from pinfold.gate.observe.calls import Calls, start_calls
from pinfold.gate.observe.origins import LIBRARY, PROJECT, Origins
from pinfold.gate.territory import Territory, kind_of, listing_of


class Note(IntEnum):
    """What the keeper hears besides footprints. Each comes with two strings."""

    NAMED = 1  # a path, and the module name that it was imported under
    SIGHTED = 2  # a probe or listing, and its value when first made
    CALLER = 3  # a function or an input, and the function or library code that led to it
    UNSEEN = 4  # a function that may run where no test is seen to run it
    KEPT = 5  # a module's path, and the library that imported it
    USES = 6  # a library, and another that imports it
    LOADS = 7  # a function, and the names in its bytecode, which an import hook has rewritten
    SEARCHED = 8  # a folder, and the package whose modules were looked for in it
    RETIMED = 9  # a path. A test set its times or mode, which is no edit
    LOADED = 10  # a library module, and why a warm parent must not hold it, if it must not
    REGISTRY = 11  # a library's global, in which it files the project's classes
    COPIER = 12  # a library that has copied the environment
    OWN_FILE = 13  # a path that an import or a hook has opened to write to


_current_frames = sys._current_frames
_OF_MODULES = (Kind.MODULE, Kind.ALL_OF, Kind.FOUND)
_OF_THE_CONTENT = frozenset(("st_size", "st_mtime", "st_mtime_ns"))
_GENERATOR = 0x20  # a flag of code


class Scope:
    """A test, a fixture, a collector or a module's import."""

    def __init__(self, *, running: bool) -> None:
        self.cells: set[Cell] = set()
        self.codes: list[CodeType] = []  # that ran
        self.running = running  # within a test or fixture, rather than collection
        self.written: set[str] = set()  # files that it made, which are no input to it
        self.scanned: set[str] = set()  # folders whose entries it holds, which can tell their sizes
        self.unread: set[str] = set()  # variables that a bulk read has yet to fetch
        self.executed: list[str] = []  # modules that ran here without a scope of their own


class Tracer:
    def __init__(self, territory: Territory) -> None:
        self.territory = territory
        self.origins = Origins(territory)
        self.session = self.scope = Scope(running=False)  # that of pytest's hooks
        self.shared: set[Cell] = set()  # every test depends on these
        self.notes: list[tuple[int, str, str]] = []
        self.imports: list[tuple[str, set[Cell], bool]] = []  # path, footprint, whether it failed
        self.library_imports = 0  # how many third-party modules are being imported right now
        self.rewritten: set[str] = set()  # modules that an import hook has compiled its own way
        # The caches that are making an answer: the name asked for, and what is read for it.
        self.answering: list[tuple[str, set[Cell]]] = []
        self.databases: set[str] = set()  # that belong to a library, whoever opens them
        self.on_settle: list[Callable[[], None]] = []
        self._open = [self.session]
        self._noted: set[tuple[int, str, str]] = set()
        self._sighted: set[Cell] = set()
        self._diverted: Callable[[], list[CodeType]] | None = None
        self.calls = self._start()

    def _start(self) -> Calls:
        return start_calls(self.origins)

    def add(self, *found: Cell) -> None:
        # A library is imported once and used by everybody.
        (self.shared if self.library_imports else self.scope.cells).update(found)

    def share(self, cell: Cell) -> None:
        self.shared.add(cell)

    def widen(self, cause: str, frame: FrameType | None = None) -> None:
        """What cannot be bounded depends on everything."""
        self.use(frame, Kind.TREE.of(model.storable(cause)), model.ENVIRON)

    def use(self, frame: FrameType | None, *found: Cell) -> None:
        """Add cells that the code at `frame` read. Whoever called that code may keep the result."""
        self.add(*found)
        for _, read in self.answering:
            read.update(found)
        by_library = frame and self.origins.of(frame.f_code.co_filename)[0] is LIBRARY
        if by_library and self.scope is self.session:  # a plugin, whose state nobody compares
            self.shared.update(cell for cell in found if not cell.startswith(_OF_MODULES))
        if self.scope.running and not self.library_imports:
            for function in self.origins.function_at(frame):
                for cell in found:
                    self.note(Note.CALLER, cell, function)

    def note(self, kind: Note, first: str, second: str = "") -> None:
        if (note := (int(kind), first, second)) not in self._noted:
            self._noted.add(note)
            self.notes.append(note)

    def sight(self, kind: Kind, name: str) -> Cell:
        """A probe or listing. Its value is taken now, since a file may be gone a moment later."""
        if (cell := kind.of(name)) not in self._sighted:
            self._sighted.add(cell)
            look = kind_of if kind is Kind.PROBED else listing_of
            self.note(Note.SIGHTED, cell, look(self.territory.path(name)))
        return cell

    def through(self, code: CodeType) -> Cell:
        """Have it noticed whenever this library code runs, as it does now."""
        cell = self.origins.through(code)
        self.calls.watch(code)
        return cell

    def record_uses(self, registries: list[str]) -> None:
        for name in registries:
            self.note(Note.REGISTRY, name)
        if registries:
            for code in self.origins.record_uses(registries, list(self.calls.known.values())):
                self.calls.watch(code)

    def enter(self, *, running: bool = False) -> Scope:
        self.settle()
        scope = Scope(running=running or self.scope.running)
        if self.scope.running:
            scope.written = self.scope.written
        self._open.append(scope)
        self.scope = scope
        self.calls.in_a_test = scope.running
        self._other_threads()
        return scope

    def leave(self, scope: Scope) -> set[Cell]:
        self.settle()
        if scope.scanned:
            self._read_entries(scope)
        self._open.remove(scope)
        self.scope = self._open[-1]
        self.calls.in_a_test = self.scope.running
        self.imports += [(path, scope.cells, False) for path in scope.executed]
        if self.scope.running:
            # Other threads went on working for the test, and we cannot tell their calls apart.
            self.scope.cells |= scope.cells
        return scope.cells

    def _read_entries(self, scope: Scope) -> None:
        """`DirEntry.stat` cannot be tapped. Code that names a size or a time may have called it."""
        own = (code for code in scope.codes if self.origins.of(code.co_filename)[0] is PROJECT)
        if any(not _OF_THE_CONTENT.isdisjoint(code.co_names) for code in own):
            for folder in scope.scanned:
                entries = listing_of(self.territory.path(folder)).split("\0")
                files = (name for name in entries if name and not name.endswith("/"))
                scope.cells.update(Kind.READ.of(f"{folder}/{name}".lstrip("/")) for name in files)

    def settle(self, *, libraries: bool = True) -> None:
        """Credit the current scope with the code that ran up to now. Without `libraries`, theirs
        ran only to import them."""
        self._follow_calls()
        ran = self.calls.drain()
        self._follow_calls()  # Python 3.11 learns of them only now
        if ran is None:
            self.widen("another profiler took over")
            ran = []
        if not libraries:
            ran = [code for code in ran if self.origins.of(code.co_filename)[0] is PROJECT]
        self.scope.codes += ran
        self.scope.cells.update(*map(self.origins.cells_of, ran))
        if self.rewritten:
            self._note_rewritten(ran)
        self._other_threads()
        for listener in self.on_settle:
            listener()

    def _follow_calls(self) -> None:
        cells_of = self.origins.cells_of
        while self.calls.edges:
            callee, caller = self.calls.edges.pop()
            is_function = callee.co_name != model.TOP_LEVEL and cells_of(callee)
            if is_function and self.origins.of(callee.co_filename)[0] is PROJECT:
                for function in cells_of(caller)[:1]:
                    self.note(Note.CALLER, cells_of(callee)[0], function)
        while self.calls.detours:
            callee, path = self.calls.detours.pop()
            # Neither a generator nor an import gives a result that its caller could keep.
            gives_result = not callee.co_flags & _GENERATOR and callee.co_name != model.TOP_LEVEL
            if self.scope.running and gives_result and cells_of(callee):
                for code in filter(self.origins.may_keep, path):
                    self.note(Note.CALLER, cells_of(callee)[0], self.through(code))

    def _note_rewritten(self, ran: list[CodeType]) -> None:
        for code in ran:
            if self.origins.of(code.co_filename)[1] in self.rewritten:
                for function in self.origins.cells_of(code)[:1]:
                    self.note(Note.LOADS, function, " ".join(code.co_names))

    def collecting(self, phase: str) -> None:
        """A garbage collection starts or stops. It runs finalizers of any test's objects."""
        if phase == "start":
            self._diverted = self.calls.divert()
        elif diverted := self._diverted:
            self._diverted = None
            if ran := diverted():
                self._finalized(ran)

    def _finalized(self, ran: list[CodeType]) -> None:
        cells_of = self.origins.cells_of
        own = [code for code in ran if self.origins.of(code.co_filename)[0] is PROJECT]
        own = [code for code in own if cells_of(code)]
        for code in own:
            self.scope.cells.update(cells_of(code))
            is_called = any(self.calls.is_called(code, caller) for caller in own)
            if code.co_name == "__del__" or not is_called:
                self.note(Note.UNSEEN, cells_of(code)[0])
                for other in own:  # each was seen only once, so any finalizer may have called it
                    self.note(Note.CALLER, cells_of(other)[0], cells_of(code)[0])

    def _other_threads(self) -> None:
        """A loop that is already running in another thread starts nothing, yet does its work."""
        frames = _current_frames()
        del frames[get_ident()]
        frame: FrameType | None
        for frame in frames.values():
            while frame:
                if self.origins.of(frame.f_code.co_filename)[0] is PROJECT:
                    self.scope.cells.update(self.origins.cells_of(frame.f_code))
                frame = frame.f_back
