"""Which compiled code may read an environment variable? That which has its name among its bytes."""

import mmap
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress

_THE_C_LIBRARY = ("libc.so", "libc-", "ld-", "libpython", "libSystem")
_UNMISTAKABLE = 8  # letters; a shorter name may be the tail of another by chance


def readers_of_variables(names: set[str], binaries: dict[str, str]) -> dict[str, str]:
    """By package ("" for a library of the system): one of the names that it has.

    Those that the C library knows, such as HOME, describe the machine and are left out.
    """
    basic = [path for path in binaries if os.path.basename(path).startswith(_THE_C_LIBRARY)]
    names = names.difference(*(_names_in(path, names) for path in basic))
    readers = {}
    for path, package in binaries.items() if names else ():
        if package not in readers and path not in basic:
            for name in _names_in(path, sorted(names)):
                readers[package] = name
                break
    return readers


def _names_in(path: str, names: Collection[str]) -> Iterator[str]:
    places = (os.path.join(folder, path) for folder in sys.path)
    with suppress(OSError, ValueError, StopIteration):
        with open(next(filter(os.path.isfile, places)), "rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        with content:
            found = [name for name in names if _has(content, os.fsencode(name))]
        yield from found


def _has(content: mmap.mmap, name: bytes) -> bool:
    """The linker keeps a string only once where it is the tail of a longer one."""
    start = b"" if len(name) >= _UNMISTAKABLE else b"\0"
    return content.find(start + name + b"\0", 0) >= 0
