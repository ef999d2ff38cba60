"""Gather what an application logs, warns of or prints while a turn runs."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

_USUAL = {*vars(logging.LogRecord("", 0, "", 0, "", (), None)), "message"}


@contextmanager
def gathering_logs() -> Iterator[io.StringIO]:
    """The text is complete once the block has ended."""
    gathered = io.StringIO()
    with ExitStack() as stack:
        for stream in (sys.stdout, sys.stderr):
            stack.enter_context(_captured_by_pytest(stream, gathered))
        stack.enter_context(redirect_stdout(_Tee(sys.stdout, gathered)))
        stack.enter_context(redirect_stderr(_Tee(sys.stderr, gathered)))
        stack.enter_context(_logged(gathered))
        stack.enter_context(_warned(gathered))
        yield gathered


class _Tee:
    def __init__(self, stream: TextIO, copy: TextIO) -> None:
        self._stream = stream
        self._copy = copy

    def write(self, text: str) -> int:
        self._copy.write(text)
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def _captured_by_pytest(stream: TextIO, gathered: TextIO) -> Iterator[None]:
    """pytest's capture file also gets what goes round `sys.stdout`: a logger that took hold of the
    stream at import, or a child process."""
    start = None
    with suppress(OSError, ValueError, AttributeError):
        start = os.fstat(stream.fileno()).st_size
    yield
    if start is not None:
        with suppress(OSError, ValueError, AttributeError):  # not a file, or Windows
            stream.flush()
            added = os.fstat(stream.fileno()).st_size - start
            if added > 0:
                gathered.write(os.pread(stream.fileno(), added, start).decode(errors="replace"))


@contextmanager
def _warned(gathered: TextIO) -> Iterator[None]:
    """Under pytest, a warning is kept for the summary and reaches no stream."""
    show = warnings.showwarning

    def note(message: Warning | str, *details: Any, **more: Any) -> None:
        gathered.write(f"{message}\n")
        show(message, *details, **more)

    warnings.showwarning = note
    try:
        yield
    finally:
        warnings.showwarning = show


@contextmanager
def _logged(gathered: TextIO) -> Iterator[None]:
    """Every level counts, since the test's level need not be the one in production."""
    records: list[logging.LogRecord] = []
    make_record = logging.getLogRecordFactory()
    root = logging.getLogger()
    level = root.level

    def keep(*arguments: Any, **options: Any) -> logging.LogRecord:
        records.append(record := make_record(*arguments, **options))
        return record

    logging.setLogRecordFactory(keep)
    root.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        root.setLevel(level)
        logging.setLogRecordFactory(make_record)
    for record in records:
        with suppress(Exception):  # `logging` itself survives a message that cannot be formatted
            gathered.writelines(f"{line}\n" for line in _as_written(record))


def _as_written(record: logging.LogRecord) -> Iterator[str]:
    """Through the application's own filters and formatters, which may redact it."""
    origin = logging.getLogger(record.name)
    accepted = _filtered(origin, record)
    if accepted is None:
        return
    record = accepted
    logger: logging.Logger | None = origin
    handlers: list[logging.Handler] = []
    while logger:
        handlers += filter(_is_the_applications, logger.handlers)
        logger = logger.parent if logger.propagate else None
    if not handlers:  # any handler that production adds would get all of it, `extra` included
        yield logging.Formatter().format(record)
        yield from (str(value) for name, value in vars(record).items() if name not in _USUAL)
    for handler in handlers:
        if passed := _filtered(handler, record):
            yield handler.format(passed)


def _filtered(filterer: logging.Filterer, record: logging.LogRecord) -> logging.LogRecord | None:
    verdict: object = filterer.filter(record)  # since Python 3.12 it may be a changed copy
    if isinstance(verdict, logging.LogRecord):
        return verdict
    return record if verdict else None


def _is_the_applications(handler: logging.Handler) -> bool:
    is_pytests = type(handler).__module__.startswith("_pytest")
    return not is_pytests and not isinstance(handler, logging.NullHandler)
