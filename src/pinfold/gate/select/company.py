"""Tests that run for another's sake: they leave something behind that it reads.

Most of what earlier tests leave is a cache, which a test that runs alone fills by itself. So the
earlier test comes along only where there is a sign that it matters.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from pinfold.gate import model
from pinfold.gate.model import Address, Cell, Kind, Piece
from pinfold.gate.select.evidence import Record
from pinfold.gate.select.lasting import Timeline, timelines
from pinfold.gate.select.readers import Steps
from pinfold.gate.select.scopes import Bits, Scopes
from pinfold.gate.store.records import Lasting, Way, Writer


@dataclass
class _Legacy:
    """What one test leaves in one cell."""

    cell: Cell
    writer: Address
    groups: set[int]
    heirs: Bits  # the tests that come before all of it is overwritten
    overwriters: Bits
    is_scratch: bool = True  # all of it lies in places that many tests overwrite


class Company:
    """Each method returns the earlier tests to run, with the cell that is the reason."""

    def __init__(self, record: Record, lasting: Lasting) -> None:
        self._record = record
        self._lasting = lasting
        self._scopes = Scopes(record)
        self._steps = Steps(record, self._scopes)
        self._readers: dict[Cell, Bits] = {}

    def ahead_of(
        self,
        due: set[Address],
        suspicious: set[Address],
        exposed: Collection[Address] = (),
        differing: Collection[Cell] = (),
    ) -> dict[Address, Cell]:
        """Before a run. A `suspicious` test, such as one that has failed, gets all that it can
        read. An `exposed` one gets all that is left in the `differing` cells. Any test gets what
        the tests' own files and fixtures hold, and what it overwrites."""
        running = due_bits = self._scopes.of_tests(due)
        providers: dict[Cell, Bits] = {}  # the writers that a running test reads
        always_in_doubt = self._scopes.of_tests(suspicious)
        always_in_doubt |= due_bits & self._scopes.using(model.ENDS_THE_SESSION)
        exposed_bits = self._scopes.of_tests(exposed)

        def reading(legacy: _Legacy) -> Bits:
            in_doubt = always_in_doubt | (exposed_bits if legacy.cell in differing else 0)
            if legacy.is_scratch:
                return self._reading(legacy.cell, legacy.heirs & in_doubt)
            in_tests = model.place(legacy.cell)[0] in self._record.files
            is_handed_on = in_tests or legacy.cell.startswith(Kind.FIXTURE)
            candidates = legacy.heirs & (running if is_handed_on else in_doubt)
            # What a writer leaves for a reader may be built on what it has overwritten.
            builders = legacy.overwriters & providers.get(legacy.cell, 0)
            return builders or self._reading(legacy.cell, candidates)

        def overwriting(legacy: _Legacy) -> Bits:
            return 0 if legacy.is_scratch else legacy.overwriters & due_bits

        found = self._writers(overwriting, due)
        while True:
            running = due_bits | self._scopes.of_tests(found)
            known = dict(providers)
            for legacy in filter(reading, self._legacies):
                bit = self._scopes.of_tests([legacy.writer])
                providers[legacy.cell] = providers.get(legacy.cell, 0) | bit
                if legacy.writer not in due:
                    found.setdefault(legacy.writer, legacy.cell)
            if providers == known:
                return found

    def missed_by(
        self,
        ran: set[Address],
        fresh: dict[Address, set[Cell]],
        failed: set[Address],
        today: dict[str, Writer],
    ) -> set[Address]:
        """After a run: the tests that ran without company which they turn out to need. Either
        their `fresh` code names what an earlier test leaves, or they have `failed` without an
        earlier test of their file. Neither counts where this run has filled the place itself."""
        scopes = self._scopes
        filled = timelines(today, scopes.position)
        naming: dict[Cell | int, Bits] = {}
        for address, cells in fresh.items():
            bit = scopes.of_tests([address])
            for name in named_in(self._record, cells):
                naming[name] = naming.get(name, 0) | bit
        lacking = 0
        for legacy in self._legacies:
            if legacy.is_scratch or legacy.writer in ran:
                continue
            if legacy.groups & _groups_in(filled.get(legacy.cell)):
                continue
            lacking |= legacy.heirs & naming.get(key_of(legacy.cell), 0)
            neighbours = scopes.of_file(legacy.writer[0]) & scopes.of_tests(failed)
            lacking |= self._reading(legacy.cell, legacy.heirs & neighbours)
        return set(scopes.tests_in(lacking))

    def _writers(
        self, needing: Callable[[_Legacy], Bits], running: set[Address]
    ) -> dict[Address, Cell]:
        absent = (legacy for legacy in self._legacies if legacy.writer not in running)
        return {legacy.writer: legacy.cell for legacy in absent if needing(legacy)}

    def _reading(self, cell: Cell, among: Bits) -> Bits:
        if among and cell not in self._readers:
            is_fixture = cell.startswith(Kind.FIXTURE)
            self._readers[cell] = self._steps.readers(
                [cell] if is_fixture else self._steps.program.aliases(cell)
            )
        return among and among & self._readers[cell]

    @cached_property
    def _legacies(self) -> list[_Legacy]:
        writers = self._lasting.writers
        every = timelines(writers, self._scopes.position)
        return [legacy for cell in every for legacy in self._legacies_in(cell, every[cell])]

    def _legacies_in(self, cell: Cell, timeline: Timeline) -> Iterator[_Legacy]:
        scopes = self._scopes
        if all(entry.write.library for entry in timeline.entries):
            return
        for entry, changes in timeline.changes:
            address = self._lasting.writers[entry.writer].position
            if entry.write.library or entry.writer != "::".join(address):
                continue  # a fixture or an import runs by itself when it is needed
            legacy = _Legacy(cell, address, set(), 0, 0)
            overwriters: set[int | None] = set()
            for change in changes:
                restores = change.new == timeline.by_place[change.place][0][1].old
                if change.way != Way.MEMO and not restores:
                    overwriters.add(timeline.next_overwrite(change.place, entry.position))
                    legacy.groups.add(change.group)
            legacy.is_scratch = legacy.groups <= timeline.busy
            for overwriter in overwriters:
                heirs = scopes.after(entry.position)
                if self._lasting.shuffled:
                    heirs = scopes.tests
                elif overwriter is not None:
                    heirs &= ~scopes.after(overwriter)
                    legacy.overwriters |= 1 << overwriter
                legacy.heirs |= heirs
            if legacy.heirs:
                yield legacy


def _groups_in(timeline: Timeline | None) -> set[int]:
    """Those that were filled, rather than moved on."""
    changes = (change for _, found in timeline.changes for change in found) if timeline else ()
    return {change.group for change in changes if not change.step}


def named_in(record: Record, cells: set[Cell]) -> set[Cell | int]:
    """The cells themselves, and the words of the functions among them."""
    names: set[Cell | int] = set(cells)
    for path, name in (model.place(cell) for cell in cells if cell.startswith(Kind.RAN)):
        if function := record.outline(path).functions.get(name):
            names.update(function.words, map(model.word, function.loads))
            names.update(model.word(taken) for _, taken in function.imports)
    return names


def key_of(cell: Cell) -> Cell | int:
    """How `named_in` shows that code names the cell."""
    piece, name = model.place(cell)
    if cell.startswith((Kind.GLOBAL, Kind.MEMBER)):
        return model.word(name.rpartition(".")[2])
    return Kind.VARIABLE.of(name) if piece == Piece.VARIABLE else cell
