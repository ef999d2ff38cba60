"""Follow what `reporter` writes from inside a tier's pytest."""

import json
from collections import Counter
from typing import Any, BinaryIO

EVENTS = "PINFOLD_EVENTS"  # the file to write
PROBE = "PINFOLD_PROBE"  # this many cores are free: ask for workers if the selection is worth them

# The file, where it was opened before pytest started: the gate would take it for a dependency.
opened: list[BinaryIO] = []


class Case:
    __slots__ = ("message", "outcome", "properties", "seconds", "text")

    def __init__(self, outcome: str, message: str = "", text: str = "") -> None:
        self.outcome = outcome  # passed, failed, error, skipped or xfailed
        self.message = message
        self.text = text
        self.seconds = 0.0
        self.properties: list[list[object]] = []

    @property
    def bad(self) -> bool:
        return self.outcome in ("failed", "error")


class Events:
    def __init__(self, path: str) -> None:
        self.path = path
        self.collected: list[str] = []
        self.collected_at: float | None = None
        self.cases: dict[str, Case] = {}
        self.running: dict[str, None] = {}
        self.workers = 0  # what a probe asked for
        self.finished = False
        self._offset = 0

    def read(self) -> None:
        """Take in the lines that have been completed since the last call."""
        try:
            with open(self.path, "rb") as file:
                file.seek(self._offset)
                lines = file.read().rpartition(b"\n")[0]
        except FileNotFoundError:
            return
        if lines:
            self._offset += len(lines) + 1
            for event in json.loads(b"[%b]" % lines.replace(b"\n", b",")):
                self._take(event)

    def _take(self, event: list[Any]) -> None:
        match event:
            case ["start", test]:
                self.running[test] = None
            case ["done", test, outcome, seconds, reason, properties]:
                if test not in self.cases:  # a failure is never overwritten
                    self.cases[test] = Case(outcome, reason)
                self.cases[test].seconds = seconds
                self.cases[test].properties = properties
                self.running.pop(test, None)
            case ["problem", test, outcome, message, text]:
                if test in self.cases and self.cases[test].bad:
                    self.cases[test].text += f"\n\n{text}"
                else:
                    self.cases[test] = Case(outcome, message, text)
            case ["collected", tests, at]:
                self.collected = tests
                self.collected_at = self.collected_at or at
            case ["workers", workers]:
                self.workers = workers
            case ["finished"]:
                self.finished = True

    def blame_running(self, why: str) -> None:
        """The tests that were under way when the process died did not merely miss their turn."""
        for test in self.running:
            self.cases.setdefault(test, Case("error", why))

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(case.outcome for case in self.cases.values()))

    @property
    def not_run(self) -> list[str]:
        return [test for test in self.collected if test not in self.cases]
