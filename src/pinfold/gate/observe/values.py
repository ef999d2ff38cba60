"""Digest a value by its structure.

The walk is deep, but it stops at modules, at classes and at the code of functions. Those of the
project have cells of their own, so they are named, and listed among what the value *holds*. Those
of a library stand for that library. The walk runs none of the project's code, and what it returns
keeps no object alive.
"""

import gc
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from enum import Enum
from hashlib import blake2b
from operator import itemgetter
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

from pinfold.gate import frameworks, model
from pinfold.gate.frameworks.pydantic import REFERENCES, without_identities
from pinfold.gate.model import Cell, Kind
from pinfold.gate.observe.chance import is_now
from pinfold.gate.observe.loading import namespace
from pinfold.gate.observe.named import extension_of, is_built_in, module_node, named_class
from pinfold.gate.observe.nodes import READING, UNSEEN, Node, absorb, of_library
from pinfold.gate.observe.origins import GENERATED, PROJECT, Origins, identity
from pinfold.gate.observe.shapes import (
    Content,
    Parts,
    Shape,
    Unreadable,
    ancestors_of,
    is_standard,
    name_of,
    namespace_of,
    qualname_of,
)
from pinfold.gate.observe.singletons import Singletons
from pinfold.gate.observe.tables import Tables, adapt
from pinfold.gate.purity import INSTANCE, is_pure

LEAVES = frozenset((str, int, float, bool, type(None), bytes, complex, type(Ellipsis)))
MOST_OBJECTS = 300_000  # in one value, beyond which the rest is taken as unseen
_DEEPEST = 5_000
_CALLING = 0x2AC  # the flags that tell a plain function from a generator or a coroutine
# These differ from one process to the next: addresses in text, and counters in generated names.
_ADDRESSES = re.compile(r" at 0x[0-9a-f]+>").sub
_DIGITS = re.compile(r"\d+").sub
_BOOKKEEPING = frozenset(
    (
        *("__dict__", "__weakref__", "__firstlineno__", "__static_attributes__", "__slotnames__"),
        *("__pydantic_parent_namespace__", "__pydantic_setattr_handlers__"),
        *("__annotations_cache__", "__classdictcell__"),
    )
)
# Within pytest, these describe tests. The rest is the running session.
_DESCRIPTIONS = ("_pytest.mark", "_pytest.python_api", "_pytest.raises", "_pytest.approx")
_FIXTURES = ("_pytest.fixtures.FixtureFunction", "_pytest.compat._PytestWrapper")
# These belong to the process, whose state is read apart; see `process`.
_OF_THE_PROCESS = frozenset(
    ("os._Environ", "logging.Logger", "logging.Manager", "logging.Handler", "_io._IOBase")
) | {"threading.Thread", "asyncio.events.AbstractEventLoop", "socket.socket"}


