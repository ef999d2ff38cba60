"""Hear of the calls of a library's function, without changing what they do."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from inspect import iscoroutinefunction
from sys import _getframe
from types import FrameType
from typing import Any

from pinfold.gate.model import Cell
from pinfold.gate.observe import hooks
from pinfold.gate.observe.hooks import as_machinery, pass_on


def before(owner: Any, name: str, listener: Callable[..., None]) -> None:
    """`listener` gets the watchers, the caller's frame, and the call's arguments by position and
    by name. If it fails, the running test depends on everything."""
    real = vars(owner)[name]

    @as_machinery
    def tapped(*arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        pass_on(listener, arguments, options)
        return real(*arguments, **options)

    @as_machinery
    async def tapped_coroutine(*arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        pass_on(listener, arguments, options)
        return await real(*arguments, **options)

    setattr(owner, name, wraps(real)(tapped_coroutine if iscoroutinefunction(real) else tapped))


def is_tapped(function: object) -> bool:
    return getattr(function, "__globals__", None) is globals()


def argument(arguments: tuple[Any, ...], options: dict[str, Any], place: int, name: str) -> Any:
    return arguments[place] if place < len(arguments) else options.get(name)


class Cache:
    """A library's cache, by the name of what is asked for. Whoever asks depends on all that was
    read to make the answer, at whatever time that was."""

    def __init__(self) -> None:
        self._read: dict[str, set[Cell]] = {}

    def follow(self, owner: Any, name: str, key_of: Callable[..., object]) -> None:
        """`key_of` gets the arguments of each call, as `argument` takes them."""
        real = vars(owner)[name]

        @as_machinery
        def tapped(*arguments: Any, **options: Any) -> Any:
            __tracebackhide__ = True
            with self._answering(key_of(arguments, options), _getframe(1)):
                return real(*arguments, **options)

        @as_machinery
        async def tapped_coroutine(*arguments: Any, **options: Any) -> Any:
            __tracebackhide__ = True
            with self._answering(key_of(arguments, options), _getframe(1)):
                return await real(*arguments, **options)

        setattr(owner, name, wraps(real)(tapped_coroutine if iscoroutinefunction(real) else tapped))

    @contextmanager
    def _answering(self, key: object, frame: FrameType) -> Iterator[None]:
        __tracebackhide__ = True
        watchers = hooks.current()
        if not watchers or not isinstance(key, str):
            yield
            return
        entry = key, self._read.setdefault(key, set())
        watchers.tracer.answering.append(entry)
        try:
            yield
        finally:
            watchers.tracer.answering.remove(entry)
            self.use(key, frame)

    def use(self, key: object, frame: FrameType) -> None:
        watchers = hooks.current()
        if watchers and isinstance(key, str) and (cells := self._read.get(key)):
            watchers.tracer.use(frame, *cells)
