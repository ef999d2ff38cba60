"""Make the outline of a module's source."""

import ast
import warnings
from collections.abc import Iterable, Set
from hashlib import blake2b
from typing import Any

from msgspec.structs import replace

from pinfold.gate.model import LAMBDA, TOP_LEVEL, numbered, word
from pinfold.gate.source.mentions import Def, Mentions, docstring_of, dotted
from pinfold.gate.source.outline import Function, Outline, Statement

_UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
_AS_A_SCRIPT = "__name__ == '__main__'"


def outline_of(source: bytes, like: Outline | None = None) -> Outline:
    """`like` is that of an earlier version, whose untouched functions need no second look."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
        return _Builder(source, like or Outline()).build(tree)
    except _UNREADABLE:
        return Outline()


def compiles_quietly(source: bytes) -> bool:
    """Where warnings are errors, one from the compiler breaks the import."""
    try:
        with warnings.catch_warnings(action="error"):
            compile(source, "<source>", "exec", dont_inherit=True)
    except (*_UNREADABLE, Warning):
        return False
    return True


def _first_line(node: Def | ast.Lambda) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _mangled(names: Iterable[str], owner: str) -> set[str]:
    """Within a class, Python puts the class's name before a name like `__secret`."""
    found = set(names)
    private = [name for name in found if name.startswith("__") and not name.endswith("__")]
    for part in owner.split(".") if private else ():
        found.update(f"_{part.lstrip('_')}{name}" for name in private)
    return found