class Walker:
    """Use `walking()` around each batch of `look`. Within one, each object is walked once."""

    def __init__(self, origins: Origins, root: str, salt: bytes) -> None:
        self.origins = origins
        self.salt = salt
        self.functions: list[Any] = []  # the project's, as they are met; the reader empties it
        self.sharing: set[tuple[Cell, Cell]] = set()  # these hold a mutable object in common
        self.tables = Tables()
        self.size = 0  # objects met by the last `look`
        self._root = repr(root)[1:-1]
        self._shapes: dict[int, tuple[Shape, Node | None]] = {}
        self._nodes: dict[int, Node] = {}
        self._alive: list[object] = []  # so that no identity is used twice in one walk
        self._unfinished: list[Node] = []
        self._singletons = Singletons()
        self._enters_singletons = False
        self._depth = 0
        self._owner = ""
        self._is_walking = False

    @contextmanager
    def walking(self) -> Iterator[None]:
        if self._is_walking:
            yield
            return
        self._is_walking = True
        limit, was_collecting = sys.getrecursionlimit(), gc.isenabled()
        sys.setrecursionlimit(limit + 4 * _DEEPEST)
        gc.disable()  # a finalizer would be the project's code
        try:
            yield
        finally:
            self._nodes, self._shapes, self.functions, self._alive = {}, {}, [], []
            self._is_walking = False
            sys.setrecursionlimit(limit)
            if was_collecting:
                gc.enable()

    def look(self, thing: object, owner: Cell = "") -> Any:
        """A node, or `thing` itself if it is a plain value."""
        self._owner = owner
        self.size = 0
        return thing if type(thing) in LEAVES else self._node(thing)

    def define(self, thing: object, cell: Cell, owner: Cell = "") -> Any:
        """As `look`, at a cell of a module that has just been imported."""
        self.tables.defining = cell
        try:
            return self.look(thing, owner)
        finally:
            self.tables.defining = ""

    def look_for_changes(self, thing: object, cell: Cell = "") -> Any:
        """As `look`, or as `define` if there is a cell. But where `thing` is a library's singleton,
        this goes in, since a test can alter it through the project's name for it."""
        is_probed = identity(type(thing)) in frameworks.probed
        if type(thing) in LEAVES or is_probed or not self._singleton_name(thing):
            return self.define(thing, cell)
        nodes, self._nodes = self._nodes, {}
        self._enters_singletons = True
        try:
            return self.look(thing)
        finally:
            self._nodes = nodes
            self._enters_singletons = False

    def _singleton_name(self, thing: object) -> str:
        cls = type(thing)
        if self._enters_singletons or cls is FunctionType or issubclass(cls, (type, ModuleType)):
            return ""
        shape, _ = self._shapes.get(identity(cls)) or self._shape(cls)
        if not shape.may_be_singleton:
            return ""
        name = self._singletons.name_of(thing, shape.name.partition(".")[0])
        return name and f"{shape.name}.{INSTANCE}.{name}"

    def digest(self, seen: object) -> str:
        try:
            text = repr(seen)
        except ValueError:  # a number too long to print
            text = hex(seen) if type(seen) is int else repr(_printable(seen))
        text = _ADDRESSES("", text.replace(self._root, "\0"))
        return blake2b(text.encode(), digest_size=8, key=self.salt).hexdigest()

    def _node(self, thing: Any) -> Node:
        if node := self._nodes.get(identity(thing)):
            if node.owner and self._owner and node.owner != self._owner:
                self.sharing.add((node.owner, self._owner))
            return node
        self.size += 1
        if self.size > MOST_OBJECTS or self._depth > _DEEPEST:
            return UNSEEN
        self._alive.append(thing)
        cls = type(thing)
        if type(cls) is type and cls in _PLAIN and not thing:  # the most common object of all
            return self._nodes.setdefault(identity(thing), self._empty(cls))
        if reference := self._reference(thing, cls):
            self._nodes[identity(thing)] = reference
            return reference
        node = self._nodes[identity(thing)] = Node("cycle")
        owner = self._owner
        if issubclass(cls, (type, Enum)):  # nobody alters what these hold in common
            self._owner = ""
        start = node.low = len(self._unfinished)
        self._unfinished.append(node)
        self._depth += 1
        try:
            if cls is FunctionType:
                self._function(node, thing)
            elif issubclass(cls, type):
                self._class(node, thing)
            else:
                self._instance(node, thing, cls)
        except Exception:  # such as a table that another thread is changing
            node.hides = node.is_unseen = True
        self._depth -= 1
        if self._owner and not node.owner and _wraps_an_owned_part(node):
            node.owner = self._owner
        self._owner = owner
        node.digest = self.digest((node.label, node.parts))
        if node.low == start:
            self._finish(node, start)
        return node

    def _empty(self, cls: type) -> Node:
        shape, _ = self._shapes.get(identity(cls)) or self._shape(cls)
        node = Node(shape.name)
        node.content = shape.content
        node.is_mutable = shape.is_mutable
        node.owner = self._owner if shape.is_mutable else ""
        return node

    def _finish(self, first: Node, start: int) -> None:
        """Each node of a cycle leads to all the others, so it takes on what the first has found."""
        first.low = sys.maxsize
        for node in self._unfinished[start + 1 :]:
            node.low = sys.maxsize
            node.digest = f"{node.digest[:8]}{first.digest}"
            node.holds = first.holds
            node.is_unseen = first.is_unseen
            node.is_mutable = first.is_mutable
            node.has_library = first.has_library
        del self._unfinished[start:]

    def _reference(self, thing: Any, cls: type) -> Node | None:
        """The node of something that is named and not walked, if `thing` is such."""
        if cls is dict:
            if "__spec__" in thing and namespace(sys.modules.get(thing.get("__name__"))) is thing:
                return module_node(thing, self.origins)
            return of_library("sys.modules") if thing is sys.modules else None
        if cls is FunctionType:
            code = thing.__code__
            is_library = self.origins.of(code.co_filename)[0] not in (PROJECT, GENERATED)
            if is_library and "<locals>" not in code.co_qualname:
                return of_library(f"{thing.__globals__.get('__name__')}.{code.co_qualname}")
        elif issubclass(cls, type):
            return named_class(thing, self.origins)
        elif issubclass(cls, ModuleType):
            return module_node(namespace(thing), self.origins)
        elif cls is CodeType:
            return self._code(thing)
        elif cls is BuiltinFunctionType and isinstance(thing.__self__, ModuleType | None):
            return of_library(
                f"{thing.__module__}.{thing.__name__}", extension_of(thing, self.origins)
            )
        elif type(cls) is not type or cls not in _PLAIN:
            name = self._singleton_name(thing)
            return of_library(name) if name else None
        return None

    def _code(self, code: CodeType) -> Node:
        origin, _ = self.origins.of(code.co_filename)
        if code.co_name == model.ANNOTATE and origin is PROJECT:
            origin = GENERATED  # no outline has it, so its bytecode must tell
        if origin is PROJECT and (cells := self.origins.cells_of(code)):
            cell = Kind.FUNCTION.of(model.subject(cells[0]))
            return Node(f"{cell} {code.co_flags & _CALLING}", frozenset([cell]))
        if origin is not GENERATED:
            return Node(code.co_qualname)
        constants = [self.look_within(constant) for constant in code.co_consts]
        names = _DIGITS("", " ".join(code.co_names))
        return Node(self.digest((code.co_code, constants, names)))

    def look_within(self, thing: object) -> Any:
        return thing if type(thing) in LEAVES else self._node(thing)

    def _function(self, node: Node, function: Any) -> None:
        code = function.__code__
        origin = self.origins.of(code.co_filename)[0]
        node.label = "function"
        parts: dict[str, object] = {"code": code}
        if origin is PROJECT and code.co_name == model.ANNOTATE:
            self._add_attributes(node, parts.items())
            return
        if origin is PROJECT:
            self.functions.append(function)
            parts["name"] = function.__name__
        elif origin is not GENERATED:
            node.holds = of_library(str(function.__globals__.get("__name__"))).holds
        elif namespace(sys.modules.get(function.__globals__.get("__name__"))) == {}:
            space = function.__globals__
            parts.update((f"global {name}", space[name]) for name in code.co_names if name in space)
        if origin is not PROJECT or "<" in code.co_qualname:  # else they are a cell of their own
            parts["defaults"] = function.__defaults__
            parts["keywords"] = tuple((function.__kwdefaults__ or {}).items())
        for name, variable in zip(code.co_freevars, function.__closure__ or (), strict=True):
            for value in gc.get_referents(variable):
                parts[f"variable {name}"] = value
            node.is_mutable |= name != "__class__"
        attributes = dict(vars(function))
        attributes.pop("pytestmark", None)  # a test's marks are compared when it is collected
        node.is_mutable |= bool(attributes)
        self._add_attributes(node, [*parts.items(), *attributes.items()])

    def _class(self, node: Node, cls: type) -> None:
        """One that no module has under its name, such as one that a function has made."""
        node.label = f"class {qualname_of(cls)}"
        self._add_attributes(node, [("", (type(cls), *ancestors_of(cls)[1:])), *members_of(cls)])

    def _instance(self, node: Node, thing: Any, cls: type) -> None:
        shape, class_node = self._shapes.get(identity(cls)) or self._shape(cls)
        node.label = shape.name
        node.content = shape.content
        if class_node is None:
            node.holds = of_library(shape.name).holds
            if cls is _logger():
                node.parts[".name"] = vars(thing).get("name")
            return
        if shape.name.startswith("pathlib.") and shape.name.endswith("Path"):
            node.parts[".path"] = str(thing)  # its slots fill as it is used
            return
        if shape.is_mutable and not shape.is_enum and shape.name not in _VALUES:
            node.is_mutable = True
            if not shape.name.startswith(_NOBODY_ALTERS):
                node.owner = self._owner
        if type(cls) is not type or cls not in _PLAIN:
            parts = self.tables.attributes_of(thing, shape)
            self._add_attributes(node, _without_doc(parts, cls))
            if class_node.library and not is_standard(class_node.library):
                node.library = class_node.library
                node.has_library = True
        if shape.items:
            self._add_items(node, list(shape.items(thing)), shape.content is Content.SET)
        if shape.reading and not shape.items:
            self._add_hidden(node, thing, shape)
        node.is_mutable &= not shape.is_enum
        if cls is datetime:
            node.is_now = is_now(thing)

    def _shape(self, cls: type) -> tuple[Shape, Node | None]:
        """With the class's own node, or None if its instances are not to be walked."""
        shape = _C_SHAPES.get(identity(cls)) or Shape(cls)
        if is_built_in(cls):
            _C_SHAPES[identity(cls)] = shape
        self._alive.append(cls)
        names = [name_of(base) for base in ancestors_of(cls)]
        is_runner = shape.name.startswith(("_pytest.", "pinfold.gate."))
        is_session = is_runner and not shape.name.startswith((*_DESCRIPTIONS, *_FIXTURES))
        is_derived = shape.name.startswith("pydantic_core.")  # from a schema that stands beside it
        stops = is_session or is_derived or not _OF_THE_PROCESS.isdisjoint(names)
        if shape.name.endswith(("StringIO", "BytesIO")) and shape.name.startswith("_io."):
            shape.reading, shape.is_opaque, stops = cls.getvalue, False, False  # type: ignore[attr-defined]
        class_node = None if stops else self._node(cls)
        shape.is_enum = "enum.Enum" in names
        if class_node and class_node.library and not is_standard(class_node.library):
            shape.may_be_singleton = not (shape.is_enum or is_pure(shape.name))
        if shape.is_mutable and not shape.name.startswith("builtins."):
            adapt(shape, cls)
        self._shapes[identity(cls)] = shape, class_node
        return shape, class_node

    def shape_of(self, cls: type) -> Shape | None:
        """None if the walk does not enter its instances."""
        shape, class_node = self._shapes.get(identity(cls)) or self._shape(cls)
        return shape if class_node else None

    def _add_hidden(self, node: Node, thing: object, shape: Shape) -> None:
        assert shape.reading
        try:
            reading = shape.reading(thing)
            is_whole = type(reading) is tuple  # a buffer, or a generator's state
            node.hides = shape.is_opaque and not is_whole and not _shown(reading, shape)
            node.parts[READING] = reading and self.digest(reading)
        except Unreadable:
            node.hides = True
        node.is_unseen |= node.hides
        if shape.has_referents:
            own = shape.attributes and shape.attributes.__get__(thing)
            held = [inner for inner in gc.get_referents(thing) if inner is not own]
            known = {identity(value) for value in shape.parts(thing).values()}
            rest = [
                inner for inner in held if identity(inner) not in known and inner is not type(thing)
            ]
            self._add_attributes(node, enumerate(rest))

    def _add_attributes(self, node: Node, attributes: Parts) -> None:
        parts, inner = node.parts, []
        for name, value in attributes:
            if type(value) not in LEAVES:
                inner.append(value := self._node(value))
            elif name in REFERENCES:
                value = without_identities(value)
            parts[f".{name}"] = value
        if inner:
            absorb(node, inner)

    def _add_items(self, node: Node, items: list[tuple[Any, Any]], is_set: bool) -> None:
        found, inner = [], []
        for key, value in items:
            if type(key) not in LEAVES:
                inner.append(key_node := self._node(key))
                key = f"<{key_node.digest}>"
                if key_node.has_library:
                    node.private_keys = node.private_keys or set()
                    node.private_keys.add(key)
            if type(value) not in LEAVES:
                inner.append(value := self._node(value))
            elif key in REFERENCES:
                value = without_identities(value)
            found.append((key, value))
        if is_set or node.content is Content.MEMO:
            found = sorted(((repr(pair[0]), pair) for pair in found), key=itemgetter(0))
            found = [item for _, item in found]
        parts = node.parts
        for position, (key, value) in enumerate(found):
            parts[(key, position) if key in parts else key] = value  # keys that look alike
        absorb(node, inner)


