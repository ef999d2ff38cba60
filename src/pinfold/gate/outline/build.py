"""Make the outline of a module's source."""

import ast
import warnings
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

import msgspec

from pinfold.gate import facts
from pinfold.gate.outline import model
from pinfold.gate.outline.model import Body, Class, Code, Function, Outline, Statement, last
from pinfold.gate.outline.scan import Scan
from pinfold.gate.outline.settle import OWN_MODULE, Names
from pinfold.gate.outline.syntax import Def, getters_in, place_of
from pinfold.gate.outline.vocabulary import FROZEN_MAKERS

_KINDS = {ast.Assign: model.ASSIGN, ast.AnnAssign: model.FIELD, ast.Expr: model.BARE}
_CONTAINERS = ast.List | ast.Dict | ast.Set | ast.ListComp | ast.DictComp | ast.SetComp
_CONTAINER_NAMES = ("dict", "dictionary", "list", "set", "deque", "counter", "cache")
_LISTS = ("decorators", "checks", "offers", "alters", "adopts", "returns")  # of a Function
_Guard = tuple[ast.expr, bool]  # the condition of an enclosing `if`, and which branch


def outline_of(source: bytes | None, like: Outline | None = None) -> Outline:
    """Source that is missing or cannot be outlined gets an empty outline that is marked so.
    `like` is that of another version, which saves scanning the functions that are the same."""
    builder = _Builder(source or b"", like)
    if source is None:
        return builder.finish(parsed=False)
    try:
        with warnings.catch_warnings(action="ignore"):
            builder.module(ast.parse(source).body)
    except Exception:  # bad syntax, or a fault of ours, which must only cost time
        return _Builder().finish(parsed=False)
    return builder.finish(parsed=True)


