"""The client contract, with the official SDK's client wired rightly and wrongly."""

import asyncio

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from pinfold.agents import MCP_PROTOCOLS

STATIC = {"X-Api-Key": "key-0123456789abcdef"}


def converse(server, sign, headers=STATIC, **transport):
    async def hook(request):
        sign(request)

    async def run():
        options = {"headers": headers, "event_hooks": {"request": [hook]}}
        async with (
            httpx2.AsyncClient(**options, trust_env=False, verify=False) as http,
            Client(streamable_http_client(server.url, http_client=http, **transport)) as client,
        ):
            assert [tool.name for tool in (await client.list_tools()).tools] == ["ping"]
            assert (await client.call_tool("ping")).content[0].text == "pong"

    asyncio.run(run())


def bearer(read):
    return lambda request: request.headers.update({"Authorization": f"Bearer {read()}"})


@pytest.fixture(params=MCP_PROTOCOLS)
def server(request, fake_mcp_server):
    return fake_mcp_server(protocol=request.param)


def test_client_that_reads_the_token_each_time_passes(server):
    converse(server, bearer(server.token))
    server.check_fresh_bearer()
    server.check_static_headers(STATIC)
    handshake = server.protocol == MCP_PROTOCOLS[0]
    assert ("POST initialize" in map(str, server.requests)) is handshake
    assert (server.requests[-1].verb == "DELETE") is handshake


def test_token_from_connect_time_fails_and_is_not_shown(server):
    secrets = [server.token(), *STATIC.values()]
    converse(server, bearer(lambda: secrets[0]))
    shown = fails(server.check_fresh_bearer, "tools/call: the token from connect time")
    shown += fails(lambda: server.check_static_headers({"X-Api-Key": "other"}), "x-api-key is <20")
    assert not [secret for secret in secrets if secret in shown + repr(server.requests)]


def fails(check, message):
    with pytest.raises(AssertionError, match=message) as failure:
        check()
    return str(failure.getrepr(showlocals=True, funcargs=True))


@pytest.mark.parametrize("verb", ["GET", "DELETE"])
def test_old_token_on_one_verb_alone_fails(fake_mcp_server, verb):
    server = fake_mcp_server()
    old = server.token()
    converse(server, lambda r: bearer((lambda: old) if r.method == verb else server.token)(r))
    fails(server.check_fresh_bearer, f"{verb}: the token from connect time")


def test_token_put_aside_for_closing_fails(fake_mcp_server):
    server, aside = fake_mcp_server(), []

    def sign(request):
        if b"notifications/initialized" in request.content:
            aside.append(server.token())
        bearer(aside.pop if request.method == "DELETE" else server.token)(request)

    converse(server, sign)
    fails(server.check_fresh_bearer, "DELETE: a token that was read before")


def test_token_cached_later_fails(server):
    tokens = []

    def read():
        if len(tokens) < 2:
            tokens.append(server.token())
        return tokens[-1]

    converse(server, bearer(read))
    fails(server.check_fresh_bearer, "the token of request 2 again")


def test_missing_and_foreign_credentials_fail(server):
    converse(server, lambda r: b"tools/call" in r.content and bearer(lambda: "own")(r), headers={})
    fails(server.check_fresh_bearer, "(?s)no bearer token.*did not come from `token")
    fails(lambda: server.check_static_headers(STATIC), "x-api-key is missing")


def test_what_was_never_sent_is_not_passed(fake_mcp_server):
    server = fake_mcp_server()
    fails(server.check_fresh_bearer, "sent 0 request")
    fails(lambda: server.check_static_headers(STATIC), "sent no request")
    converse(server, bearer(server.token), terminate_on_close=False)
    fails(server.check_fresh_bearer, "sent no DELETE")
    server.check_fresh_bearer(verbs=["post", "get"])


def test_fake_keeps_the_server_contract_and_survives_bad_requests(server, mcp_endpoint):
    for body in (b"", b"[1]", b"{", b"[" * 100_000):
        answer = httpx2.post(server.url, content=body, trust_env=False, verify=False)
        assert answer.status_code == 400
    mcp_endpoint(server.url, protocols=[server.protocol]).check_handshake()
