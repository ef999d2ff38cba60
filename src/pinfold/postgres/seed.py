"""Keep what initdb made, as one file in the user's cache: unpacking it is much quicker.

It is taken before the cluster has a password or any data. Whatever is wrong with it, initdb runs.
"""

import hashlib
import marshal
import os
import shutil
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pinfold.core.files import write_atomically

_VERSION = 1


def place(binaries: str) -> Path:
    """One file per install, which an upgrade of that install replaces."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(
        cache, "pinfold", f"initdb-{hashlib.sha256(os.fsencode(binaries)).hexdigest()[:16]}"
    )


@contextmanager
def saving(binaries: str, data: Path) -> Iterator[None]:
    """Reads `data` at once, and writes the file while the block runs."""
    members: list[tuple[str, int, bytes | None]] = []
    for parent, folders, names in os.walk(data):
        inside = os.path.relpath(parent, data)
        members += [(f"{inside}/{name}", 0, None) for name in folders]
        for name in names:
            with open(f"{parent}/{name}", "rb", buffering=0) as file:
                content = file.readall()
            members.append((f"{inside}/{name}", len(content), content))

    def write() -> None:
        body = marshal.dumps([(n, size, raw and raw.rstrip(b"\0")) for n, size, raw in members], 4)
        members.clear()
        with suppress(OSError):
            write_atomically(place(binaries), _header(binaries, body) + body)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        writer.join()


def restore(binaries: str, data: Path, user: int, group: int) -> bool:
    try:
        with place(binaries).open("rb") as file:
            if os.fstat(file.fileno()).st_uid != os.geteuid():
                return False
            header = file.readline()
            body = file.read()
        if header != _header(binaries, body):
            return False
        for name, size, content in [("", 0, None), *marshal.loads(body)]:
            path = f"{data}/{name}"
            if content is None:
                os.mkdir(path, 0o700)
            else:
                with open(path, "xb") as out:
                    out.write(content)
                    out.truncate(size)
            os.chown(path, user, group)
    except OSError:
        shutil.rmtree(data, ignore_errors=True)
        return False
    return True


def _header(binaries: str, body: bytes) -> bytes:
    """Says what made the body, and that it is whole."""
    programs = [os.stat(os.path.join(binaries, name)) for name in ("initdb", "postgres")]
    builds = [(status.st_size, status.st_mtime_ns) for status in programs]
    return f"{_VERSION} {os.uname().release} {builds} {zlib.crc32(body)}\n".encode()
