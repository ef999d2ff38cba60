"""HTTP/1.1 on loopback, with a thread for each connection so that a held reply blocks no other."""

import _socket
import _thread
import socket
import threading
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from http import HTTPStatus

import httptools

from pinfold.model.calls import Headers
from pinfold.model.native import start_thread

BODY_LIMIT = 32 * 2**20
HEAD_LIMIT = 64 * 2**10
_TOO_LARGE = "The request is over the limit of 32 MiB for its body or 64 KiB for its headers."
_SPARE_THREADS = 4
_PHRASES = {status.value: status.phrase.encode() for status in HTTPStatus}


class Exchange:
    """One request, and the means to answer it. `flaw` is set if the request is unreadable."""

    def __init__(self, connection: _socket.socket) -> None:
        self.connection = connection
        self.method = ""
        self.target = ""
        self.headers = Headers()
        self.body = b""
        self.flaw: tuple[int, str] | None = None
        self.keep_alive = False

    def head(self, status: int, kind: str, length: int | None, extra: bytes = b"") -> bytes:
        """Without a length the body is chunked, so that a client can tell a cut from an end."""
        if length is None:
            framing = b"transfer-encoding: chunked\r\n"
        else:
            framing = b"content-length: %d\r\n" % length
        return b"HTTP/1.1 %d %b\r\ncontent-type: %b\r\n%b%b%b\r\n" % (
            status,
            _PHRASES.get(status, b"Error"),
            kind.encode(),
            framing,
            b"" if self.keep_alive else b"connection: close\r\n",
            extra,
        )

    def send(self, data: bytes) -> bool:
        """False if the client has gone."""
        try:
            self.connection.sendall(data)
        except OSError:
            self.keep_alive = False
            return False
        return True

    def hung_up(self) -> bool:
        self.connection.setblocking(False)
        try:
            return not self.connection.recv(1, socket.MSG_PEEK)
        except BlockingIOError:
            return False
        except OSError:
            return True
        finally:
            self.connection.setblocking(True)


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data) if data else b""


LAST_CHUNK = b"0\r\n\r\n"


class _Reader:
    """Reads the requests of one connection. httptools calls the `on_` methods."""

    def __init__(self, connection: _socket.socket) -> None:
        self._connection = connection
        self._parser = httptools.HttpRequestParser(self)
        self._ready: deque[Exchange] = deque()
        self._reset()

    def _reset(self) -> None:
        self._exchange = Exchange(self._connection)
        self._parts: list[bytes] = []
        self._received = 0
        self._limit = HEAD_LIMIT

    def on_url(self, url: bytes) -> None:
        self._exchange.target += url.decode("latin-1")

    def on_header(self, name: bytes, value: bytes) -> None:
        self._exchange.headers[name.decode("latin-1").lower()] = value.decode("latin-1")

    def on_headers_complete(self) -> None:
        self._exchange.method = self._parser.get_method().decode()
        self._limit += BODY_LIMIT
        if int(self._exchange.headers.get("content-length", 0)) > BODY_LIMIT:
            self._limit = 0
        elif self._exchange.headers.get("expect", "").lower() == "100-continue":
            self._exchange.send(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, part: bytes) -> None:
        self._parts.append(part)

    def on_message_complete(self) -> None:
        exchange = self._exchange
        exchange.body = b"".join(self._parts)
        exchange.keep_alive = self._parser.should_keep_alive() and _may_reuse(exchange.headers)
        self._ready.append(exchange)
        self._reset()

    def next(self) -> Exchange | None:
        while not self._ready:
            if not (data := self._connection.recv(2**16)):
                # A client may be cancelled between its headers and its body. That is no call.
                return self._flawed(400, "The request body ends early.") if self._parts else None
            self._received += len(data)
            try:
                self._feed(data)
            except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
                return self._flawed(400, f"The request is not HTTP/1.1: {error}.")
            if self._received > self._limit:
                return self._flawed(413, _TOO_LARGE)
        return self._ready.popleft()

    def _feed(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            # Java and curl offer HTTP/2, and the parser stops before the body. Decline the offer.
            asked = self._ready.pop()
            fields = [
                f"{name}: {value}"
                for name, value in asked.headers.items()
                if name not in ("upgrade", "expect")
            ]
            head = "\r\n".join([f"{asked.method} {asked.target} HTTP/1.1", *fields, "\r\n"])
            self._parser = httptools.HttpRequestParser(self)
            self._parser.feed_data(head.encode("latin-1") + data[upgrade.args[0] :])

    def _flawed(self, status: int, why: str) -> Exchange:
        self._exchange.flaw = status, why
        return self._exchange


def _may_reuse(headers: Headers) -> bool:
    """Only for clients that are known not to tie a connection to an event loop.

    An async client that is shared between tests would find its pooled connection bound to a loop
    that has closed. The async libraries all name themselves, and the SDKs say which kind they are.
    """
    return headers.get("x-stainless-async") == "false" or "user-agent" not in headers


class Listener:
    def __init__(self, handle: Callable[[Exchange], None], port: int = 0) -> None:
        self._handle = handle
        # Bare sockets and locks throughout: gevent's belong to the thread that made them.
        listening = socket.create_server(("127.0.0.1", port), backlog=4096)
        self._socket = _socket.socket(fileno=listening.detach())
        self._socket.setblocking(True)
        self.port: int = self._socket.getsockname()[1]
        self._lock = _thread.RLock()
        self._open: set[_socket.socket] = set()
        self._waiting = 0
        self._closed = False
        self._add_thread()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for connection in self._open:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
        with suppress(OSError):  # Linux wakes accept() on shutdown, the others on close
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _add_thread(self) -> None:
        self._waiting += 1
        start_thread(self._work)

    def _work(self) -> None:
        # Threads accept for themselves and are reused: no hand-over, and rarely a thread's start.
        while not self._closed:
            try:
                descriptor, _ = self._socket._accept()  # type: ignore[attr-defined]
            except OSError:
                threading.Event().wait(0.01)  # closed, or out of descriptors for now
                continue
            connection = _socket.socket(fileno=descriptor)
            with self._lock:
                self._open.add(connection)
                self._waiting -= 1
                if not self._waiting:
                    self._add_thread()
            with closing(connection):
                with suppress(OSError):
                    self._converse(connection)
                with self._lock:
                    self._open.discard(connection)
                    if self._waiting >= _SPARE_THREADS:
                        return
                    self._waiting += 1

    def _converse(self, connection: _socket.socket) -> None:
        connection.settimeout(None)  # whatever default the application has set
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        reader = _Reader(connection)
        while exchange := reader.next():
            self._handle(exchange)
            if not exchange.keep_alive:
                # A forked child may hold a copy of the socket; only shutdown ends it for all.
                connection.shutdown(socket.SHUT_WR)
                if exchange.flaw:  # closing on unread data would reset, and lose our answer
                    connection.settimeout(5)
                    while connection.recv(2**20):
                        pass
                return
