"""Run one suite against each implementation of an interface."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from pinfold.core.errors import Invalid, Misuse


def each_implementation(**implementations: str | Callable[..., object]) -> Any:
    """A fixture that runs each of its tests once for every implementation. Assign it to a name.

    An implementation is the name of a fixture, or a class or function whose required parameters
    are fixtures. A function may `yield`, and clean up afterwards.
    """
    if len(implementations) < 2:
        raise Invalid("Name at least two implementations, as in (memory=…, files=…).")
    for name, make in implementations.items():
        if inspect.iscoroutinefunction(make) or inspect.isasyncgenfunction(make):
            raise Misuse(f"`{name}` is async. Make it an async fixture, and pass its name.")
        if not isinstance(make, str) and not callable(make):
            raise Misuse(f"`{name}` is an instance. Pass what makes a fresh one for each test.")

    def implementation(request: pytest.FixtureRequest) -> Iterator[object]:
        make = implementations[request.param]
        if isinstance(make, str):
            yield request.getfixturevalue(make)
            return
        fixtures = {name: request.getfixturevalue(name) for name in required(make)}
        if inspect.isgeneratorfunction(plain := inspect.unwrap(make)):
            with contextmanager(plain)(**fixtures) as made:
                yield made
        else:
            yield make(**fixtures)

    implementation.__doc__ = f"Each of: {', '.join(implementations)}."
    return pytest.fixture(implementation, params=list(implementations))


def required(make: Callable[..., object]) -> list[str]:
    try:
        parameters = inspect.signature(make).parameters.values()
    except ValueError:  # a built-in type
        return []
    named = (
        parameter
        for parameter in parameters
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    )
    return [parameter.name for parameter in named if parameter.default is parameter.empty]
