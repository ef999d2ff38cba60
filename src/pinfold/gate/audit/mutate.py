"""Small mistakes in code: a flipped comparison, a wrong constant, a forgotten call."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise

from pinfold.core.errors import BadInput
from pinfold.gate.audit.change import Change
from pinfold.gate.audit.source import Edit, Function, Source, is_docstring

_PAIRS = [("==", "!="), ("<", "<="), (">", ">="), ("is", "is not"), ("in", "not in")]
_PAIRS += [("and", "or"), ("+", "-"), ("*", "/"), ("&", "|"), ("+=", "-="), ("*=", "/=")]
_SWAPS = {"//": "*", "**": "*"} | dict(_PAIRS) | {right: left for left, right in _PAIRS}
_OPERATOR = re.compile(rb"(?:[\s)\\]|#.*+)*+(is +not|not +in|[a-z]+|[^\s\w('\"\[{~.]+)")


def mutations(path: str, content: bytes, lines: Collection[int] | None = None) -> list[Change]:
    """Every mutant of the given lines (default: all) that compiles, in the order of the lines."""
    try:
        source = Source(path, content)
    except (SyntaxError, ValueError) as error:
        raise BadInput(f"{path} does not parse: {error}") from None
    edits = sorted(set(mistakes(source, source.tree.body, nested=True)))
    wanted = (edit for edit in edits if lines is None or source.line(edit.start) in lines)
    return [change for edit in wanted if (change := source.change("mutation", edit))]


def mistakes(source: Source, nodes: Iterable[ast.AST], *, nested: bool = False) -> Iterator[Edit]:
    """One-line edits within `nodes`; with `nested`, also in the functions and classes there."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if _is_inert(node) or (isinstance(node, Function | ast.ClassDef) and not nested):
            continue
        for edit in _mistakes_in(source, node):
            if b"\n" not in source.utf8[edit.start : edit.end]:
                yield edit
        types = (getattr(node, "annotation", None), getattr(node, "returns", None))
        pending += (child for child in ast.iter_child_nodes(node) if child not in types)


def _is_inert(node: ast.AST) -> bool:
    # Positions inside an f-string are unreliable before Python 3.12.
    if is_docstring(node) or isinstance(node, ast.JoinedStr):
        return True
    test = ast.unparse(node.test) if isinstance(node, ast.If) else ""
    return test.endswith(("TYPE_CHECKING", "__name__ == '__main__'"))


def _mistakes_in(source: Source, node: ast.AST) -> Iterator[Edit]:
    match node:
        case ast.Compare(left, _, rights):
            yield from _operators(source, [left, *rights])
        case ast.BoolOp(_, operands):
            yield from _operators(source, operands)
        case ast.BinOp(left, _, right):
            yield from _operators(source, [left, right])
        case ast.AugAssign(target, _, value):
            yield from _operators(source, [target, value])
        case ast.UnaryOp(ast.Not()):
            yield Edit(source.start(node), source.start(node) + len("not"), "not not")
        case ast.Constant(bool(flag)):
            yield source.replace(node, str(not flag))
        case ast.Constant(int(number) | float(number)):
            yield source.replace(node, repr(number + 1))
        case ast.Constant(str(text)):
            yield source.replace(node, ascii(f"XX{text}"))
        case ast.Constant(bytes(data)):
            yield source.replace(node, repr(b"XX" + data))
        case ast.If(test) | ast.IfExp(test) | ast.Assert(test):
            if not isinstance(test, ast.UnaryOp):
                yield source.replace(test, f"(not ({source.text(test)}))")
        case ast.Return(ast.expr() as value) | ast.Assign(_, value):
            if not isinstance(value, ast.Constant):
                yield source.replace(value, "None")
        case ast.Expr(ast.Call() | ast.Await()) | ast.Raise() | ast.Delete():
            yield source.replace(node, "pass")
        case ast.Break():
            yield source.replace(node, "continue")
        case ast.Continue():
            yield source.replace(node, "break")


def _operators(source: Source, operands: list[ast.expr]) -> Iterator[Edit]:
    for left, right in pairwise(operands):
        found = _OPERATOR.match(source.utf8, source.end(left), source.start(right))
        if found and (other := _SWAPS.get(" ".join(found[1].decode().split()))):
            yield Edit(*found.span(1), other)