class _Builder:
    def __init__(self, source: bytes, like: Outline) -> None:
        self._lines = source.splitlines()
        self._statements: list[Statement] = []
        self._top = Mentions(at_import=True)
        self._strings: set[str] = set()
        self._found: dict[str, dict[int, Function]] = {}  # by name and first line
        # One with nested functions must be walked, or those would not be found.
        outer = {name.partition(".<locals>.")[0] for name in like.functions if "<locals>" in name}
        self._untouched = {
            function.lines[4:]: function
            for name, function in like.functions.items()
            if "<" not in name and name.partition("#")[0] not in outer
        }

    def build(self, tree: ast.Module) -> Outline:
        self._block(tree.body, within="", context=b"", runs=True)
        functions = {TOP_LEVEL: _function(self._top, TOP_LEVEL, b"", set(), [])}
        for name, by_line in self._found.items():
            lines = sorted(by_line)
            for line in lines:
                functions[numbered(name, line, lines)] = by_line[line]
        return Outline(True, functions, self._statements, sorted(map(word, self._strings)))

    def _block(
        self,
        body: list[Any],
        *,
        within: str,
        context: bytes,
        runs: bool,
        guards: Set[str] = frozenset(),
    ) -> None:
        """`context` is the digest of the headings above. `guards` are the names that those load.
        Without `runs`, no import gets here."""
        for node in body:
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                self._top.tokens.append((context, repr(node.value.value)))  # a docstring
                continue
            mentions = Mentions(at_import=True)
            mentions.tokens.append(context)
            blocks = self._heading(node, mentions)
            mentions.loads |= guards
            inner = f"{within}{node.name}." if isinstance(node, ast.ClassDef) else within
            self._statement(mentions, within, inner, runs)
            is_script = isinstance(node, ast.If) and ast.unparse(node.test) == _AS_A_SCRIPT
            for name, block in blocks.items():
                reached = runs and not (is_script and name == "body")
                heading = mentions.digest + name.encode()
                self._block(
                    block,
                    within=inner,
                    context=heading,
                    runs=reached,
                    guards=guards if inner != within else mentions.loads,
                )

    def _heading(self, node: Any, mentions: Mentions) -> dict[str, list[Any]]:
        """Adds all of the statement but its blocks, and returns those."""
        blocks = {name: getattr(node, name) for name in _BLOCKS if name in node._fields}
        if isinstance(node, Def) or not blocks:
            mentions.add(node)
            if isinstance(node, ast.AnnAssign):
                mentions.loads |= _names_in_quotes([node])
            if type(node).__name__ == "TypeAlias":  # Python makes a function of its value
                self._anonymous(node.name.id, node)
            return {}
        mentions.tokens.append(type(node).__name__)
        mentions.add([getattr(node, name, None) for name in node._fields if name not in blocks])
        if isinstance(node, ast.ClassDef):
            mentions.stores.add(node.name)
            mentions.calls.update(filter(None, map(dotted, node.decorator_list)))
        return blocks

    def _statement(self, mentions: Mentions, within: str, inner: str, runs: bool) -> None:
        top = self._top
        top.tokens.append(mentions.digest)
        top.loads |= mentions.loads
        top.attributes |= mentions.attributes | mentions.strings
        top.passed |= mentions.passed
        top.imports += mentions.imports
        if mentions.computes_names:
            top.attributes.add("__dict__")
        self._strings |= mentions.strings
        if runs:
            self._statements.append(
                Statement(
                    digest=mentions.digest,
                    binds=sorted(within + name for name in mentions.stores),
                    loads=sorted(mentions.loads),
                    imports=mentions.imports,
                    calls=sorted(mentions.calls),
                    within=inner.removesuffix("."),
                )
            )
        for node in mentions.lambdas:
            self._anonymous(LAMBDA, node)
        for _, definition in mentions.functions:
            top.tokens.append(ast.get_docstring(definition, clean=False))
            self._define(within + definition.name, definition)

    def _place(self, node: Any) -> bytes:
        first = _first_line(node)
        text = b"\n".join(self._lines[first - 1 : node.end_lineno])
        return first.to_bytes(4, "little") + blake2b(text, digest_size=8).digest()

    def _anonymous(self, name: str, node: Any) -> None:
        """Lambdas that start on one line cannot be told apart at run time, so they count as one."""
        mentions = Mentions()
        mentions.add(node)
        by_line = self._found.setdefault(name, {})
        if beside := by_line.get(node.lineno):
            mentions.tokens.append(beside.digest)
            mentions.loads.update(beside.loads)
        function = _function(mentions, name, self._place(node), set(), [])
        if beside:
            function.words += beside.words
            function.passes += beside.passes
            function.computes_names |= beside.computes_names
        by_line[node.lineno] = function
        for inner in ast.walk(node):
            if isinstance(inner, ast.Lambda) and inner.lineno not in by_line:
                by_line[inner.lineno] = function

    def _define(self, name: str, node: Def) -> None:
        by_line = self._found.setdefault(name, {})
        place = self._place(node)
        place = place[:4] + blake2b(place[4:] + name.encode(), digest_size=8).digest()
        if known := self._untouched.get(place[4:]):
            by_line[_first_line(node)] = replace(known, lines=place)
            return
        heading = Mentions()
        heading.add([node.args, node.returns])
        mentions = Mentions()
        mentions.tokens += [type(node).__name__, heading.digest]
        mentions.add(node.body[1:] if docstring_of(node) else node.body)
        arguments = node.args
        every = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
        every += filter(None, (arguments.vararg, arguments.kwarg))
        annotations = sorted(heading.loads | _names_in_quotes([*every, node]))
        local = {argument.arg for argument in every} - mentions.declared
        by_line[_first_line(node)] = _function(mentions, name, place, local, annotations)
        for classes, nested in mentions.functions:
            is_global = nested.name in mentions.declared and not classes
            above = "" if is_global else f"{name}.<locals>.{classes}"
            self._define(above + nested.name, nested)


def _names_in_quotes(annotated: list[Any]) -> set[str]:
    mentions = Mentions()
    for node in annotated:
        mentions.add(getattr(node, "annotation", None) or getattr(node, "returns", None))
    # `Literal["secret"]` is no name, but only a name can be a global's.
    return {name for name in mentions.strings if name[0].isupper() or name[0] == "_"}


def _function(
    mentions: Mentions, name: str, place: bytes, arguments: set[str], annotations: list[str]
) -> Function:
    calls = set()
    for call in mentions.calls:
        start, dot, rest = call.partition(".")
        if start in mentions.aliases:
            calls.add(f"@{mentions.aliases[start]}{dot}{rest}")
        elif start not in arguments and start not in mentions.stores - mentions.declared:
            calls.add(call)
    return Function(
        digest=mentions.digest,
        lines=place,
        loads=sorted(_mangled((mentions.loads - arguments) | mentions.declared, name)),
        words=sorted(map(word, _mangled(mentions.attributes, name) | mentions.strings)),
        passes=sorted(map(word, mentions.passed - arguments)),
        imports=mentions.imports,
        calls=sorted(calls),
        annotations=annotations,
        computes_names=mentions.computes_names,
    )
