"""What a server of the official SDK may do to the stream of a call before it answers."""

import anyio
import pytest
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.streamable_http import EventMessage, EventStore
from mcp.shared.message import ServerMessageMetadata
from mcp_types import EmptyResult, PingRequest

from pinfold.agents import McpEndpoint


class Events(EventStore):
    def __init__(self):
        self.stored = []

    async def store_event(self, stream_id, message):
        self.stored.append((stream_id, message))
        return str(len(self.stored))

    async def replay_events_after(self, last_event_id, send_callback):
        wanted = self.stored[int(last_event_id) - 1][0]
        for number, (stream_id, message) in enumerate(self.stored, 1):
            if number > int(last_event_id) and stream_id == wanted and message:
                await send_callback(EventMessage(message, str(number)))
        return wanted


def make_app():
    server = MCPServer("shop", log_level=None)

    @server.tool()
    async def slow(closings: int, ctx: Context) -> str:
        for _ in range(closings):
            await ctx.close_sse_stream()
            await anyio.sleep(0.05)
        return "done"

    @server.tool()
    async def pinging(ctx: Context) -> str:
        on_this_stream = ServerMessageMetadata(related_request_id=ctx.request_context.request_id)
        await ctx.session.send_request(PingRequest(), EmptyResult, metadata=on_this_stream)
        return "done"

    return server.streamable_http_app(event_store=Events(), retry_interval=10)


def open_endpoint(app, timeout=30):
    return McpEndpoint(app, protocols=["2025-11-25"], timeout=timeout)


def test_a_call_survives_closed_streams_and_pings():
    with open_endpoint(make_app()) as endpoint:
        for call in [("slow", {"closings": 1}), ("slow", {"closings": 4}), ("pinging", {})]:
            [result] = endpoint.check_call(*call).values()
            assert result["content"][0]["text"] == "done"


def test_a_server_that_does_not_resume_fails():
    app = make_app()

    async def without_get(scope, receive, send):
        if scope.get("method") != "GET":
            await app(scope, receive, send)
            return
        await send({"type": "http.response.start", "status": 405})
        await send({"type": "http.response.body"})

    refused = pytest.raises(AssertionError, match="did not resume it: HTTP 405")
    with open_endpoint(without_get) as endpoint, refused:
        endpoint.check_call("slow", {"closings": 1})
