"""`--all` runs every test, and so can tell what the gate would have missed."""

from collections.abc import Collection

import msgspec

from pinfold.gate import model
from pinfold.gate.model import Address
from pinfold.gate.run.messages import Batch
from pinfold.gate.run.messages import Collection as Collected
from pinfold.gate.run.plan import Plan
from pinfold.gate.run.request import Setting
from pinfold.gate.run.result import Checked, Miss
from pinfold.gate.run.waiting import LateValues
from pinfold.gate.store.merging import merge_links
from pinfold.gate.store.records import DUE, FAILED, PASSED, Holdings, Snapshot


class SelfCheck:
    """Plans as a dry run would, from the record as it was. It saves nothing."""

    def __init__(self, setting: Setting) -> None:
        request = msgspec.structs.replace(setting.request, everything=False, dry_run=True, add=[])
        self._plan = Plan(Setting(request, stay=setting.started))
        self._plan.setting.store.close()  # a connection must not cross a fork
        self._snapshot: Batch | None = None
        self._collected: Collected | None = None
        self._late: LateValues = {}

    @property
    def has_record(self) -> bool:
        return not self._plan.history.reason

    def receive(self, batch: Batch) -> None:
        if batch.snapshot and not self._snapshot:
            self._snapshot = batch
        self._collected = self._collected or batch.collection
        self._late = batch.late_values | self._late

    def judge(self, outcomes: dict[Address, str]) -> Checked | None:
        """None if the run did not get far enough."""
        if not (self._snapshot and self._snapshot.snapshot and self._collected and outcomes):
            return None
        plan = self._plan
        self._compare(self._snapshot, self._snapshot.snapshot, outcomes)
        self._recollect(self._collected)
        plan.answer()
        due = set(outcomes) - self._left_out()
        failed = {address for address, outcome in outcomes.items() if outcome == FAILED}
        missed = failed - due
        if missed:  # a later wave would have run those that can read what the others leave
            missed -= plan.in_the_wake_of(due).keys()
        shown = plan.setting.shown
        misses = [Miss(shown(*test), self._cause(test, failed & due)) for test in sorted(missed)]
        plan.setting.store.close()
        return Checked(len(outcomes), len(due), misses)

    def _compare(self, batch: Batch, snapshot: Snapshot, outcomes: dict[Address, str]) -> None:
        plan = self._plan
        ledger, deciding = plan.ledger, plan.deciding
        held_before: dict[str, Holdings] = dict(ledger.links.modules)
        for links in batch.links:
            merge_links(ledger.links, links)
        files = set(batch.present)
        for baseline in plan.state.baselines:
            if baseline.in_doubt and not files.isdisjoint(baseline.files):
                edited = {path: held_before[path] for path in baseline.edited.keys() & held_before}
                deciding.compare(baseline, files, snapshot, edited)
        plan.answer()  # which chooses the probes
        passed = {address for address, outcome in outcomes.items() if outcome == PASSED}
        if deciding.waiting.has_failed(passed):
            deciding.enter(deciding.waiting.give_up())
        for comparison in deciding.waiting.comparisons(self._late, passed):
            deciding.enter(deciding.decide(comparison))

    def _recollect(self, collected: Collected) -> None:
        for file in collected.files:
            record = self._plan.ledger.peek(file.path)
            items = {item.name: item for item in file.items}
            for test in record.tests:
                item = items.get(test.name)
                has_other_values = item and record.stale and item.values != test.values
                if item and (has_other_values or item.signature != test.signature):
                    test.outcome = DUE
            if record.tests:
                self._plan.ledger.dirty.add(file.path)
        self._plan.ledger.flush_files()

    def _left_out(self) -> set[Address]:
        plan = self._plan
        if plan.full:
            return set()
        tests = ((path, test) for path, record in plan.ledger.records() for test in record.tests)
        return {(path, test.name) for path, test in tests if not plan.why(path, test)}

    def _cause(self, address: Address, caught: Collection[Address]) -> str:
        path, name = address
        record = self._plan.ledger.record(path)
        test = next(test for test in record.tests if test.name == name)
        if model.CONNECTED in record.unpack(record.bits(test)):
            return "it talks to a service, which no record can see; mark it `pinfold_always`"
        if not self._plan.changes:
            return "nothing has changed, so it is flaky or depends on the clock or on chance"
        if caught:
            return "it may fail only after another failure, which the gate would have shown"
        return "it is flaky, or depends on something that the gate does not see; see its Limits"
