"""Forward a call to the real provider as it is, and note its answer."""

import threading
import urllib.request
from collections.abc import Callable, Iterator
from http.client import HTTPException, HTTPResponse
from urllib.parse import urlsplit

import msgspec

from pinfold.core.errors import BadInput
from pinfold.model import cassettes, guard
from pinfold.model.calls import Charge, Ledger, Message, Request
from pinfold.model.cassette_sets import CassetteSet, ambiguous
from pinfold.model.cassettes import Call
from pinfold.model.endpoints import Endpoint
from pinfold.model.framing import read_stream
from pinfold.model.native import real_disk
from pinfold.model.prompts import render
from pinfold.model.providers import format_of
from pinfold.model.providers.base import Json, Store
from pinfold.model.recordings import ProviderAnswer, to_call
from pinfold.model.replies import Failure
from pinfold.model.script import Unexpected
from pinfold.model.tally import Tally
from pinfold.model.transport import LAST_CHUNK, Exchange, chunk

_TIMEOUT = 600  # the SDKs' own
_RELAYED = (
    "retry-after",
    "retry-after-ms",
    "x-should-retry",
    "x-request-id",
    "request-id",
    "x-amzn-errortype",
)

_STREAMS = ("text/event-stream", "application/x-ndjson", "application/vnd.amazon.eventstream")

Keep = Callable[[ProviderAnswer, list[str]], None]


class Upstream:
    def __init__(self, tally: Tally, store: Store, report: Callable[[str], None]) -> None:
        self.tally = tally
        self._store = store
        self._report = report
        self._idle = threading.Condition()
        self._in_flight = 0
        self._failed: dict[bytes, str] = {}  # by request body: a retry that succeeds clears it
        self._all_succeeded = True
        self._abandoned = False
        self._recorded: dict[tuple[str, str | None], list[Call]] = {}

    def record(
        self,
        exchange: Exchange,
        request: Request,
        endpoint: Endpoint,
        ledger: Ledger,
        sets: list[CassetteSet],
        test: str,
    ) -> None:
        if len(sets) > 1:
            prompt = render(request)
            known = [
                cassette_set
                for cassette_set in sets
                if any(cassette_set.matches(request, prompt, endpoint.secrets))
            ]
            if len(known) != 1:
                raise ambiguous(sets, request)
            sets = known
        cassette_set = sets[0]

        def keep(answer: ProviderAnswer, lost: list[str]) -> None:
            call = to_call(
                request,
                answer,
                lost,
                test,
                cassette_set.masks,
                cassette_set.ignore,
                endpoint.secrets,
            )
            # The case names the file, so it is sought where no secret is left.
            harmless = msgspec.structs.replace(request)
            harmless.messages = [
                Message(said.role, endpoint.scrub(said.text)) for said in request.messages
            ]
            self._recorded.setdefault(
                cassette_set.file_for(harmless, endpoint.scrub(test)), []
            ).append(call)

        self.relay(exchange, request, endpoint, ledger, keep)

    def relay(
        self,
        exchange: Exchange,
        request: Request,
        endpoint: Endpoint,
        ledger: Ledger | None,
        keep: Keep | None = None,
    ) -> None:
        with real_disk():
            allowed = self.tally.take()
        if not allowed:
            self._all_succeeded = False
            raise Unexpected(
                f"This run has reached its cap of {self.tally.limit} calls to providers, so this "
                "one was not sent. Raise the cap with --model-max-calls (serve: --max-calls)."
            )
        with self._idle:
            self._in_flight += 1
        try:
            with _open(endpoint, exchange) as response:
                if response.status != 200:
                    self._relay_error(exchange, request, response, endpoint)
                    return
                documents: list[bytes] = []
                last = self._relay_body(exchange, request, response, documents)
            self._take_answer(request, documents, ledger, keep, endpoint)
            if request.outcome == "pending":
                request.outcome = "complete"
            exchange.send(last)  # only now: the test goes on as soon as it has this
        except (OSError, HTTPException) as error:
            problem = endpoint.scrub(f"The call to {endpoint.host} broke: {error}")
            self._failed[request.raw] = problem
            request.outcome = "cut"
            exchange.keep_alive = False
        finally:
            with self._idle:
                self._in_flight -= 1
                self._idle.notify_all()

    def _relay_error(
        self, exchange: Exchange, request: Request, response: HTTPResponse, endpoint: Endpoint
    ) -> None:
        text = endpoint.scrub(response.read().decode(errors="replace"))
        self._failed[request.raw] = f"{endpoint.host} answered {response.status}: {text[:1000]}"
        status = response.status if 400 <= response.status <= 599 else 400
        request.outcome = "failed"
        request.reply = Failure(status, text)
        body = text.encode()
        exchange.send(_head(exchange, response, status, len(body)) + body)

    def _relay_body(
        self, exchange: Exchange, request: Request, response: HTTPResponse, documents: list[bytes]
    ) -> bytes:
        """Send all but the end, which is returned. A client that leaves is billed all the same."""
        if response.headers.get_content_type() not in _STREAMS:
            documents.append(body := response.read())
            return _head(exchange, response, 200, len(body)) + body
        waiting = _head(exchange, response, 200, None)
        for event, data in read_stream(_pieces(response), response.headers.get_content_type()):
            if not exchange.send(waiting):
                request.outcome = "disconnected"
            waiting = chunk(event)
            if data:
                documents.append(data)
        return waiting + LAST_CHUNK

    def _take_answer(
        self,
        request: Request,
        documents: list[bytes],
        ledger: Ledger | None,
        keep: Keep | None,
        endpoint: Endpoint,
    ) -> None:
        lost: list[str] = []
        try:
            decoded: list[Json] = []
            for document in map(msgspec.json.decode, documents):
                decoded += document if isinstance(document, list) else [document]  # Gemini's array
            if errors := [document["error"] for document in decoded if document.get("error")]:
                self._failed[request.raw] = endpoint.scrub(
                    f"{endpoint.host} sent an error: {errors[0]}"
                )
                return
            request.reply = reply = format_of(request.wire).read_reply(
                request, decoded, self._store, lost
            )
        except (LookupError, TypeError, ValueError, AttributeError, msgspec.DecodeError) as error:
            self._failed[request.raw] = endpoint.scrub(
                f"Cannot read the answer of {endpoint.host}: {error!r}"
            )
            return
        self._failed.pop(request.raw, None)
        if ledger is not None:
            ledger.calls.append(Charge(request, reply.usage))
        if keep:
            keep(ProviderAnswer(reply, decoded), lost)

    def settle(self) -> None:
        """Wait for the calls in flight, and report those that never succeeded."""
        with self._idle:
            self._idle.wait_for(lambda: not self._in_flight)
        while self._failed:
            self._all_succeeded = False
            self._report(self._failed.popitem()[1])

    def abandon(self) -> None:
        """Write nothing more: half a conversation must not take the place of a whole one."""
        self._abandoned = True

    def finish(self) -> None:
        """Write what the test recorded. After a failed call, its earlier recordings stay too."""
        if self._abandoned:
            return
        self.settle()
        recorded = self._recorded
        self._recorded = {}
        for (path, case), calls in recorded.items():
            try:
                with real_disk(), self.tally.lock:
                    cassettes.write(path, case, calls, replace=self._all_succeeded)
            except (OSError, BadInput) as error:
                self._report(f"Cannot write the cassette {path}: {error}")
            else:
                self.tally.wrote(path)
        self._all_succeeded = True


