"""How to take an object of some type apart, without running any of the project's code."""

import gc
import sys
from collections import deque
from collections.abc import Callable, Iterable
from enum import Enum
from itertools import pairwise
from types import GetSetDescriptorType, MemberDescriptorType, WrapperDescriptorType
from typing import Any
from weakref import ref

from pinfold.gate.observe.origins import identity
from pinfold.gate.purity import package_of

Parts = Iterable[tuple[Any, Any]]  # each with its name, key or index

_POINTER = 8
_MOST_BYTES = 2**24
_SEQUENCES = (list, tuple, deque)
_SETS = (set, frozenset)
_SCALARS = (str, bytes, int, float, complex)
_OF_THE_CLASS = ("__weakref__", "__dict__")
_STANDARD = sys.stdlib_module_names

namespace_of = type.__dict__["__dict__"].__get__
ancestors_of = type.__dict__["__mro__"].__get__
qualname_of = type.__dict__["__qualname__"].__get__
_size_of = type.__dict__["__basicsize__"].__get__


class Unreadable(Exception):
    """The object has state that cannot be seen."""


class Content(Enum):
    NONE = "only attributes"
    MAPPING = "keys and values"
    SEQUENCE = "items in order"
    SET = "items in no order"
    MEMO = "the keys and results of `functools.lru_cache`"


def module_of(cls: type) -> str:
    try:
        name = type.__dict__["__module__"].__get__(cls)
    except AttributeError:
        return ""
    return name if type(name) is str else ""


def name_of(cls: type) -> str:
    return f"{module_of(cls)}.{qualname_of(cls)}"


def is_standard(name: str) -> bool:
    return name.partition(".")[0] in _STANDARD


class Shape:
    """All that is the same for the instances of a class."""

    def __init__(self, cls: type) -> None:
        self.name = name_of(cls)
        self.content = Content.NONE
        self.items: Callable[[Any], Parts] | None = None
        self.slots: list[tuple[str, Any]] = []
        self.attributes: Any = None  # the descriptor of `__dict__`
        self.reading: Callable[[Any], object] | None = None  # of state that C code keeps
        self.has_referents = False  # C code holds objects for it that nothing above shows
        self.is_mutable = cls not in (tuple, frozenset)
        self.is_opaque = self.is_enum = False
        self.may_be_singleton = False
        self.hidden: tuple[str, ...] = ()  # attributes that an adapter follows
        self.table: Callable[[Any], Any] | None = None  # gives the routes that an instance has
        known = self._choose_content(cls)
        names = [name_of(base) for base in ancestors_of(cls)]
        reader = next((_READERS[name] for name in names if name in _READERS), None)
        self._find_attributes(cls)
        if reader:
            self.reading = reader
            self.has_referents = reader is _method_name  # which shows the method's object
        elif self.content is not Content.MEMO and _has_hidden_state(cls, known):
            self._read_hidden_state(cls)

    def _choose_content(self, cls: type) -> type:
        """Returns the built-in base whose state that covers."""
        base: Any
        for base in (dict, *_SEQUENCES, *_SETS, *_SCALARS):
            if base in ancestors_of(cls):
                break
        else:
            base = object
        if base is dict:
            self.content, self.items = Content.MAPPING, dict.items
        elif base in _SEQUENCES:
            self.content = Content.SEQUENCE
            self.items = lambda sequence: enumerate(base.__iter__(sequence))
        elif base in _SETS:
            self.content = Content.SET
            self.items = lambda members: ((member, True) for member in base.__iter__(members))
        elif base is int and "-packages" in _file_of(cls):
            self.content, self.items = Content.MAPPING, _number_or_symbol
        elif base in _SCALARS:
            self.content = Content.MAPPING
            self.items = lambda scalar: [("", base.__repr__(scalar))]
        elif self.name == "functools._lru_cache_wrapper":
            self.content, self.items = Content.MEMO, _cached_results
        elif ref in ancestors_of(cls):
            self.content = Content.MAPPING
            self.items = lambda weak: [("", ref.__call__(weak))]
            return cls
        elif self.name == "_contextvars.ContextVar":
            self.content, self.items = Content.MAPPING, _context_value
            return cls
        is_plain_subclass = base is not object and module_of(cls) == "collections"
        return cls if is_plain_subclass else base

    def _find_attributes(self, cls: type) -> None:
        for base in ancestors_of(cls):
            for name, descriptor in namespace_of(base).items():
                shape = type(descriptor)
                if name == "__dict__" and shape in (GetSetDescriptorType, MemberDescriptorType):
                    self.attributes = self.attributes or descriptor
                elif shape is MemberDescriptorType and name not in (*_OF_THE_CLASS, "__doc__"):
                    is_offset = name.startswith("__") and name.endswith("offset__")
                    if not is_offset:
                        self.slots.append((name, descriptor.__get__))

    def _read_hidden_state(self, cls: type) -> None:
        self.has_referents = True
        shows = (namespace_of(base).get("__repr__") for base in ancestors_of(cls)[:-1])
        show = next((method for method in shows if type(method) is WrapperDescriptorType), None)
        foreign = [base for base in ancestors_of(cls) if not is_standard(module_of(base))]
        self.is_opaque = any(_has_own_c_state(base) for base in foreign)
        self.reading = lambda thing: _bytes_or_text(thing, show)

    def parts(self, thing: object) -> dict[str, Any]:
        """Its attributes. `items` gives its content."""
        found = {}
        for name, read in self.slots:
            try:
                found[name] = read(thing)
            except (AttributeError, TypeError):
                continue
        if self.attributes and issubclass(type(own := self.attributes.__get__(thing)), dict):
            found.update([entry for entry in dict.items(own) if type(entry[0]) is str])
        return found


