"""Carry a state over to today's tree: keep each pass that the change cannot reach.

What the source and the inputs tell is settled here. What only an import can tell is left with the
baselines, as a doubt for the next run of pytest.
"""

from collections.abc import Iterator

from pinfold.gate import model
from pinfold.gate.imports.tree import join, within
from pinfold.gate.model import TOP_LEVEL, Cell, Kind
from pinfold.gate.observe.bytecode import drop_stale_bytecode
from pinfold.gate.run import surroundings
from pinfold.gate.run.deciding import Deciding
from pinfold.gate.select import Decision, Edits
from pinfold.gate.source.outline import Outline
from pinfold.gate.store.records import HOOKS, LISTINGS, UNSTABLE, Chain
from pinfold.gate.world import ABSENT

_IMPORTABLE = ("/", ".py", ".so", ".pyd")


class Carry:
    """`changed` holds today's value of each input that differs from the ledger's."""

    def __init__(self, deciding: Deciding, changed: dict[Cell, str]) -> None:
        self.ledger = ledger = deciding.ledger
        self.state = ledger.state
        self.details = ledger.details
        self.changed = changed
        self.world = deciding.world
        self.outlines = deciding.outlines
        self.deciding = deciding
        self.entries = [join(at, name) for at, names in self._listings() for name in names]
        self.unreached: list[str] = []  # changed functions that no test ran
        self.acts_at_import = False  # an import may now do more than bind other values
        self.reimported: set[str] = set()  # modules whose values may lead elsewhere now
        self._cells: dict[Cell, str] = {}  # that differ, each with a reason
        self._in_tests: dict[Cell, str] = {}  # likewise, but no import is disturbed by them
        self._edited: dict[str, str] = {}  # by path: the digest that it had
        self._tops: set[str] = set()  # those of them whose top level differs
        self._disturbed: dict[str, Chain] = {}
        self._moved: set[str] = set()  # files that pytest may collect differently now

    def _listings(self) -> Iterator[tuple[str, set[str]]]:
        """Each folder whose listing changed, with the entries that came or went."""
        for cell, listing in self.changed.items():
            if cell.startswith(Kind.LISTED):
                old, new = map(surroundings.entries_of, (self.state.values[cell], listing))
                yield model.subject(cell), old ^ new

    def run(self) -> None:
        for cell, value in self.changed.items():
            self._compare(cell, self.state.values[cell], value)
        for folder, entries in self._listings():
            for entry in entries:
                self._came_or_went(folder, entry)
        edits = Edits(self._cells, self._in_tests)
        decision = self.deciding.decide(edits) if self._cells or self._in_tests else Decision()
        decision.stale |= self._moved
        if any(cell.startswith(Kind.MARKERS) for cell in self.changed):
            decision.stale.update(self.state.files)  # pytest checks the marks as it imports them
        decision.refixtured |= self._moved
        self.deciding.enter(decision)
        self._find_unreached()
        self._settle()
        self._doubt(self._disturbed | decision.disturbed)
        self.ledger.flush()

    def _compare(self, cell: Cell, old: str, new: str) -> None:
        details = self.details
        match model.kind(cell):
            case Kind.MODULE:
                self._compare_source(model.subject(cell))
            case Kind.ENVIRON:
                self._cells[cell] = surroundings.bulk_reason(old, new)
            case Kind.C_VARIABLES:
                self._cells |= surroundings.variables_changed(old, new, details)
            case Kind.SHARED_LIBRARIES:
                self._cells |= surroundings.libraries_changed(old, new, details)
            case Kind.INSTALLED:
                self._cells |= surroundings.packages_changed(old, new, details, self.world)
            case Kind.MARKERS:
                readers = map(model.asking_for, ("markers", "mark"))
                self._in_tests |= dict.fromkeys(readers, model.describe(cell))
            case _:
                self._add(cell)

    def _compare_source(self, path: str) -> None:
        from pinfold.gate.source.build import compiles_quietly

        cell = Kind.MODULE.of(path)
        drop_stale_bytecode(self.world.territory.path(path), changed=True)
        self._edited[path] = self.state.values[cell]
        old = self.outlines.get(path, self.state.values[cell])
        new = self.outlines.get(path, self.changed[cell], like=old)
        if not (old.parsed and new.parsed):
            self._cells[cell] = path
            self._cells[Kind.RAN.of(path, TOP_LEVEL)] = path
        for name in old.functions.keys() | new.functions.keys():
            before, after = old.functions.get(name), new.functions.get(name)
            if not (before and after) or before.digest != after.digest:
                self._add(Kind.RAN.of(path, name))
            elif before.lines != after.lines:
                self._add(Kind.LINES.of(path, name))
        if Kind.RAN.of(path, TOP_LEVEL) in self._cells:
            self._tops.add(path)
            self.acts_at_import |= _acts(old) != _acts(new)
        if new.parsed and not compiles_quietly(self.outlines.source(path) or b""):
            self._disturbed[path] = [f"{path} (does not compile cleanly)"]

    def _add(self, cell: Cell) -> None:
        self._cells[cell] = model.describe(cell)

    def _came_or_went(self, folder: str, entry: str) -> None:
        path = join(folder, entry)
        stem = entry.rstrip("/").partition(".")[0]
        if not entry.endswith(_IMPORTABLE):
            return
        if any(folder in view.folders for view in self.state.views.values()):
            self._disturbed[LISTINGS] = [path]
        if stem.isidentifier() and stem != "conftest":  # pytest loads those by path
            for package in self.details.searched.get(folder, ()):
                self._shadow(f"{package}.{stem}".lstrip("."), path)
        if entry in ("conftest.py", "__init__.py"):  # these change what lies beneath them
            self._moved.update(file for file in self.state.files if within(file, folder))
        if entry == "__init__.py":
            beneath = (module for module in self.details.modules if within(module, folder))
            self._disturbed.update(dict.fromkeys(beneath, [path]))  # noqa: RUF024

    def _shadow(self, name: str, path: str) -> None:
        """The module `name` may be another file now."""
        self._cells[Kind.IMPORT.of(name)] = f"{path} (answers `import {name}`)"
        for module, known in self.details.modules.items():
            if name in known.names and not module.startswith(path):
                self._disturbed[module] = [f"{path} (also called {name})"]

    def _find_unreached(self) -> None:
        today = {path: self.deciding.outline(path).functions for path in self._edited}
        changed = set()
        for cell in self._cells:
            path, name = model.place(cell)
            is_ours = cell.startswith(Kind.RAN) and path not in self.state.files
            if is_ours and name in today[path] and not name.startswith("<"):
                changed.add(cell)
        if changed:
            changed.difference_update(self.details.hooks)
            for fixture in self.details.fixtures.values():
                changed.difference_update(fixture.setup, fixture.teardown)
            changed.difference_update(*(known.footprint for known in self.details.modules.values()))
            changed.difference_update(*(record.cells for _, record in self.ledger.records()))
        self.unreached = sorted(map(model.subject, changed))

    def _settle(self) -> None:
        """From here on the ledger speaks of today's tree."""
        state, details = self.state, self.details
        state.values |= self.changed
        if not self._cells.keys().isdisjoint(details.walk):
            self._distrust_views()
        for cell, value in self.changed.items():
            if value == ABSENT and cell.startswith((Kind.MODULE, Kind.READ)):
                self.ledger.drop(model.subject(cell))

    def _distrust_views(self) -> None:
        for view in self.state.views.values():
            view.folders = dict.fromkeys(view.folders, UNSTABLE)

    def _doubt(self, disturbed: dict[str, Chain]) -> None:
        state, details = self.state, self.details
        if self.deciding.everything:
            state.views, state.baselines = {}, []
            details.shared, details.hooks, details.walk = [], [], []
            details.fixtures = {}
            return
        if HOOKS in disturbed or not self._tops.isdisjoint(details.plugins):
            self._distrust_views()
        self.acts_at_import |= bool(disturbed.keys() - {LISTINGS})
        self.reimported = self._tops | disturbed.keys()
        # A function that an import ran is compared too, for the calls that it used to make.
        edited = self._edited if disturbed else {path: self._edited[path] for path in self._tops}
        for baseline in state.baselines:
            baseline.edited = edited | baseline.edited
            baseline.disturbed = baseline.disturbed | disturbed
            covered = {HOOKS, LISTINGS, *baseline.modules}
            if baseline.in_doubt and covered.isdisjoint([*baseline.edited, *baseline.disturbed]):
                self.deciding.compare(baseline, set(baseline.files), None, {})
                baseline.edited, baseline.disturbed = {}, {}


def _acts(outline: Outline) -> list[bytes]:
    """The statements that do more than bind a name."""
    return [part.digest for part in outline.statements if part.calls or part.imports]
