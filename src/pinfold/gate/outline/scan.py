"""One pass over a function body or a statement, for its digest and its mentions."""

import ast
import re
from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import Any, NamedTuple

from pinfold.gate.outline.model import word
from pinfold.gate.outline.syntax import (
    Chain,
    Def,
    first_letters,
    is_for_doctests,
    may_be_in_place,
    opens_to_write,
    parameters_of,
    place_of,
    places_in,
    reflection,
    spellings,
)
from pinfold.gate.outline.vocabulary import (
    FILE_CHECKS,
    FILE_WRITERS,
    INSPECTORS,
    LOOKERS,
    MUTATORS,
    READERS,
    REMOVERS,
    STORING,
)

_NAMELIKE = re.compile(r"[\w.:/\\*@ -]{2,200}").fullmatch
_MISSES = re.compile("KeyError|AttributeError|LookupError|NameError|IndexError").search
_BY_NAME = frozenset(("getattr", "hasattr", "setattr", "delattr", "object"))
_IGNORED = frozenset(("ctx", "type_comment", "kind"))
_FIELDS = {
    kind: tuple(field for field in kind._fields if field not in _IGNORED)
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST)
}


class Write(NamedTuple):
    place: Chain
    rebinds: bool
    values: list[ast.expr]
    conditional: bool
    removes: bool
    key: str  # under which the value goes into a container, if there is one
    method: str = ""  # a call that stores only if its receiver is a cache


