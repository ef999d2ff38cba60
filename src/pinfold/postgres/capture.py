"""See the exact text that a raw SQL writer binds as jsonb, from between it and the server."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pinfold.core.errors import BadInput
from pinfold.postgres.database import Database, shell_overrides
from pinfold.postgres.wire import Reader

_ENCRYPTION_REQUESTS = ((80877103).to_bytes(4), (80877104).to_bytes(4))  # TLS and GSSAPI
_MAX_MESSAGE = 2**30  # the server's own limit


class Capture(Database):
    """The same database, reached through the relay. `texts` grows as statements are sent."""

    texts: list[str | None]

    @property
    def text(self) -> str:
        """The one text that was bound."""
        __tracebackhide__ = True
        if len(self.texts) != 1 or self.texts[0] is None:
            raise AssertionError(f"Expected one jsonb text, but these were bound: {self.texts}")
        return self.texts[0]


@contextmanager
def capture_jsonb(database: Database) -> Iterator[Capture]:
    """Give the writer the capture's `.url` or `.connect()`. Capturing nothing is a failure."""
    __tracebackhide__ = True
    with database.connect() as probe:  # libpq knows the defaults, and which of several hosts is up
        info = probe.info
        if info.get_parameters().get("sslmode", "").startswith(("require", "verify")):
            raise BadInput("capture_jsonb cannot read a connection that must use TLS.")
        address = info.hostaddr or info.host, info.port
        login = {"user": info.user} | ({"password": info.password} if info.password else {})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        place = {"host": "127.0.0.1", "port": str(port)}
        capture = Capture(database.name, login | place | shell_overrides())
        capture.texts = []
        relay = _Relay(listener, address, capture.texts)
        try:
            yield capture
        finally:
            relay.close()
    if not capture.texts:
        raise AssertionError(
            "Nothing was bound as jsonb. Does the writer connect to the capture's URL, and cast "
            "its parameter with ::jsonb?"
        )


class _Relay:
    def __init__(
        self, listener: socket.socket, address: tuple[str, int], texts: list[str | None]
    ) -> None:
        self._listener = listener
        self._address = address
        self._texts = texts
        self._clients: list[socket.socket] = []
        self._closed = False
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        self._closed = True
        socket.create_connection(self._listener.getsockname()).close()  # wakes the acceptor
        self._acceptor.join()
        for client in self._clients:
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        while True:
            client, _ = self._listener.accept()
            if self._closed:
                return client.close()
            self._clients.append(client)
            threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _connect(self) -> socket.socket:
        host, port = self._address
        if not host.startswith("/"):
            server = socket.create_connection((host, port))
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return server
        server = socket.socket(socket.AF_UNIX)
        server.connect(os.path.join(host, f".s.PGSQL.{port}"))
        return server

    def _serve(self, client: socket.socket) -> None:
        with suppress(OSError, ValueError), client, self._connect() as server:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answers = threading.Thread(target=_copy, args=(server, client), daemon=True)
            answers.start()
            try:
                self._forward(client, server)
            finally:
                server.shutdown(socket.SHUT_WR)
                answers.join()

    def _forward(self, client: socket.socket, server: socket.socket) -> None:
        reader = Reader()
        started = False
        with client.makefile("rb") as stream:
            while head := stream.read(5 if started else 4):  # the first message has no kind
                size = int.from_bytes(head[-4:])
                if not 4 <= size <= _MAX_MESSAGE:
                    return
                body = stream.read(size - 4)
                if not started and body in _ENCRYPTION_REQUESTS:
                    client.sendall(b"N")
                    continue
                started = True
                self._texts += reader.texts(head[:-4], body)
                server.sendall(head + body)


def _copy(server: socket.socket, client: socket.socket) -> None:
    with suppress(OSError):
        while data := server.recv(65536):
            client.sendall(data)
    with suppress(OSError):
        client.shutdown(socket.SHUT_RDWR)
