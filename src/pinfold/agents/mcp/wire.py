"""One MCP conversation as plain HTTP: an SDK's client would smooth over what is to be checked."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import httpx2
import mcp_types
from mcp.shared import inbound
from mcp_types.methods import validate_server_result
from pydantic import ValidationError

from pinfold.agents.mcp.headers import Headers
from pinfold.agents.mcp.protocols import SESSION, STATELESS, VERSION

__tracebackhide__ = True

MAX_ANSWER = 32 * 2**20
MAX_PAGES = 1000
_RECONNECTIONS = 2  # in a row that may fail, as in the SDK's client
_CLIENT = {"name": "pinfold", "version": "1"}
Json = dict[str, Any]


@dataclass(frozen=True, repr=False)
class Answer:
    status: int
    session: str | None
    message: Json | None
    text: str

    @property
    def gist(self) -> str:
        """The answer without what differs from call to call."""
        message = self.message or {}
        body = message.get("error") or message.get("result") or self.text
        if isinstance(body, dict):
            body = body | {"_meta": None}
        return f"{self.status} {json.dumps(body, ensure_ascii=False)}"

    def __str__(self) -> str:
        return f"HTTP {self.status} {self.text}".strip()


@dataclass
class _Progress:
    """How far a request's answer has come, over all the connections that carry it."""

    request_id: int | None
    deadline: float
    size: int = 0
    last_event_id: str = ""  # once there is one, the stream can be resumed
    retry_seconds: float = 1.0  # the SDK's client waits this long unless the server says


