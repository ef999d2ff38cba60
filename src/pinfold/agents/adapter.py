"""The seam between pinfold and an application's own tool loop."""

import asyncio
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

# Waits count polls, not seconds, so that they stretch when the machine or the event loop is busy.
POLL = 0.001


class Unsupported(Exception):
    """Raised by an adapter for a turn that its loop cannot express, with the reason."""


@dataclass(frozen=True)
class Wait:
    until: Callable[[], object]
    polls: int

    def block(self) -> bool:
        for _ in range(self.polls):
            if self.until():
                return True
            time.sleep(POLL)
        return bool(self.until())

    async def pause(self) -> None:
        for _ in range(self.polls):
            if self.until():
                return
            await asyncio.sleep(POLL)


# A tool's behaviour, written once for both ways of calling it: it yields what it waits for.
Body = Callable[[object, object], Generator[Wait, None, str]]


@dataclass(frozen=True)
class Tool:
    """A tool for the loop to offer. Each takes one string argument, `key`, and returns text.

    `blocking` asks for `call` rather than `acall`, in a loop that takes both kinds of function.
    """

    name: str
    body: Body = field(repr=False)
    return_direct: bool = False
    blocking: bool = False
    description: str = "Look up a record by its key."

    @property
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema of the arguments."""
        return {
            "type": "object",
            "properties": {"key": {"type": "string"}},
            "required": ["key"],
            "additionalProperties": False,
        }

    def call(self, arguments: Mapping[str, Any], context: object = None) -> str:
        """Run the tool with what the loop handed over: the arguments and the tool context."""
        with closing(self.body(arguments.get("key"), context)) as steps:
            try:
                while True:
                    wait = next(steps)
                    if not running_loop():  # blocking an event loop would stop what is waited for
                        wait.block()
            except StopIteration as end:
                return str(end.value)

    async def acall(self, arguments: Mapping[str, Any], context: object = None) -> str:
        """`call`, for an async loop."""
        with closing(self.body(arguments.get("key"), context)) as steps:
            try:
                while True:
                    await next(steps).pause()
            except StopIteration as end:
                return str(end.value)


@dataclass(frozen=True, eq=False)
class Turn:
    """One message from a user, to be answered with these tools."""

    prompt: str
    tools: Sequence[Tool]
    tenant: str
    context: dict[str, str]
    max_rounds: int
    model_url: str


class Adapter:
    """Runs a turn through the application's loop. Define what the loop can do, sync or async.

    A scenario that needs a method which is not defined is reported as not expressible.
    """

    max_rounds = 4
    """The loop's cap on rounds: pass on `turn.max_rounds`, or state the fixed one here."""

    timeout = 30.0
    """Seconds after which a turn counts as hanging."""

    def run(self, turn: Turn) -> Any:
        """Return the text that the user gets."""
        raise Unsupported("it has no `run` method")

    def stream(self, turn: Turn) -> Any:
        """Yield the text that the user gets, as it comes."""
        raise Unsupported("it has no `stream` method")

    def current_tenant(self) -> object:
        """Called inside a tool: the tenant, read the way that the application's tools read it."""
        raise Unsupported("it has no `current_tenant` method")

    def cancel(self, turn: Turn) -> Any:
        """Stop a running turn. If not defined, its task is cancelled or its generator closed."""
        raise Unsupported("it is synchronous and has no `cancel` method")


def defines(adapter: Adapter, method: str) -> bool:
    return getattr(getattr(adapter, method), "__func__", None) is not getattr(Adapter, method)


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
