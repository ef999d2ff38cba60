"""A client of the CRM's MCP server. Its tokens are short-lived, so each request reads one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from helpdesk.tenancy import caller


@dataclass
class Crm:
    url: str
    read_token: Callable[[], str]

    async def customer(self, key: str) -> str:
        headers = {"X-Tenant": caller.get().tenant}
        async with (
            httpx2.AsyncClient(auth=_FreshBearer(self.read_token), headers=headers) as http,
            Client(streamable_http_client(self.url, http_client=http)) as client,
        ):
            result = await client.call_tool("get_customer", {"key": key})
        text = "".join(block.text for block in result.content if block.type == "text")
        if result.is_error:
            raise LookupError(text)
        return text


class _FreshBearer(httpx2.Auth):
    def __init__(self, read: Callable[[], str]) -> None:
        self.read = read

    def auth_flow(self, request: httpx2.Request) -> Iterator[httpx2.Request]:
        request.headers["Authorization"] = f"Bearer {self.read()}"
        yield request
