"""What became of a tier. Only a run that finished, and proved something, has passed."""

import signal
from enum import IntEnum
from typing import TYPE_CHECKING, Literal

import msgspec

from pinfold.tiers.plugins.events import Events

if TYPE_CHECKING:
    from pinfold.gate import GateResult

# In the order of the summary. `incomplete` and `not_run` are the doing of the budget or of Ctrl-C.
STATUSES = ("failed", "crashed", "timed_out", "empty", "incomplete", "not_run", "passed")
Status = Literal["failed", "crashed", "timed_out", "empty", "incomplete", "not_run", "passed"]
Stop = Literal["timeout", "budget", "interrupted"]

STOPPED: dict[Stop, str] = {"budget": "the time budget ran out", "interrupted": "interrupted"}
_OUTCOMES = ("failed", "error", "passed", "skipped", "xfailed")


class _Exit(IntEnum):
    """pytest's exit codes for an orderly end. Importing them from pytest would slow the start."""

    OK = 0
    TESTS_FAILED = 1
    INTERRUPTED = 2
    USAGE_ERROR = 4
    NO_TESTS_COLLECTED = 5
    TOO_MANY_WARNINGS = 6


_EXITS: dict[int, str] = {
    _Exit.INTERRUPTED: "pytest stopped early",
    _Exit.USAGE_ERROR: "pytest refused its arguments or a conftest.py",
}


class TierResult(msgspec.Struct):
    name: str
    status: Status
    detail: str
    rerun: str
    exit_code: int | None = None  # the tier's own; negative for a signal
    seconds: float = 0.0
    waited: float = 0.0  # for the heavy lock
    workers: int = 1
    counts: dict[str, int] = {}
    failures: list[str] = []
    not_run: list[str] = []
    output: str | None = None
    junit: str | None = None
    gate: "GateResult | None" = None

    @property
    def red(self) -> bool:
        return self.status in STATUSES[:4]

    @property
    def label(self) -> str:
        word = self.status.replace("_", " ")
        return word if self.status == "passed" else word.upper()


def judge_command(code: int, stop: Stop | None) -> tuple[Status, str]:
    if stop:
        return ("timed_out", "over its timeout") if stop == "timeout" else _cut_short(stop)
    if code < 0:
        return "crashed", _ending(code)
    return "failed" if code else "passed", _ending(code)


def judge_pytest(code: int, stop: Stop | None, events: Events) -> tuple[Status, str]:
    """The status, and a line with the reason and the counts."""
    status, reason = _pytest_status(code, stop, events)
    counts = events.counts
    counted = [f"{counts[outcome]:,} {outcome}" for outcome in _OUTCOMES if outcome in counts]
    if events.not_run:
        counted.append(f"{len(events.not_run):,} not run")
    return status, "; ".join(part for part in (reason, ", ".join(counted)) if part)


def _pytest_status(code: int, stop: Stop | None, events: Events) -> tuple[Status, str]:
    counts = events.counts
    failed = "failed" in counts or "error" in counts
    during = f" during {', '.join(list(events.running)[:3])}" if events.running else ""
    if stop == "timeout":
        return "timed_out", f"over its timeout{during}"
    if stop:
        return ("failed", STOPPED[stop]) if failed else _cut_short(stop)
    if code == _Exit.USAGE_ERROR and not counts:
        return "failed", _EXITS[code]
    if code not in list(_Exit) or not events.finished:
        return "crashed", f"pytest ended with {_ending(code)}{during}"
    if failed:
        return "failed", ""
    return _status_without_failures(code, events)


def _status_without_failures(code: int, events: Events) -> tuple[Status, str]:
    if code not in (_Exit.OK, _Exit.NO_TESTS_COLLECTED):
        # A plugin's verdict, such as too little coverage, or pytest.exit().
        return "failed", _EXITS.get(code, f"pytest ended with {_ending(code)}")
    if not events.collected:
        return "empty", "no test was collected"
    if not events.counts.keys() & {"passed", "xfailed"}:
        return "empty", "no test ran"
    if events.not_run or code != _Exit.OK:
        return "failed", _EXITS[_Exit.INTERRUPTED]
    return "passed", ""


def _cut_short(stop: Stop) -> tuple[Status, str]:
    return "incomplete", STOPPED[stop]


def _ending(code: int) -> str:
    if code >= 0:
        return f"exit code {code}"
    return f"signal {next((known.name for known in signal.Signals if known == -code), -code)}"
