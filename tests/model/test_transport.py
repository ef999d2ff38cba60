import asyncio
import http.client
import json
import socket
from urllib.parse import urlsplit

import openai
import pytest

from pinfold.model import Hold, Reply
from pinfold.model.transport import BODY_LIMIT

PATHS = [
    "/v1/chat/completions",
    "/v1/responses",
    "/v1/embeddings",
    "/v1/messages",
    "/v1beta/models/m:generateContent",
]
GOOD = json.dumps({"model": "m", "messages": [{"role": "user", "content": "hi"}]}).encode()
DEEP = b'{"x":' + b"[" * 200_000 + b"]" * 200_000 + b"}"


@pytest.mark.parametrize("path", PATHS)
def test_malformed_body_gets_a_400_and_the_server_lives(scripted_model, post, ask, path):
    wrong = b'{"model": "m", "max_tokens": 1, "messages": [7], "input": 7, "contents": [7]}'
    bodies = [b"", b"{not json", b"[]", b"null", b"{}", b'{"model": "\xff"}', DEEP, wrong]
    for body in bodies:
        status, text = post(scripted_model.url, path, body)
        assert (status, bool(json.loads(text)["error"]["message"])) == (400, True)
    assert [one.outcome for one in scripted_model.requests] == ["rejected"] * len(bodies)
    assert len(scripted_model.take_problems()) == len(bodies)
    scripted_model.expect("alive")
    assert ask(scripted_model, "hi") == "alive"


def test_oversized_request_gets_a_413(scripted_model, post):
    status, text = post(scripted_model.url, PATHS[0], b" " * (BODY_LIMIT + 1))
    assert status == 413 and "32 MiB" in text
    assert post(scripted_model.url, PATHS[0], GOOD, {"x-long": "x" * 300_000})[0] == 413
    assert len(scripted_model.take_problems()) == 2


def raw(model, data):
    with socket.create_connection(("127.0.0.1", urlsplit(model.url).port), timeout=60) as client:
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        return client.makefile("rb").read()


def test_what_is_not_a_model_call_is_a_problem(scripted_model):
    assert raw(scripted_model, b"\x16\x03\x01 hello\r\n\r\n").startswith(b"HTTP/1.1 400")
    assert raw(scripted_model, b"GET /v1/files?key=secret HTTP/1.1\r\n\r\n").startswith(
        b"HTTP/1.1 400"
    )
    assert raw(scripted_model, b"") == b""
    short = b"POST /responses HTTP/1.1\r\ncontent-length: 9\r\n\r\n{}"
    assert b"ends early" in raw(scripted_model, short)
    garbage, unknown, _ = scripted_model.take_problems()
    assert "not HTTP" in garbage
    assert unknown.endswith("GET /v1/files.")


@pytest.mark.parametrize(
    "rest",
    [
        b"transfer-encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(GOOD), GOOD),
        b"expect: 100-continue\r\ncontent-length: %d\r\n\r\n%b" % (len(GOOD), GOOD),
        # What Java's HttpClient and `curl --http2` send.
        b"connection: Upgrade\r\nupgrade: h2c\r\ncontent-length: %d\r\n\r\n%b" % (len(GOOD), GOOD),
    ],
    ids=["chunked", "continue", "upgrade"],
)
def test_other_clients_ways_of_sending(scripted_model, rest):
    scripted_model.expect("heard")
    assert b"heard" in raw(scripted_model, b"POST /chat/completions HTTP/1.1\r\nhost: h\r\n" + rest)


@pytest.mark.parametrize(
    ("headers", "reused"),
    [
        ({"user-agent": "python-httpx/1"}, False),
        ({"user-agent": "AsyncOpenAI/Python", "x-stainless-async": "async:asyncio"}, False),
        ({"user-agent": "OpenAI/Python", "x-stainless-async": "false"}, True),
    ],
)
def test_connection_is_kept_only_where_no_event_loop_can_own_it(scripted_model, headers, reused):
    scripted_model.expect("a", "b")
    connection = http.client.HTTPConnection(urlsplit(scripted_model.url).netloc)
    for _ in range(2):
        connection.request("POST", PATHS[0], GOOD, headers)
        response = connection.getresponse()
        assert response.read() and response.will_close != reused
    connection.close()


def test_200_streams_at_once_lose_nothing(scripted_model):
    holds = [Hold(at=2) for _ in range(200)]
    for n, hold in enumerate(holds):
        scripted_model.when(f"case-{n}").once(Reply(f"{n} " * 10, hold=hold))

    async def one(client, n):
        messages = [{"role": "user", "content": f"case-{n}"}]
        stream = await client.chat.completions.create(model="m", messages=messages, stream=True)
        return "".join([chunk.choices[0].delta.content or "" async for chunk in stream])

    def release_once_all_are_open():
        for step in (Hold.wait, Hold.release):
            list(map(step, holds))

    async def run():
        async with openai.AsyncOpenAI(max_retries=0, timeout=120) as client:
            calls = [one(client, n) for n in range(200)]
            return await asyncio.gather(asyncio.to_thread(release_once_all_are_open), *calls)

    assert asyncio.run(run())[1:] == [f"{n} " * 10 for n in range(200)]
    assert len(scripted_model.ledger) == 200
