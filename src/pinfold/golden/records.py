"""Build a record with every field filled, or with as little in it as its types allow."""

import collections
import enum
import re
import sys
import types
import typing
from collections import abc
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar, get_args, get_origin, overload

import msgspec

from pinfold.core.errors import BadInput, suggest
from pinfold.golden.fields import Construct, Field, construct, fields_of
from pinfold.golden.hints import is_collection, resolve, stands_for, substitute
from pinfold.golden.orm import model_of
from pinfold.golden.scalars import Limits, Unbuildable, limits_in, scalar

T = TypeVar("T")
Overrides = Mapping[Any, object]

MAX_VALUES = 100_000
_MAX_DEPTH = 50
_CONCRETE = {abc.Set: frozenset, abc.MutableSet: set, collections.defaultdict: dict}


@overload
def populated(shape: type[T], overrides: Overrides | None = None) -> T: ...
@overload
def populated(shape: object, overrides: Overrides | None = None) -> Any: ...
def populated(shape: object, overrides: Overrides | None = None) -> Any:
    """A `shape` with every field filled, each with a value that follows from its path alone.

    `overrides` gives values by path (`"owner.email"`, `"items.sku"`) or by type.
    """
    return _Builder(False, overrides or {}, sys._getframe(1).f_locals).build(shape)


@overload
def sparse(shape: type[T], overrides: Overrides | None = None) -> T: ...
@overload
def sparse(shape: object, overrides: Overrides | None = None) -> Any: ...
def sparse(shape: object, overrides: Overrides | None = None) -> Any:
    """A `shape` with None and empty collections wherever they are allowed; else as `populated`."""
    return _Builder(True, overrides or {}, sys._getframe(1).f_locals).build(shape)


class _Cycle(Exception):
    """A recursive type has been shown once. The nearest field that may be empty ends it."""


class _Place(NamedTuple):
    path: str  # items[0].sku
    within: tuple[Any, ...] = ()  # the records and aliases that lead here
    default: object = None
    in_relation: bool = False  # whether a model's relation led here
    way_back: str | None = None  # the field of the next model that is that relation, reversed

    @property
    def key(self) -> str:
        """The path as overrides spell it: items.sku."""
        return re.sub(r"\[\w*]", "", self.path).lstrip(".")

    def item(self, index: object) -> "_Place":
        return self._replace(path=f"{self.path}[{index}]", default=None)

    def enter(self, shape: object) -> "_Place":
        repeats = any(outer in self.within[:at] for at, outer in enumerate(self.within))
        if (repeats and shape in self.within) or len(self.within) >= _MAX_DEPTH:
            raise _Cycle(self.key)
        return self._replace(within=(*self.within, shape))


