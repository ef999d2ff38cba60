"""Send a scripted answer: whole or as a stream, with its hold and its cut."""

import math
from collections.abc import Callable

import msgspec

from pinfold.model.calls import Outcome, Request
from pinfold.model.framing import Framing, framing_of, recast
from pinfold.model.providers import format_of
from pinfold.model.providers.base import Json, Store, encode, event, serial
from pinfold.model.replies import Failure, Hold, Reply
from pinfold.model.transport import LAST_CHUNK, Exchange, chunk

_JSON = "application/json"
# Gemini and Ollama give none.
_ID_PREFIX = {"chat": "call", "responses": "call", "anthropic": "toolu", "bedrock": "tooluse"}


def with_call_ids(request: Request, reply: Reply) -> Reply:
    if not reply.tool_calls or not (prefix := _ID_PREFIX.get(request.api)):
        return reply
    replace = msgspec.structs.replace
    calls = [
        call if call.id else replace(call, id=f"{prefix}_{serial()}") for call in reply.tool_calls
    ]
    return replace(reply, tool_calls=calls)


def send_failure(
    exchange: Exchange, request: Request, failure: Failure, param: str | None = None
) -> None:
    status, document = format_of(request.wire).error(failure, param)
    body = encode(document)
    extra = b""
    if (wait := failure.retry_after) is not None:
        extra = b"retry-after: %d\r\nretry-after-ms: %g\r\n" % (math.ceil(wait), wait * 1000)
    exchange.send(exchange.head(status, _JSON, len(body), extra) + body)


def send_recorded(exchange: Exchange, request: Request, documents: list[Json]) -> None:
    """Send an answer as its provider did."""
    if not request.stream:
        body = encode(documents[0])
        data = exchange.head(200, _JSON, len(body)) + body
    else:
        named = request.wire in ("anthropic", "responses")
        events = [event(data, data.get("type", "") if named else "") for data in documents]
        if request.wire == "chat":
            events.append(b"data: [DONE]\n\n")
        framing = framing_of(request, exchange.target)
        body = b"".join(recast(events, framing, request))
        if framing is Framing.ARRAY:
            body += b"]"
        data = exchange.head(200, framing.value, None) + chunk(body) + LAST_CHUNK
    request.outcome = "complete"  # first, since the test goes on once it has the last byte
    if not exchange.send(data):
        request.outcome = "disconnected"


class Delivery:
    """Rendered when made, so that a reply which cannot be encoded fails before its first byte."""

    def __init__(self, exchange: Exchange, request: Request, reply: Reply, store: Store) -> None:
        self._exchange = exchange
        self._request = request
        self._hold = reply.hold
        self._ending: Outcome = "complete" if reply.cut_at is None else "cut"
        if reply.cut_at is not None:
            exchange.keep_alive = False
        render = self._stream if request.stream else self._whole
        self._before, self._after = render(reply, store)

    def _whole(self, reply: Reply, store: Store) -> tuple[bytes, bytes]:
        wire = format_of(self._request.wire)
        if reply.cut_with:
            status, document = wire.error(reply.cut_with)
        else:
            status = 200
            document = wire.whole(self._request, reply, store)
        body = encode(document)
        head = self._exchange.head(status, _JSON, len(body))
        dropped = reply.cut_at is not None and not reply.cut_with
        return b"", head + (body[: len(body) // 2] if dropped else body)

    def _stream(self, reply: Reply, store: Store) -> tuple[bytes, bytes]:
        wire = format_of(self._request.wire)
        stream = wire.stream(self._request, reply, store)
        events = stream.events
        tail = LAST_CHUNK
        if reply.cut_at is not None:
            del events[stream.marks[reply.cut_at] :]
            if reply.cut_with:
                events.append(wire.error_event(reply.cut_with, len(events)))
            else:
                tail = b""
        framing = framing_of(self._request, self._exchange.target)
        events = recast(events, framing, self._request)
        if framing is Framing.ARRAY and tail:
            tail = chunk(b"]") + tail
        held = stream.marks[reply.hold.at] if reply.hold else 0
        head = self._exchange.head(200, framing.value, None)
        return head + chunk(b"".join(events[:held])), chunk(b"".join(events[held:])) + tail

    def send(self, test_ended: Callable[[], bool], report: Callable[[str], None]) -> None:
        """`test_ended` says that the test has ended, and nobody is left to release a hold."""
        exchange = self._exchange
        request = self._request
        rest = self._after
        if self._hold:
            exchange.send(self._before)
            if not self._wait(self._hold, test_ended, report):
                exchange.keep_alive = False
                return
        else:
            rest = self._before + rest
        request.outcome = self._ending  # first, since the test goes on once it has the last byte
        if not exchange.send(rest):
            request.outcome = "disconnected"

    def _wait(
        self, hold: Hold, test_ended: Callable[[], bool], report: Callable[[str], None]
    ) -> bool:
        hold.reached.set()
        for _ in range(math.ceil(hold.timeout / 0.005)):  # counted, for tests that freeze the clock
            released = hold.released.wait(0.005)
            if self._exchange.hung_up():
                self._request.outcome = "disconnected"
                hold.disconnected.set()
                return False
            if released:
                return True
            if test_ended():
                break
        else:
            report(f"{hold} was not released within {hold.timeout} s.")
        self._request.outcome = "cut"
        return False
