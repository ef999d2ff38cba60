"""Walk backwards from changed cells to the scopes that can have read them.

The walk carries the set of scopes for which each step so far is open. `readers.Steps` says which
steps there are.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pinfold.gate import model
from pinfold.gate.model import Cell, Kind
from pinfold.gate.select.evidence import TookTooLong
from pinfold.gate.select.scopes import Bits, positions_in
from pinfold.gate.store.records import Chain

if TYPE_CHECKING:
    from pinfold.gate.select.readers import Steps

ANY: Bits = -1
EVERYTHING: Cell = Kind.PROCESS.of("everything")  # what every scope reads
# These only lead to others, and would not help a person to follow a reason.
_SILENT = (Kind.FUNCTION, Kind.NAMESPACE, Kind.FOUND, Kind.ALL_OF, Kind.BEHIND, EVERYTHING)


@dataclass(slots=True)
class _Visit:
    cell: Cell
    bits: Bits = 0
    came_from: list[tuple[Bits, "_Visit"]] = field(default_factory=list)
    reason: Chain | None = None  # where a search starts
    has_changed: bool = False


class Search:
    """Breadth first, so that each reason is a shortest one. No scope passes a cell twice."""

    def __init__(self, steps: "Steps", wanted: Bits) -> None:
        self._steps = steps
        self._wanted = wanted
        self._next: list[_Visit] = []
        self._finds: list[tuple[Bits, _Visit]] = []
        self.passed: dict[Cell, Bits] = {}
        self.found: Bits = 0

    def start(
        self, cell: Cell, reason: Chain, among: Bits = ANY, *, has_changed: bool = True
    ) -> None:
        self.passed[cell] = self.passed.get(cell, 0) | among
        self._next.append(_Visit(cell, among, reason=reason, has_changed=has_changed))

    def run(self) -> Bits:
        """Returns the scopes that have been found since the last call."""
        before = self.found
        while self._next:
            visits = self._next
            following: dict[Cell, _Visit] = {}
            earlier = self.found
            for visit in visits:
                self._arrive(visit)
            for visit in visits:
                if self._steps.record.is_late():
                    raise TookTooLong
                self._leave(visit, following)
            self._next = list(following.values())
            self._reach_users(self.found & ~earlier)
        return self.found & ~before

    def _reach_users(self, found: Bits) -> None:
        """What a session's fixture has read, it has read for all that use it."""
        scopes = self._steps.scopes
        if fixtures := found & scopes.fixtures:
            for bits, reason in list(self.reasons(fixtures)):
                for position in positions_in(bits):
                    cell = scopes.fixture_at[position]
                    self.start(cell, [*reason, model.describe(cell)], scopes.running)

    def _arrive(self, visit: _Visit) -> None:
        using = ANY if visit.cell == EVERYTHING else self._steps.scopes.using(visit.cell)
        if found := using & visit.bits & self._wanted & ~self.found:
            self.found |= found
            self._finds.append((found, visit))

    def _leave(self, visit: _Visit, following: dict[Cell, _Visit]) -> None:
        bits = visit.bits & self._wanted & ~self.found
        if not bits:
            return
        for cell, is_open in self._steps.to(visit.cell, has_changed=visit.has_changed):
            passed = self.passed.get(cell, 0)
            if fresh := bits & is_open & ~passed:
                self.passed[cell] = passed | fresh
                step = following.get(cell) or following.setdefault(cell, _Visit(cell))
                step.bits |= fresh
                step.came_from.append((fresh, visit))

    def _is_import(self, visit: _Visit) -> bool:
        """A name that only passes a function, class or module on says nothing new."""
        before = visit.came_from[0][1].cell
        is_named = before.startswith((Kind.FUNCTION, Kind.CLASS, Kind.NAMESPACE))
        return is_named and self._steps.program.is_name_for(visit.cell, before)

    def reasons(self, among: Bits = ANY) -> Iterator[tuple[Bits, Chain]]:
        """The scopes that were found, in groups with one reason each."""
        stack = [(bits & among, visit, list[str]()) for bits, visit in self._finds]
        while stack:
            bits, visit, tail = stack.pop()
            if not bits:
                continue
            if visit.reason is not None:
                yield bits, list(dict.fromkeys([*visit.reason, *tail]))
                continue
            if not (visit.cell.startswith(_SILENT) or self._is_import(visit)):
                tail = [model.describe(visit.cell), *tail]
            stack += [(bits & came, earlier, tail) for came, earlier in visit.came_from]
