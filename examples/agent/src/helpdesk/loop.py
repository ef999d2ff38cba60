"""The tool loop, on the OpenAI SDK."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from openai import AsyncOpenAI
from openai.types import CompletionUsage

from helpdesk.metering import Metering
from helpdesk.tenancy import caller

MODEL = "gpt-4.1-mini"
MAX_ROUNDS = 6
Json = dict[str, Any]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Json
    run: Callable[[Json, Any], Awaitable[str]]
    return_direct: bool = False


@dataclass
class Round:
    """What the model has said so far in one call."""

    text: str = ""
    calls: list[Json] = field(default_factory=list)


@dataclass
class Loop:
    client: AsyncOpenAI
    metering: Metering

    async def turn(
        self, messages: list[Json], tools: Sequence[Tool], context: object, *, stream: bool
    ) -> AsyncIterator[str]:
        """Answer the last message, and yield the text for the user."""
        who = caller.get()  # now: an abandoned stream is closed outside its request
        by_name = {tool.name: tool for tool in tools}
        usage: list[CompletionUsage] = []
        try:
            for number in range(1, MAX_ROUNDS + 1):
                said, last = Round(), number == MAX_ROUNDS
                request = _request(messages, tools, last)
                async with aclosing(self._ask(request, stream, said, usage)) as texts:
                    async for text in texts:
                        yield text
                if not said.calls:
                    return
                if last:
                    yield "I could not finish this. Please ask something narrower."
                    return
                done = await asyncio.gather(*(_use(call, by_name, context) for call in said.calls))
                if direct := [text for text, is_direct in done if is_direct]:
                    yield direct[0]
                    return
                messages.append(
                    {"role": "assistant", "content": said.text or None, "tool_calls": said.calls}
                )
                for call, (text, _) in zip(said.calls, done, strict=True):
                    messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})
        finally:
            await self.metering.record(who, usage)

    async def _ask(
        self, request: Json, stream: bool, said: Round, usage: list[CompletionUsage]
    ) -> AsyncIterator[str]:
        create = self.client.chat.completions.create
        if not stream:
            reply = await create(**request)
            usage += filter(None, [reply.usage])
            yield _hear(reply.choices[0].message, said)
            return
        chunks = await create(**request, stream=True, stream_options={"include_usage": True})
        async with chunks:
            async for chunk in chunks:
                usage += filter(None, [chunk.usage])
                for choice in chunk.choices:
                    yield _hear(choice.delta, said)


def _request(messages: list[Json], tools: Sequence[Tool], last: bool) -> Json:
    functions = [
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in tools
    ]
    return {
        "model": MODEL,
        "messages": messages,
        "tools": [{"type": "function", "function": function} for function in functions],
        "tool_choice": "none" if last else "auto",
    }


def _hear(part: Any, said: Round) -> str:
    """Add a whole message, or one chunk of it, and return its text."""
    for call in part.tool_calls or ():
        if call.id:
            function = {"name": call.function.name, "arguments": ""}
            said.calls.append({"id": call.id, "type": "function", "function": function})
        own = said.calls[getattr(call, "index", -1)]
        own["function"]["arguments"] += call.function.arguments or ""
    said.text += part.content or ""
    return part.content or ""


async def _use(call: Json, tools: dict[str, Tool], context: object) -> tuple[str, bool]:
    """The answer to one call, and whether it goes straight to the user."""
    name = call["function"]["name"]
    try:
        arguments = json.loads(call["function"]["arguments"])
    except ValueError:
        call["function"]["arguments"] = "{}"  # the call is replayed with the history
        return "The arguments were not JSON. Try again.", False
    if name not in tools:
        return f"There is no such tool. Use one of: {', '.join(tools)}.", False
    try:
        return await tools[name].run(arguments, context), tools[name].return_direct
    except Exception as error:  # its message may hold a credential
        log.error("The tool %s raised %s", name, type(error).__name__)
        return "The tool failed.", False
