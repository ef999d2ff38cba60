"""What a statement can do that no comparison of values shows.

Its *traces* are the libraries that it may set up, and the values that it may make or alter but
that the walk cannot see into.
"""

from collections.abc import Iterable

from pinfold.gate import model
from pinfold.gate.model import Cell, Kind
from pinfold.gate.purity import trace_of
from pinfold.gate.select.evidence import Comparison
from pinfold.gate.select.program import Program
from pinfold.gate.source.outline import Outline, Statement
from pinfold.gate.store.records import HOOKS, Holdings

_CALL_NOTHING = ("property", "classmethod", "staticmethod")


class Traces:
    def __init__(self, program: Program, evidence: Comparison) -> None:
        self._program = program
        self._evidence = evidence
        self.unseen = {cell for held in program.links.modules.values() for cell in held.unseen}
        self._known: dict[str, set[Cell]] = {}  # by an import's path, or a function's cell

    def of_statement(self, path: str, statement: Statement) -> set[Cell]:
        traces = self._of_calls(path, statement.calls)
        kind = Kind.MEMBER if statement.within else Kind.GLOBAL
        bound = {kind.of(path, name) for name in statement.binds}
        only_adds_a_method = bool(bound) and bound <= self._program.plain
        if statement.within and not only_adds_a_method:  # its decorator may have filed the class
            traces |= self._of_calls(path, self._program.decorators_of(path, statement.within))
        for holdings in self._holdings(path):
            if not only_adds_a_method:
                traces.update(
                    filter(None, map(trace_of, holdings.makers.get(statement.within, ())))
                )
            traces |= self.unseen & bound
            of_class = Kind.MEMBER.of(path, f"{statement.within}.__")
            traces.update(cell for cell in holdings.unseen if cell.startswith(of_class))
        if self._calls_the_project(path, statement):
            traces |= self.of_functions(path)
        return traces

    def of_functions(self, path: str) -> set[Cell]:
        """Of all that an import, or the hooks, ran."""
        if path not in self._known:
            details = self._program.details
            module = details.modules.get(path)
            footprint = details.hooks if path == HOOKS else module.footprint if module else []
            self._known[path] = set()
            for cell in footprint:
                if cell.startswith(Kind.RAN) and not cell.endswith(model.TOP_LEVEL):
                    self._known[path] |= self._of_function(cell)
        return self._known[path]

    def _of_function(self, cell: Cell) -> set[Cell]:
        if cell not in self._known:
            home, name = model.place(cell)
            calls: list[str] = []
            for outline in self.outlines(home):
                if name in outline.functions:
                    calls += outline.functions[name].calls
            self._known[cell] = self._of_calls(home, calls)
        return self._known[cell]

    def outlines(self, path: str) -> tuple[Outline, Outline]:
        """Today's, and the one before the edit."""
        return self._program.record.outline(path), self._evidence.edited.get(path, Outline())

    def _holdings(self, path: str) -> list[Holdings]:
        found = self._program.links.modules.get(path), self._evidence.held_before.get(path)
        return [holdings for holdings in found if holdings]

    def _of_calls(self, path: str, calls: Iterable[str]) -> set[Cell]:
        traces = set()
        for call in calls:
            home, first, name = self._resolve(path, call)
            if name and (trace := trace_of(name)):
                traces.add(trace)
            if (cell := Kind.GLOBAL.of(home, first)) in self.unseen and first != call:
                traces.add(cell)
        return traces

    def _resolve(self, path: str, call: str) -> tuple[str, str, str]:
        """The module and the global at which a call starts, and its name if it is a library's."""
        if call.startswith("@"):
            package = call[1:].partition(".")[0].removesuffix("=")
            return path, "", "" if not package or package in self._program.paths else call[1:]
        first, *rest = call.removesuffix("=").split(".")
        assigns = "=" if call.endswith("=") else ""
        for holdings in self._holdings(path):
            if library := holdings.libraries.get(first):
                return path, first, ".".join([library, *rest]) + assigns
            held = holdings.holds.get(Kind.GLOBAL.of(path, first), [])
            if rest and len(held) == 1 and held[0].startswith(Kind.NAMESPACE):
                return self._resolve(model.subject(held[0]), ".".join(rest) + assigns)
        return path, first, ""

    def _calls_the_project(self, path: str, statement: Statement) -> bool:
        if statement.within and statement.within in statement.binds:
            return True  # a class, whose bases may have `__init_subclass__`
        for call in statement.calls:
            is_builtin = call in _CALL_NOTHING and not self._is_bound(path, call)
            if not (is_builtin or self._resolve(path, call)[2]):
                return True
        return False

    def _is_bound(self, path: str, name: str) -> bool:
        return any(Kind.GLOBAL.of(path, name) in held.holds for held in self._holdings(path))