class Scan:
    """Gathers raw mentions. Which names are local is known only once the pass is over."""

    def __init__(self, qualname: str, *, in_function: bool) -> None:
        self.prefix = f"{qualname}.<locals>." if in_function else qualname and f"{qualname}."
        self.qualname = qualname
        self.tokens: list[str] = []
        self.calls: set[Chain] = set()
        self.values: set[Chain] = set()  # the first name is "" where there is none
        self.words: set[str] = set()
        self.bound: set[str] = set()
        self.declared: dict[str, type] = {}
        self.imported: dict[str, list[str]] = {}
        self.imports: set[str] = set()
        self.aliases: dict[str, list[Chain]] = {}
        self.results: dict[str, list[Chain]] = {}  # by local, the calls that it was assigned
        self.altered: set[str] = set()  # keys of `results` that are stored into
        self.writes: list[Write] = []
        self.tendings: list[tuple[Chain, str, list[ast.expr]]] = []  # other conditional calls
        self.steps: list[tuple[ast.AST, bool]] = []
        self.measured: set[Chain] = set()  # compared with a value, rather than checked for one
        self.keys: set[str] = set()  # those that conditions look for
        self.tested: set[Chain] = set()
        self.escapes: set[Chain] = set()
        self.passed: set[Chain] = set()  # those that escape into a call
        self.returned: set[Chain] = set()
        self.files_checked: set[str] = set()
        self.files_written: set[str] = set()
        self.reflects: set[str] = set()
        self.nested: list[tuple[Def, Scan]] = []
        self.classes: list[tuple[str, ast.ClassDef]] = []
        self.before_stores: tuple[set[Chain], set[Chain], bool] | None = None
        self.lambdas = self.yields = self.indirect = self.branches = False
        self._conditional = self._in_class = 0

    @property
    def digest(self) -> bytes:
        return blake2b("\0".join(self.tokens).encode(errors="replace"), digest_size=10).digest()

    def visit(self, node: Any) -> None:
        kind = type(node)
        if handler := _HANDLERS.get(kind):
            handler(self, node)
        elif kind in _FIELDS:
            self._children(node)
        else:
            self.tokens.append(repr(node))

    def _children(self, node: ast.AST) -> None:
        self.tokens.append(type(node).__name__)
        for field in _FIELDS[type(node)]:
            self.visit(getattr(node, field))

    def _list(self, nodes: Iterable[Any]) -> None:
        self.tokens.append("[")
        for node in nodes:
            self.visit(node)
        self.tokens.append("]")

    def _constant(self, node: ast.Constant) -> None:
        value = node.value
        self.tokens.append(hex(value) if type(value) is int else ascii(value))
        if type(value) is str and _NAMELIKE(value):
            self.words.update(map(word, spellings(value)))

    def _chain(self, node: ast.expr) -> Chain:
        names = []
        while type(node) is ast.Attribute:
            names.append(node.attr)
            node = node.value
        if type(node) is ast.Name:
            names.append(node.id)
        else:
            names.append("")
            self.visit(node)
        self.tokens.append("." + ".".join(names))
        return tuple(reversed(names))

    def _name(self, node: ast.Name | ast.Attribute) -> None:
        chain = self._chain(node)
        if len(chain) > 1 or type(node.ctx) is ast.Load:
            self.values.add(chain)
        elif not self._in_class:
            self.bound.add(chain[0])

    def _call(self, node: ast.Call) -> None:
        self.tokens.append("(")
        self.steps.append((node, self._conditional > 0))
        chain = self._chain(node.func)
        self.calls.add(chain)
        self.indirect |= chain == ("",)
        name, arguments = chain[-1], node.args
        given = [*arguments, *(keyword.value for keyword in node.keywords)]
        if name not in LOOKERS:
            self._escape(given, into_call=True)
        if type(node.func) is ast.Attribute and name not in READERS:
            if name in MUTATORS or name.startswith(STORING) or (name == "write" and given[1:]):
                self._write(node.func.value, given, method=name)
            elif given and self._conditional:
                self.tendings.append((place_of(node.func.value), name, given))
            self._escape([node.func.value], into_call=True)
            if name == "setdefault":
                self.keys.update(map(ast.dump, arguments[:1]))
                self.tested.add(place_of(node.func.value))
        elif name in ("get", "lookup", "fetch"):
            self.keys.update(map(ast.dump, arguments[:1]))
        if name in FILE_CHECKS or name in FILE_WRITERS:
            named = arguments[:2] + ([node.func.value] if type(node.func) is ast.Attribute else [])
            files = self.files_checked if name in FILE_CHECKS else self.files_written
            if name != "open" or opens_to_write(node):
                files.update(ast.dump(one) for one in named if type(one) is not ast.Constant)
        if name in INSPECTORS:
            self.reflects.add(reflection(place_of(arguments[0]) if arguments else ("",), ""))
        if len(arguments) > 1 and (name in _BY_NAME or name == "__setattr__"):
            # `monkeypatch.setattr` is undone when the test ends.
            lasting = name == "__setattr__" or (len(chain) == 1 and name in ("setattr", "delattr"))
            arguments = self._by_name(
                arguments, lasting=lasting, looks=not lasting or name == "delattr"
            )
        self._list(arguments)
        self._list(node.keywords)

    def _by_name(self, arguments: list[ast.expr], *, lasting: bool, looks: bool) -> list[ast.expr]:
        """`getattr(a, "b")` is `a.b`. With a computed name, only its first letters are known."""
        owner, attribute, *rest = arguments
        spelled = attribute.value if isinstance(attribute, ast.Constant) else None
        if isinstance(spelled, str) and spelled.isidentifier():
            owner = ast.Attribute(owner, spelled, ast.Load())
            arguments = [owner, *rest]
        elif looks:
            self.reflects.add(reflection(place_of(owner), first_letters(attribute)))
        if lasting:
            self._write(owner, rest, rebinds=True)
        return arguments

    def _write(
        self, target: ast.expr, values: list[ast.expr], *, rebinds: bool = False, method: str = ""
    ) -> None:
        slot = values[0] if method and values else getattr(target, "slice", None)
        key = ast.dump(slot) if slot and (self._conditional or method == "setdefault") else ""
        removes, method = (
            method in REMOVERS or not (values or method),
            "" if method in MUTATORS else method,
        )
        if not method and (type(target) is not ast.Name or not rebinds):
            self._alter(target)
        if (place := place_of(target))[0] and (self._conditional or not method):
            self.writes.append(
                Write(place, rebinds, values, self._conditional > 0, removes, key, method)
            )

    def _alter(self, target: ast.expr) -> None:
        while isinstance(target, ast.Attribute | ast.Subscript):
            target = target.value
        self.altered.add(place_of(target)[0])
        if type(target) is ast.Call:
            self.results.setdefault("", []).append(place_of(target.func))

    def _escape(self, values: Iterable[ast.expr | None], *, into_call: bool = False) -> None:
        places = [place for value in values for place in places_in(value)]
        self.escapes.update(places)
        self.passed.update(places if into_call else ())

    def _assign(self, node: Any) -> None:
        if is_for_doctests(node):
            self.tokens.append(ast.dump(node))
            return
        self._children(node)
        self.steps.append((node, False))
        value = getattr(node, "value", None) or getattr(node, "iter", None)
        targets = list(getattr(node, "targets", None) or [node.target])
        for target in targets:
            if isinstance(target, ast.Tuple | ast.List):
                targets += target.elts
            elif type(target) is ast.Name:
                within = not isinstance(node, ast.Assign | ast.AnnAssign) or len(targets) > 1
                self.aliases.setdefault(target.id, []).extend(places_in(value, within=within))
                if type(value) is ast.Call:
                    self.results.setdefault(target.id, []).append(place_of(value.func))
                if type(node) is ast.AugAssign:
                    self.values.add((target.id,))
                    if may_be_in_place(node) and self.aliases[target.id]:
                        self._write(target, [node.value])
                if target.id in self.declared:
                    self._write(target, [value] if value else [], rebinds=True)
            elif value or type(node) is ast.Delete:
                plain = type(target) is ast.Attribute and place_of(target)[-1] == target.attr
                self._write(target, [value] if value else [], rebinds=plain)
                self._escape([value])

    def _leave(self, node: ast.Return | ast.Yield | ast.YieldFrom) -> None:
        self.yields |= type(node) is not ast.Return
        self._escape([node.value])
        self.returned.update(places_in(node.value, within=False))
        self._children(node)
        if self._conditional and type(node) is ast.Return:
            self._conditional += 1  # what follows an early return is conditional too

    def _branch(self, node: Any) -> None:
        if type(node) is ast.Try and not node.handlers:  # `finally` decides nothing
            self._children(node)
            return
        checks: list[Any]
        self.branches = True
        if type(node) is ast.Try:
            caught = " ".join(ast.dump(one.type) for one in node.handlers if one.type)
            checks = node.body if _MISSES(caught) else []
        elif type(node) is ast.Match:
            checks = [node.subject]
        else:
            checks = [node.values[0] if type(node) is ast.BoolOp else node.test]
        for inner in (inner for check in checks for inner in ast.walk(check)):
            if isinstance(inner, ast.Name | ast.Attribute | ast.Call | ast.Subscript):
                self.tested.add(place_of(inner))
            if type(inner) is ast.Subscript:
                self.keys.add(ast.dump(inner.slice))
            if type(inner) is ast.Compare and isinstance(inner.ops[0], ast.In | ast.NotIn):
                self.keys.add(ast.dump(inner.left))
            elif type(inner) is ast.Compare and not isinstance(inner.ops[0], ast.Is | ast.IsNot):
                self.measured.update(map(place_of, (inner.left, *inner.comparators)))
                for holder in inner.comparators:  # `"_tokens" not in cls.__dict__`
                    self.tested.add(place_of(ast.Subscript(holder, inner.left)))
        self._conditional += 1
        self._children(node)
        self._conditional -= 1

    def _inner_scope(self, node: Any) -> None:
        """The variables of lambdas and comprehensions must not hide a global of the same name."""
        self.lambdas = True
        bound = set(self.bound)
        self._children(node)
        self.bound = bound

    def _with(self, node: ast.withitem) -> None:
        self._children(node)
        self.branches |= place_of(getattr(node.context_expr, "func", node))[-1] == "suppress"
        if node.optional_vars:
            self.steps.append((ast.Assign([node.optional_vars], node.context_expr), False))

    def _declare(self, node: ast.Global | ast.Nonlocal) -> None:
        self.declared.update(dict.fromkeys(node.names, type(node)))
        self._children(node)

    def _binder(self, node: Any) -> None:
        if name := getattr(node, "name", None):
            self.bound.add(name)
        self._children(node)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        self._children(node)
        for alias in node.names:
            if isinstance(node, ast.ImportFrom):
                module = (
                    f"@{'.' * node.level}{node.module}." if node.module else f"@{'.' * node.level}"
                )
                name, target = alias.asname or alias.name, module + alias.name
                self.imports.add(target)
            else:
                name = alias.asname or alias.name.partition(".")[0]
                target = f"@{alias.name if alias.asname else name}"
                self.imports.add(f"@{alias.name}")
            self.imported.setdefault(name, []).append(target)

    def annotation(self, node: ast.expr | None) -> None:
        """Forward references name things as surely as other annotations do."""
        self.visit(node)
        for inner in ast.walk(node) if node else ():
            if type(inner) is ast.Constant and isinstance(inner.value, str):
                self.quoted(inner.value)

    def quoted(self, text: str) -> None:
        for chain in re.findall(r"[^\W\d][\w.]*", text[:500]):
            self.values.add(tuple(chain.rstrip(".").split(".")))

    def signature(self, node: Def, hints: "Scan") -> "Scan":
        """Everything about a function but its body, which gets a scan of its own."""
        body = Scan(self.prefix + node.name, in_function=True)
        parameters = parameters_of(node)
        body.tokens += [one.arg for one in parameters]
        docstring = ast.get_docstring(node, clean=False)
        body.statements(node.body[docstring is not None :])
        self.nested.append((node, body))
        self.tokens += [type(node).__name__, node.name, ascii(docstring), str(body.yields)]
        for decorator in node.decorator_list:
            self.decorator(decorator)
        arguments = node.args
        for group in (arguments.posonlyargs, arguments.args, arguments.kwonlyargs):
            self._list(one.arg for one in group)
        self._list(one and one.arg for one in (arguments.vararg, arguments.kwarg))
        self._list([arguments.defaults, arguments.kw_defaults, getattr(node, "type_params", [])])
        for annotation in (*(one.annotation for one in parameters), node.returns):
            hints.annotation(annotation)
        if not self._in_class:
            self.bound.add(node.name)
        return body

    def statements(self, nodes: list[ast.stmt]) -> None:
        """Scan a body, noting what had been mentioned when its last store was behind it."""
        for node in nodes:
            stores, conditional = len(self.writes), self._conditional
            self.visit(node)
            # `with`, `def`, `class` and `import` bind a global too.
            bound = self.declared.keys() & {*self.bound, *self.imported}
            for name in sorted(bound - {one.place[0] for one in self.writes if one.rebinds}):
                self.writes.append(Write((name,), True, [], False, False, ""))
            if fresh := self.writes[stores:]:
                closed = not conditional and all(write.conditional for write in fresh)
                self.before_stores = (
                    (set(self.calls), set(self.values), self.indirect) if closed else None
                )

    def decorator(self, node: ast.expr) -> None:
        """A decorator is called, and so is what a decorator factory returns."""
        self.visit(node if isinstance(node, ast.Call) else ast.Call(node, [], []))
        if isinstance(node, ast.Call) and place_of(node.func)[-1] in ("skipif", "xfail"):
            for condition in node.args[:1]:
                if type(condition) is ast.Constant and isinstance(condition.value, str):
                    self.quoted(condition.value)

    def header(self, node: ast.ClassDef) -> None:
        self.classes.append((self.prefix + node.name, node))
        self.tokens += ["class", node.name]
        for decorator in node.decorator_list:
            self.decorator(decorator)
        self._list([node.bases, node.keywords, getattr(node, "type_params", [])])
        if not self._in_class:
            self.bound.add(node.name)

    def _class(self, node: ast.ClassDef) -> None:
        self.header(node)
        outer = self.prefix
        self.prefix += f"{node.name}."
        self._in_class += 1
        self._list(node.body)
        self._in_class -= 1
        self.prefix = outer

    def _annotated(self, node: ast.AnnAssign) -> None:
        self._assign(node)
        self.annotation(node.annotation)


