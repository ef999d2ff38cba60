"""A line that counts finished attempts, on a terminal only."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TextIO

from pinfold.core.durations import format_duration

Progress = Callable[[int, int], None]


@contextmanager
def terminal_progress(name: str) -> Iterator[Progress | None]:
    with ExitStack() as stack:
        if (terminal := _terminal(stack)) is None:
            yield None
            return
        began = shown = time.monotonic()
        seen = 0

        def show(done: int, total: int) -> None:
            nonlocal shown, seen
            seen += 1
            if (now := time.monotonic()) - shown > 0.2:
                shown = now
                left = format_duration((now - began) / seen * (total - done))
                # Save and restore the cursor, to share the line with pytest's dots.
                terminal.write(f"\x1b7\x1b[K {name[:30]} {done}/{total}, about {left} left\x1b8")
                terminal.flush()

        try:
            yield show
        finally:
            terminal.write("\x1b[K")
            terminal.flush()


def _terminal(stack: ExitStack) -> TextIO | None:
    if "PYTEST_XDIST_WORKER" in os.environ or os.environ.get("TERM") == "dumb":
        return None
    if sys.stderr.isatty():
        return sys.stderr
    if "PYTEST_CURRENT_TEST" in os.environ:  # pytest holds the streams, but not the terminal
        with suppress(OSError):
            terminal = stack.enter_context(open("/dev/tty", "w"))  # noqa: SIM115
            if os.tcgetpgrp(terminal.fileno()) == os.getpgrp():
                return terminal
    return None
