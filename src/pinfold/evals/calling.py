"""Call a user's function, sync or async, and turn whatever happens into plain data."""

import inspect
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from contextvars import copy_context
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future


T = TypeVar("T")


@dataclass(slots=True)
class Called:
    """A call that timed out may still have `returned`, late."""

    seconds: float
    returned: bool = False
    value: Any = None
    error: str | None = None
    timed_out: bool = False


def is_async(function: object) -> bool:
    """Scorers that wrap another function say so with an `is_async` of their own."""
    return (
        inspect.iscoroutinefunction(function)
        or inspect.iscoroutinefunction(type(function).__call__)
        or getattr(function, "is_async", False) is True
    )


def then(value: Any, step: Callable[[Any], Any]) -> Any:
    """`step(value)`, or its coroutine if the value has yet to be awaited."""
    if not inspect.isawaitable(value):
        return step(value)

    async def later() -> Any:
        return step(await value)

    return later()


def call(function: Callable[[], Any], timeout: float | None) -> Called:
    if timeout is None:
        return _call_here(function, None)
    running = _start_thread(lambda: _call_here(function, timeout))
    try:
        return running.result(min(timeout, threading.TIMEOUT_MAX))
    except TimeoutError:  # Python cannot stop a thread, so one that overruns is left behind
        return _check_time(Called(timeout), timeout)


def _call_here(function: Callable[[], Any], timeout: float | None) -> Called:
    began = time.perf_counter()
    try:
        value = function()
        if inspect.isawaitable(value):
            import asyncio

            value = asyncio.run(asyncio.wait_for(value, timeout))
        called = Called(time.perf_counter() - began, True, value)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # sys.exit() and pytest.skip() are no answer either
        called = crashed(error, began)
    return _check_time(called, timeout)


async def call_async(function: Callable[[], Any], timeout: float | None, blocks: bool) -> Called:
    """A function that `blocks` gets a thread, or it would hold up every other case."""
    import asyncio

    began = time.perf_counter()
    limit = asyncio.timeout(timeout) if timeout else None
    try:
        async with limit or nullcontext():
            value = await asyncio.wrap_future(_start_thread(function)) if blocks else function()
            if inspect.isawaitable(value):
                value = await value
        called = Called(time.perf_counter() - began, True, value)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        worker = asyncio.current_task()
        if worker and worker.cancelling():
            raise
        called = crashed(error, began)
    if timeout and limit and limit.expired():
        called.seconds = max(called.seconds, timeout)
    return _check_time(called, timeout)


def _start_thread(function: Callable[[], T]) -> "Future[T]":
    """A daemon, unlike an executor's threads: one that hangs must not keep the process alive."""
    from concurrent.futures import Future

    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
        except StopIteration as error:  # asyncio cannot pass this one on, and would wait for ever
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return future


def _check_time(called: Called, timeout: float | None) -> Called:
    if timeout is not None and called.seconds >= timeout:
        called.error = f"Timed out after {timeout:g} s."
        called.timed_out = True
    return called


def crashed(error: BaseException, began: float) -> Called:
    message = "".join(traceback.format_exception_only(error)).strip()
    if frames := traceback.extract_tb(error.__traceback__):
        message += f" ({frames[-1].filename}:{frames[-1].lineno})"
    return Called(time.perf_counter() - began, error=message)
