"""Tests that are left out for now, until a probe has shown whether they are due.

Some values cannot be compared before the tests run: Django imports its URLs and views in the first
request. So one test that makes such a request runs as a *probe*, and the rest wait. They are saved
as due meanwhile, so whatever cuts the run short, no pass is kept that was not confirmed.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from pinfold.gate import model
from pinfold.gate.model import Address, Cell, Kind
from pinfold.gate.select import Comparison, Decision
from pinfold.gate.select.evidence import Probe
from pinfold.gate.store.ledger import Ledger
from pinfold.gate.store.records import SETTLED, Baseline, Holdings, Snapshot

LateValues = dict[str, dict[Cell, str]]  # by path


@dataclass
class _Question:
    """What was known of the modules that tests import, when some of them fell in doubt."""

    first: Comparison
    awaited: Decision
    values: LateValues
    holdings: dict[str, Holdings]
    imports: dict[str, list[Cell]]  # the footprint of each


class Waiting:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._questions: list[_Question] = []
        self._probes: list[Probe] = []  # for which no test is chosen yet
        self._must_pass: list[set[Address]] = []  # one test of each

    @property
    def has_questions(self) -> bool:
        return bool(self._questions)

    def add(self, baseline: Baseline, evidence: Comparison, decision: Decision) -> None:
        ledger = self._ledger
        if evidence.may_wait and decision.awaited:
            values = ledger.late_values(baseline)
            known = ledger.links.modules | evidence.held_before
            holdings = {path: known[path] for path in values.keys() & known.keys()}
            modules = ledger.details.modules
            imports = {path: modules[path].footprint for path in values.keys() & modules.keys()}
            self._questions.append(_Question(evidence, decision, values, holdings, imports))
        baseline.late = [path for path in baseline.late if path not in decision.disturbed]
        if evidence.may_wait:
            self._probes += decision.probes
            ledger.waiting |= decision.waiting
            ledger.dirty.update(path for path, _ in decision.waiting)

    def choose_probes(self, is_asked_for: Callable[[Address], bool]) -> Decision:
        """What is due for the sake of the waiting tests. Where no probe can run, that is all."""
        due = Decision()
        probes, self._probes = self._probes, []
        for probe in probes:
            candidates = list(filter(is_asked_for, probe.tests))
            if not candidates:
                if probe.must_pass:
                    due.due |= dict.fromkeys(probe.tests, probe.reason)
                    continue
                return self.give_up()
            settled = [test for test in candidates if not self._is_due(test)]
            # A test that is due anyway will do, unless it may fail for a reason of its own.
            is_covered = len(settled) < len(candidates) and not probe.must_pass
            if settled and not is_covered and due.due.keys().isdisjoint(settled):
                due.due[settled[0]] = probe.reason
            if probe.must_pass:
                self._must_pass.append(set(candidates))
        return due

    def _is_due(self, address: Address) -> bool:
        path, name = address
        tests = self._ledger.record(path).tests
        return any(test.name == name and test.outcome not in SETTLED for test in tests)

    def give_up(self) -> Decision:
        self._questions = []
        return Decision(due=self._end())

    def _end(self) -> dict[Address, list[str]]:
        ledger = self._ledger
        waiting, ledger.waiting = ledger.waiting, {}
        ledger.dirty.update(path for path, _ in waiting)
        self._must_pass = []
        return waiting

    def has_failed(self, passed: Collection[Address]) -> bool:
        return any(tests.isdisjoint(passed) for tests in self._must_pass)

    def comparisons(self, today: LateValues, passed: Collection[Address]) -> list[Comparison]:
        """The wave has ended. The waiting tests keep their passes, unless these say otherwise."""
        questions, self._questions = self._questions, []
        self._end()
        return [_comparison(question, today, passed) for question in questions]


def _comparison(question: _Question, today: LateValues, passed: Collection[Address]) -> Comparison:
    first = question.first
    # One that was imported along with these, and is not now, may have set a library up.
    expected = today.keys() & question.values.keys()
    for path in list(expected):
        imported = (cell for cell in question.imports.get(path, ()) if cell.startswith(Kind.MODULE))
        expected |= set(map(model.subject, imported)) & question.values.keys()
    return Comparison(
        first.files,
        before=_snapshot({path: question.values[path] for path in sorted(expected)}),
        today=_snapshot(today),
        edited={path: old for path, old in first.edited.items() if path in question.values},
        disturbed=question.awaited.awaited,
        held_before=question.holdings,
        only_late=True,
        early=first.before.modules,
        passed=passed,
    )


def _snapshot(values: LateValues) -> Snapshot:
    merged = {cell: value for cells in values.values() for cell, value in cells.items()}
    return Snapshot(list(values), merged)
