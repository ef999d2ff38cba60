"""Let a guard serve both as a `with` block and as a decorator."""

import functools
import inspect
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, aclosing
from typing import Any, TypeVar, cast

from pinfold.core.errors import Misuse

__tracebackhide__ = True

F = TypeVar("F", bound=Callable[..., Any])


class Guard:
    """Unlike `ContextDecorator`, it also spans the whole of a coroutine or a yielding fixture."""

    def __init__(self, block: Callable[[], AbstractContextManager[None]]) -> None:
        self._block = block
        self._entered: dict[int, list[AbstractContextManager[None]]] = {}

    def __enter__(self) -> None:
        entered = self._block()
        entered.__enter__()
        self._entered.setdefault(threading.get_ident(), []).append(entered)

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        # A fixture may be torn down in another thread than the one that set it up.
        own = self._entered.get(threading.get_ident()) or next(filter(None, self._entered.values()))
        own.pop().__exit__(kind, error, traceback)

    def __call__(self, function: F) -> F:
        if not inspect.isfunction(function):
            raise Misuse("This decorates functions only. Put it below `@pytest.fixture`.")

        def plain(*args: Any, **kwargs: Any) -> Any:
            with self._block():
                return function(*args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Any:
            with self._block():
                return (yield from function(*args, **kwargs))

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            with self._block():
                return await function(*args, **kwargs)

        async def async_generator(*args: Any, **kwargs: Any) -> Any:
            with self._block():
                async with aclosing(function(*args, **kwargs)) as items:
                    async for item in items:
                        yield item

        wrapper: Callable[..., Any] = plain
        if inspect.isgeneratorfunction(function):
            wrapper = generator
        elif inspect.iscoroutinefunction(function):
            wrapper = coroutine
        elif inspect.isasyncgenfunction(function):
            wrapper = async_generator
        return cast(F, functools.wraps(function)(wrapper))
