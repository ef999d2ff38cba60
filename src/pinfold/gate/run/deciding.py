"""Put a question to `select.decide`, and enter its answer in the ledger."""

import os
import sys
import time
from functools import cached_property

from pinfold.gate import model
from pinfold.gate.model import Cell, Kind
from pinfold.gate.run.waiting import Waiting
from pinfold.gate.select import Comparison, Decision, Record, TookTooLong, decide
from pinfold.gate.select.evidence import Evidence
from pinfold.gate.source.outline import Outline
from pinfold.gate.store.ledger import Ledger
from pinfold.gate.store.outlines import Outlines
from pinfold.gate.store.records import (
    DUE,
    EXPOSED,
    SETTLED,
    Baseline,
    Chain,
    Holdings,
    Snapshot,
)
from pinfold.gate.world import World

SHARE_OF_A_FULL_RUN = 0.1  # what deciding may cost
LEAST_SECONDS = 1.0
_LARGEST_TEMPLATE = 2**20


class Deciding:
    """`everything` is set once a decision has made the whole suite due."""

    def __init__(
        self, ledger: Ledger, world: World, outlines: Outlines, *, may_wait: bool = False
    ) -> None:
        self.ledger = ledger
        self.world = world
        self.outlines = outlines
        self.everything: Chain | None = None
        self.waiting = Waiting(ledger)
        self._may_wait = may_wait
        self._naming: dict[str, list[Cell]] = {}
        self._spent = 0.0

    def outline(self, path: str) -> Outline:
        digest = self.world.value(Kind.MODULE.of(path), self.ledger.state.salt)
        return self.outlines.get(path, digest)

    def record(self) -> Record:
        ledger = self.ledger
        details = ledger.details  # first, since its loss empties the ledger
        files = dict(ledger.records())
        return Record(files, details, self.outline, lambda: ledger.links, self._data_naming)

    def decide(self, evidence: Evidence) -> Decision:
        """A fault of ours costs time, never the verdict."""
        record = self.record()
        full_run = sum(entry.seconds for entry in self.ledger.state.files.values())
        allowed = max(LEAST_SECONDS, SHARE_OF_A_FULL_RUN * full_run)
        began = time.process_time()
        record.is_late = lambda: self._spent + time.process_time() - began > allowed
        try:
            decision = decide(record, evidence)
        except TookTooLong:
            decision = Decision([f"a change that takes over {allowed:.0f} s to follow"])
        except Exception as error:
            if is_debugging():
                raise
            decision = Decision([f"a change that pinfold could not analyse ({error!r})"])
        self._spent += time.process_time() - began
        if self.ledger.has_lost_a_part:
            decision.everything = ["the loss of a part of the record"]
        if is_debugging():
            _show(evidence, decision, time.process_time() - began)
        return decision

    def enter(self, decision: Decision, outcome: str = DUE) -> None:
        ledger = self.ledger
        self.everything = self.everything or decision.everything
        concerned = decision.stale | {path for path, _ in decision.due}
        for path in list(ledger.state.files) if decision.everything else concerned:
            record = ledger.record(path)
            record.stale |= bool(decision.everything) or path in decision.stale
            # No signature shows a fixture that a test asks for while it runs.
            late = record.mask({model.LATE_FIXTURE}) if path in decision.refixtured else 0
            for test in record.tests:
                why = decision.everything or decision.due.get((path, test.name))
                if not why and late and record.bits(test) & late:
                    why = ["a fixture that it asks for by name"]
                if why:
                    test.why = why
                    if test.outcome in SETTLED or (test.outcome, outcome) == (DUE, EXPOSED):
                        test.outcome = outcome
            ledger.dirty.add(path)
        ledger.details.reached = sorted(decision.reached.union(ledger.details.reached))

    def compare(
        self,
        baseline: Baseline,
        files: set[str],
        today: Snapshot | None,
        held_before: dict[str, Holdings],
    ) -> None:
        """Judge those of the baseline's `files` by today's values. With None, nothing that the
        snapshot covers has been disturbed."""
        if today is None:
            before = today = Snapshot(baseline.modules)
        else:
            before = self.ledger.snapshot(baseline)
        edited = {path: self.outlines.get(path, old) for path, old in baseline.edited.items()}
        is_whole = files.issuperset(self.ledger.state.files.keys() & baseline.files)
        evidence = Comparison(
            files.intersection(baseline.files),
            before,
            today,
            edited,
            baseline.disturbed,
            held_before,
            is_whole,
            awaitable=baseline.late if self._may_wait else (),
            may_wait=self._may_wait,
        )
        decision = self.decide(evidence)
        if decision.everything:
            baseline.late = []
        self.waiting.add(baseline, evidence, decision)
        decision.stale &= set(baseline.files)
        self.enter(decision)

    def _data_naming(self, name: str) -> list[Cell]:
        if name not in self._naming:
            wanted = name.encode()
            self._naming[name] = [cell for cell, text in self._data.items() if wanted in text]
        return self._naming[name]

    @cached_property
    def _data(self) -> dict[Cell, bytes]:
        """The files that tests read, any of which may be a template."""
        contents = {}
        for cell in self.ledger.state.values:
            if cell.startswith(Kind.READ) and not cell.endswith(".py"):
                path = self.world.territory.path(model.subject(cell))
                if os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_TEMPLATE:
                    contents[cell] = self.outlines.source(model.subject(cell)) or b""
        return contents


def is_debugging() -> bool:
    return bool(os.environ.get("PINFOLD_DEBUG"))


def _show(evidence: Evidence, decision: Decision, seconds: float) -> None:
    from collections import Counter

    lines = [f"{type(evidence).__name__}: {len(decision.due)} due, in {seconds:.2f} s"]
    lines += [f"  everything: {decision.everything}"] if decision.everything else []
    for reason, count in Counter(map(" → ".join, decision.due.values())).most_common(12):
        lines.append(f"  {count:5} {reason}")
    if decision.waiting:
        lines.append(
            f"  {len(decision.waiting)} wait for {', '.join(decision.awaited) or 'a test'}"
        )
    if decision.differing:
        lines.append(f"  {len(decision.differing)} differ: {', '.join(decision.differing[:40])}")
    for path, chain in list(decision.disturbed.items())[:5]:
        lines.append(f"  disturbed {path or 'the hooks'}: {' → '.join(chain)}")
    print("\n".join(f"pinfold debug: {line}" for line in lines), file=sys.stderr, flush=True)