class _Builder:
    def __init__(self, sparse: bool, overrides: Overrides, names: Mapping[str, Any]) -> None:
        self._sparse = sparse
        self._overrides = overrides
        self._names = names
        self._seen: set[str] = set()
        self._made = 0

    def build(self, shape: Any) -> object:
        self._title = getattr(shape, "__name__", str(shape))
        try:
            value = self._value(shape, _Place(""), {})
        except _Cycle as cycle:
            why = f"it must hold itself, without end, or nests more than {_MAX_DEPTH} deep"
            raise self._refusal(str(cycle), why) from None
        for key in self._overrides:
            if isinstance(key, str) and key not in self._seen:
                hint = suggest(key, self._seen - {""})
                raise BadInput(f"The override `{key}` is no field of {self._title}. {hint}")
        return value

    def _refusal(self, key: str, reason: object) -> BadInput:
        way_out = f'Give it a value: overrides={{"{key or "<field>"}": ...}}'
        return BadInput(f"Cannot build {self._title}{'.' * bool(key)}{key}: {reason}. {way_out}")

    def _value(self, hint: Any, at: _Place, limits: Limits) -> object:
        self._made += 1
        if self._made > MAX_VALUES:
            raise self._refusal(at.key.split(".")[0], f"it takes over {MAX_VALUES:,} values")
        for kind, value in self._overrides.items():
            if kind == hint and not isinstance(kind, str):
                return value
        try:
            return self._by_form(hint, at, limits)
        except Unbuildable as reason:
            raise self._refusal(at.key, reason) from None

    def _by_form(self, hint: Any, at: _Place, limits: Limits) -> object:
        origin = get_origin(hint) or hint
        arguments = get_args(hint)
        if hint is None or hint is types.NoneType:
            return None
        if hint is msgspec.UnsetType:
            return msgspec.UNSET
        if origin is typing.Annotated:
            return self._value(arguments[0], at, limits_in(arguments[1:]) | limits)
        if origin in (typing.Union, types.UnionType):
            return self._one_of(arguments, at, limits)
        if origin is typing.Literal or getattr(origin, "_name", "") == "Literal":
            return self._choice(arguments, at)
        if isinstance(origin, type) and origin is not Any and origin is not object:
            return self._of_class(hint, origin, at, limits)
        return self._by_reference(hint, at, limits)

    def _by_reference(self, hint: Any, at: _Place, limits: Limits) -> object:
        """For a hint that stands for another: an alias, a name in quotes, `Self` and the like."""
        origin = get_origin(hint) or hint
        if type(origin).__name__ == "TypeAliasType":
            if origin.__name__ == "JsonValue" and origin.__module__.startswith("pydantic"):
                return self._value(Any, at, limits)
            bound = dict(zip(origin.__type_params__, get_args(hint), strict=False))
            return self._value(substitute(origin.__value__, bound), at.enter(hint), limits)
        if isinstance(hint, str | typing.ForwardRef):  # inside a recursive alias
            return self._value(resolve(hint, at.within, self._names), at.enter(hint), limits)
        if hint is typing.Self and at.within:
            return self._value(at.within[-1], at, limits)
        return self._value(stands_for(hint), at, limits)

    def _of_class(self, hint: Any, cls: type, at: _Place, limits: Limits) -> object:
        if "options" in limits and not issubclass(cls, enum.Enum):
            return self._choice(sorted(limits["options"], key=repr), at)
        if cls is bool:
            return self._choice([True, False], at)
        if issubclass(cls, enum.Enum):
            return self._choice(list(cls), at)
        if model := model_of(cls, self._names):
            return self._record(cls, model.fields, at.enter(hint), model.construct)
        if (fields := fields_of(cls, get_args(hint), self._names)) is not None:
            return self._record(cls, fields, at.enter(hint))
        if cls is tuple and hint not in (tuple, typing.Tuple) and ... not in get_args(hint):  # noqa: UP006
            return tuple(
                self._value(member, at.item(n), {}) for n, member in enumerate(get_args(hint))
            )
        if is_collection(cls):
            return self._collection(cls, get_args(hint), at, limits)
        return scalar(cls, at.path or self._title, limits)

    def _choice(self, options: abc.Sequence[object], at: _Place) -> object:
        """The first that is not the default, which an encoder might leave out."""
        if not options:
            raise Unbuildable("it has no members")
        if self._sparse and None in options:
            return None
        return min(options, key=lambda choice: (choice is None, choice == at.default))

    def _one_of(self, members: tuple[Any, ...], at: _Place, limits: Limits) -> object:
        empty = [blank for blank in (types.NoneType, msgspec.UnsetType) if blank in members]
        full = [member for member in members if member not in empty]
        # An override inside the field calls for the field.
        wanted = not self._sparse or self._overridden_inside(at)
        if empty and not wanted:
            return self._value(empty[0], at, {})
        failure: Exception = _Cycle(at.key)
        for member in full:
            try:
                return self._value(member, at, limits)
            except _Cycle:
                continue
            except BadInput as error:
                failure = failure if isinstance(failure, BadInput) else error
        if empty and isinstance(failure, _Cycle):
            return self._value(empty[0], at, {})
        raise failure

    def _overridden_inside(self, at: _Place) -> bool:
        start = f"{at.key}." if at.key else ""
        return any(isinstance(key, str) and key.startswith(start) for key in self._overrides)

    def _collection(
        self, cls: Any, arguments: tuple[Any, ...], at: _Place, limits: Limits
    ) -> object:
        keyed = issubclass(cls, Mapping)
        key, kinds = _contents(cls, arguments)
        least = limits.get("min_length", 0)
        count = 0 if self._sparse and not self._overridden_inside(at) else len(kinds)
        count = max(least, min(count, limits.get("max_length", count)))
        items: list[Any] = []
        for index in range(count):
            try:
                value = self._value(kinds[index % len(kinds)], at.item(index), {})
                if keyed:
                    value = self._value(key, at.item(f"key{index}"), {}), value
                items.append(value)
            except _Cycle:
                if index < least:
                    raise
        try:
            made = _concrete(cls)(dict(items) if keyed else items)
        except TypeError as error:
            raise Unbuildable(error) from None
        if len(made) < least:
            raise Unbuildable(f"pinfold found no {least} different items")
        return made

    def _is_left_unset(self, field: Field, at: _Place, inner: _Place) -> bool:
        """A model's relations could lead through the whole schema, and back. So only the first
        model gets all of its own, and the others those that they cannot do without."""
        if field.related is None:
            return field.derived
        if any(f"{at.key}.{key}".lstrip(".") in self._overrides for key in field.foreign_keys):
            return True
        if self._overridden_inside(inner):
            return False
        if field.hint is field.related:  # it is required, unless it only leads back
            return field.name == at.way_back
        return at.in_relation

    def _record(
        self, cls: type, fields: list[Field], at: _Place, construct: Construct = construct
    ) -> object:
        values = []
        for field in fields:
            path = f"{at.path}.{field.name}".lstrip(".")
            inner = _Place(
                path, at.within, field.default, field.related is not None, field.way_back
            )
            self._seen.add(inner.key)
            if inner.key in self._overrides:
                values.append((field, self._overrides[inner.key]))
            elif self._is_left_unset(field, at, inner):
                continue
            elif field.required or not self._sparse or self._overridden_inside(inner):
                try:
                    values.append(
                        (field, self._value(field.hint, inner, limits_in(field.metadata)))
                    )
                except _Cycle:
                    if field.required:
                        raise
        try:
            return construct(cls, values)
        except Exception as error:  # the class's own validation
            name, reason = _blame(error, fields)
            key = f"{at.key}.{name}".strip(".")
            raise self._refusal(key, f"{cls.__name__} refused it ({reason})") from error


