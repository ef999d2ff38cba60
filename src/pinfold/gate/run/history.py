"""Choose among the stored states, and carry the best of them over to today's tree."""

import os
from functools import cached_property
from typing import TYPE_CHECKING

from pinfold.core.text import listed
from pinfold.gate import model
from pinfold.gate.environment import differences, key_of
from pinfold.gate.model import Kind
from pinfold.gate.run.request import Setting
from pinfold.gate.store.database import Row
from pinfold.gate.store.ledger import Ledger
from pinfold.gate.store.records import State

if TYPE_CHECKING:
    from pinfold.gate.run.carry import Carry
    from pinfold.gate.store.outlines import Outlines

_MOST_ABSORBED = 3  # besides the shards of this very tree
# These are named only as the reason for a test.
_UNSPOKEN = (Kind.LISTED, Kind.TREE, Kind.NAMES, Kind.DATA, Kind.C_VARIABLES, Kind.SHARED_LIBRARIES)


class History:
    """`ledger` is true of today's tree. `reason` is set when it starts from nothing."""

    def __init__(self, setting: Setting, *, afresh: str = "") -> None:
        self.setting, self.store, self.world = setting, setting.store, setting.world
        self.reason = self._afresh = afresh
        self.changed: dict[str, str] = {}
        self._before: dict[str, str] = {}  # the values of those on record
        self.carry: Carry | None = None
        self.subsumed: list[int] = []  # rows that hold nothing which `ledger` lacks
        self.row: Row | None = None
        self._others: list[tuple[Row, State]] = []
        self.open_before: set[str] = set()  # the files that had work left before the change
        self.ledger = (None if afresh else self._nearest()) or self._fresh()

    @cached_property
    def outlines(self) -> "Outlines":
        from pinfold.gate.store.outlines import Outlines

        return Outlines(self.store, self.setting.territory)

    def _fresh(self) -> Ledger:
        salt = self.store.salt
        state = State(salt, self.setting.environment(salt))
        rows = self.store.rows()
        if rows and (newest := self.store.state(rows[0].id)) and newest.upgraded:
            from pinfold.gate.store.upgrade import WHY

            state.files = newest.files  # for their durations and failures
            self.reason = self._afresh or WHY
        return Ledger(self.store, state)

    @cached_property
    def _rows(self) -> list[Row]:
        """Those of this environment, the likeliest first."""
        setting, rows = self.setting, self.store.rows()
        keys = {salt: key_of(setting.environment(salt)) for salt in {row.salt for row in rows}}
        # All shards must start from the same record, or they would split different selections.
        usable = [row for row in rows if not (row.shard and setting.request.shard)]
        matching = [row for row in usable if row.environment == keys[row.salt]]
        if not matching and (state := usable and self.store.state(usable[0].id)):
            found = differences(state.environment, setting.environment(state.salt))
            self.reason = f"the environment differs from the record's in {listed(found, 5)}"
        here = setting.worktree, setting.branch
        return sorted(matching, key=lambda row: (row.worktree, row.branch) != here)

    def _nearest(self) -> Ledger | None:
        best: tuple[tuple[bool, int], Row, State, dict[str, str]] | None = None
        for row in self._rows:
            state = self.store.state(row.id)
            if not state or state.upgraded:
                continue
            self._others.append((row, state))
            lacks_view = self.setting.view(state.salt) not in state.views
            if best and best[0][0] <= lacks_view and not self._is_closer(state, best[3]):
                continue
            changed = self.world.changed(state.values, state.salt)
            if not best or (lacks_view, len(changed)) < best[0]:
                best = (lacks_view, len(changed)), row, state, changed
            if best[0] == (False, 0):
                break
        if not best:
            self.reason = self.reason or "there is no record yet"
            return None
        _, self.row, state, self.changed = best
        self._before = {cell: state.values[cell] for cell in self.changed}
        self.open_before = {path for path, entry in state.files.items() if entry.pending}
        try:
            ledger, self.carry = self._carried(self.row, state, self.changed, is_main=True)
        except Exception as error:  # a fault of ours costs time, never the verdict
            if os.environ.get("PINFOLD_DEBUG"):
                raise
            self.reason = f"pinfold could not analyse the change ({error!r})"
            return None
        return ledger

    def _is_closer(self, state: State, changed: dict[str, str]) -> bool:
        """Does `state` know today's value of something that has changed?"""
        known = (cell for cell in changed if cell in state.values)
        return any(state.values[cell] == self.world.value(cell, state.salt) for cell in known)

    def _carried(
        self, row: Row, state: State, changed: dict[str, str], *, is_main: bool = False
    ) -> tuple[Ledger, "Carry | None"]:
        ledger = Ledger(self.store, state)
        if not changed:
            self.subsumed.append(row.id)
            return ledger, None
        from pinfold.gate.run.carry import Carry
        from pinfold.gate.run.deciding import Deciding

        may_wait = is_main and self.setting.has_waves
        carry = Carry(Deciding(ledger, self.world, self.outlines, may_wait=may_wait), changed)
        carry.run()
        return ledger, carry

    def absorb_others(self, wanting: set[str] | None) -> bool:
        """Look for passes of the files in `wanting` (None: of any) in the other states: those of
        another branch after a merge, or of another shard. Returns whether any was read."""
        if not self.row:
            return False
        from pinfold.gate.store.merging import absorb

        has_moved = bool(self.changed.keys() - {model.C_VARIABLES})
        ours, loaded = self.ledger.state, {row.id: state for row, state in self._others}
        leftover = self.open_before if wanting is None else wanting & self.open_before
        if wanting is not None and not leftover and not has_moved:
            return False
        read, taken = False, 0
        for row in self._rows:
            state = loaded.get(row.id) or self.store.state(row.id) if row != self.row else None
            if not state or state.upgraded or taken == _MOST_ABSORBED:
                continue
            # A shard has other passes than we have, however few.
            newer = any(
                state.files[one].passed > (0 if row.shard else ours.files[one].passed)
                for one in leftover & ours.files.keys() & state.files.keys()
            )
            wider = wanting is None and not state.files.keys() <= ours.files.keys()
            # Each tier of a shard leaves a state, and all of them together make the record.
            sibling = row.shard and self.row.shard and not has_moved
            if newer or wider or sibling or self._is_closer(state, self.changed):
                changed = self.world.changed(state.values, state.salt)
                try:
                    other, _ = self._carried(row, state, changed)
                except Exception as error:
                    self.store.troubles.append(f"Could not use another record ({error!r}).")
                    continue
                absorb(self.ledger, other, lambda cell: self.world.value(cell, ours.salt))
                read, taken = True, taken + (not row.shard or has_moved)
        return read

    def changes(self) -> list[str]:
        """What has changed, in words. A listing speaks through the entries that came or went."""
        found = dict.fromkeys(self.carry.entries if self.carry else ())
        for cell, new in self.changed.items():
            if cell in (model.INSTALLED, model.ENVIRON):
                found |= dict.fromkeys(_within(cell, self._before[cell], new))
            elif not cell.startswith(_UNSPOKEN):
                found[model.describe(cell)] = None
        return sorted(found)


def _within(cell: str, old: str, new: str) -> list[str]:
    from pinfold.gate.run.surroundings import describe_package, differing

    if cell == model.ENVIRON:
        return [f"${name}" for name in differing(old, new)]
    return [describe_package(name, *versions) for name, versions in differing(old, new).items()]
