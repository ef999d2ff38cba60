"""One pass over a piece of syntax, for its digest and all that it mentions."""

import ast
import re
from hashlib import blake2b
from typing import Any

from pinfold.gate.source.outline import Import

Def = ast.FunctionDef | ast.AsyncFunctionDef

_WORDS = re.compile(r"[^\W\d]\w*").findall
_DOTTED = re.compile(r"[^\W\d]\w*+(?:[.:][^\W\d]\w*+)++").fullmatch
_BY_NAME = frozenset(("getattr", "hasattr", "setattr", "delattr"))
# Code that mentions one of these may use names that it does not spell.
_REFLECTING = frozenset(
    (
        *("dir", "vars", "eval", "exec", "__dict__", "__dir__", "__getattribute__"),
        *("attrgetter", "methodcaller", "getattr_static"),
    )
)
_IGNORED_FIELDS = ("ctx", "type_comment", "kind")
_FIELDS: dict[type, tuple[str, ...]] = {}


def docstring_of(node: ast.Module | ast.ClassDef | Def) -> ast.stmt | None:
    for first in node.body[:1]:
        if isinstance(first, ast.Expr) and isinstance(getattr(first.value, "value", None), str):
            return first
    return None


def dotted(node: ast.expr) -> str:
    """`a.b.c` for `a.b().c[0]`, or "" if it does not start at a name."""
    match node:
        case ast.Name(name):
            return name
        case ast.Call(ast.Name("__import__"), [ast.Constant(str(module))]):
            return f"@{module}"
        case ast.Attribute(owner, name):
            start = dotted(owner)
            return start and f"{start}.{name}"
        case ast.Call(inner) | ast.Subscript(inner) | ast.Await(inner):
            return dotted(inner)
    return ""