def compiles_quietly(source: bytes) -> bool:
    """Some errors, and warnings that a suite may turn into errors, show only in compiling."""
    try:
        with warnings.catch_warnings(action="error"):
            compile(source, "<source>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError, Warning):
        return False
    return True


class _Builder:
    def __init__(self, source: bytes = b"", like: Outline | None = None) -> None:
        self._lines = source.splitlines()
        self._earlier = _reusable(model.decode_body(like)) if like else {}
        self.statements: list[Statement] = []
        self.functions: dict[str, Function] = {}
        self.defined: dict[str, int] = {}
        self.aliases: dict[str, list[str]] = {}
        self.classes: dict[str, Class] = {}
        self.exports: list[list[str]] = []
        self._parts: dict[str, str] = {}  # `database = SETTINGS["database"]`
        self._namesakes: dict[ast.AST, str] = {}

    def module(self, nodes: list[ast.stmt]) -> None:
        unnamed = [one for one in nodes if isinstance(one, Def) and one.name == "_"]
        for rank, node in enumerate(unnamed, 1):
            self._namesakes[node] = facts.namesake("_", rank, len(unnamed))
        self.block(nodes, "", ())

    def block(self, nodes: list[ast.stmt], owner: str, guards: tuple[_Guard, ...]) -> None:
        for index, node in enumerate(nodes):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                if index == 0 and not guards:
                    self._docstring(node.value, owner)
                elif owner:  # pydantic can read a field's description from here
                    self._statement(node, owner, guards)
            elif isinstance(node, ast.If) and not _is_main_guard(node):
                self._statement(ast.Assert(node.test), owner, guards)
                self.block(node.body, owner, (*guards, (node.test, True)))
                self.block(node.orelse, owner, (*guards, (node.test, False)))
            elif isinstance(node, ast.Import):
                for alias in node.names:
                    self._statement(ast.Import([alias]), owner, guards)
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    self._statement(ast.ImportFrom(node.module, [alias], node.level), owner, guards)
            elif isinstance(node, Def) and not guards and node.name != "_":
                self._function(node, owner)
            else:
                self._statement(node, owner, guards)
                if isinstance(node, ast.ClassDef) and not owner:
                    self.block(node.body, node.name, ())

    def _function(self, node: Def, owner: str) -> None:
        first = min(one.lineno for one in (node, *node.decorator_list))
        lines = [owner.encode(), *self._lines[:2], *self._lines[first - 1 : node.end_lineno]]
        text = blake2b(b"\n".join(lines), digest_size=10).digest()  # the top may name an encoding
        if text in self._earlier:
            statement, functions = self._earlier[text]
            self.statements.append(statement)
            for qualname, function in functions.items():
                self._add(qualname, function)
            self.defined.update({} if owner else {node.name: model.FUNCTION})
            return
        lambdas, classes = self.functions.get("<lambda>"), len(self.classes)
        self._statement(node, owner, ())
        alone = lambdas is self.functions.get("<lambda>") and classes == len(self.classes)
        if alone and self.statements[-1].binds == [node.name]:
            self.statements[-1].text = text

    def _docstring(self, node: ast.Constant, owner: str) -> None:
        scan = Scan(owner, in_function=False)
        scan.tokens += [owner, ascii(node.value)]
        self.statements.append(Statement(model.ASSIGN, Code(scan.digest), owner, ["__doc__"]))

    def _statement(self, node: ast.stmt, owner: str, guards: tuple[_Guard, ...]) -> None:
        scan, hints = Scan(owner, in_function=False), Scan(owner, in_function=False)
        scan.tokens.append(owner)
        for test, branch in guards:
            scan.visit([test, branch])
        if isinstance(node, Def):
            kind = model.DEF
            scan.signature(node, hints)
            scan.tokens += hints.tokens
            scan.calls |= hints.calls
        elif isinstance(node, ast.ClassDef) and not owner:
            kind = model.HEADER
            scan.header(node)
        else:
            kind = _KINDS.get(type(node), model.OTHER)
            kind = model.IMPORT if isinstance(node, ast.Import | ast.ImportFrom) else kind
            kind = model.SCRIPT if isinstance(node, ast.If) else kind
            scan.visit(node)
        code = Names(scan).code()
        binds = sorted(scan.bound | scan.imported.keys() - {"*"})
        if "__all__" in binds or any(store.target == "__all__" for store in code.stores):
            self.exports.append(_literal_names(node) if not guards else ["*"])
            code.words, code.stores, binds = [], [], ["__all__"]
        statement = Statement(kind, code, owner, binds, hints=Names(hints).every(hints.values))
        statement.decorators = _chains(getattr(node, "decorator_list", []))
        statement.alters = _chains(getters_in(node))
        statement.holds = bool(owner) and _is_container(getattr(node, "value", None))
        statement.defines = list(self._functions(scan, None))
        if scan.lambdas:
            self._add("<lambda>", Function(code))
        self.statements.append(statement)
        for name, definition in scan.classes:
            metaclass = [one.value for one in definition.keywords if one.arg == "metaclass"]
            shape = self.classes.setdefault(name, Class())
            shape.bases += _chains(definition.bases)
            shape.decorators += _chains(definition.decorator_list)
            shape.metaclass += _chains(metaclass)
            shape.keywords |= len(definition.keywords) > len(metaclass)
        if not owner:
            self._globals(node, scan)

    def _globals(self, node: ast.stmt, scan: Scan) -> None:
        for name, targets in scan.imported.items():
            self.aliases.setdefault(name, []).extend(targets)
        value = (
            getattr(node, "value", None) if isinstance(node, ast.Assign | ast.AnnAssign) else node
        )
        kinds = {one.name: model.FUNCTION for one, _ in scan.nested}
        kinds |= {name: model.TYPE for name, _ in scan.classes}
        for name in scan.bound:
            if name not in kinds and _is_chain(value) and len(scan.bound) == 1:
                self.aliases.setdefault(name, []).extend(_chains([value]))
            else:
                kind = kinds.get(name, model.MUTABLE if _may_change(value) else model.CONSTANT)
                self.defined[name] = min(kind, self.defined.get(name, kind))
                if isinstance(value, ast.Subscript | ast.Call) and (whole := place_of(value))[0]:
                    self._parts[name] = ".".join(whole)

    def _functions(self, scan: Scan, outer: Names | None) -> Iterator[str]:
        for node, body in scan.nested:
            names = Names(body, node, outer)
            qualname = self._namesakes.get(node, body.qualname)
            self._add(qualname, names.function())
            for name, local in body.classes:
                bases = names.every(map(place_of, local.bases))
                self.classes.setdefault(name, Class()).bases += bases
            yield qualname
            yield from self._functions(body, names)

    def _add(self, qualname: str, function: Function) -> None:
        if namesake := self.functions.get(qualname):
            function = Function(
                _merge(namesake.code, function.code),
                **{name: getattr(namesake, name) + getattr(function, name) for name in _LISTS},
                recalls=namesake.recalls or function.recalls,
            )
        self.functions[qualname] = function

    def _join_parts(self, codes: list[Code]) -> None:
        """What changes a part in place changes the whole."""
        stores = (one for code in codes for one in code.stores if one.into == model.GLOBAL)
        in_place = (one.target for one in stores if "." in one.target or not one.rebinds)
        for name in self._parts.keys() & {one.partition(".")[0] for one in in_place}:
            self.aliases.setdefault(name, []).append(self._parts[name])
            self.defined[name] = model.MUTABLE

    def finish(self, *, parsed: bool) -> Outline:
        body = Body(self.statements, self.functions)
        codes = body.codes()
        self._join_parts(codes)
        values = {chain for code in codes for chain in code.values}
        chains = values.union(*(code.calls + code.imports for code in codes))
        chains.update(chain for one in self.statements for chain in one.hints)
        names = {name for chain in chains for name in chain.lstrip("@").split(".")}
        names.update(*(code.methods + code.attributes + code.words for code in codes))
        roots = {*self.aliases, OWN_MODULE}
        stars = "*" in self.aliases
        loose = (one for one in values if stars or one[0] == "@" or one.split(".")[0] in roots)
        return Outline(
            msgspec.Raw(msgspec.msgpack.encode(body)),
            " ".join(sorted(names - {""})),
            self.defined,
            {name: targets for name, targets in self.aliases.items() if name != "*"},
            [_module_of(one) for one in self.aliases.get("*", ())],
            [name for names in self.exports for name in names] if self.exports else None,
            self.classes,
            sorted(loose),
            any(code.reflects for code in codes),
            any(code.anywhere for code in codes),
            parsed,
        )


def _reusable(body: Body) -> dict[bytes, tuple[Statement, dict[str, Function]]]:
    """By their text, the functions that were not merged with a namesake."""
    counts = Counter(name for one in body.statements for name in one.defines)
    return {
        one.text: (one, {name: body.functions[name] for name in one.defines})
        for one in body.statements
        if one.text and all(counts[name] == 1 for name in one.defines)
    }


def _module_of(star: str) -> str:
    """`@a.b.*` is `@a.b`, and `@..*` is `@..`."""
    module = star.removesuffix("*")
    return module.removesuffix(".") if module.strip("@.") else module


def _merge(one: Code, other: Code) -> Code:
    scan = Scan("", in_function=False)
    scan.tokens += [one.digest.hex(), other.digest.hex()]
    pairs = zip(msgspec.structs.astuple(one)[1:], msgspec.structs.astuple(other)[1:], strict=True)
    fields = [a | b if isinstance(a, bool) else a + [x for x in b if x not in a] for a, b in pairs]
    return Code(scan.digest, *fields)


def _chains(nodes: list[Any]) -> list[str]:
    """What each expression names. One that names nothing gives "?"."""
    callees = (one.func if isinstance(one, ast.Call) else one for one in nodes)
    return [".".join(place_of(one)) or "?" for one in callees]


def _is_chain(node: ast.AST | None) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name)


def _may_change(value: ast.AST | None) -> bool:
    if isinstance(value, ast.Call) and last(".".join(place_of(value.func))) in FROZEN_MAKERS:
        return False
    inner = ast.iter_child_nodes(value) if value else ()
    return isinstance(value, _CONTAINERS | ast.Call) or any(map(_may_change, inner))


def _is_container(value: ast.AST | None) -> bool:
    made = place_of(value.func)[-1].lower() if isinstance(value, ast.Call) else ""
    return isinstance(value, _CONTAINERS) or made.endswith(_CONTAINER_NAMES)


def _is_main_guard(node: ast.If) -> bool:
    return not node.orelse and ast.unparse(node.test) == "__name__ == '__main__'"


def _literal_names(node: ast.stmt) -> list[str]:
    value = node.value if isinstance(node, ast.Assign | ast.AnnAssign) else None
    if not isinstance(value, ast.List | ast.Tuple):
        return ["*"]
    names = [one.value if isinstance(one, ast.Constant) else None for one in value.elts]
    return [one if isinstance(one, str) and one.isidentifier() else "*" for one in names]
