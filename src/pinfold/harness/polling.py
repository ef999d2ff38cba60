"""Wait for something that another thread or process will make true."""

import dis
import functools
import inspect
import time
from collections.abc import Awaitable, Callable, Iterator
from itertools import pairwise
from typing import Any, TypeVar

import pytest

from pinfold.core.errors import Misuse

__tracebackhide__ = True

T = TypeVar("T")
_NOT_YET = (Exception, pytest.fail.Exception)  # the latter is what `pytest.raises` raises


def eventually(check: Callable[[], T], *, timeout: float = 10, interval: float = 0.05) -> T:
    """Call `check` until it returns something true, and return that.

    A function that only asserts, with no `return`, passes as soon as it does not raise.
    """
    wait = _Wait(check, timeout, interval)
    while True:
        try:
            value = check()
        except _NOT_YET as error:
            time.sleep(wait.after(error))
            continue
        if wait.accepts(value):
            return value
        time.sleep(wait.after(value))


async def eventually_async(
    check: Callable[[], Awaitable[T] | T], *, timeout: float = 10, interval: float = 0.05
) -> T:
    """`eventually` that lets the event loop run. A check that hangs is cancelled."""
    import asyncio

    wait = _Wait(check, timeout, interval)
    while True:
        try:
            value: Any = check()
            if inspect.isawaitable(value):
                value = await asyncio.wait_for(value, max(wait.left, 1))
        except _NOT_YET as error:
            await asyncio.sleep(wait.after(error))
            continue
        if wait.accepts(value):
            return value  # type: ignore[no-any-return]
        await asyncio.sleep(wait.after(value))


class _Wait:
    def __init__(self, check: Callable[[], object], timeout: float, interval: float) -> None:
        if not callable(check):
            raise Misuse(f"Pass a function to call, as in `lambda: …`, not the value {check!r}.")
        self._check = check
        self._timeout = timeout
        self._interval = interval
        self._deadline = time.monotonic() + timeout
        self._tries = 0

    @property
    def left(self) -> float:
        return self._deadline - time.monotonic()

    def accepts(self, value: object) -> bool:
        # These are true whatever they would turn out to hold.
        if inspect.isawaitable(value):
            getattr(value, "close", lambda: None)()
            raise Misuse("The check is async: use `await eventually_async(check)`.")
        if (
            inspect.isgenerator(value)
            or inspect.isasyncgen(value)
            or isinstance(value, map | filter)
        ):
            raise Misuse("The check returned a generator. Wrap it in any(), all() or list().")
        if inspect.isroutine(value):
            raise Misuse(f"The check returned the function {value!r}. Call it.")
        return only_returns_none(self._check) if value is None else bool(value)

    def after(self, outcome: object) -> float:
        """How long to sleep after a failed try. Past the deadline, fail with that try."""
        self._tries += 1
        if (left := self.left) > 0:
            return min(left, self._interval, 0.001 * 2 ** min(self._tries, 20))
        lead = f"Still failing after {self._timeout:g} s and {self._tries} tries. The last one"
        if isinstance(outcome, BaseException):
            raise AssertionError(f"{lead} raised {type(outcome).__name__}: {outcome}") from outcome
        hint = " None passes only from a function that has no `return`." if outcome is None else ""
        raise AssertionError(f"{lead} returned {outcome!r}.{hint}")


def only_returns_none(check: Any) -> bool:
    """Whether `check` can only return None. From `lambda: jobs.get(7)` it means "not yet"."""
    while isinstance(check, functools.partial):
        check = check.func
    code = getattr(inspect.unwrap(check), "__code__", None)
    return code is not None and all(_returns_none(dis.get_instructions(code)))


def _returns_none(instructions: Iterator[dis.Instruction]) -> Iterator[bool]:
    for before, this in pairwise(instructions):
        if this.opname == "RETURN_CONST":
            yield this.argval is None
        elif this.opname == "RETURN_VALUE":
            yield "CONST" in before.opname and before.argval is None and not this.is_jump_target
