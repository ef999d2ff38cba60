"""Serve an ASGI application on loopback, lifespan included."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import uvicorn

from pinfold.core.errors import BadInput


@contextmanager
def served(app: Any, timeout: float) -> Iterator[str]:
    """The application's address, for as long as it runs."""
    config = uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)

    def run(listener: socket.socket) -> None:
        with suppress(SystemExit):  # uvicorn's answer to a failed start, which is reported below
            server.run([listener])

    # Naming the protocol makes asyncio set TCP_NODELAY, which saves 40 ms a request.
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=run, args=[listener], name="pinfold-asgi", daemon=True)
        thread.start()
        try:
            deadline = time.monotonic() + timeout
            while not server.started:
                thread.join(0.002)
                if not thread.is_alive() or time.monotonic() > deadline:
                    raise BadInput(
                        "The ASGI application did not start; the captured log has its error. "
                        "An application made by the MCP SDK starts only once: make one per test."
                    )
            yield address
        finally:
            server.should_exit = True
            thread.join(timeout)
