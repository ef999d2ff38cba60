"""Footprints that no test has any more.

A test that was served from a cache does not show what filled it: only the footprint of the test
that did the filling does. When that test goes or takes another path, its footprint stays on as a
ghost. It selects nothing by itself, but state is still followed through it.
"""

from collections.abc import Container, Set
from functools import cached_property

from pinfold.gate import facts
from pinfold.gate.ledger import Draft
from pinfold.gate.records import Details, FileRecord, to_bits, to_bytes

_MOST = 256  # beyond which the oldest are merged, which can only select more
_INPUTS = (facts.RAN, facts.READ, facts.LISTED, facts.PROBED, facts.VARIABLE, facts.ENVIRON)


class Ghosts:
    def __init__(self, details: Details) -> None:
        self._details = details
        self._losses: set[frozenset[str]] = set()

    @cached_property
    def _draft(self) -> Draft:
        return Draft(self._details.ghosts)

    def keep(
        self, path: str, record: FileRecord, before: int, after: int, seen: Set[str] = frozenset()
    ) -> None:
        """A footprint of the file `path` changes. What is `seen`, another test has taken over."""
        if not before & ~after:
            return
        own = facts.ran(path, "test"), facts.ran(path, "Test")
        lost = frozenset(
            fact
            for fact in record.unpack(before & ~after)
            if fact.startswith(_INPUTS) and not fact.startswith(own) and fact not in seen
        )
        if lost and lost not in self._losses:
            self._losses.add(lost)
            found = (one for one in record.unpack(before) if not one.startswith(own))
            ghosts = self._details.ghosts.footprints
            ghosts.append(to_bytes(self._draft.bits(found)))
            if len(ghosts) > _MOST:
                ghosts[:2] = [to_bytes(to_bits(ghosts[0]) | to_bits(ghosts[1]))]

    def having(self, wanted: Container[str]) -> set[int]:
        """The ghosts that have one of `wanted`."""
        record = self._details.ghosts
        mask = record.mask(wanted)
        return {bits for bits in map(to_bits, record.footprints) if bits & mask}

    def release(self, seen: Container[str]) -> None:
        """Let go of the ghosts whose every fact a run has `seen` again."""
        record = self._details.ghosts
        inputs = (one for one in record.facts if one.startswith(_INPUTS))
        unseen = record.mask({one for one in inputs if one not in seen})
        record.footprints = [one for one in record.footprints if to_bits(one) & unseen]
        if not record.footprints:
            self._details.ghosts = FileRecord()
