"""Spell a column as a type hint."""

from typing import Annotated, Any, Literal

UUID_PATTERN = "^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-8[0-9a-f]{3}-[0-9a-f]{12}$"
JSON_OBJECT = dict[str, Any]


class _Limits:
    """Unlike a dict it can be hashed, as the members of a union must be."""

    def __init__(self, limits: dict[str, object]) -> None:
        vars(self).update(limits)


def limited(hint: Any, **limits: object) -> Any:
    """The names are those of `scalars.limits_in`. A limit of None is none."""
    return Annotated[hint, _Limits(limits)]


def one_of(values: list[Any]) -> Any:
    return Literal[tuple(values)]


def optional(hint: Any, is_optional: bool) -> Any:
    return hint | None if is_optional else hint
