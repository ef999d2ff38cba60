"""What one wave of tests has left behind, and which tests are due because of it."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from pinfold.gate import model
from pinfold.gate.model import Address, Cell, Kind
from pinfold.gate.run.messages import Batch, SharedRun
from pinfold.gate.run.plan import Plan
from pinfold.gate.run.waiting import LateValues
from pinfold.gate.store.records import EXPOSED, PASSED, Writer

if TYPE_CHECKING:
    from pinfold.gate.select import Decision


def _is_among(name: str, run: SharedRun, reached: set[Cell]) -> bool:
    """Has a change reached this import or fixture? Each import that one has is listed itself."""
    return name in reached if name.startswith(Kind.MODULE) else not reached.isdisjoint(run.cells)


class Aftermath:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._ledger = plan.ledger
        self.is_shuffled = self.is_parallel = False
        self.exposed: set[Address] = set()  # by a difference, without having run after it
        self.awaited: set[Address] = set()  # due because of what a probe has shown
        self._writers: dict[str, Writer] = {}  # of this wave
        self._order: dict[Address, int] = {}  # in which the tests ran
        self._fresh: dict[Address, set[Cell]] = {}  # by affected test: what is new in its footprint
        self._tests: list[Address] = []  # these two have yet to be judged
        self._others: dict[str, SharedRun] = {}

    def take(self, batch: Batch) -> None:
        self._writers |= batch.writers
        self._others |= batch.shared_runs

    def ran(self, address: Address, fresh: set[Cell] | None) -> None:
        """`fresh` is None for a test that no change has reached."""
        self._order[address] = len(self._order)
        self._tests.append(address)
        if fresh is not None:
            self._fresh[address] = fresh

    def judge(self, new_modules: set[str]) -> None:
        """Make later readers of a difference due, and put this wave's writes on record."""
        ledger = self._ledger
        tests = {"::".join(address): address for address in self._tests}
        for name, address in tests.items():
            self._writers.setdefault(name, Writer(address))
        if not (self._writers or self._others or ledger.state.lasting):
            return
        lasting = ledger.edit_lasting()
        lasting.shuffled |= self.is_shuffled
        reached = {*ledger.details.reached, *map(Kind.MODULE.of, new_modules)}
        others = {name: run for name, run in self._others.items() if _is_among(name, run, reached)}
        for name, run in others.items():
            self._writers.setdefault(name, Writer(run.position))
        gone = self._gone()
        if self._plan.leaves_out:
            affected = {name: at for name, at in tests.items() if at in self._fresh}
            self._expose(affected | gone | {name: run.position for name, run in others.items()})
        for name in gone:
            del lasting.writers[name]
        for name, writer in self._writers.items():
            # Unless a change has reached it, a fixture stays where the full suite has it.
            if name in tests or name in others or name not in lasting.writers:
                lasting.writers[name] = writer
                if not writer.writes:
                    del lasting.writers[name]
        self._tests, self._others = [], {}

    def end_waiting(
        self, late: LateValues, outcomes: dict[Address, str], *, has_ended: bool
    ) -> None:
        """Compare the modules that tests have imported, and put their values on record."""
        ledger = self._ledger
        judged: set[str] = set()  # test files
        if self._plan.has_decided:
            deciding = self._plan.deciding
            passed = {address for address, outcome in outcomes.items() if outcome == PASSED}
            ledger.flush_files()
            if has_ended and not deciding.waiting.has_failed(passed):
                comparisons = deciding.waiting.comparisons(late, passed)
                decisions = list(map(deciding.decide, comparisons))
                judged.update(*(comparison.files for comparison in comparisons))
            else:
                decisions = [deciding.waiting.give_up()]
            for decision in decisions:
                self._enter_late(decision, outcomes)
        for baseline in ledger.state.baselines if has_ended else ():
            known = set(baseline.modules)
            if judged.isdisjoint(baseline.files):
                known.update(baseline.late)
            fresh = {path: values for path, values in late.items() if path not in known}
            if fresh and not baseline.in_doubt:
                ledger.add_late_values(baseline, fresh)

    def _enter_late(self, decision: "Decision", ran: Collection[Address]) -> None:
        if decision.everything:
            records = self._ledger.records()
            tests = [(path, test.name) for path, file in records for test in file.tests]
            decision.due = dict.fromkeys(tests, decision.everything)
        decision.everything = None
        decision.stale = set()  # no test file has imported these modules
        decision.due = {test: why for test, why in decision.due.items() if test not in ran}
        self._plan.deciding.enter(decision)
        self.awaited.update(decision.due)
        for baseline in self._ledger.state.baselines:
            baseline.late = [path for path in baseline.late if path not in decision.disturbed]

    def _gone(self) -> dict[str, Address]:
        """The tests that left something on record, and no longer exist."""
        ledger = self._ledger
        names: dict[str, set[str]] = {}
        gone = {}
        for name, writer in ledger.lasting.writers.items():
            path, test = writer.position
            if name == f"{path}::{test}":
                if path not in names:
                    names[path] = {test.name for test in ledger.peek(path).tests}
                if test not in names[path]:
                    gone[name] = writer.position
        return gone

    def _expose(self, affected: dict[str, Address]) -> None:
        from pinfold.gate.select import Leftovers
        from pinfold.gate.select.company import key_of, named_in
        from pinfold.gate.select.lasting import Judge
        from pinfold.gate.select.scopes import Scopes

        lasting, deciding = self._ledger.lasting, self._plan.deciding
        today = {name for name, writer in self._writers.items() if writer.writes}
        if affected.keys().isdisjoint([*lasting.writers, *today]):
            return
        self._ledger.flush_files()
        reached = self._ledger.details.reached
        fed = {model.place(cell)[0] for cell in reached if cell.startswith(Kind.THROUGH)}
        record = deciding.record()

        def newly_names(writer: str, cell: Cell) -> bool:
            address = affected[writer]
            if writer != "::".join(address):
                return not writer.startswith(Kind.MODULE)  # whose calls are followed by name
            return key_of(cell) in named_in(record, self._fresh.get(address, set()))

        judge = Judge(lasting, self._writers, Scopes(record).position, fed, newly_names)
        followed = self._plan.followed
        found = [one for one in judge.leftovers(affected) if (one.cell, one.writer) not in followed]
        followed.update((leftover.cell, leftover.writer) for leftover in found)
        if not found:
            return
        decision = deciding.decide(Leftovers(found, lasting.shuffled, self._order))
        deciding.enter(decision, EXPOSED)
        self.exposed.update(decision.due)
        if decision.everything:
            records = self._ledger.records()
            self.exposed.update((path, test.name) for path, file in records for test in file.tests)

    def lacking_company(self, failed: set[Address]) -> set[Address]:
        """The tests of this wave that need an earlier test which did not run."""
        from pinfold.gate.select.company import Company

        lasting = self._ledger.lasting
        if not (self._plan.leaves_out and self._fresh and lasting.writers):
            return set()
        company = Company(self._plan.deciding.record(), lasting)
        return company.missed_by(set(self._order), self._fresh, failed, self._writers)