def pass_on(exchange: Exchange, endpoint: Endpoint) -> None:
    """Relay any call without reading it."""
    try:
        with _open(endpoint, exchange) as response:
            exchange.send(_head(exchange, response, response.status, None))
            for piece in _pieces(response):
                if not exchange.send(chunk(piece)):
                    return
        exchange.send(LAST_CHUNK)
    except (OSError, HTTPException):
        exchange.keep_alive = False  # the client sees a broken connection, as it would have


def _open(endpoint: Endpoint, exchange: Exchange) -> HTTPResponse:
    # Without the handler for redirects, which would take the key to wherever they lead.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.HTTPHandler())
    if urlsplit(endpoint.url).scheme == "https":
        opener.add_handler(urllib.request.HTTPSHandler())
    opener.add_handler(urllib.request.ProxyHandler())
    try:
        call = urllib.request.Request(
            endpoint.url, exchange.body or None, endpoint.headers, method=exchange.method
        )
        with guard.exempt():
            response: HTTPResponse = opener.open(call, timeout=_TIMEOUT)
    except ValueError:  # its message would quote the key
        raise Unexpected(f"The URL or the key for {endpoint.host} is not valid in HTTP.") from None
    return response


def _head(exchange: Exchange, response: HTTPResponse, status: int, length: int | None) -> bytes:
    extra = "".join(
        f"{name}: {value}\r\n" for name in _RELAYED if (value := response.headers[name])
    )
    kind = response.headers.get("content-type", "application/json")
    return exchange.head(status, kind, length, extra.encode("latin-1"))


def _pieces(response: HTTPResponse) -> Iterator[bytes]:
    while data := response.read1(2**16):  # readline() would take a cut stream for a whole one
        yield data
