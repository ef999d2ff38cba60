"""The one function that decides what runs."""

from pinfold.gate import model
from pinfold.gate.model import Cell, Kind
from pinfold.gate.select.comparison import Comparing
from pinfold.gate.select.evidence import (
    Comparison,
    Decision,
    Edits,
    Evidence,
    Leftovers,
    Record,
)
from pinfold.gate.select.readers import Steps
from pinfold.gate.select.scopes import Scopes
from pinfold.gate.select.search import Search
from pinfold.gate.store.records import HOOKS

_WORTH_KEEPING = (Kind.RAN, Kind.THROUGH, Kind.FIXTURE, *model.INPUTS)


def decide(record: Record, evidence: Evidence) -> Decision:
    """Raises TookTooLong, after which every test is due."""
    scopes = Scopes(record)
    steps = Steps(record, scopes)
    decision = Decision()
    comparing = None
    match evidence:
        case Edits():
            search = _after_edits(steps, evidence, decision)
        case Comparison():
            comparing = _after_comparison(steps, evidence, decision)
            search = comparing.search
        case Leftovers():
            search = _after_tests(steps, evidence, decision)
    for bits, reason in search.reasons():
        if bits & scopes.everything:
            decision.everything = reason
        decision.due.update(dict.fromkeys(scopes.tests_in(bits), reason))
    for path, number in scopes.collectors.items():
        if search.found >> number & 1:
            decision.stale.add(path)
    decision.reached = _reached(steps, search)
    decision.reached.update(map(Kind.MODULE.of, decision.disturbed.keys() & scopes.imports.keys()))
    if comparing:
        comparing.find_waiting()
    return decision


def _after_edits(steps: Steps, evidence: Edits, decision: Decision) -> Search:
    scopes = steps.scopes
    search = Search(steps, scopes.all)
    for cell, reason in evidence.cells.items():
        among = scopes.all
        if cell == Kind.LIBRARY.of("sys"):
            among = scopes.tests | scopes.everything
        elif cell.startswith(Kind.LIBRARY):
            among = scopes.running
        search.start(cell, [reason], among)
    for cell, reason in evidence.in_tests.items():
        search.start(cell, [reason], scopes.running)
    search.run()
    for bits, chain in search.reasons(~scopes.tests):
        if bits & scopes.hooks:
            decision.disturbed[HOOKS] = chain
        for path, number in scopes.calls.items():
            # Collecting a file runs code between two imports, as its own import does.
            if bits >> number & 1 or bits >> scopes.collectors.get(path, number) & 1:
                decision.disturbed[path] = chain
    return search


def _after_comparison(steps: Steps, evidence: Comparison, decision: Decision) -> Comparing:
    comparing = Comparing(steps, evidence, decision)
    comparing.run()
    # A test's marks, parameters and fixtures are compared once pytest has collected it again.
    altered = comparing.holding_changes
    for paths, found in (
        (altered | decision.disturbed.keys(), decision.stale),
        (altered, decision.refixtured),
    ):
        sources = {Kind.COLLECTED.of(path) for path in paths}
        for path, file in steps.record.files.items():
            if not sources.isdisjoint(file.cells):
                found.add(path)
    if HOOKS in decision.disturbed:
        decision.stale.update(evidence.files)
    return comparing


def _after_tests(steps: Steps, evidence: Leftovers, decision: Decision) -> Search:
    scopes = steps.scopes
    search = Search(steps, scopes.running)
    for leftover in evidence.found:
        writer = leftover.writer.rpartition("::")[2]
        reason = [f"{model.describe(leftover.cell)}, which {writer} leaves otherwise"]
        turn = evidence.ran.get(leftover.position, -1)
        met_it = scopes.of_tests(test for test, later in evidence.ran.items() if later >= turn)
        if leftover.readers is not None:
            readers = scopes.tests_in(scopes.of_tests(leftover.readers) & ~met_it)
            decision.due.update(dict.fromkeys(readers, reason))
            continue
        position = scopes.position(leftover.position)
        if evidence.shuffled:
            later = scopes.tests & ~scopes.of_tests([leftover.position])
        else:
            later = scopes.after(position)
        setups = scopes.running & ~scopes.tests & ~scopes.before_all_tests
        for cell in _ways_to(steps, leftover.cell):
            search.start(cell, reason, later & ~met_it | setups)
    search.run()
    return search


def _ways_to(steps: Steps, cell: Cell) -> set[Cell]:
    """A table of routes that a test has altered no longer is what its cells say."""
    cells = steps.program.aliases(cell)
    for alias in list(cells):
        holdings = steps.program.links.modules.get(model.place(alias)[0])
        if holdings and alias in holdings.tables:
            cells |= set(model.OF_ALL_ROUTES)
    return cells


def _reached(steps: Steps, search: Search) -> set[Cell]:
    """What has changed, and the code through which that has got to some scope."""
    reached = set()
    for cell, bits in search.passed.items():
        if cell.startswith(_WORTH_KEEPING):
            users = steps.scopes.using(cell)
            if bits & users or not users:
                reached.add(cell)
    for cell in search.passed:
        if cell.startswith(Kind.BEHIND):
            callers = steps.record.details.callers.get(Kind.RAN.of(model.subject(cell)), ())
            reached.update(caller for caller in callers if caller.startswith(Kind.THROUGH))
    return reached
