"""The OpenAI Agents SDK, over the Responses API."""

from collections.abc import AsyncIterator
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    OpenAIResponsesModel,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Runner,
    Usage,
    function_tool,
)
from openai import AsyncOpenAI

from pinfold.agents.adapter import Tool, Turn
from pinfold.agents.adapters.base import FrameworkAdapter


class OpenAIAgentsAdapter(FrameworkAdapter):
    def agent(self, turn: Turn, client: AsyncOpenAI) -> Agent[Any]:
        direct = [tool.name for tool in turn.tools if tool.return_direct]
        return Agent(
            name="agent",
            model=OpenAIResponsesModel(self.model, client),
            tools=[self.tool(tool) for tool in turn.tools],
            tool_use_behavior={"stop_at_tool_names": direct},
        )

    def config(self) -> RunConfig:
        return RunConfig()

    def tool(self, tool: Tool) -> FunctionTool:
        def call(run: RunContextWrapper[Any], key: str) -> str:
            return tool.call({"key": key}, run.context)

        async def acall(run: RunContextWrapper[Any], key: str) -> str:
            return await tool.acall({"key": key}, run.context)

        decorate = function_tool(name_override=tool.name, description_override=tool.description)
        return decorate(call if tool.blocking else acall)

    async def run(self, turn: Turn) -> str:
        # A run that raises has no result, so its usage is only to be had through a hook.
        hooks = _KeepUsage()
        async with self.serving(turn) as client:
            try:
                agent = self.agent(turn, client)
                options = self._options(turn)
                result = await Runner.run(agent, turn.prompt, hooks=hooks, **options)
            finally:
                self._count(hooks.usage)
        return str(result.final_output)

    async def stream(self, turn: Turn) -> AsyncIterator[str]:
        async with self.serving(turn) as client:
            agent = self.agent(turn, client)
            streamed = False
            result = Runner.run_streamed(agent, turn.prompt, **self._options(turn))
            try:
                async for event in result.stream_events():
                    if event.type == "raw_response_event" and (
                        event.data.type == "response.output_text.delta"
                    ):
                        streamed = True
                        yield event.data.delta
            finally:
                result.cancel()
                self._count(result.context_wrapper.usage)
        if not streamed and result.final_output:
            yield str(result.final_output)

    def _options(self, turn: Turn) -> dict[str, Any]:
        config = self.config()
        config.tracing_disabled = True  # by default every run is exported to OpenAI
        return {"context": turn.context, "max_turns": turn.max_rounds, "run_config": config}

    def _count(self, usage: Usage) -> None:
        cache = usage.input_tokens_details
        written = getattr(cache, "cache_write_tokens", None)
        self.count(usage.input_tokens, usage.output_tokens, cache.cached_tokens, written)


class _KeepUsage(RunHooks[Any]):
    usage = Usage()

    async def on_agent_start(self, context: RunContextWrapper[Any], agent: Agent[Any]) -> None:
        self.usage = context.usage
