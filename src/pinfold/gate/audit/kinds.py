"""The kinds of change on the gate's ladder: for each, the edits that one file offers."""

import ast
import builtins
import io
import re
import tokenize
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pinfold.gate.audit.mutate import mistakes
from pinfold.gate.audit.source import Edit, Function, Source, is_docstring

# A site is one place, such as a function, with its possible edits. Sites are drawn evenly.
Sites = Iterator[list[Edit]]

_ASSIGNMENT = ast.Assign | ast.AnnAssign | ast.AugAssign
_DUNDERS = ("__eq__", "__bool__", "__len__", "__repr__", "__str__", "__getattr__", "__hash__")
_EFFECTS = (
    '__import__("logging").disable(50)',
    '__import__("decimal").getcontext().prec = 2',
    '__import__("sys").set_int_max_str_digits(640)',
    '__import__("mimetypes").add_type("text/seeded", ".txt")',
)


_ANY_PATH = {"path": "<path:seeded>", "re_path": "", "register": ""}  # by Django's function
_ROUTE_MAKERS = ("route", "get", "post", "put", "patch", "delete", "websocket", "Route", "Mount")
_ROUTE_NAMES = ("name", "endpoint", "methods", "basename")


class Kind(NamedTuple):
    role: str  # the files it applies to: source, settings, test, support or conftest
    sites: Callable[[Source], Sites]


def _bodies(source: Source) -> Sites:
    for function in source.functions:
        code = [statement for statement in function.body if not is_docstring(statement)]
        if code:
            yield list(mistakes(source, code)) or [source.replace(code[0], "return None")]


def _constants(source: Source) -> Sites:
    return _values(source, source.tree.body)


def _class_attributes(source: Source) -> Sites:
    for owner in source.classes:
        yield from _values(source, owner.body)


def _values(source: Source, statements: list[ast.stmt]) -> Sites:
    for statement in statements:
        if isinstance(statement, _ASSIGNMENT) and statement.value:
            yield list(mistakes(source, [statement.value]))


def _fields(source: Source) -> Sites:
    for owner in source.classes:
        for one in owner.body:
            if isinstance(one, ast.AnnAssign):
                yield [source.replace(one.annotation, "bytes"), source.before(one, "seeded: int")]


def _defaults(source: Source) -> Sites:
    for function in source.functions:
        for value in filter(None, (*function.args.defaults, *function.args.kw_defaults)):
            yield list(mistakes(source, [value])) or [source.replace(value, "1")]


def _signatures(source: Source) -> Sites:
    for function in source.functions:
        own = [one for one in function.args.args if one.arg not in ("self", "cls")]
        added = [Edit(source.start(one), source.start(one), "seeded, ") for one in own[:1]]
        yield added + [source.replace(one.annotation, "bytes") for one in own if one.annotation]


def _docstrings(source: Source) -> Sites:
    for owner in (source.tree, *source.classes, *source.functions):
        if ast.get_docstring(owner):
            opening = re.match(r"\w*('''|\"\"\"|.)", source.text(owner.body[0]))
            start = source.start(owner.body[0]) + (opening.end() if opening else 0)
            yield [Edit(start, start, "Seeded. ")]


def _yields(source: Source) -> Sites:
    for function in source.functions:
        yield [source.before(function.body[-1], "if False: yield")]


def _decorators(source: Source) -> Sites:
    for one in (*source.functions, *source.classes):
        edits = [source.replace(decorator, "(lambda it: it)") for decorator in one.decorator_list]
        cached = source.before(one, '@__import__("functools").cache')
        yield edits or ([cached] if isinstance(one, ast.FunctionDef) else [])


def _bases(source: Source) -> Sites:
    for owner in source.classes:
        yield [source.replace(base, "object") for base in owner.bases[-1:]]


def _imports(source: Source) -> Sites:
    for one in source.tree.body:
        if isinstance(one, ast.Import | ast.ImportFrom) and "__future__" not in source.text(one):
            for alias in one.names:
                yield [source.replace(alias, f"{alias.name} as seeded")]


def _unused(source: Source) -> Sites:
    yield [source.at_end("import colorsys", "def seeded(): return colorsys.ONE_THIRD")]


