"""What step modules import: the decorators, and the values of tables and doc strings."""

import inspect
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from pinfold.core.errors import Misuse

F = TypeVar("F", bound=Callable[..., Any])
Kind = Literal["given", "when", "then", "step"]

# Definitions live in their module's namespace, so they go when it goes: a second pytest run in one
# process starts clean.
DEFINITIONS = "__pinfold_steps__"


class Table(list[list[str]]):
    """A step's data table, as rows of cells."""

    def dicts(self) -> list[dict[str, str]]:
        """Each row after the first, keyed by the first."""
        return [dict(zip(self[0], row, strict=True)) for row in self[1:]]


class DocString(str):
    """A step's doc string."""

    media_type: str | None = None


@dataclass(frozen=True)
class Definition:
    kind: Kind | Literal["type"]
    pattern: str | re.Pattern[str]
    function: Callable[..., Any]
    file: str
    line: int
    type_name: str = ""


def given(pattern: str | re.Pattern[str]) -> Callable[[F], F]:
    """Define a Given step by a Cucumber expression or a compiled regular expression.

    The function's first parameters take the captured values, and the rest are fixtures.
    """
    return _define("given", pattern)


def when(pattern: str | re.Pattern[str]) -> Callable[[F], F]:
    """Define a When step. See `given`."""
    return _define("when", pattern)


def then(pattern: str | re.Pattern[str]) -> Callable[[F], F]:
    """Define a Then step. See `given`."""
    return _define("then", pattern)


def step(pattern: str | re.Pattern[str]) -> Callable[[F], F]:
    """Define a step for every keyword. See `given`."""
    return _define("step", pattern)


def parameter_type(name: str, regex: str) -> Callable[[F], F]:
    """Let expressions say `{name}`. The function turns the text that `regex` matched to a value."""
    return _define("type", regex, name)


def _define(
    kind: Kind | Literal["type"], pattern: str | re.Pattern[str], type_name: str = ""
) -> Callable[[F], F]:
    if not isinstance(pattern, str | re.Pattern):
        raise Misuse(f'A step needs its text, as in @{kind}("a claim"), not {pattern!r}.')
    caller = sys._getframe(2)
    namespace = caller.f_globals
    file = caller.f_code.co_filename
    line = caller.f_lineno

    def register(function: F) -> F:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise Misuse(
                f"The step {pattern!r} yields, so its body would never run. "
                "Put set-up that needs a teardown in a fixture."
            )
        definition = Definition(kind, pattern, function, file, line, type_name)
        namespace.setdefault(DEFINITIONS, []).append(definition)
        return function

    return register
