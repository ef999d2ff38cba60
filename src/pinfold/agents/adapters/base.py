"""What the framework adapters share: the tenant, the client, and usage as each one reports it."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar

from openai import AsyncOpenAI, DefaultAsyncHttpxClient

from pinfold.agents.adapter import Adapter, Turn

_tenant: ContextVar[str | None] = ContextVar("tenant", default=None)


class FrameworkAdapter(Adapter):
    """`usage` gets a row for each turn, from the framework's own account of it."""

    model = "gpt-4.1"

    def __init__(self) -> None:
        self.usage: list[dict[str, int | None]] = []

    def current_tenant(self) -> str | None:
        return _tenant.get()

    @asynccontextmanager
    async def serving(self, turn: Turn) -> AsyncIterator[AsyncOpenAI]:
        """Enter the turn's tenant, with a client of the scripted model."""
        _tenant.set(turn.tenant)
        # The model is on plain loopback HTTP, and loading certificates would outlast the turn.
        untrusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        http = DefaultAsyncHttpxClient(verify=untrusting, trust_env=False)
        url = f"{turn.model_url}/v1"
        async with AsyncOpenAI(base_url=url, api_key="pinfold", http_client=http) as client:
            yield client

    def count(
        self, input: int | None, output: int | None, cache_read: int | None, cache_write: int | None
    ) -> None:
        self.usage.append(
            {"input": input, "output": output, "cache_read": cache_read, "cache_write": cache_write}
        )
