"""What goes into a stored value."""

import ast
from collections.abc import Container, Iterable

from pinfold.gate.outline.model import INDIRECT
from pinfold.gate.outline.syntax import Chain, place_of


class Slices:
    """`steps` are a function's assignments, loops and calls, each with whether it is conditional.
    `own` are its locals, and `given` its parameters."""

    def __init__(
        self, steps: Iterable[tuple[ast.AST, bool]], own: Container[str], given: Container[str]
    ) -> None:
        self._own = own
        self._assigned: dict[str, list[ast.AST]] = {}
        self._worked_on: dict[Chain, list[tuple[ast.AST, bool]]] = {}
        self._made: set[str] = set()  # locals that hold something new, which calls may yet fill
        for node, conditional in steps:
            if isinstance(node, ast.Call):
                receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
                for one in (*receiver, *node.args):
                    self._worked_on.setdefault(place_of(one), []).append((node, conditional))
            elif source := getattr(node, "value", None) or getattr(node, "iter", None):
                self._assign(node, source, given)

    def _assign(self, node: ast.AST, source: ast.AST, given: Container[str]) -> None:
        targets = list(getattr(node, "targets", None) or [getattr(node, "target", None)])
        for target in targets:
            targets += getattr(target, "elts", ())
            root = place_of(target)[0] if target else ""
            if root in self._own and (root not in given or type(target) is ast.Name):
                self._assigned.setdefault(root, []).append(source)
                if type(target) is ast.Name and hasattr(node, "value") and not place_of(source)[0]:
                    self._made.add(root)

    def feeds(self, place: Chain, values: list[ast.expr]) -> list[str]:
        """The names in `values`, in what is assigned to the locals among them, and in the calls
        that may fill those locals, or `place` once it was found empty."""
        filling = (call for call, conditional in self._worked_on.get(place, ()) if conditional)
        queue: list[ast.AST] = [*values, *(filling if len(place) > 1 else ())]
        names: set[str] = set()
        for node in (inner for one in queue for inner in ast.walk(one)):
            if type(node) is ast.Attribute:
                names.add(f".{node.attr}")
            elif type(node) is ast.Name and node.id not in names:
                names.add(node.id)
                queue += self._assigned.get(node.id, ())
                if node.id in self._made:
                    queue += (call for call, _ in self._worked_on.get((node.id,), ()))
            elif type(node) is ast.Call and type(node.func) is not ast.Attribute:
                unnamed = type(node.func) is not ast.Name or node.func.id in self._own
                names.update([INDIRECT] * unnamed)
        return sorted({name.lstrip(".") for name in names if name not in self._own})
