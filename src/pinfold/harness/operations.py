"""Describe the operations of an interface, and what came of one call on each implementation."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


class Operation:
    """A method's name, or a function of the implementation, and its arguments.

    An argument is a Hypothesis strategy, a `result_of(…)` or a plain value.
    """

    def __init__(self, method: str | Callable[..., object], /, *args: Any, **kwargs: Any) -> None:
        self.method = method
        self.args = args
        self.kwargs = kwargs
        self.name: str = method if isinstance(method, str) else getattr(method, "__name__", "call")


@dataclass(frozen=True)
class Earlier:
    operation: str
    pick: Callable[[Any], object] | None = None
    back: int = 0  # how many results before the latest


def result_of(operation: str, pick: Callable[[Any], object] | None = None) -> Any:
    """An argument: what an earlier `operation` returned on the same implementation, or its `pick`.

    This is how ids that the implementations choose, each in its own way, are passed back in.
    """
    return Earlier(operation, pick)


@dataclass(frozen=True)
class Outcome:
    """What a call returned, or the `error` that it raised. An iterator is read into `value`."""

    value: Any = None
    error: Exception | None = None

    def __str__(self) -> str:
        if self.error is None:
            return f"returned {self.value!r}"
        details = f" with {vars(self.error)}" if vars(self.error) else ""
        return f"raised {type(self.error).__name__}: {self.error}{details}"


@dataclass(frozen=True)
class Step:
    """One call on both implementations, with the arguments that the real one got."""

    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    fake: Outcome
    real: Outcome

    def __str__(self) -> str:
        named = [f"{name}={value!r}" for name, value in self.kwargs.items()]
        return f"{self.name}({', '.join([*map(repr, self.args), *named])})"


@dataclass(frozen=True, eq=False)
class Difference:
    """A difference that is meant: in `operation`, for the steps that `when` accepts.

    Set `diverges` if the two hold different state afterwards; the sequence then ends there.
    """

    operation: str
    _: dataclasses.KW_ONLY
    reason: str
    when: Callable[[Step], object] = lambda step: True
    diverges: bool = False


def same(first: Any, second: Any, _enclosing: frozenset[int] = frozenset()) -> bool:
    """Stricter than `==`, since callers can tell 1 from True and a list from a tuple.

    Looser where `==` says nothing: NaN is NaN, and objects without `__eq__` go by their attributes.
    """
    if first is second or id(first) in _enclosing:
        return True
    if type(first) is not type(second):
        return False
    inside = _enclosing | {id(first)}
    if isinstance(first, list | tuple):
        pairs = zip(first, second, strict=False)
        return len(first) == len(second) and all(same(a, b, inside) for a, b in pairs)
    if isinstance(first, Mapping):
        return first.keys() == second.keys() and all(
            same(first[key], second[key], inside) for key in first
        )
    return _same_object(first, second, inside)


def _same_object(first: Any, second: Any, inside: frozenset[int]) -> bool:
    """For two objects of one type that are not containers."""
    if isinstance(first, BaseException):
        return str(first) == str(second) and same(vars(first), vars(second), inside)
    if dataclasses.is_dataclass(first):
        names = [field.name for field in dataclasses.fields(first) if field.compare]
        return all(same(getattr(first, name), getattr(second, name), inside) for name in names)
    has_eq = any("__eq__" in vars(base) for base in type(first).__mro__[:-1])
    if not has_eq and not callable(first) and getattr(first, "__dict__", None):
        return same(vars(first), vars(second), inside)
    return bool(first == second) or (
        isinstance(first, float) and first != first and second != second
    )
