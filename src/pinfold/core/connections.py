"""Show each name look-up and connection to a watcher, in this process and its Python children.

`pinfold.pth` imports this module in every child of a guarded run, so it imports almost nothing.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Watcher = Callable[[Any, Any, Any], None]

GUARD_VARIABLE = "PINFOLD_GUARD"  # the port on which the test run judges its children's calls
GUARD_PATH = "/pinfold/guard"

# Each takes a host, a port, and the socket if it is a connection. Only the newest is asked.
watchers: "list[Watcher]" = []
# Variables that a child must get even in a sandbox, or it could reach a paid provider.
handed_down: list[str] = []

# Every event loop raises this as it starts. Python's versions spell it differently.
_LOOP_STARTS = ("sys.set_asyncgen_hook_firstiter", "sys.set_asyncgen_hooks_firstiter")
_LOOK_UPS = ("socket.getaddrinfo", "socket.gethostbyname")
_EVENTS = frozenset({"socket.connect", *_LOOK_UPS, *_LOOP_STARTS})
_hooked = False


def watch(watcher: "Watcher") -> None:
    global _hooked
    watchers.append(watcher)
    if not _hooked:
        _hooked = True
        sys.addaudithook(_audit)


def _audit(event: str, arguments: "tuple[Any, ...]") -> None:
    if event not in _EVENTS or not watchers:
        return
    if event in _LOOP_STARTS:
        _watch_uvloop()
    elif event in _LOOK_UPS:
        port = arguments[1] if len(arguments) > 1 else None
        watchers[-1](arguments[0], port, None)
    elif isinstance(address := arguments[1], tuple) and isinstance(address[0], str | bytes):
        watchers[-1](address[0], address[1], arguments[0])


def _watch_uvloop() -> None:
    """uvloop connects in C and raises no audit event, so two of its public methods are wrapped."""
    loop_class = getattr(sys.modules.get("uvloop"), "Loop", None)
    if loop_class is None or "create_connection" in vars(loop_class):
        return
    look_up = loop_class.getaddrinfo
    connect = loop_class.create_connection

    async def getaddrinfo(loop: "Any", host: "Any", port: "Any", **options: "Any") -> "Any":
        sys.audit("socket.getaddrinfo", host, port, 0, 0, 0)
        return await look_up(loop, host, port, **options)

    async def create_connection(
        loop: "Any", protocol_factory: "Any", host: "Any" = None, port: "Any" = None, **rest: "Any"
    ) -> "Any":
        if host is not None:
            sys.audit("socket.getaddrinfo", host, port, 0, 0, 0)
        return await connect(loop, protocol_factory, host, port, **rest)

    loop_class.getaddrinfo = getaddrinfo
    loop_class.create_connection = create_connection


def guard_child() -> None:
    """Called by `pinfold.pth`. The test run decides, so a swallowed error still fails its test."""
    guard_port = os.environ[GUARD_VARIABLE]
    if watchers or not guard_port.isdigit():  # `site` reads the file twice in a virtual environment
        return

    def ask_the_run(host: "Any", port: "Any", client: "Any") -> None:
        if host is None or (host == "127.0.0.1" and str(port) == guard_port):
            return
        if problem := _judgement(int(guard_port), os.fsdecode(host), port, client is None):
            from pinfold.core.errors import CheckFailed

            raise CheckFailed(problem, code="real_call")

    watch(ask_the_run)


def _judgement(guard_port: int, host: str, port: object, is_look_up: bool) -> str:
    """Why the run forbids the address, or nothing. A bare socket, which no HTTP mock intercepts."""
    import _socket
    import json

    body = json.dumps([host, str(port), is_look_up])
    head = f"POST {GUARD_PATH} HTTP/1.1\r\nconnection: close\r\ncontent-length: {len(body)}"
    connection = _socket.socket()
    answer = b""
    try:
        connection.settimeout(30)
        connection.connect(("127.0.0.1", guard_port))
        connection.sendall(f"{head}\r\n\r\n{body}".encode())
        while received := connection.recv(2**16):
            answer += received
    except TimeoutError:
        return f"The test run did not say whether {host} may be called."
    except OSError:
        return ""  # the run is over, and this process has outlived it
    finally:
        connection.close()
    if not answer.startswith(b"HTTP/1.1 403"):
        return ""
    return answer.partition(b"\r\n\r\n")[2].decode()
