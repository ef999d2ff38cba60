"""LangChain's `create_agent`, which is a LangGraph graph, over Chat Completions."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ModelCallLimitMiddleware
from langchain.tools import ToolRuntime
from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.messages import AIMessageChunk
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langsmith import tracing_context
from openai import AsyncOpenAI
from pydantic import BaseModel, SecretStr

from pinfold.agents.adapter import Tool, Turn
from pinfold.agents.adapters.base import FrameworkAdapter


class _Arguments(BaseModel):
    key: str


class LangChainAdapter(FrameworkAdapter):
    def agent(self, turn: Turn, client: AsyncOpenAI) -> Any:
        model = ChatOpenAI(
            model=self.model,
            base_url=str(client.base_url),
            api_key=SecretStr(client.api_key),
            root_async_client=client,
            async_client=client.chat.completions,
            stream_usage=True,  # the default against OpenAI itself, but not at another base URL
        )
        tools = [self.tool(tool) for tool in turn.tools]
        return create_agent(model, tools, middleware=self.middleware(turn))

    def middleware(self, turn: Turn) -> list[AgentMiddleware[Any, Any, Any]]:
        return [ModelCallLimitMiddleware(run_limit=turn.max_rounds)]

    def tool(self, tool: Tool) -> StructuredTool:
        def call(key: str, runtime: ToolRuntime[Any, Any]) -> str:
            return tool.call({"key": key}, runtime.context)

        async def acall(key: str, runtime: ToolRuntime[Any, Any]) -> str:
            return await tool.acall({"key": key}, runtime.context)

        return StructuredTool.from_function(
            call,
            coroutine=None if tool.blocking else acall,
            name=tool.name,
            description=tool.description,
            args_schema=_Arguments,  # deriving it for each turn would take a fifth of the time
            return_direct=tool.return_direct,
        )

    async def run(self, turn: Turn) -> str:
        async with self._started(turn) as (agent, options):
            return str((await agent.ainvoke(**options))["messages"][-1].text)

    async def stream(self, turn: Turn) -> AsyncIterator[str]:
        streamed = False
        last = ""
        async with self._started(turn) as (agent, options):
            async for mode, data in agent.astream(**options, stream_mode=["messages", "values"]):
                if mode == "values":
                    last = str(data["messages"][-1].text)
                elif isinstance(data[0], AIMessageChunk) and data[0].text:
                    streamed = True
                    yield str(data[0].text)
        if not streamed:
            yield last

    @asynccontextmanager
    async def _started(self, turn: Turn) -> AsyncIterator[tuple[Any, dict[str, Any]]]:
        meter = UsageMetadataCallbackHandler()
        options = {
            "input": {"messages": [{"role": "user", "content": turn.prompt}]},
            "context": turn.context,
            "config": {"callbacks": [meter]},
        }
        async with self.serving(turn) as client:
            try:
                with tracing_context(enabled=False):  # or LANGSMITH_TRACING would export the run
                    yield self.agent(turn, client), options
            finally:
                usage: Any = next(iter(meter.usage_metadata.values()), {})
                cache = usage.get("input_token_details", {})
                self.count(
                    usage.get("input_tokens"),
                    usage.get("output_tokens"),
                    cache.get("cache_read"),
                    cache.get("cache_creation"),
                )
