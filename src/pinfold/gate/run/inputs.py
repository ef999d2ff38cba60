"""Put each input's value on record, but only if it is the value that the tests really saw."""

from pinfold.gate import model
from pinfold.gate.model import Cell, Kind
from pinfold.gate.run.plan import Plan
from pinfold.gate.source.outline import Outline
from pinfold.gate.store.records import UNSTABLE, Module

LOOKS_AT_LINES = model.asking_for(model.FRAME_LINES)
_WHOLE_TREE = (Kind.TREE, Kind.NAMES, Kind.DATA)
_COME_AND_GO = (Kind.PROBED, Kind.LISTED)
_OF_FRAMES = {model.word(name) for name in ("f_lineno", "tb_lineno")}
# A program has its own uses for these. In a test they speak of Python's lines.
_IN_TESTS = {
    model.word(name)
    for name in ("lineno", "getsourcelines", "format_exc", "format_exception", "format_tb")
} | {model.word(name) for name in ("format_stack", "print_exc", "extract_tb", "extract_stack")}


class Inputs:
    def __init__(self, plan: Plan) -> None:
        self.world = plan.setting.world
        self.outlines = plan.history.outlines
        self.values = plan.state.values
        self.salt = plan.state.salt
        self.modules = plan.ledger.details.modules
        self.unstable: set[Cell] = set()
        self.seen: set[Cell] = set()  # the cells of this run
        self.own_files: set[str] = set()  # that the run writes as it starts, such as a queue's
        self.new_modules: set[str] = set()
        self._valued: set[Cell] = set()
        self._unchecked: set[Cell] = set()
        self._first: dict[Cell, str] = {}
        self._implied: dict[Cell, list[Cell]] = {}  # what else running a function depends on
        self._counting_lines: set[Cell] = set()

    def sighted(self, cell: Cell, value: str) -> None:
        """`value` is what a test saw. If we saw another, the file moved in between."""
        known = self.values.get(cell, value).removeprefix(UNSTABLE)
        if self._first.setdefault(cell, known) != value:
            self.unstable.add(cell)
        self._unchecked.add(cell)

    def first(self, cell: Cell) -> str:
        return self._first[cell] if cell in self._first else self.world.value(cell, self.salt)

    def admit(self, found: set[Cell], test_file: str = "") -> set[Cell]:
        """`found` as it goes on record."""
        for cell in found - self.seen:
            self.seen.add(cell)
            if cell.startswith(model.INPUTS):
                self._valued.add(cell)
            if cell.startswith(Kind.MODULE):
                self._meet(model.subject(cell))
            elif cell.startswith(Kind.RAN):
                self._check_function(cell)
        for cell in self._implied.keys() & found:
            found = found | self.admit(set(self._implied[cell]))
        own = Kind.RAN.of(test_file, "")
        if any(cell.startswith(own) for cell in self._counting_lines & found):
            found = found | {LOOKS_AT_LINES}
        self._unchecked |= found & self._valued
        return found

    def outline(self, path: str) -> Outline:
        return self.outlines.get(path, self.world.value(Kind.MODULE.of(path), self.salt))

    def _meet(self, path: str) -> None:
        if path not in self.modules:
            self.modules[path] = Module()
            self.new_modules.add(path)
            self.outline(path)  # while the source is as the tests saw it: a change is held to it

    def _check_function(self, cell: Cell) -> None:
        path, name = model.place(cell)
        outline = self.outline(path)
        function = outline.functions.get(name)
        if not outline.parsed:
            self._implied[cell] = [Kind.TREE.of(f"{path} has no outline")]
        elif function is None:
            self._implied[cell] = [Kind.READ.of(path), Kind.ALL_OF.of(path)]
        elif name == model.TOP_LEVEL:
            return
        elif model.word(model.FIRST_LINES) in function.words:
            self._implied[cell] = [LOOKS_AT_LINES, model.asking_for(model.FIRST_LINES)]
        elif not _OF_FRAMES.isdisjoint(function.words):
            self._implied[cell] = [LOOKS_AT_LINES]
        elif not _IN_TESTS.isdisjoint([*function.words, *map(model.word, function.loads)]):
            self._counting_lines.add(cell)

    def check(self, *, final: bool) -> None:
        """Before a save. A file that was edited during the run spoils the tests that used it."""
        cells = self._unchecked.union(self._first if final else ())
        self._unchecked = set()
        moved_trees: dict[Kind, bool] = {}
        for cell in cells:
            if not final and not self.world.can_look_quietly(cell):
                # The tests would see us open it, and take it for an input of theirs.
                self._unchecked.add(cell)
                if cell in self._valued or cell.startswith(Kind.LISTED):
                    self.values.setdefault(cell, self._first.get(cell, UNSTABLE))
            elif cell.startswith((Kind.READ, Kind.PROBED)) and self._is_own(model.subject(cell)):
                # The next run finds what this one leaves, so only others can change it.
                self._unchecked.add(cell)
                self.values[cell] = self.world.look(cell, self.salt) if final else UNSTABLE
            elif cell.startswith(_WHOLE_TREE):
                if (kind := model.kind(cell)) not in moved_trees:
                    moved_trees[kind] = self._has_moved(cell)
                self._enter(cell, moved_trees[kind])
            else:
                self._enter(cell, self._has_moved(cell))

    def _is_own(self, name: str) -> bool:
        """With SQLite's journals beside it. A file that git tracks is somebody's input."""
        database = name.removesuffix("-wal").removesuffix("-shm").removesuffix("-journal")
        return database in self.own_files and not self.world.is_tracked(database)

    def _has_moved(self, cell: Cell) -> bool:
        first = self.first(cell)
        return self.world.edited_since_start(cell) or self.world.look(cell, self.salt) != first

    def _enter(self, cell: Cell, has_moved: bool) -> None:
        if cell.startswith(Kind.PROBED) and cell not in self._valued and cell not in self.values:
            # Taken only to tell whether a file that was read has come or gone since.
            read = Kind.READ.of(model.subject(cell))
            if (has_moved or cell in self.unstable) and read in self._valued:
                self.unstable.add(read)
                self.values[read] = UNSTABLE
            return
        if has_moved and cell.startswith(_COME_AND_GO):
            self._unchecked.add(cell)  # a test's scratch file, perhaps, soon gone again
        elif has_moved:
            self.unstable.add(cell)
        mark = UNSTABLE if has_moved or cell in self.unstable else ""
        self.values[cell] = mark + self.first(cell)