def _contents(cls: Any, arguments: tuple[Any, ...]) -> tuple[Any, list[Any]]:
    """The type of a collection's keys, if it has any, and the types of the items to put in."""
    if cls is collections.Counter:
        arguments = (*(arguments or [str]), int)
    if issubclass(cls, Mapping):
        key, item = arguments or (str, Any)
        return (str if key is Any else key), [item]
    item = arguments[0] if arguments else Any
    # One item for each member of a union, but not in a set, whose order changes from run to run.
    if get_origin(item) in (typing.Union, types.UnionType) and not issubclass(cls, abc.Set):
        return None, [member for member in get_args(item) if member is not types.NoneType]
    return None, [item]


def _concrete(cls: Any) -> Any:
    """A class that can be made from its items, where `cls` cannot."""
    if cls in _CONCRETE:
        return _CONCRETE[cls]
    if cls.__module__ == "collections.abc":
        return dict if issubclass(cls, Mapping) else list
    return cls


def _blame(error: Exception, fields: list[Field]) -> tuple[str, str]:
    """The field that a constructor's error is about, if it says, and what it says."""
    if type(error).__name__ == "ValidationError" and hasattr(error, "errors"):
        first = error.errors()[0]
        named = [
            field.name
            for field in fields
            if {field.name, field.argument[0]} & set(first["loc"][:1])
        ]
        return "".join(named[:1]), first["msg"]
    words = re.findall(r"\w+", str(error.args[:1]))
    return next((field.name for field in fields if field.name in words), ""), repr(error)[:200]