_HANDLERS: dict[type, Callable[[Scan, Any], object]] = {
    list: Scan._list,
    ast.Constant: Scan._constant,
    ast.Call: Scan._call,
    ast.withitem: Scan._with,
    ast.Match: Scan._branch,
    ast.ClassDef: Scan._class,
    ast.AnnAssign: Scan._annotated,
    **dict.fromkeys((ast.Name, ast.Attribute), Scan._name),
    **dict.fromkeys((ast.Assign, ast.AugAssign, ast.NamedExpr), Scan._assign),
    **dict.fromkeys((ast.For, ast.AsyncFor, ast.Delete), Scan._assign),
    **dict.fromkeys((ast.Return, ast.Yield, ast.YieldFrom), Scan._leave),
    **dict.fromkeys((ast.If, ast.IfExp, ast.While, ast.BoolOp, ast.Try), Scan._branch),
    **dict.fromkeys((ast.Lambda, ast.GeneratorExp, ast.ListComp), Scan._inner_scope),
    **dict.fromkeys((ast.SetComp, ast.DictComp), Scan._inner_scope),
    **dict.fromkeys((ast.Global, ast.Nonlocal), Scan._declare),
    **dict.fromkeys((ast.ExceptHandler, ast.MatchAs, ast.MatchStar), Scan._binder),
    **dict.fromkeys((ast.Import, ast.ImportFrom), Scan._import),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef), lambda s, node: s.signature(node, s)),
}
