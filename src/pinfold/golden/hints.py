"""Read type hints."""

import dataclasses
import sys
import typing
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, get_args, get_origin

from pinfold.golden.scalars import Unbuildable

# By name, since typing_extensions has its own of each.
_WRAPPERS = ("Required", "NotRequired", "ReadOnly", "Final")


def stands_for(hint: Any) -> Any:
    """The type behind a form that says nothing more about the value."""
    if hint in (Any, object, typing.Final):
        return str | None
    if hint is typing.LiteralString:
        return str
    if type(hint) is TypeVar:
        variable: Any = hint
        if getattr(variable, "has_default", bool)():
            return variable.__default__
        return variable.__bound__ or (*variable.__constraints__, Any)[0]
    if isinstance(hint, typing.NewType):
        return hint.__supertype__
    if isinstance(hint, dataclasses.InitVar):
        return hint.type
    if getattr(get_origin(hint), "_name", "") in _WRAPPERS:
        return get_args(hint)[0]
    raise Unbuildable(f"pinfold does not know how to make a {hint}")


def resolve(reference: Any, within: Iterable[Any], names: Mapping[str, Any]) -> Any:
    """Evaluate a quoted hint in the modules of the types that led to it."""
    known = dict(names)
    for outer in within:
        known |= vars(sys.modules.get(getattr(outer, "__module__", ""), typing))
    source = getattr(reference, "__forward_arg__", reference)
    try:
        return eval(source, known)  # as typing.get_type_hints does
    except Exception as error:
        raise Unbuildable(f"its type {source!r} does not resolve ({error})") from None


def is_collection(cls: type) -> bool:
    standard = cls.__module__.startswith(("builtins", "collections"))
    return standard and issubclass(cls, Iterable) and cls not in (str, bytes, bytearray)


def substitute(hint: Any, variables: Mapping[Any, Any]) -> Any:
    if isinstance(hint, TypeVar):
        return variables.get(hint, hint)
    if variables and get_origin(hint) and (free := getattr(hint, "__parameters__", ())):
        return hint[tuple(variables.get(variable, variable) for variable in free)]
    return hint
