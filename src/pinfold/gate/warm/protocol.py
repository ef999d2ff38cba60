"""Where a warm parent listens, and what is said to it. One request is made per connection."""

import os
import pickle
import socket
import stat
import sys
from hashlib import blake2b
from typing import Any

RUN, DESCRIBE, STOP = "run", "describe", "stop"


def folder() -> str:
    """Raises OSError unless it is ours alone: whoever reaches a parent runs code as its owner."""
    place = f"{os.environ.get('PINFOLD_WARM_DIR') or '/tmp'}/pinfold-warm-{os.getuid()}"
    try:
        os.mkdir(place, 0o700)
    except FileExistsError:
        status = os.lstat(place)
        if status.st_uid != os.getuid() or status.st_mode != stat.S_IFDIR | 0o700:
            raise PermissionError(f"{place} is not a private folder") from None
    return place


def address_of(project: str) -> str:
    """One parent for each project folder and Python environment."""
    name = blake2b(os.fsencode(f"{project}\0{sys.executable}"), digest_size=8).hexdigest()
    return f"{folder()}/{name}.sock"


def connect(address: str, patience: float) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(patience)
        connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection


def tell(connection: socket.socket, message: object, descriptors: tuple[int, ...] = ()) -> None:
    data = pickle.dumps(message)
    socket.send_fds(connection, [len(data).to_bytes(8, "little")], descriptors)
    connection.sendall(data)


def hear(connection: socket.socket) -> tuple[Any, list[int]]:
    """Raises OSError if the other side has gone."""
    head, descriptors, _, _ = socket.recv_fds(connection, 8, 4)
    size, data = int.from_bytes(head, "little"), bytearray()
    while len(data) < size and (more := connection.recv(size - len(data))):
        data += more
    if not size or len(data) < size:
        for descriptor in descriptors:
            os.close(descriptor)
        raise ConnectionResetError("the other side has gone")
    return pickle.loads(data), descriptors
