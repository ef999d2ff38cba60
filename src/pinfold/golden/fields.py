"""One view of the fields of dataclasses, pydantic models, attrs classes, Structs and TypedDicts.

None of those libraries is imported: their classes are known by what they carry.
"""

import inspect
import sys
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, get_args, get_origin

from pinfold.golden.hints import substitute
from pinfold.golden.scalars import Unbuildable, limits_in

_ATTRS_BOUNDS = {">": "gt", ">=": "ge", "<": "lt", "<=": "le"}


class Field(NamedTuple):
    name: str
    hint: Any
    argument: tuple[str | int, ...]  # where the constructor wants it
    default: object = None
    metadata: tuple[object, ...] = ()
    required: bool = True  # only a TypedDict can lack a field
    related: type | None = None  # the model that an ORM's relation leads to
    foreign_keys: tuple[str, ...] = ()  # the fields that follow from this relation
    way_back: str | None = None  # the related model's field that the ORM then fills with this one
    derived: bool = False  # it follows from a relation, unless it is overridden


Construct = Callable[[Any, list[tuple[Field, object]]], object]


def fields_of(cls: Any, arguments: tuple[Any, ...], names: Mapping[str, Any]) -> list[Field] | None:
    """None if `cls` is no kind of record. `names` resolves classes defined in a function."""
    fields = _declared_fields(cls, names)
    if fields is None:
        return None
    lineage = list(_lineage(cls, arguments))
    if hasattr(cls, "__required_keys__"):
        lineage.reverse()  # a TypedDict repeats the annotations of its bases

    def variables(name: str) -> dict[Any, Any]:
        return next((bound for base, bound in lineage if name in inspect.get_annotations(base)), {})

    return [field._replace(hint=substitute(field.hint, variables(field.name))) for field in fields]


def _declared_fields(cls: Any, names: Mapping[str, Any]) -> list[Field] | None:
    """With type variables as they were written."""
    if hasattr(cls, "__pydantic_complete__"):
        return _of_pydantic(cls, names)
    if hasattr(cls, "__dataclass_fields__"):
        return _of_dataclass(cls, _hints(cls, names))
    if hasattr(cls, "__attrs_attrs__"):
        return _of_attrs(cls, _hints(cls, names))
    if hasattr(cls, "__struct_fields__"):
        return _of_struct(cls, _hints(cls, names))
    if hasattr(cls, "__required_keys__"):
        return [
            Field(name, hint, (name,), required=_required(hint, name in cls.__required_keys__))
            for name, hint in _hints(cls, names).items()
        ]
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        hints = _hints(cls, names)
        return [Field(name, hints.get(name, Any), (name,)) for name in cls._fields]
    return None


def _of_dataclass(cls: Any, hints: dict[str, Any]) -> list[Field]:
    return [
        Field(field.name, hints[field.name], (field.name,), field.default)
        for field in cls.__dataclass_fields__.values()
        if field.init and typing.ClassVar not in (hints[field.name], get_origin(hints[field.name]))
    ]


def _of_attrs(cls: Any, hints: dict[str, Any]) -> list[Field]:
    return [
        Field(
            attribute.name,
            hints.get(attribute.name, attribute.type or Any),
            (attribute.alias,),
            attribute.default,
            tuple(_attrs_limits(attribute.validator)),
        )
        for attribute in cls.__attrs_attrs__
        if attribute.init
    ]


def _of_struct(cls: Any, hints: dict[str, Any]) -> list[Field]:
    order = cls.__struct_fields__
    # The defaults belong to the last fields.
    defaults = dict(zip(order[::-1], cls.__struct_defaults__[::-1], strict=False))
    return [Field(name, hints[name], (name,), defaults.get(name)) for name in order]


def construct(cls: Any, values: list[tuple[Field, object]]) -> object:
    given: dict[Any, Any] = {}
    for field, value in values:
        given = _put(given, field.argument, value)
    return cls(**given)


def _put(place: Any, keys: tuple[str | int, ...], value: object) -> Any:
    """Builds the dicts and lists along a path such as pydantic's `AliasPath("names", 0)`."""
    if not keys:
        return value
    key = keys[0]
    if isinstance(key, str):
        return (place or {}) | {key: _put((place or {}).get(key), keys[1:], value)}
    items = list(place or [])
    items += [None] * (max(key + 1, -key) - len(items))
    items[key] = _put(items[key], keys[1:], value)
    return items


def _lineage(cls: Any, arguments: tuple[Any, ...]) -> Iterator[tuple[type, dict[Any, Any]]]:
    """The class and its bases, each with what its type variables stand for."""
    bound = dict(zip(getattr(cls, "__parameters__", ()), arguments, strict=False))
    yield cls, bound
    for base in vars(cls).get("__orig_bases__", cls.__bases__):
        if isinstance(origin := get_origin(base) or base, type):
            yield from _lineage(
                origin, tuple(substitute(argument, bound) for argument in get_args(base))
            )


def _hints(cls: type, names: Mapping[str, Any]) -> dict[str, Any]:
    try:
        try:
            return typing.get_type_hints(cls, include_extras=True)
        except NameError:
            own = {named.__name__: named for named in (cls, *getattr(cls, "__type_params__", ()))}
            return typing.get_type_hints(cls, localns={**names, **own}, include_extras=True)
    except (NameError, TypeError) as error:
        raise Unbuildable(f"the annotations of {cls.__name__} do not resolve ({error})") from None


def _required(hint: Any, otherwise: bool) -> bool:
    """`__required_keys__` is wrong where annotations are strings."""
    while (origin := get_origin(hint)) and origin not in (typing.Required, typing.NotRequired):
        if origin is not typing.Annotated and getattr(origin, "_name", "") != "ReadOnly":
            break
        hint = get_args(hint)[0]
    return origin is typing.Required or (otherwise and origin is not typing.NotRequired)


def _of_pydantic(cls: Any, names: Mapping[str, Any]) -> list[Field]:
    if not cls.__pydantic_complete__:
        options = {"raise_errors": False, "_types_namespace": dict(names)}
        if hasattr(cls, "model_rebuild"):
            cls.model_rebuild(**options)
        else:
            sys.modules["pydantic.dataclasses"].rebuild_dataclass(cls, **options)
    config = getattr(cls, "model_config", None) or getattr(cls, "__pydantic_config__", {})
    by_alias = config.get("validate_by_alias", True) and not config.get("table")
    infos = cls.model_fields if hasattr(cls, "model_fields") else cls.__pydantic_fields__
    fields = []
    for name, info in infos.items():
        alias = (info.validation_alias or info.alias or name) if by_alias else name
        alias = getattr(alias, "choices", [alias])[0]
        argument = tuple(getattr(alias, "path", [alias]))
        if info.init is not False:
            fields.append(Field(name, info.annotation, argument, info.default, (info,)))
    return fields


def _attrs_limits(validator: Any) -> Iterator[object]:
    if hasattr(validator, "compare_op"):
        yield {_ATTRS_BOUNDS[validator.compare_op]: validator.bound}
    elif hasattr(validator, "match_func"):
        yield {"pattern": validator.pattern, "whole": validator.match_func.__name__ != "search"}
    else:
        yield limits_in([validator])
    for inner in (*getattr(validator, "_validators", ()), getattr(validator, "validator", None)):
        if inner:
            yield from _attrs_limits(inner)
