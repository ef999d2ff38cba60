"""Pydantic AI, over the Responses API."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pydantic_ai
from openai import AsyncOpenAI
from pydantic_ai import Agent, RunContext, RunUsage, ToolOutput, UsageLimits
from pydantic_ai.messages import PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from pinfold.agents.adapter import Tool, Turn
from pinfold.agents.adapters.base import FrameworkAdapter


class PydanticAIAdapter(FrameworkAdapter):
    def agent(self, turn: Turn, client: AsyncOpenAI) -> Agent[Any, Any]:
        # A tool that ends the run is an "output function" here.
        direct = [ToolOutput(self.function(t), name=t.name) for t in turn.tools if t.return_direct]
        return Agent(
            OpenAIResponsesModel(self.model, provider=OpenAIProvider(openai_client=client)),
            name="agent",
            output_type=[str, *direct],
            tools=[
                pydantic_ai.Tool(self.function(tool), name=tool.name, description=tool.description)
                for tool in turn.tools
                if not tool.return_direct
            ],
        )

    def function(self, tool: Tool) -> Callable[..., Any]:
        def call(run: RunContext[Any], key: str) -> str:
            return tool.call({"key": key}, run.deps)

        async def acall(run: RunContext[Any], key: str) -> str:
            return await tool.acall({"key": key}, run.deps)

        return call if tool.blocking else acall

    async def run(self, turn: Turn) -> str:
        async with self.serving(turn) as client:
            with self._counted(turn) as options:
                return str((await self._agent(turn, client).run(turn.prompt, **options)).output)

    async def stream(self, turn: Turn) -> AsyncIterator[str]:
        streamed = False
        async with self.serving(turn) as client:
            with self._counted(turn) as options:
                agent = self._agent(turn, client)
                async with agent.run_stream_events(turn.prompt, **options) as events:
                    async for event in events:
                        match event:
                            case (
                                PartStartEvent(part=TextPart(content=text))
                                | PartDeltaEvent(delta=TextPartDelta(content_delta=text))
                            ):
                                streamed = True
                                yield text
                            case pydantic_ai.AgentRunResultEvent(result=result) if not streamed:
                                yield str(result.output)

    def _agent(self, turn: Turn, client: AsyncOpenAI) -> Agent[Any, Any]:
        agent = self.agent(turn, client)
        agent.instrument = False  # or `instrument_all` would export the run
        return agent

    @contextmanager
    def _counted(self, turn: Turn) -> Iterator[dict[str, Any]]:
        usage = RunUsage()
        limits = UsageLimits(request_limit=turn.max_rounds)
        try:
            yield {"deps": turn.context, "usage": usage, "usage_limits": limits}
        finally:
            cache = usage.cache_read_tokens, usage.cache_write_tokens
            self.count(usage.input_tokens, usage.output_tokens, *cache)