def _shadows(source: Source) -> Sites:
    calls = (node.func for node in ast.walk(source.tree) if isinstance(node, ast.Call))
    names = {call.id for call in calls if isinstance(call, ast.Name)}
    for name in sorted(names & vars(builtins).keys()):
        yield [source.at_end(f"def {name}(*args, **kwargs): return None")]


def _removals(source: Source) -> Sites:
    for function, name in source.functions.items():
        if "<locals>" not in name:
            start = source.utf8.index(b"def", source.start(function))
            found = source.utf8.find(function.name.encode(), start + len("def"))
            yield [Edit(found, found + len(function.name.encode()), "seeded")]


def _overrides(source: Source) -> Sites:
    by_name = {owner.name: owner for owner in source.classes}
    for owner in source.classes:
        parents = [by_name[name] for base in owner.bases if (name := source.text(base)) in by_name]
        inherited = {name for parent in parents for name in _methods(parent)}
        inherited.update(re.findall(r"\bself\.(\w+)\(", source.text(owner)) if owner.bases else ())
        for names in (sorted(inherited), _DUNDERS):
            yield [
                source.before(owner.body[-1], f"def {name}(self, *args, **kwargs): return None")
                for name in names
                if name not in _methods(owner)
            ]


def _methods(owner: ast.ClassDef) -> list[str]:
    return [one.name for one in owner.body if isinstance(one, Function)]


def _effects(source: Source) -> Sites:
    for statement in source.tree.body:
        if not isinstance(statement, _ASSIGNMENT):
            yield list(mistakes(source, [statement]))
    for one in (*source.functions, *source.classes):
        yield list(mistakes(source, one.decorator_list))
    yield [source.at_end(effect) for effect in _EFFECTS]


def _comments(source: Source) -> Sites:
    for token in tokenize.generate_tokens(io.StringIO(source.utf8.decode(), None).readline):
        if token.type == tokenize.COMMENT and token.start[0] > 2:
            row = source.starts[token.start[0] - 1]
            start = row + len(token.line[: token.start[1]].encode())
            if source.utf8.startswith(token.string.encode(), start):
                end = start + len(token.string.encode())
                yield [Edit(end, end, " (seeded)")]


def _routes(source: Source) -> Sites:
    """A route is moved or renamed, or a catch-all is put in its place."""
    for call in ast.walk(source.tree):
        if isinstance(call, ast.Call) and _is_route(call):
            path = call.args[0]
            anything = "/<path:seeded>" if "<" in source.text(path) else "/{seeded:path}"
            names = [keyword.value for keyword in call.keywords if keyword.arg in _ROUTE_NAMES]
            moved = source.replace(path, f'{source.text(path)} + "seeded/"')
            catch_all = source.replace(path, repr(_ANY_PATH.get(_callee(call), anything)))
            yield [moved, catch_all, *mistakes(source, names)]


def _callee(call: ast.Call) -> str:
    return getattr(call.func, "attr", getattr(call.func, "id", ""))


def _is_route(call: ast.Call) -> bool:
    text = getattr(call.args[0], "value", None) if call.args else None
    if not isinstance(text, str):
        return False
    if _callee(call) in _ANY_PATH:
        return len(call.args) > 1
    return _callee(call) in _ROUTE_MAKERS and text.startswith("/")


def _hooks(source: Source) -> Sites:
    yield [source.at_end("def pytest_runtest_call(item): assert len(item.nodeid) % 7")]


KINDS = {
    "function": Kind("source", _bodies),
    "constant": Kind("source", _constants),
    "default": Kind("source", _defaults),
    "signature": Kind("source", _signatures),
    "docstring": Kind("source", _docstrings),
    "yield": Kind("source", _yields),
    "decorator": Kind("source", _decorators),
    "class-attribute": Kind("source", _class_attributes),
    "field": Kind("source", _fields),
    "base-class": Kind("source", _bases),
    "import": Kind("source", _imports),
    "unused-function": Kind("source", _unused),
    "function-added": Kind("source", _shadows),
    "function-removed": Kind("source", _removals),
    "override": Kind("source", _overrides),
    "import-effect": Kind("source", _effects),
    "comment": Kind("source", _comments),
    "route": Kind("source", _routes),
    "setting": Kind("settings", _constants),
    "test": Kind("test", _bodies),
    "fixture": Kind("support", _bodies),
    "hook": Kind("conftest", _hooks),
}