class Conversation:
    def __init__(
        self, http: httpx2.Client, url: str, headers: Headers, protocol: str, timeout: float
    ) -> None:
        self.protocol = protocol
        self.session: str | None = None
        self.greeting: Json = {}
        self._http = http
        self._url = url
        self._headers = headers
        self._timeout = timeout
        self._ids = count(1)

    def failure(self, problem: str) -> AssertionError:
        # Scrubbed before it is cut, so that no part of a credential is left over.
        return AssertionError(f"MCP {self.protocol}: {self._headers.scrub(problem)[:4000]}")

    def open(self) -> None:
        advice = " If the server is not meant to speak it, name those it does in `protocols=`."
        if self.protocol == STATELESS:
            answer = self.ask("server/discover", {})
            self.greeting = self.result("server/discover", answer, advice)
            offered = self.greeting["supportedVersions"]
        else:
            hello = {"protocolVersion": self.protocol, "capabilities": {}, "clientInfo": _CLIENT}
            answer = self.ask("initialize", hello)
            self.greeting = self.result("initialize", answer, advice)
            offered = [self.greeting["protocolVersion"]]
        self.session = answer.session
        if self.protocol not in offered:
            raise self.failure(f"the server offers {', '.join(offered)} instead.{advice}")
        if self.protocol != STATELESS:
            answer = self.send("POST", {"jsonrpc": "2.0", "method": "notifications/initialized"})
            if answer.status != 202:
                raise self.failure(f"notifications/initialized must answer 202, not {answer}")

    def list_tools(self) -> list[Json]:
        tools: list[Json] = []
        params: Json = {}
        for _ in range(MAX_PAGES):
            page = self.result("tools/list", self.ask("tools/list", params))
            tools += page["tools"]
            cursor = page.get("nextCursor")
            if cursor is None:  # an empty string is a cursor like any other
                return tools
            if cursor == params.get("cursor"):
                raise self.failure(f"tools/list never ends: the cursor {cursor!r} leads to itself.")
            params = {"cursor": cursor}
        raise self.failure(f"tools/list has not ended after {MAX_PAGES} pages.")

    def call(
        self, tool: str, arguments: Mapping[str, Any] | None, schema: Json | None = None
    ) -> Answer:
        return self.ask("tools/call", {"name": tool, "arguments": dict(arguments or {})}, schema)

    def ask(self, method: str, params: Json, schema: Json | None = None) -> Answer:
        routing = {}
        if self.protocol == STATELESS:
            routing[inbound.MCP_METHOD_HEADER] = method
            if method == "tools/call":
                routing[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(params["name"])
                mirrored = inbound.x_mcp_header_map(schema)
                routing |= inbound.mcp_param_headers(mirrored, params["arguments"])
            meta = {
                mcp_types.PROTOCOL_VERSION_META_KEY: self.protocol,
                mcp_types.CLIENT_CAPABILITIES_META_KEY: {},
                mcp_types.CLIENT_INFO_META_KEY: _CLIENT,
            }
            params = params | {"_meta": meta}
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        return self.send("POST", message, routing)

    def result(self, method: str, answer: Answer, advice: str = "") -> Json:
        """The answer's result, which must fit this protocol's schema for the method."""
        result = (answer.message or {}).get("result")
        if answer.status != 200 or not isinstance(result, dict):
            advice = "" if answer.status in (401, 403) else advice
            raise self.failure(f"{method} gave no result: {answer}{advice}")
        try:
            validate_server_result(method, self.protocol, result)
            if method == "tools/call":  # 2026-07-28 lets anything pass as a request for input
                mcp_types.CallToolResult.model_validate(result)
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5]]
        else:
            return result
        raise self.failure(f"the result of {method} is malformed ({'; '.join(faults)}): {answer}")

    def send(
        self, verb: str, message: Json | None = None, routing: dict[str, str] | None = None
    ) -> Answer:
        headers = {"accept": "application/json, text/event-stream", **self._headers}
        if self.greeting or self.protocol == STATELESS:
            headers[VERSION] = self.protocol
        if self.session and self.protocol != STATELESS:
            headers[SESSION] = self.session
        request_id = message.get("id") if message and "method" in message else None
        progress = _Progress(request_id, time.monotonic() + self._timeout)
        try:
            with self._http.stream(
                verb, self._url, json=message, headers=headers | (routing or {})
            ) as response:
                answer = self._read(response, progress)
            if answer.message is None and progress.last_event_id and progress.request_id:
                return self._resume(answer, headers, progress)
            return answer
        except httpx2.HTTPError as error:
            # The text of a protocol error can quote a header.
            cause = type(error).__name__
        where = httpx2.URL(self._url).copy_with(userinfo=b"", query=None)
        raise self.failure(f"{verb} {where} got no answer ({cause}).")

    def _resume(self, first: Answer, headers: dict[str, str], progress: _Progress) -> Answer:
        """A server may close a stream before its answer. The client then asks for the rest."""
        if first.session and self.protocol != STATELESS:  # the handshake itself was cut
            headers = headers | {SESSION: first.session}
        failures = 0
        while failures < _RECONNECTIONS:
            if time.monotonic() + progress.retry_seconds > progress.deadline:
                raise self._too_slow()
            time.sleep(progress.retry_seconds)
            resuming = headers | {"last-event-id": progress.last_event_id}
            try:
                with self._http.stream("GET", self._url, headers=resuming) as response:
                    answer = self._read(response, progress)
            except httpx2.TransportError as error:
                refusal = type(error).__name__
            else:
                if answer.status == 200 and answer.message is not None:
                    return replace(answer, status=first.status, session=first.session)
                refusal = "" if answer.status == 200 else str(answer)
            failures = failures + 1 if refusal else 0
        raise self.failure(f"the server closed the stream, and did not resume it: {refusal}")

    def _read(self, response: httpx2.Response, progress: _Progress) -> Answer:
        status = response.status_code
        session = response.headers.get(SESSION)
        if response.is_redirect:
            target = response.headers.get("location", "").partition("?")[0]
            raise self.failure(f"the endpoint redirects to {target}: give that address or path.")
        kind = response.headers.get("content-type", "").lower()
        chunks = self._bounded(response, progress)
        if kind.startswith("text/event-stream"):
            events = httpx2.Response(
                200, headers={"content-type": kind}, content=chunks, request=response.request
            )
            source = httpx2.EventSource(events, max_event_size=MAX_ANSWER)
            texts = _event_texts(source, progress)
        else:
            texts = iter([b"".join(chunks).decode(errors="replace")])
        text = ""
        for text in texts:
            try:
                message = json.loads(text)
            except (ValueError, RecursionError):
                continue
            # Notifications and the server's own requests may come first.
            if isinstance(message, dict) and {"method", "id"} <= message.keys():
                self._reply_to(message)
            elif isinstance(message, dict) and "method" not in message:
                ours = message.get("id") == progress.request_id and message.get("jsonrpc") == "2.0"
                if ours or "error" in message:
                    return Answer(status, session, message, text)
        return Answer(status, session, None, text)

    def _reply_to(self, request: Json) -> None:
        """The server may wait for this before it answers. We declared no capability."""
        reply: Json = {"jsonrpc": "2.0", "id": request["id"]}
        if request["method"] == "ping":
            reply["result"] = {}
        else:
            reply["error"] = {"code": mcp_types.METHOD_NOT_FOUND, "message": "Method not found"}
        self.send("POST", reply)

    def _bounded(self, response: httpx2.Response, progress: _Progress) -> Iterator[bytes]:
        for chunk in response.iter_bytes():
            progress.size += len(chunk)
            if progress.size > MAX_ANSWER:
                raise self.failure(f"the answer is larger than {MAX_ANSWER >> 20} MiB.")
            if time.monotonic() > progress.deadline:  # keep-alive comments defeat a read timeout
                raise self._too_slow()
            yield chunk

    def _too_slow(self) -> AssertionError:
        return self.failure(f"the answer did not end within {self._timeout:g} s.")


def _event_texts(events: Iterable[httpx2.ServerSentEvent], progress: _Progress) -> Iterator[str]:
    try:
        for event in events:
            progress.last_event_id = event.id or progress.last_event_id
            if event.retry is not None:
                progress.retry_seconds = max(event.retry, 0) / 1000
            yield event.data
    except (httpx2.NetworkError, httpx2.RemoteProtocolError):
        if not progress.last_event_id:  # with one, a broken connection is as good as a closed one
            raise
