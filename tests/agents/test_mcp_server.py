"""The server contract, against the official SDK's server, and that server with one fault each."""

import json
from typing import Annotated

import pytest
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from pinfold.agents import MCP_PROTOCOLS, McpEndpoint
from pinfold.core.errors import BadInput

HANDSHAKE, STATELESS = MCP_PROTOCOLS
CURATED = ["add", "fail", "route"]
TOKEN = "tok-0123456789abcdef"


class Tampered:
    """The SDK's application, with hooks that change what goes in and what comes out."""

    def __init__(self):
        server = MCPServer("shop", log_level=None)

        @server.tool()
        def add(a: int, b: int) -> int:
            return a + b

        @server.tool()
        def fail() -> str:
            raise ToolError("out of stock")

        @server.tool()
        def route(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]):
            return region

        self.server = server
        self.app = server.streamable_http_app(json_response=True)
        self.reset()

    def reset(self):
        self.before = self.after = lambda exchange: None

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        body, more = b"", True
        while more:
            event = await receive()
            body, more = body + event.get("body", b""), event.get("more_body")
        exchange = Exchange(scope, json.loads(body or b"{}"))
        self.before(exchange)
        pending = [{"type": "http.request", "body": json.dumps(exchange.request).encode()}]
        sent = []

        async def replay():
            return pending.pop() if pending else await receive()

        async def keep(event):
            sent.append(event)

        await self.app(scope | {"headers": list(exchange.headers.items())}, replay, keep)
        exchange.status, exchange.out = sent[0]["status"], dict(sent[0]["headers"])
        exchange.reply = json.loads(b"".join(e.get("body", b"") for e in sent) or b"{}")
        self.after(exchange)
        exchange.out.pop(b"content-length", None)
        start = {"status": exchange.status, "headers": list(exchange.out.items())}
        await send({"type": "http.response.start", **start})
        await send({"type": "http.response.body", "body": json.dumps(exchange.reply).encode()})
        return None


class Exchange:
    def __init__(self, scope, request):
        self.verb, self.headers, self.request = scope["method"], dict(scope["headers"]), request
        self.method, self.params = request.get("method"), dict(request.get("params", {}))


@pytest.fixture(scope="module")
def running():
    app = Tampered()
    with McpEndpoint(app) as endpoint:
        app.url = endpoint.url
        yield app


@pytest.fixture
def app(running):
    yield running
    running.reset()


@pytest.fixture(params=MCP_PROTOCOLS)
def endpoint(request, app, mcp_endpoint):
    return mcp_endpoint(app.url, protocols=[request.param])


def on(method, change):
    return lambda x: change(x.reply["result"]) if x.method == method else None


def hide(tool):
    def change(result):
        result["tools"] = [each for each in result["tools"] if each["name"] != tool]

    return on("tools/list", change)


@pytest.mark.parametrize("stateless", [False, True])
def test_sdk_server_that_answers_in_events_keeps_the_contract(mcp_endpoint, stateless):
    endpoint = mcp_endpoint(Tampered().server.streamable_http_app(stateless_http=stateless))
    assert list(endpoint.check_handshake(sessions=not stateless)) == list(MCP_PROTOCOLS)
    with pytest.raises(AssertionError, match="session id"):
        endpoint.check_handshake(sessions=stateless)
    endpoint.check_tools(CURATED)
    results = endpoint.check_call("add", {"a": 1, "b": 2})
    assert [each["structuredContent"] for each in results.values()] == [{"result": 3}] * 2
    endpoint.check_call("route", {"region": "zürich"})
    endpoint.check_call("fail", is_error=True)
    endpoint.check_not_callable("tool")


def same_session(x):
    if x.method == "initialize":
        x.out[b"mcp-session-id"] = same_session.__dict__.setdefault("id", x.out[b"mcp-session-id"])


def status(old, new):
    return lambda x: setattr(x, "status", new) if x.status == old else None


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (same_session, "id of its own"),
        (status(400, 200), "no session id must answer 400"),
        (status(404, 400), "invented session id must answer 404"),
        (status(202, 200), "must answer 202"),
        (on("initialize", lambda r: r.pop("serverInfo")), "malformed .*serverInfo"),
        (on("initialize", lambda r: r.update(protocolVersion="2025-03-26")), "offers 2025-03-26"),
        (on("initialize", lambda r: r.update(capabilities={})), "`tools` capability"),
        (on("server/discover", lambda r: r.update(supportedVersions=["x"])), "offers x"),
        (lambda x: x.out.setdefault(b"mcp-session-id", b"1"), "2026-07-28: .*should give none"),
        (lambda x: x.reply.update(id="another"), "initialize gave no result"),
    ],
)
def test_broken_handshake_fails(app, mcp_endpoint, fault, message):
    app.after = fault
    with pytest.raises(AssertionError, match=message):
        mcp_endpoint(app.url).check_handshake()


def test_session_that_outlives_its_delete_fails(app, mcp_endpoint):
    app.before = lambda x: x.verb == "DELETE" and x.headers.pop(b"mcp-session-id")
    app.after = lambda x: x.verb == "DELETE" and setattr(x, "status", 200)
    with pytest.raises(AssertionError, match="ended session must answer 404"):
        mcp_endpoint(app.url).check_handshake()