_C_SHAPES: dict[int, Shape] = {}
_PLAIN = (dict, list, tuple, set, frozenset)
# Of these, only what lies beneath can change.
_VALUES = frozenset(
    (
        *("builtins.property", "builtins.classmethod", "builtins.staticmethod", "builtins.method"),
        *("builtins.member_descriptor", "builtins.getset_descriptor", "builtins.object"),
        *("re.Pattern", "types.GenericAlias", "types.UnionType", "builtins.mappingproxy"),
    )
)
_NOBODY_ALTERS = ("typing.", "pathlib.", "datetime.", "_pytest.", "__future__.")


def _logger() -> object:
    return getattr(sys.modules.get("logging"), "Logger", None)


def _shown(reading: object, shape: Shape) -> bool:
    return reading is not None and is_pure(shape.name)


def _without_doc(found: dict[Any, Any], cls: type) -> Parts:
    """A wrapper's copy of a docstring is of no more consequence than the original."""
    found["__class__"] = cls
    if "__wrapped__" in found or "func" in found:
        found.pop("__doc__", None)
        found.pop("__annotations__", None)
    return found.items()


def _printable(seen: Any) -> object:
    if type(seen) is int:
        return hex(seen)
    if type(seen) is dict:
        seen = tuple(seen.items())
    return [_printable(part) for part in seen] if type(seen) in (list, tuple) else seen


def members_of(cls: type) -> Parts:
    for name, value in list(namespace_of(cls).items()):
        if name == "_abc_impl":
            from _abc import _get_dump  # type: ignore[import-not-found,unused-ignore]

            yield name, frozenset(_get_dump(cls)[0])  # what `register` was given, not the caches
        elif name not in _BOOKKEEPING:
            yield name, value


def _wraps_an_owned_part(node: Node) -> bool:
    """Who shares a closure, a bound method or a tuple shares what is in it."""
    if not node.is_mutable or node.label.startswith(_NOBODY_ALTERS):
        return False
    return any(type(part) is Node and part.owner for part in node.parts.values())
