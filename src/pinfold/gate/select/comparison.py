"""Which cells differ between two snapshots, and what must be assumed of the rest.

Equal digests settle most of it. Three things cannot be compared, and are taken to have changed
when the statement behind them has changed or has read something that did:

- a value that the walk cannot see into;
- a library, if the statement calls it in a way that is not known to be pure;
- everything in a module that is imported only while a test runs, unless there is a wave to come.
  Then its readers *wait*: one test imports it, and its values are compared after that.

The other way round, a value may differ between any two imports, as a random key does. A difference
counts only if the cell's own import is disturbed, or if code that is could have got at the cell.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property

from pinfold.gate import model
from pinfold.gate.model import Cell, Kind, Piece
from pinfold.gate.select.evidence import Comparison, Decision, Probe
from pinfold.gate.select.readers import Steps
from pinfold.gate.select.scopes import Bits, positions_in
from pinfold.gate.select.search import Search
from pinfold.gate.select.traces import Traces
from pinfold.gate.source.outline import Statement
from pinfold.gate.store.records import HOOKS, LISTINGS, Chain

_OF_LIBRARIES = (Kind.LIBRARY, Kind.NAME)


class Comparing:
    """`run` leaves the readers of all that differs in `search`."""

    def __init__(self, steps: Steps, evidence: Comparison, decision: Decision) -> None:
        self.steps = steps
        self.scopes = scopes = steps.scopes
        self.program = steps.program
        self.evidence = evidence
        self.decision = decision
        self.disturbed = decision.disturbed
        self.holding_changes: set[str] = set()  # the modules in which a value differs
        self._imported = set(evidence.today.modules) & set(evidence.before.modules)
        self._started: set[Cell] = set()
        self._called: set[str] = set()  # imports whose calls may have gone otherwise
        self._unexplained: set[Cell] = set()
        self._traces = Traces(self.program, evidence)
        self._awaitable = set(evidence.awaitable).difference(evidence.today.modules)
        # No scope, but open wherever a statement would be, so it shows which globals are affected.
        self._any_statement = scopes.statements = scopes.add(())
        self._active: dict[str, list[Statement]] = {}  # by path: changed, or reading a change
        self._checked: set[tuple[str, int]] = set()  # their paths and numbers
        steps.test_prefixes = tuple(evidence.today.test_prefixes)
        early = set(evidence.early if evidence.only_late else evidence.before.modules)
        late = scopes.imports.keys() - early
        self._late_imports = sum(1 << scopes.imports[path] for path in late)
        steps.late_imports = self._late_imports | sum(1 << scopes.calls[path] for path in late)
        wanted = scopes.all & ~scopes.tests
        if evidence.only_late:  # the other imports and the hooks came before these values
            wanted = steps.late_imports | scopes.fixtures | scopes.everything | scopes.statements
        for path in evidence.files:
            wanted |= scopes.of_file(path)
        self.search = Search(steps, wanted)

    def run(self) -> None:
        self._start_from_source()
        self._unexplained = self._differing()
        self.decision.differing = sorted(self._unexplained)
        self._settle()

    def find_waiting(self) -> None:
        """Go on as if each probe had shown the worst. Who is found only now can wait for them."""
        decision = self.decision
        certain = self.search.found
        self._awaitable = set()
        for path, reason in decision.awaited.items():
            self._count_all_as_changed(path, reason)
        if decision.awaited:
            self._settle()
            self._probe_imports()
        self._probe_copying()
        for bits, reason in self.search.reasons(~certain):
            reached = self.scopes.tests if bits & self.scopes.everything else bits
            decision.waiting.update(dict.fromkeys(self.scopes.tests_in(reached & ~certain), reason))
        if not self.evidence.may_wait:
            decision.due = decision.waiting | decision.due
            decision.waiting = {}

    def _probe_imports(self) -> None:
        for path, cause in sorted(self.decision.awaited.items()):
            importers = self.steps.readers([Kind.RAN.of(path, model.TOP_LEVEL)])
            reason = [*cause, f"the import of {path}"]
            self.decision.probes.append(Probe(self.scopes.tests_in(importers), reason))

    def _probe_copying(self) -> None:
        """A factory puts each route into its application, which fails if two have one name."""
        routes = [cell for cell in self.decision.differing if cell.startswith(Kind.ROUTE)]
        for cell in self.scopes.cells_of_kind(Kind.COPIED) if routes else ():
            reason = [model.describe(routes[0]), "an application that is made for a test"]
            copiers = self.scopes.tests_in(self.scopes.using(cell))
            if set(copiers).isdisjoint(self.evidence.passed):
                self.search.start(cell, reason, self.scopes.tests)
                self.decision.probes.append(Probe(copiers, reason, must_pass=True))
        self.search.run()

    def _settle(self) -> None:
        while True:
            progress = self._progress()
            self._explain(filter(self._is_plainly_real, self._unexplained))
            self._follow(self.search.run())
            if progress == self._progress():
                self._explain(self._within_reach())
            if progress == self._progress():
                return

    def _progress(self) -> tuple[int, ...]:
        return len(self._started), len(self.disturbed), len(self._called), len(self._checked)

    def _start(self, cell: Cell, reason: Chain) -> None:
        if cell not in self._started:
            self._started.add(cell)
            if cell.startswith(_OF_LIBRARIES):  # what the other imports made of it is compared
                self.search.start(cell, reason, self.scopes.running | self._late_imports)
            else:
                self.search.start(cell, reason)

    def _start_from_source(self) -> None:
        evidence = self.evidence
        for path, reason in evidence.disturbed.items():
            if path != LISTINGS:
                self._disturb(path, reason)
                if not evidence.only_late:  # else its calls were followed before it was imported
                    self._calls_differ(path, reason)
        for path, old in evidence.edited.items():
            new = self.program.record.outline(path)
            if old.functions.get(model.TOP_LEVEL) != new.functions.get(model.TOP_LEVEL):
                self._disturb(path, [f"{path}: its top level"])
            known = {statement.digest for statement in old.statements}
            kept = {statement.digest for statement in new.statements}
            for statement in (*old.statements, *new.statements):
                if statement.digest not in known or statement.digest not in kept:
                    self._acts_otherwise(path, statement, [_describe(path, statement)])
        before, today = set(evidence.before.modules), set(evidence.today.modules)
        for path in sorted((today - before) | (before - today if evidence.is_whole else set())):
            reason = [f"{path} is {'now' if path in today else 'no longer'} imported"]
            self.disturbed.setdefault(path, reason)
            for statement in self.program.record.outline(path).statements:
                self._acts_otherwise(path, statement, reason, only_libraries=True)

    def _disturb(self, path: str, reason: Chain) -> None:
        self.disturbed.setdefault(path, reason)
        if path == HOOKS or path in self._imported or Kind.MODULE.of(path) in self._started:
            return
        if path in self._awaitable:
            self.decision.awaited.setdefault(path, reason)
        else:
            self._count_all_as_changed(path, reason)

    def _count_all_as_changed(self, path: str, reason: Chain) -> None:
        """There are no two values to compare."""
        outlines = self._traces.outlines(path)
        cells = [kind.of(path) for kind in (Kind.MODULE, Kind.ALL_OF, Kind.NAMESPACE)]
        if self.program.has_routes(path):
            cells += model.OF_ALL_ROUTES
            cells += map(model.asking_for, model.LISTING_ROUTES)
        for statement in (statement for outline in outlines for statement in outline.statements):
            cells += [Kind.GLOBAL.of(path, name) for name in statement.binds if "." not in name]
            cells += [Kind.CLASS.of(path, statement.within)] if statement.within else []
        for cell in cells:
            self._start(cell, reason)

    def _follow(self, found: Bits) -> None:
        """Imports and statements that have read something changed may have done something else."""
        scopes = self.scopes
        others = found & ~scopes.tests
        for bits, reason in list(self.search.reasons(others)) if others else ():
            if bits & scopes.hooks:
                self._disturb(HOOKS, reason)
                self._calls_differ(HOOKS, reason)
            for number in positions_in(bits):
                if path := scopes.import_at.get(number):
                    self._disturb(path, reason)
                elif path := scopes.calls_at.get(number):
                    self._calls_differ(path, reason)
        for path, reason in list(self.disturbed.items()):
            for number, statement in enumerate(self._statements_of(path)):
                if (path, number) not in self._checked and self._reads_a_change(path, statement):
                    self._checked.add((path, number))
                    self._acts_otherwise(path, statement, [*reason, _describe(path, statement)])

    def _statements_of(self, path: str) -> list[Statement]:
        return self.program.record.outline(path).statements if path != HOOKS else []

    def _reads_a_change(self, path: str, statement: Statement) -> bool:
        passed = self.search.passed
        return any(
            passed.get(cell, 0) & self._any_statement for cell in self._reads(path, statement)
        )

    def _reads(self, path: str, statement: Statement) -> list[Cell]:
        cells = [Kind.GLOBAL.of(path, name) for name in statement.loads]
        return cells + [
            cell for taken in statement.imports for cell in self.program.taken_by(path, taken)
        ]

    def _calls_differ(self, path: str, reason: Chain) -> None:
        """Any statement may have made the call, and any may have got its result."""
        if path not in self._called:
            self._called.add(path)
            for cell in self._traces.of_functions(path):
                self._start(cell, reason)
            for statement in self._statements_of(path):
                if statement.calls or statement.within:
                    self._acts_otherwise(path, statement, reason)

    def _acts_otherwise(
        self, path: str, statement: Statement, reason: Chain, *, only_libraries: bool = False
    ) -> None:
        self._active.setdefault(path, []).append(statement)
        for cell in sorted(self._traces.of_statement(path, statement)):
            if cell.startswith(_OF_LIBRARIES):
                kept = (
                    model.describe(cell) if cell.startswith(Kind.LIBRARY) else "a library's table"
                )
                self._start(cell, [*reason, kept])
            elif not only_libraries:
                for alias in self.program.aliases(cell) & self._traces.unseen:
                    self._start(alias, [*reason, model.describe(cell)])

    def _differing(self) -> set[Cell]:
        before, today = self.evidence.before.values, self.evidence.today.values
        cells = {cell for cell, _ in before.items() ^ today.items()}
        self.steps.added = cells - before.keys()
        return {
            cell
            for cell in cells
            if cell.startswith(Kind.PROCESS) or model.place(cell)[0] in self._imported
        }

    def _explain(self, cells: Iterable[Cell]) -> None:
        """Start from these differences, which a disturbed import can have made."""
        for cell in sorted(cells):
            self._unexplained.discard(cell)
            if cell == Piece.HOOKS.of():
                self._disturb(HOOKS, [model.describe(cell)])
            else:
                self.holding_changes.add(model.place(cell)[0])
                self._start(cell, [model.describe(cell)])

    def _is_plainly_real(self, cell: Cell) -> bool:
        if cell == Piece.OPTIONS.of():
            return HOOKS in self.disturbed
        if cell.startswith((Kind.PROCESS, Kind.ROUTE)) or cell.endswith(".__subclasses__"):
            return True
        comes_or_goes = cell in self.steps.added or cell not in self.evidence.today.values
        path, name = model.place(cell)
        if comes_or_goes or path in self.evidence.edited:
            return True
        if self.evidence.only_late or not cell.startswith(Kind.MEMBER):
            return path in self.disturbed
        owner = name.rpartition(".")[0]
        return any(statement.within == owner for statement in self._active.get(path, ()))

    def _writers(self) -> set[Cell]:
        """All that is used by the code which may have done something else, at any import."""
        details = self.program.details
        cells = set(details.hooks if HOOKS in self._called else ())
        calling = set(self._called)
        for path, statements in self._active.items():
            for statement in statements:
                if statement.calls or statement.within in statement.binds:
                    cells.update(self._reads(path, statement))
                    calling.add(path)
        for path in calling & details.modules.keys():
            cells.update(
                set(details.modules[path].footprint) - {Kind.RAN.of(path, model.TOP_LEVEL)}
            )
            if file := self.program.record.files.get(path):
                cells.update(file.unpack(file.bits()))
        return cells

    def _within_reach(self) -> Iterator[Cell]:
        writers = self._writers()
        dead_ends: dict[Cell, Bits] = {}
        for cell in sorted(self._unexplained):
            if cell.startswith(Kind.PROCESS):
                continue
            aliases = self.program.aliases(cell)
            if self._order_may_matter(model.place(cell)[0]) or self._started & aliases:
                yield cell
                continue
            search = Search(self.steps, self._any_statement)
            search.passed = dict(dead_ends)
            for alias in aliases:
                search.start(alias, [], has_changed=False)
            search.run()
            if writers.isdisjoint(search.passed):
                dead_ends = search.passed
            else:
                yield cell

    def _order_may_matter(self, path: str) -> bool:
        """An import can be disturbed merely by running at another moment."""
        footprint = self.program.details.modules[path].footprint
        variables = (model.subject(cell) for cell in footprint if cell.startswith(Kind.VARIABLE))
        values = self.evidence.today.values
        return self._is_reordered or any(Piece.VARIABLE.of(name) in values for name in variables)

    @cached_property
    def _is_reordered(self) -> bool:
        sides = self.evidence.before.modules, self.evidence.today.modules
        before, today = ([path for path in side if path in self._imported] for side in sides)
        return before != today and not self.evidence.only_late


def _describe(path: str, statement: Statement) -> str:
    named = [*statement.binds, *(call.strip("@=") for call in statement.calls)]
    return f"{path}: {named[0] if named else 'its top level'}"
