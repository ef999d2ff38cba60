"""Modules and classes, which the walk of values names and does not enter."""

import sys
from types import MappingProxyType, ModuleType
from typing import Any

from pinfold.gate.model import Cell, Kind
from pinfold.gate.observe.loading import namespace
from pinfold.gate.observe.nodes import Node, of_library
from pinfold.gate.observe.origins import GENERATED, PROJECT, Origin, Origins
from pinfold.gate.observe.shapes import module_of, name_of, namespace_of, qualname_of

_IMMUTABLE_TYPE = 1 << 8


def is_built_in(cls: type) -> bool:
    return bool(type.__dict__["__flags__"].__get__(cls) & _IMMUTABLE_TYPE)


def _home_of(space: dict[str, Any], origins: Origins) -> tuple[Origin | None, str]:
    file = space.get("__file__")
    return origins.of(file) if type(file) is str else (None, "")


def extension_of(function: Any, origins: Origins) -> list[Cell]:
    """The project's compiled file that a built-in function is from, if it is from one."""
    origin, path = _home_of(namespace(function.__self__), origins)
    return [Kind.READ.of(path)] if origin is GENERATED and path else []


def module_node(space: dict[str, Any], origins: Origins) -> Node | None:
    """None for a module that code has made up, which is walked like any object."""
    origin, path = _home_of(space, origins)
    if origin is PROJECT:
        return Node(f"module {path}", frozenset([Kind.NAMESPACE.of(path)]))
    if origin is GENERATED and path:
        return Node(f"module {path}", frozenset([Kind.READ.of(path)]))
    name = str(space.get("__name__"))
    if space.get("__file__") is None and "__path__" in space:
        # A namespace package, whose modules may be anybody's.
        inner = [namespace(part) for part in space.values() if issubclass(type(part), ModuleType)]
        below = (part for part in inner if str(part.get("__name__")).startswith(f"{name}."))
        nodes = filter(None, (module_node(part, origins) for part in below))
        return of_library(name, [cell for node in nodes for cell in node.holds])
    is_real = space.get("__file__") is not None or space.get("__spec__") is not None
    return of_library(name) if is_real else None


def named_class(cls: type, origins: Origins) -> Node | None:
    """None for a class that no module has under its name."""
    space = namespace(sys.modules.get(module_of(cls)))
    origin, path = _home_of(space, origins)
    if not _is_named(cls, space):
        return of_library(name_of(cls)) if is_built_in(cls) else None
    if origin is PROJECT:
        cell = Kind.CLASS.of(path, qualname_of(cls))
        return Node(cell, frozenset([cell]))
    is_extension = origin is GENERATED and path
    return of_library(name_of(cls), [Kind.READ.of(path)] if is_extension else [])


def _is_named(cls: type, space: dict[str, Any] | MappingProxyType[str, Any]) -> bool:
    """Does its qualified name lead to it from its module's globals, which are `space`?"""
    found: Any = None
    for name in qualname_of(cls).split("."):
        found = space.get(name)
        if not issubclass(type(found), type):
            return False
        space = namespace_of(found)
    return found is cls
