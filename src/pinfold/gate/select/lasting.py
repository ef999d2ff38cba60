"""Compare what scopes have left behind with what they left on record.

A run that leaves tests out starts each one from another state than the full suite would: caches are
empty that an earlier test would have filled. So a scope's write is as on record if it leaves a
place with the value that the place had *at that point of the full suite*, whoever gave it.

A group of places that many scopes overwrite, such as a counter of calls, has no such value in a
partial run. There a write is compared only where it started from the value on record.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from pinfold.gate import model
from pinfold.gate.model import Address, Cell, Kind, Piece
from pinfold.gate.select.evidence import Leftover
from pinfold.gate.store.records import Change, Lasting, Way, Write, Writer, changes_of

BUSY = 24  # scopes that overwrite one group of places
_REUSED = 3  # times that a library's object is seen in another state
Position = Callable[[Address], int]


class Entry(NamedTuple):
    position: int
    writer: str
    write: Write


class Timeline:
    """The writes to one cell, in order."""

    def __init__(self, entries: list[Entry]) -> None:
        self.entries = sorted(entries, key=lambda entry: entry.position)

    @cached_property
    def changes(self) -> list[tuple[Entry, list[Change]]]:
        # The suspects of one blurred write all have the same changes.
        writes = {entry.write.changes: entry.write for entry in self.entries}
        unpacked = {packed: changes_of(write) for packed, write in writes.items()}
        return [(entry, unpacked[entry.write.changes]) for entry in self.entries]

    @cached_property
    def by_place(self) -> dict[int, list[tuple[int, Change]]]:
        places: dict[int, list[tuple[int, Change]]] = {}
        for entry, changes in self.changes:
            for change in changes:
                places.setdefault(change.place, []).append((entry.position, change))
        return places

    @cached_property
    def busy(self) -> set[int]:
        counts: Counter[int] = Counter()
        for _, changes in self.changes:
            counts.update({change.group for change in changes if change.old or change.step})
        return {group for group, count in counts.items() if count > BUSY}

    @cached_property
    def is_reused(self) -> bool:
        """Does each use leave a library's object otherwise, as a parser holds its last text?"""
        states = set()
        for entry, changes in self.changes:
            if any(change.is_foreign and change.old for change in changes):
                states.add(entry.write.changes)
        return len(states) >= _REUSED

    @cached_property
    def _overwrites(self) -> dict[int, list[int]]:
        """By place: the positions at which what it holds is replaced."""
        places = self.by_place.items()
        return {place: [at for at, change in history if change.old] for place, history in places}

    def next_overwrite(self, place: int, position: int) -> int | None:
        positions = self._overwrites[place]
        index = bisect_right(positions, position)
        return positions[index] if index < len(positions) else None

    def own(self, writer: str) -> list[tuple[Write, Change]]:
        return [
            (entry.write, change)
            for entry, changes in self.changes
            if entry.writer == writer
            for change in changes
        ]

    def values(self, place: int, position: int | None) -> set[int]:
        """What the place holds after that position. With none, all that it ever holds."""
        history = self.by_place.get(place, [])
        if position is None:
            return {change.new for _, change in history}
        earlier = [change.new for at, change in history if at <= position]
        return set(earlier[-1:] or [change.old for _, change in history[:1]])


def timelines(writers: dict[str, Writer], position: Position) -> dict[Cell, Timeline]:
    entries: dict[Cell, list[Entry]] = {}
    for name, writer in writers.items():
        for write in writer.writes:
            entry = Entry(position(writer.position), name, write)
            entries.setdefault(write.cell, []).append(entry)
    return {cell: Timeline(found) for cell, found in entries.items()}


def _is_a_name(cell: Cell) -> bool:
    return cell.startswith((Kind.GLOBAL, Kind.MEMBER))


def _has_another_value(recorded: list[tuple[Write, Change]], made: list[Change]) -> bool:
    exact = (change for write, change in recorded if change.is_foreign and not write.is_blurred)
    left = {(change.place, change.old): change.new for change in exact}
    return any(left.get((change.place, change.old), change.new) != change.new for change in made)


