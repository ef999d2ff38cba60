"""Run turns through an adapter, off the test's own thread, so that they can overlap and be stopped.

Async turns share one event loop, as they do in a server. Each sync turn gets a thread.
"""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import AsyncIterable, Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any

from pinfold.agents.adapter import POLL, Adapter, Turn, Unsupported, Wait, defines, running_loop
from pinfold.core.errors import BadInput

__tracebackhide__ = True

# How many polls the application gets to do what it may never do, such as react to a cancellation.
GRACE = 300


class TurnRun:
    """One turn under way. The user leaves a reply that is `held_after` some text."""

    def __init__(
        self,
        adapter: Adapter,
        turn: Turn,
        loop: asyncio.AbstractEventLoop,
        *,
        stream: bool,
        held_after: str = "",
    ) -> None:
        self.turn = turn
        self.text = ""
        self.error: BaseException | None = None
        self.cancelled = False
        self._ended = threading.Event()
        self._adapter = adapter
        self._loop = loop
        self._held_after = held_after
        self._method = adapter.stream if stream else adapter.run
        self._task: asyncio.Task[Any] | None = None
        self._leaving: asyncio.Task[None] | None = None
        self._adapter_error: BaseException | None = None

    @property
    def done(self) -> bool:
        return self._ended.is_set()

    def start(self) -> None:
        if inspect.iscoroutinefunction(self._method) or inspect.isasyncgenfunction(self._method):
            self._loop.call_soon_threadsafe(self._spawn, lambda: self._method(self.turn))
        else:
            _thread(self._run_sync)

    def cancel(self) -> None:
        """Ask the turn to stop; callable from any thread, a tool's included."""
        self.cancelled = True
        if defines(self._adapter, "cancel"):
            if self._task or inspect.iscoroutinefunction(self._adapter.cancel):
                asyncio.run_coroutine_threadsafe(self._request_cancel_async(), self._loop)
            else:
                _thread(self._request_cancel).join(GRACE * POLL)
        elif self._task is None:
            self._request_cancel()
        elif running_loop() is self._loop:
            self._task.cancel()
        else:
            self._loop.call_soon_threadsafe(self._task.cancel)

    def finish(self) -> None:
        """Wait for the end. What the loop raised is kept; what is wrong with the adapter is not."""
        if not self._ended.wait(self._adapter.timeout):
            raise AssertionError(f"The turn did not end within {self._adapter.timeout:g} s.")
        if self._adapter_error is not None:
            raise self._adapter_error
        for error in _causes(self.error):
            if isinstance(error, Unsupported):
                raise error

    def _request_cancel(self) -> Any:
        try:
            return self._adapter.cancel(self.turn)
        except Exception as error:
            self._adapter_error = error

    async def _request_cancel_async(self) -> None:
        try:
            if inspect.isawaitable(pending := self._request_cancel()):
                await pending
        except Exception as error:
            self._adapter_error = error

    def _run_sync(self) -> None:
        try:
            output = self._method(self.turn)
            if inspect.isawaitable(output) or isinstance(output, AsyncIterable):
                self._loop.call_soon_threadsafe(self._spawn, lambda: output)
                return
            self._consume(output)
        except BaseException as error:
            self.error = error
        self._ended.set()

    def _consume(self, output: Any) -> None:
        chunks = output if isinstance(output, Iterator) else [output]
        for chunk in chunks:
            if self._take(chunk):
                if defines(self._adapter, "cancel"):
                    self.cancel()
                else:
                    self.cancelled = True
                    getattr(output, "close", lambda: None)()
                    return

    def _spawn(self, begin: Callable[[], Any]) -> None:
        self._task = self._loop.create_task(self._run_async(begin))

    async def _run_async(self, begin: Callable[[], Any]) -> None:
        try:
            output = begin()
            if inspect.isawaitable(output):
                output = await output
            if isinstance(output, AsyncIterable):
                async for chunk in output:
                    if self._take(chunk) and self._leaving is None:
                        self._leaving = self._loop.create_task(self._leave())
            else:
                self._consume(output)
        except BaseException as error:
            self.error = error
        self._ended.set()

    async def _leave(self) -> None:
        # A task is cancelled once its stream has stalled. Among arriving chunks the outcome is a
        # race: Python 3.11's `wait_for`, for one, drops a cancellation that meets a result.
        if not defines(self._adapter, "cancel"):
            await Wait(lambda: self._held_after in self.text, GRACE).pause()
        self.cancel()

    def _take(self, chunk: object) -> bool:
        """Add to what the user has seen, and say whether the user now leaves."""
        if not isinstance(chunk, str):
            self._adapter_error = BadInput(
                f"The adapter must give the user's text as str, not {type(chunk).__name__}."
            )
            return False
        self.text += chunk
        first_word = self._held_after.partition(" ")[0]
        return bool(first_word) and first_word in self.text and not self.cancelled


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and each that its traceback would show."""
    pending = [error]
    seen = set()
    while pending:
        if (error := pending.pop()) is not None and id(error) not in seen:
            seen.add(id(error))
            yield error
            pending.append(error.__cause__ if error.__suppress_context__ else error.__context__)
            if isinstance(error, BaseExceptionGroup):
                pending += error.exceptions


def settle(loop: asyncio.AbstractEventLoop) -> None:
    """Give the tasks that a turn left behind the time to end: they may still call or count."""

    async def idle() -> None:
        await Wait(lambda: len(asyncio.all_tasks()) <= 2, GRACE * 3).pause()  # this and `stay_open`

    wait([asyncio.run_coroutine_threadsafe(idle(), loop)], timeout=10)


@contextmanager
def event_loop() -> Iterator[asyncio.AbstractEventLoop]:
    """A loop on a thread of its own, which also serves a test that is itself async."""
    ready: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()

    async def stay_open() -> None:
        stop = asyncio.Event()
        ready.set_result((asyncio.get_running_loop(), stop))
        await stop.wait()

    thread = _thread(lambda: asyncio.run(stay_open()))
    loop, stop = ready.result()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join(2)  # a turn that hangs has been reported, and must not hang pytest too


def _thread(target: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=contextvars.copy_context().run, args=[target], daemon=True)
    thread.start()
    return thread