class Mentions:
    """With `at_import`, the bodies of lambdas are left out, as those of functions always are."""

    def __init__(self, *, at_import: bool = False) -> None:
        self.tokens: list[object] = []
        self.loads: set[str] = set()
        self.stores: set[str] = set()
        self.declared: set[str] = set()  # by `global`
        self.attributes: set[str] = set()
        self.strings: set[str] = set()  # the names within them
        self.passed: set[str] = set()  # names and attributes at the end of a dotted name
        self.imports: list[Import] = []
        self.aliases: dict[str, str] = {}  # the full name of each that an import binds
        self.calls: set[str] = set()
        self.functions: list[tuple[str, Def]] = []  # each with the classes around it
        self.lambdas: list[ast.Lambda] = []
        self._computes = False
        self._classes = ""
        self._owner: ast.expr | None = None  # of the attribute that is being visited
        self._at_import = at_import

    @property
    def digest(self) -> bytes:
        return blake2b(ascii(self.tokens).encode(), digest_size=8).digest()

    @property
    def computes_names(self) -> bool:
        return self._computes or not _REFLECTING.isdisjoint(self.loads | self.attributes)

    def add(self, node: Any) -> None:
        shape = type(node)
        if shape is list:
            self.tokens.append(len(node))
            for item in node:
                self.add(item)
        elif not isinstance(node, ast.AST):
            self.tokens.append(node)
        else:
            self.tokens.append(shape.__name__)
            _VISITORS.get(shape, Mentions._fields)(self, node)

    def _fields(self, node: ast.AST) -> None:
        shape = type(node)
        if shape not in _FIELDS:
            _FIELDS[shape] = tuple(name for name in shape._fields if name not in _IGNORED_FIELDS)
        for name in _FIELDS[shape]:
            self.add(getattr(node, name, None))

    def _name(self, node: ast.Name) -> None:
        self.tokens.append(node.id)
        if type(node.ctx) is not ast.Load:
            self.stores.add(node.id)
            return
        self.loads.add(node.id)
        if node is not self._owner:
            self.passed.add(node.id)
        if node.id in _BY_NAME:  # `_call` lets a use with a spelled name pass
            self._computes = True

    def _constant(self, node: ast.Constant) -> None:
        value = node.value
        self.tokens.append(hex(value) if type(value) is int else value)  # `repr` has a limit
        if type(value) is str:
            self.strings.update(_WORDS(value))
            if _DOTTED(value):
                self.strings.add(value.replace(":", "."))

    def _attribute(self, node: ast.Attribute) -> None:
        self.attributes.add(node.attr)
        self.tokens.append(node.attr)
        if type(node.ctx) is not ast.Load:
            self._assigned(node)
        if node is not self._owner:
            self.passed.add(node.attr)
        self._owner = None if node.attr in _REFLECTING else node.value
        self.add(node.value)

    def _subscript(self, node: ast.Subscript) -> None:
        if type(node.ctx) is not ast.Load:
            self._assigned(node)
        self._fields(node)

    def _assigned(self, target: ast.expr) -> None:
        if name := dotted(target):
            self.calls.add(f"{name}=")

    def _call(self, node: ast.Call) -> None:
        name = dotted(node.func)
        if name in ("setattr", "delattr") and node.args:
            self._assigned(node.args[0])
        elif name:
            self.calls.add(name)
        spelled = len(node.args) > 1 and type(node.args[1]) is ast.Constant
        if name in _BY_NAME and spelled and type(node.func) is ast.Name:
            self.tokens.append(name)
        else:
            self._owner = node.func
            self.add(node.func)
        self.add(node.args)
        self.add(node.keywords)

    def _function(self, node: Def) -> None:
        self.functions.append((self._classes, node))
        self.stores.add(node.name)
        self.calls.update(filter(None, map(dotted, node.decorator_list)))
        self.add([node.name, node.decorator_list, node.args, node.returns])
        self.add(getattr(node, "type_params", []))
        if not self._at_import:
            self.tokens.append(ast.get_docstring(node, clean=False))

    def _class(self, node: ast.ClassDef) -> None:
        outer = self._classes
        self._classes = f"{outer}{node.name}."
        self._fields(node)
        self._classes = outer

    def _lambda(self, node: ast.Lambda) -> None:
        if self._at_import:
            self.lambdas.append(node)
            self.add(node.args)
        else:
            self._fields(node)

    def _import(self, node: ast.Import) -> None:
        for alias in node.names:
            package = alias.name.partition(".")[0]
            self.imports.append((alias.name, ""))
            self._bound(alias.asname or package, alias.name if alias.asname else package)
        self._fields(node)

    def _import_from(self, node: ast.ImportFrom) -> None:
        module = "." * node.level + (node.module or "")
        for alias in node.names:
            self.imports.append((module, alias.name))
            self._bound(alias.asname or alias.name, f"{module}.{alias.name}")
        self._fields(node)

    def _bound(self, name: str, full_name: str) -> None:
        self.stores.add(name)
        self.aliases[name] = full_name

    def _global(self, node: ast.Global) -> None:
        self.declared.update(node.names)
        self._fields(node)

    def _match_class(self, node: ast.MatchClass) -> None:
        self.attributes.update(node.kwd_attrs)
        self._computes |= bool(node.patterns)  # their names come from `__match_args__`
        self._fields(node)


_VISITORS: dict[type, Any] = {
    ast.Name: Mentions._name,
    ast.Constant: Mentions._constant,
    ast.Attribute: Mentions._attribute,
    ast.Subscript: Mentions._subscript,
    ast.Call: Mentions._call,
    ast.FunctionDef: Mentions._function,
    ast.AsyncFunctionDef: Mentions._function,
    ast.ClassDef: Mentions._class,
    ast.Lambda: Mentions._lambda,
    ast.Import: Mentions._import,
    ast.ImportFrom: Mentions._import_from,
    ast.Global: Mentions._global,
    ast.MatchClass: Mentions._match_class,
}
