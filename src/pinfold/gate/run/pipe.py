"""Batches on their way from pytest to the keeper. The tests never wait for the keeper."""

import os
from collections.abc import Iterator
from contextlib import suppress
from os import set_blocking, write

from pinfold.gate.run.messages import Batch, decode_batch, encode

_ROOM = 2**20


def make_pipe() -> tuple[int, int]:
    reader, writer = os.pipe()
    with suppress(AttributeError, OSError):  # Linux alone lets a pipe grow
        import fcntl

        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, _ROOM)
    return reader, writer


class Sender:
    """Raises OSError once nobody listens."""

    def __init__(self, writer: int) -> None:
        self._writer, self._waiting = writer, bytearray()
        set_blocking(writer, False)

    def send(self, batch: Batch) -> None:
        data = encode(batch)
        self._waiting += len(data).to_bytes(8, "little") + data
        urgent = batch.exit_code is not None or batch.interrupted or batch.asks
        if wait := urgent or len(self._waiting) > 64 * _ROOM:
            set_blocking(self._writer, True)
        with suppress(BlockingIOError):
            while self._waiting:
                del self._waiting[: write(self._writer, self._waiting)]
        if wait:
            set_blocking(self._writer, False)

    def close(self) -> None:
        with suppress(OSError):
            os.close(self._writer)
        self._writer = -1


class Receiver:
    """Is asked now and then. A reader that waited would be woken, at the tests' cost, by each."""

    def __init__(self, reader: int) -> None:
        self._reader, self._unread = reader, bytearray()
        set_blocking(reader, False)

    def batches(self) -> Iterator[Batch]:
        with suppress(BlockingIOError):
            while data := os.read(self._reader, _ROOM):
                self._unread += data
        unread = self._unread
        while len(unread) >= (end := 8 + int.from_bytes(unread[:8], "little")):
            batch = decode_batch(unread[8:end])
            del unread[:end]
            yield batch