class Judge:
    """`today` has the writers of this run. The libraries in `fed` have called changed code or
    read a changed file, so that their own business may differ because of it. `newly_names` tells
    whether a writer has run changed or other code than before which names a cell."""

    def __init__(
        self,
        recorded: Lasting,
        today: dict[str, Writer],
        position: Position,
        fed: Collection[str],
        newly_names: Callable[[str, Cell], bool] = lambda writer, cell: True,
    ) -> None:
        self._newly_names = newly_names
        self._recorded = recorded
        self._today = today
        self._position = position
        self._fed = fed
        self._then = timelines(recorded.writers, position)
        self._now = timelines(today, position)

    def leftovers(self, affected: dict[str, Address]) -> Iterator[Leftover]:
        """What these writers, each given with its position, have left otherwise."""
        for name, address in affected.items():
            versions = self._recorded.writers.get(name), self._today.get(name)
            cells = {write.cell for writer in versions if writer for write in writer.writes}
            for cell in sorted(cells):
                if self._differs(cell, name, address):
                    yield Leftover(cell, address, name, self._drawers(cell, address))

    def _differs(self, cell: Cell, name: str, address: Address) -> bool:
        then = self._then.get(cell) or Timeline([])
        now = self._now.get(cell) or Timeline([])
        position = None if self._recorded.shuffled else self._position(address)
        if self._has_another_memo(then, now.own(name)):
            return True
        recorded = [(write, change) for write, change in then.own(name) if not write.library]
        made = [change for write, change in now.own(name) if not write.library]
        if _is_a_name(cell) and not self._newly_names(name, cell):
            # The object is used by the same code as before. What its library does within it then
            # depends on the tests that came first, so only a like-for-like difference counts.
            if not then.is_reused and _has_another_value(recorded, made):
                return True
            recorded = [(write, change) for write, change in recorded if not change.is_foreign]
            made = [change for change in made if not change.is_foreign]
        by_place = {change.place: change for _, change in recorded}
        steps = Counter((change.group, change.step) for _, change in recorded if change.step)
        is_unknown = all(write.is_blurred for write, _ in recorded)
        if is_unknown and self._only_fills_in(cell, name, made, position):
            return False
        for change in made:
            own = by_place.get(change.place)
            if change.way == Way.UNSEEN:
                return True
            if steps[change.group, change.step] > 0:
                steps[change.group, change.step] -= 1
            elif own and own.new == change.new:
                steps[own.group, own.step] -= 1
            elif change.group in then.busy:
                if own and own.old == change.old and own.step == change.step == 0:
                    return True
            elif change.step or change.new not in then.values(change.place, position):
                return True
        remade = {change.place for change in made}
        is_gone = name not in self._today
        for write, change in recorded:
            if write.is_blurred or change.group in then.busy:
                continue
            if change.step:
                if steps[change.group, change.step] > 0:
                    return True
            elif change.place not in remade:
                # Another test of this run may have done it, or there was nothing to undo.
                held = now.values(change.place, None if is_gone else position)
                if change.new not in (held or then.values(change.place, -2)):
                    return True
        return False

    def _only_fills_in(
        self, cell: Cell, name: str, made: list[Change], position: int | None
    ) -> bool:
        """In the full suite it finds a global filled and leaves it alone. Here it found it empty,
        and filled it by code that is as it was. Whoever fills it there is judged instead."""
        then = self._then.get(cell)
        if not then or position is None or not _is_a_name(cell):
            return False
        whole = next((change for change in made if change.place == change.group), None)
        on_record = then.values(whole.place, position) if whole else set()
        if not (whole and on_record) or whole.step or whole.old in on_record:
            return False
        is_within = all(change.group == whole.place for change in made)
        return is_within and not self._newly_names(name, cell)

    def _has_another_memo(self, then: Timeline, made: list[tuple[Write, Change]]) -> bool:
        """A library's memo is filled by whoever needs it first. It matters only if later tests
        were served from it, and it now holds something else."""
        for write, change in made:
            known = then.values(change.place, None) if write.library in self._fed else set()
            if known and change.new and not change.step and change.new not in known:
                return True
        return False

    def _drawers(self, cell: Cell, address: Address) -> tuple[Address, ...] | None:
        """Whoever reads a random generator also moves it, so its readers are on record."""
        if model.place(cell)[0] != Piece.GENERATOR:
            return None
        position = -2 if self._recorded.shuffled else self._position(address)
        entries = self._then[cell].entries if cell in self._then else []
        later = (entry for entry in entries if entry.position > position)
        unseeded = takewhile(lambda entry: not entry.write.resets, later)
        return tuple(self._recorded.writers[entry.writer].position for entry in unseeded)
