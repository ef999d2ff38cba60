"""What became of a tier. Only a run that finished, and proved something, has passed."""

import signal
from typing import TYPE_CHECKING, Literal

import msgspec

from pinfold.tiers.events import Events

if TYPE_CHECKING:
    from pinfold.gate import GateResult

# In the order of the summary. `incomplete` and `not_run` are the doing of the budget or of Ctrl-C.
STATUSES = ("failed", "crashed", "timed_out", "empty", "incomplete", "not_run", "passed")
Status = Literal["failed", "crashed", "timed_out", "empty", "incomplete", "not_run", "passed"]
Stop = Literal["timeout", "budget", "interrupted"]

STOPPED: dict[Stop, str] = {"budget": "the time budget ran out", "interrupted": "interrupted"}
_OUTCOMES = ("failed", "error", "passed", "skipped", "xfailed")
_EXITS = {2: "pytest stopped early", 4: "pytest refused its arguments or a conftest.py"}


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
    counts = events.counts
    failed = "failed" in counts or "error" in counts
    words = [f"{counts[outcome]:,} {outcome}" for outcome in _OUTCOMES if outcome in counts]
    if left := len(events.not_run):
        words.append(f"{left:,} not run")
    during = f" during {', '.join(list(events.running)[:3])}" if events.running else ""

    def verdict(status: Status, why: str = "") -> tuple[Status, str]:
        return status, "; ".join(part for part in (why, ", ".join(words)) if part)

    if stop == "timeout":
        return verdict("timed_out", f"over its timeout{during}")
    if stop:
        return verdict("failed", STOPPED[stop]) if failed else verdict(*_cut_short(stop))
    if code == 4 and not counts:
        return verdict("failed", _EXITS[4])
    if code not in (0, 1, 2, 4, 5, 6) or not events.finished:
        return verdict("crashed", f"pytest ended with {_ending(code)}{during}")
    if failed:
        return verdict("failed")
    if code not in (0, 5):  # a plugin's verdict, such as too little coverage, or pytest.exit()
        return verdict("failed", _EXITS.get(code, f"pytest ended with {_ending(code)}"))
    if not events.collected:
        return verdict("empty", "no test was collected")
    if not counts.keys() & {"passed", "xfailed"}:
        return verdict("empty", "no test ran")
    if left or code:
        return verdict("failed", _EXITS[2])
    return verdict("passed")


def _cut_short(stop: Stop) -> tuple[Status, str]:
    return "incomplete", STOPPED[stop]


def _ending(code: int) -> str:
    if code >= 0:
        return f"exit code {code}"
    return f"signal {next((known.name for known in signal.Signals if known == -code), -code)}"