def test_every_page_is_read(app, endpoint):
    def page(x):
        if x.method == "tools/list":
            result, index = x.reply["result"], [None, "", "last"].index(x.params.get("cursor"))
            result["tools"] = result["tools"][index : index + 1]
            result.update([{"nextCursor": ""}, {"nextCursor": "last"}, {}][index])

    app.after = page
    endpoint.check_tools(CURATED)
    with pytest.raises(AssertionError, match="not curated: route\n  curated but not listed: gone"):
        endpoint.check_tools(["add", "fail", "gone"])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda r: r.update(nextCursor="again"), "never ends"),
        (lambda r: r["tools"].append(r["tools"][0]), "more than once: add"),
        (lambda r: r["tools"][0].pop("inputSchema"), "malformed .*inputSchema"),
    ],
)
def test_broken_listing_fails(app, endpoint, fault, message):
    app.after = on("tools/list", fault)
    with pytest.raises(AssertionError, match=message):
        endpoint.check_tools(CURATED)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda r: r.update(content="3"), "malformed"),
        (lambda r: r.pop("content"), "malformed .*content"),
        (lambda r: r.update(isError=True), "should succeed"),
        (lambda r: r.pop("structuredContent"), "no structuredContent"),
        (lambda r: r.update(structuredContent={"result": "3"}), r"outputSchema at \$.result"),
    ],
)
def test_broken_result_fails(app, endpoint, fault, message):
    app.after = on("tools/call", fault)
    with pytest.raises(AssertionError, match=message):
        endpoint.check_call("add", {"a": 1, "b": 2})


def test_changed_schema_fails_its_golden(app, lean_pytester):
    lean_pytester.makepyfile(f"""
        def test_tools(mcp_endpoint, golden):
            mcp_endpoint({app.url!r}).check_tools({CURATED!r}, golden)
    """)
    lean_pytester.runpytest("--golden-update").assert_outcomes(passed=1)
    app.after = on("tools/list", lambda result: result["tools"].reverse())
    lean_pytester.runpytest().assert_outcomes(passed=1)
    app.after = on("tools/list", lambda r: r["tools"][0]["inputSchema"]["required"].append("c"))
    lean_pytester.runpytest().stdout.fnmatch_lines(['E*+*"c"', "*1 failed*"])


def test_unknown_tool_is_no_failing_tool(endpoint):
    with pytest.raises(AssertionError, match="not in tools/list"):
        endpoint.check_call("absent", is_error=True)


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("add", {"a": 1, "b": 2}, "it can be called"),
        ("add", {}, "the server knows it"),
        ("fail", {}, "the server knows it"),
    ],
)
def test_tool_that_is_only_hidden_fails(app, endpoint, tool, arguments, message):
    with pytest.raises(AssertionError, match="is in tools/list"):
        endpoint.check_not_callable(tool, arguments)
    app.after = hide(tool)
    with pytest.raises(AssertionError, match=message):
        endpoint.check_not_callable(tool, arguments)


def test_errors_that_all_look_alike_need_a_witness(app, endpoint):
    mask = on("tools/call", lambda r: r.update(content=[{"type": "text", "text": "Not found"}]))
    app.after = lambda x: (hide("fail")(x), mask(x))
    with pytest.raises(AssertionError, match="Pass `ran=`"):
        endpoint.check_not_callable("fail")
    with pytest.raises(AssertionError, match="but it ran"):
        endpoint.check_not_callable("fail", ran=lambda: True)
    endpoint.check_not_callable("absent", ran=lambda: False)


def test_refusal_in_the_servers_own_words(app, endpoint):
    app.after = hide("fail")
    endpoint.check_not_callable("fail", refusal="out of stock")
    with pytest.raises(AssertionError, match="not refused with 'admins only'"):
        endpoint.check_not_callable("fail", refusal="admins only")


def test_token_that_the_server_quotes_is_not_shown(app, mcp_endpoint):
    def refuse(x):
        x.status, x.reply = 401, {"bad token": x.headers[b"authorization"].decode().split()[1]}

    app.after = refuse
    with pytest.raises(AssertionError, match=r"HTTP 401.*bad token") as failure:
        mcp_endpoint(app.url, headers={"Authorization": f"Bearer {TOKEN}"}).check_handshake()
    assert TOKEN not in str(failure.getrepr(showlocals=True, funcargs=True))


def test_token_with_a_line_end_is_refused_unshown(app, mcp_endpoint):
    with pytest.raises(BadInput, match=r"`authorization` .* line end") as failure:
        mcp_endpoint(app.url, headers={"Authorization": f"Bearer {TOKEN}\n"})
    assert TOKEN not in str(failure.getrepr(showlocals=True, funcargs=True))


def test_wrong_path_and_second_start_are_named(app, mcp_endpoint):
    with pytest.raises(AssertionError, match="redirects to"):
        mcp_endpoint(app.url + "/").check_handshake()
    with pytest.raises(BadInput, match="did not start"):
        mcp_endpoint(app.app)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocols": []}, "list of versions"),
        ({"protocols": ["2026-07-29"]}, "Did you mean `2026-07-28`"),
        ({}, "URL or an ASGI"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(BadInput, match=message):
        McpEndpoint("localhost/mcp", **options)