def _file_of(cls: type) -> str:
    return str(getattr(sys.modules.get(module_of(cls)), "__dict__", {}).get("__file__"))


def _number_or_symbol(number: int) -> Parts:
    """A library's symbol may be numbered by the hash of its name, which each process salts anew."""
    names = getattr(number, "__dict__", {}).values() if type(number).__dictoffset__ else ()
    is_hash = any(type(name) is str and hash(name) == int.__int__(number) for name in names)
    return [("", "a symbol" if is_hash else int.__repr__(number))]


def _has_own_c_state(cls: type) -> bool:
    """Are its instances larger than those of its base, by more than Python's own slots?"""
    base = type.__dict__["__base__"].__get__(cls)
    if base is None:
        return False
    own = namespace_of(cls)
    slots = sum(type(value) is MemberDescriptorType for value in own.values())
    slots += sum(name in own for name in _OF_THE_CLASS)
    return bool(_size_of(cls) - _size_of(base) > _POINTER * slots)


def _has_hidden_state(cls: type, known: type) -> bool:
    seen = ancestors_of(known)
    return any(_has_own_c_state(base) for base in ancestors_of(cls) if base not in seen)


def _bytes_or_text(thing: Any, show: Any) -> object:
    """A buffer shows all. C's own `repr` is safe only if there is nothing within to show."""
    try:
        with memoryview(thing) as view:
            if view.nbytes > _MOST_BYTES or "O" in view.format:
                raise Unreadable
            return view.format, view.shape, view.tobytes()
    except (TypeError, ValueError, BufferError):
        pass
    if any(not isinstance(inner, (type, *_SCALARS)) for inner in gc.get_referents(thing)):
        return None
    text = show(thing) if show else " at 0x"
    if " at 0x" in text:
        raise Unreadable
    return text


def _cached_results(cache: Any) -> Parts:
    """The wrapper shows the garbage collector its table and, if it is bounded, each key just
    before its result."""
    held = gc.get_referents(cache)
    tables = [inner for inner in held if type(inner) is dict and inner is not vars(cache)]
    following = {identity(key): result for key, result in pairwise(held)}
    if cache.cache_info().maxsize is None:
        return [item for table in tables for item in table.items()]
    return [(key, following.get(identity(key))) for key in tables[-1]]


def _context_value(variable: Any) -> list[tuple[str, object]]:
    try:
        return [("", variable.get())]
    except LookupError:
        return []


def _database(connection: Any) -> object:
    """What has been committed, as far as an open transaction lets that be seen."""
    from sqlite3 import Connection, Error

    try:
        content = Connection.serialize(connection)
    except Error:  # closed, empty, or another thread's
        return None
    if len(content) > _MOST_BYTES:
        raise Unreadable
    return content[100:]  # the header counts changes, even those that cancel out


def _generator(generator: Any) -> object:
    from _random import Random

    return Random.getstate(generator)


def _method_name(method: Any) -> object:
    return method.__name__


def _nothing(thing: object) -> None:
    return None


_READERS: dict[str, Callable[[Any], object]] = {
    "sqlite3.Connection": _database,
    "_random.Random": _generator,
    "builtins.builtin_function_or_method": _method_name,
    "builtins.method-wrapper": _method_name,
    # These hold no value that outlasts their use.
    "_thread.lock": _nothing,
    "_thread.RLock": _nothing,
    "_thread._ThreadHandle": _nothing,
    "builtins.frame": _nothing,
    "builtins.traceback": _nothing,
    "builtins.PyCapsule": _nothing,
}


def quick_reading(shape: Shape) -> Callable[[Any], object] | None:
    """Changes whenever `shape.reading` does, at less cost."""
    if shape.reading is _database:
        return _changes_in
    return None if shape.reading is _nothing else shape.reading


def _changes_in(connection: Any) -> object:
    from sqlite3 import Error

    try:
        return connection.total_changes, connection.in_transaction
    except Error:
        return None


def library_of(cls: type) -> str:
    return package_of(module_of(cls))
