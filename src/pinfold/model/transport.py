"""HTTP/1.1 on loopback, with a thread for each connection so that a held reply blocks no other."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus

import h11

from pinfold.model.calls import Headers

BODY_LIMIT = 32 * 2**20
HEAD_LIMIT = 64 * 2**10
_SPARE_THREADS = 4
_PHRASES = {status.value: status.phrase.encode() for status in HTTPStatus}


class Exchange:
    """One request, and the means to answer it. `flaw` is set if the request is unreadable."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.method = ""
        self.target = ""
        self.headers = Headers()
        self.body = b""
        self.flaw: tuple[int, str] | None = None
        self.keep_alive = False

    def head(self, status: int, kind: str, length: int | None, extra: bytes = b"") -> bytes:
        """Without a length the body is chunked, so that a client can tell a cut from an end."""
        return b"HTTP/1.1 %d %b\r\ncontent-type: %b\r\n%b%b%b\r\n" % (
            status,
            _PHRASES.get(status, b"Error"),
            kind.encode(),
            b"transfer-encoding: chunked\r\n"
            if length is None
            else b"content-length: %d\r\n" % length,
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


def _read(connection: socket.socket) -> Exchange | None:
    exchange, parser = Exchange(connection), h11.Connection(h11.SERVER, HEAD_LIMIT)
    parts: list[bytes | bytearray] = []
    size = 0
    try:
        while True:
            event = parser.next_event()
            if event is h11.NEED_DATA:
                if parser.they_are_waiting_for_100_continue and not parts:
                    exchange.send(b"HTTP/1.1 100 Continue\r\n\r\n")
                if not (data := connection.recv(2**16)):
                    return None
                parser.receive_data(data)
            elif isinstance(event, h11.Request):
                exchange.method, exchange.target = event.method.decode(), event.target.decode()
                exchange.headers.update((n.decode(), v.decode("latin-1")) for n, v in event.headers)
            elif isinstance(event, h11.Data):
                parts.append(event.data)
                if (size := size + len(event.data)) > BODY_LIMIT:
                    exchange.flaw = 413, "The request is larger than the limit of 32 MiB."
                    return exchange
            else:
                exchange.body = b"".join(parts)
                return exchange
    except h11.RemoteProtocolError:
        exchange.flaw = 400, "The request is not valid HTTP."
        return exchange


class Listener:
    def __init__(self, handle: Callable[[Exchange], None], port: int = 0) -> None:
        self._handle = handle
        self._socket = socket.create_server(("127.0.0.1", port), backlog=4096)
        self.port: int = self._socket.getsockname()[1]
        self._lock = threading.Lock()
        self._open: set[socket.socket] = set()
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
        threading.Thread(target=self._work, name="pinfold-model", daemon=True).start()

    def _work(self) -> None:
        # Threads accept for themselves and are reused: no hand-over, and rarely a thread's start.
        while not self._closed:
            try:
                connection, _ = self._socket.accept()
            except OSError:
                threading.Event().wait(0.01)  # closed, or out of descriptors for now
                continue
            with self._lock:
                self._open.add(connection)
                self._waiting -= 1
                if not self._waiting:
                    self._add_thread()
            with connection:
                with suppress(OSError):
                    self._converse(connection)
                with self._lock:
                    self._open.discard(connection)
                    if self._waiting >= _SPARE_THREADS:
                        return
                    self._waiting += 1

    def _converse(self, connection: socket.socket) -> None:
        connection.settimeout(None)  # whatever default the application has set
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while exchange := _read(connection):
            self._handle(exchange)
            if not exchange.keep_alive:
                # A forked child may hold a copy of the socket; only shutdown ends it for all.
                connection.shutdown(socket.SHUT_WR)
                if exchange.flaw:  # closing on unread data would reset, and lose our answer
                    connection.settimeout(5)
                    while connection.recv(2**20):
                        pass
                return
