"""Small questions about expressions."""

import ast
import re
from itertools import pairwise

from pinfold.gate.outline.vocabulary import ACCESSORS

Def = ast.FunctionDef | ast.AsyncFunctionDef
Chain = tuple[str, ...]  # a name and its attributes; the name may turn out to be a local

_SEPARATORS = re.compile(r"[/\\]").split


def spellings(text: str) -> set[str]:
    """The names and files that a string may stand for: `app.tax:RATE`, `data/prices.csv`."""
    found = set(_SEPARATORS(text))
    if "." in text or ":" in text:
        names = text.replace(":", ".").split(".")
        found.update(map(".".join, pairwise(names)))
        found.add(f".{names[-1]}")
    return found - {""}


def parameters_of(node: Def) -> list[ast.arg]:
    given = node.args
    every = (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg)
    return [one for one in every if one]


def place_of(node: ast.AST) -> Chain:
    """The named place that holds `node`'s value: `a.b` for `a.b[key].c`; ("",) if none."""
    names: list[str] = []
    while True:
        if type(node) is ast.Name:
            return (node.id, *reversed(names))
        if type(node) is ast.Attribute:
            names.append(node.attr)
            node = node.value
        elif type(node) is ast.Subscript:
            key = node.slice.value if type(node.slice) is ast.Constant else None
            in_dict = type(node.value) is ast.Attribute and node.value.attr == "__dict__"
            names = [key] if in_dict and isinstance(key, str) and key.isidentifier() else []
            node = node.value
        elif type(node) is ast.Call and (inner := _looked_into(node, names)):
            node = inner
        else:
            return ("",)


def _looked_into(node: ast.Call, names: list[str]) -> ast.expr | None:
    """The object that a call such as `a.get(k)` or `getattr(a, "b")` looks into."""
    callee, arguments = node.func, node.args
    if type(callee) is ast.Attribute and callee.attr in ACCESSORS:
        names.clear()
        return callee.value
    if type(callee) is not ast.Name:
        return None
    if callee.id == "globals":
        names.clear()
        return callee
    if callee.id in ("getattr", "hasattr") and len(arguments) > 1:
        spelled = getattr(arguments[1], "value", None)
        names[:] = [spelled] if isinstance(spelled, str) and spelled.isidentifier() else []
    elif callee.id in ("type", "vars") and arguments:
        names.append("__class__" if callee.id == "type" else "__dict__")
    else:
        return None
    return arguments[0]


def places_in(node: ast.expr | None, *, within: bool = True) -> list[Chain]:
    """The named places whose objects an expression may evaluate to, or hold `within` it."""
    if isinstance(node, ast.IfExp):
        return places_in(node.body, within=within) + places_in(node.orelse, within=within)
    if isinstance(node, ast.BoolOp) or (within and isinstance(node, ast.Dict)):
        return [place for value in node.values for place in places_in(value, within=within)]
    if within and isinstance(node, ast.Tuple | ast.List):
        return [place for value in node.elts for place in places_in(value)]
    place = place_of(node) if node else ("",)
    return [place] if place[0] else []


def getters_in(node: ast.stmt) -> list[ast.expr]:
    """What is called for an object that the statement then acts on: `f` in `f().a.append(1)`."""
    found: list[ast.expr] = []
    acted_on = [*getattr(node, "targets", ()), getattr(node, "target", None)]
    acted_on += [node.value] if type(node) is ast.Expr else getattr(node, "decorator_list", [])
    for inner in acted_on:
        inner = inner.func if type(inner) is ast.Call else inner
        while isinstance(inner, ast.Attribute | ast.Subscript | ast.Call):
            if isinstance(inner, ast.Call) and place_of(inner.func)[0]:
                found.append(inner.func)
            inner = inner.func if isinstance(inner, ast.Call) else inner.value
    return found


def first_letters(node: ast.expr) -> str:
    while isinstance(node, ast.BinOp | ast.JoinedStr):
        node = node.left if isinstance(node, ast.BinOp) else (node.values or [ast.Constant("")])[0]
    text = node.value if isinstance(node, ast.Constant) else ""
    return re.split(r"\W", text)[0] if isinstance(text, str) else ""


def reflection(owner: Chain, prefix: str) -> str:
    """Reflection on `self` stays within its own class, which a leading dot says."""
    own = owner[0] in ("self", "cls") and all(name.startswith("__") for name in owner[1:])
    return f".{prefix}" if own else prefix


def opens_to_write(node: ast.Call) -> bool:
    given = (*node.args, *(one.value for one in node.keywords))
    return any(getattr(one, "value", None) in ("w", "wb", "wt", "x", "xb") for one in given)


def may_be_in_place(node: ast.AugAssign) -> bool:
    """`rows += more` alters the list that `rows` is another name for."""
    terms = [node.value]
    for term in terms:
        if isinstance(term, ast.BinOp) and type(term.op) is ast.Add:
            terms += term.left, term.right
    plain = any(isinstance(one, ast.Constant | ast.JoinedStr) for one in terms)
    return isinstance(node.op, ast.Add | ast.BitOr) and not plain


def is_for_doctests(node: ast.AST) -> bool:
    """`doctest_namespace["np"] = numpy`: what a doctest names is recorded when it runs."""
    if type(node) is not ast.Assign or type(node.value) is not ast.Name:
        return False
    return place_of(node.targets[0]) == ("doctest_namespace",)
