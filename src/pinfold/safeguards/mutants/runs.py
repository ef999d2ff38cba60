"""What one run of tests came to, read from the watcher's events."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field


@dataclass
class RunResult:
    exit_code: int
    timed_out: bool
    output: str = ""
    finished: bool = False
    started: list[str] = field(default_factory=list)
    passed: dict[str, float] = field(default_factory=dict)  # with their seconds
    failed: dict[str, str] = field(default_factory=dict)  # with their messages
    by_rule: set[str] = field(default_factory=set)  # of those, the ones that a tree rule failed
    callers: dict[tuple[str, str], list[str]] = field(default_factory=dict)  # by file and function
    broken: str | None = None
    original: str | None = None  # a file of the user's tree that was imported in the copy's place

    @property
    def green(self) -> bool:
        ended_well = self.finished and self.exit_code == 0 and not self.timed_out
        return ended_well and bool(self.passed) and not self.failed and not self.broken

    def read(self, lines: Iterable[bytes]) -> "RunResult":
        for line in lines:
            with suppress(ValueError):  # a line that a kill cut short
                match json.loads(line):
                    case ["start", test]:
                        self.started.append(test)
                    case ["passed", test, seconds]:
                        self.passed[test] = seconds
                    case ["failed", test, message]:
                        self.failed.setdefault(test, message)
                    case ["rule", test]:
                        self.by_rule.add(test)
                    case ["called", file, function, test]:
                        self.callers.setdefault((file, function), []).append(test)
                    case ["broken", why]:
                        self.broken = self.broken or why
                    case ["original", file]:
                        self.original = file
                    case ["finished"]:
                        self.finished = True
        return self

    @property
    def last_words(self) -> str:
        lines = [line for line in self.output.splitlines() if line.strip()]
        return lines[-1].removeprefix("E   ")[:300] if lines else f"exit status {self.exit_code}"
