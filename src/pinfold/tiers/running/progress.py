"""Tell the user how a run is going: one moving line on a terminal, brief plain lines elsewhere."""

import os
import sys
import time
from contextlib import suppress

from pinfold.core.durations import format_duration
from pinfold.tiers.plugins.events import Events
from pinfold.tiers.running.timings import Timings

_HEARTBEAT = 60.0  # seconds between plain lines about the same thing


class Progress:
    def __init__(self, *, moving: bool) -> None:
        self.moving = moving and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        self._shown = False
        self._subject: object = None
        self._spoken = 0.0

    def say(self, text: str) -> None:
        self._write(f"{text}\n")
        self._spoken = time.monotonic()

    def due(self, subject: object = None) -> bool:
        """Whether `status` would show anything. A new `subject` is always worth a line."""
        fresh = subject is not None and subject != self._subject
        self._subject = subject
        return self.moving or fresh or time.monotonic() - self._spoken >= _HEARTBEAT

    def status(self, text: str) -> None:
        if not self.moving:
            return self.say(text)
        with suppress(OSError):
            self._write(text[: (os.get_terminal_size().columns or 80) - 1])
        self._shown = True
        return None

    def _write(self, text: str) -> None:
        encoding = sys.stdout.encoding or "utf-8"
        # A reader that went away (`| head`, a closed terminal) must not cost the exit code.
        try:
            sys.stdout.write("\r\x1b[K" * self._shown)
            sys.stdout.write(text.encode(encoding, "replace").decode(encoding))
            sys.stdout.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        self._shown = False


def running(
    events: Events, timings: Timings, elapsed: float, usual: float | None, workers: int
) -> str:
    """Such as `[#####-----] 120/400, 1 failed, 12s, about 30s left`."""
    waiting = events.not_run
    left = None if usual is None else usual - elapsed
    if any(test in timings.tests for test in waiting):
        left = timings.work(waiting) / min(workers, len(waiting))
    parts = []
    if total := len(events.collected):
        filled = 20 * (total - len(waiting)) // total
        parts.append(f"[{'#' * filled:-<20}] {total - len(waiting):,}/{total:,}")
    if failed := sum(case.bad for case in events.cases.values()):
        parts.append(f"{failed:,} failed")
    parts.append(format_duration(elapsed))
    if left is not None and left > 0:
        parts.append(f"about {format_duration(left)} left")
    return ", ".join(parts)
