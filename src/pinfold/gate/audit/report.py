"""An audit's result, as data and as text."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pinfold.core.durations import format_duration
from pinfold.core.errors import CheckFailed, Incomplete, Interrupted
from pinfold.core.text import listed
from pinfold.gate.audit.trial import Trial


@dataclass
class Totals:
    """Over the changes that did not hang."""

    changes: int
    breaking: int  # changes that made a test fail
    missed: int  # changes with a missed test
    ran: int
    needless: int
    gate_seconds: float
    full_seconds: float

    @classmethod
    def of(cls, trials: list[Trial]) -> "Totals":
        return cls(
            len(trials),
            sum(bool(trial.broken) for trial in trials),
            sum(bool(trial.missed) for trial in trials),
            sum(trial.ran for trial in trials),
            sum(trial.needless for trial in trials),
            sum(trial.gate_seconds for trial in trials),
            sum(trial.full_seconds for trial in trials),
        )


@dataclass
class Report:
    seed: int | None  # None for a replay
    planned: int
    tests: int = 0
    failing_before: list[str] = field(default_factory=list)
    run_unchanged: int = 0  # tests that the gate runs when nothing has changed
    not_copied: list[str] = field(default_factory=list)
    absent_kinds: list[str] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    stopped: str | None = None  # "budget" or "interrupted"
    # Filled in by `conclude`:
    flaky: list[str] = field(default_factory=list)
    misses: list[int] = field(default_factory=list)
    crashes: list[int] = field(default_factory=list)
    unlike_cold: list[int] = field(default_factory=list)
    hung: list[int] = field(default_factory=list)
    total: Totals | None = None
    by_kind: dict[str, Totals] = field(default_factory=dict)

    def conclude(self, flaky: set[str]) -> None:
        """`flaky` tests were seen to fail with no change, perhaps only after they seemed missed."""
        for trial in self.trials:
            trial.flaky += [test for test in trial.missed if test in flaky]
            trial.missed = [test for test in trial.missed if test not in flaky]
            trial.false_alarms = [test for test in trial.false_alarms if test not in flaky]
        self.flaky = sorted(flaky.union(*(trial.flaky for trial in self.trials)))
        self.misses = [trial.number for trial in self.trials if trial.missed]
        self.crashes = [trial.number for trial in self.trials if trial.crash]
        self.unlike_cold = [one.number for one in self.trials if {*one.unlike_cold} - flaky]
        self.hung = [trial.number for trial in self.trials if trial.hung]
        ended = [trial for trial in self.trials if not trial.hung]
        self.total = Totals.of(ended)
        kinds = {
            kind: Totals.of([trial for trial in ended if trial.kind == kind])
            for kind in sorted({trial.kind for trial in ended})
        }
        self.by_kind = dict(sorted(kinds.items(), key=lambda item: -item[1].needless))


def describe(trial: Trial) -> str:
    if trial.missed:
        verdict = f"MISSED {len(trial.missed)}"
    elif trial.hung or trial.crash:
        verdict = "hung" if trial.hung else "THE GATE CRASHED"
    else:
        verdict = f"{trial.broken} broke, {trial.ran} ran in {format_duration(trial.gate_seconds)}"
    return f"{trial.kind}: {trial.change}: {verdict}"


def render(report: Report, *, diffs: bool = False) -> Iterator[str]:
    """`diffs` shows every change, not only those that went wrong."""
    for trial in report.trials:
        if trial.missed or trial.crash or trial.unlike_cold or diffs:
            yield f"\nChange {trial.number}, {describe(trial)}\n{trial.diff}"
            if trial.missed:
                yield f"Fails in the full suite but not in the gate: {listed(trial.missed, 10)}"
            if trial.unlike_cold:
                yield f"Ran or failed only warm, or only cold: {listed(trial.unlike_cold, 10)}"
            if trial.crash:
                yield trial.crash
    if (total := report.total) and total.changes:
        yield f"\n{'Kind':18}Changes  Breaking  Missed  Mean tests run  Mean needless  Time saved"
        for kind, one in (*report.by_kind.items(), ("all", total)):
            yield (
                f"{kind:18}{one.changes:7}{one.breaking:10}{one.missed:8}"
                f"{one.ran / one.changes:16.1f}{one.needless / one.changes:15.1f}"
                f"{1 - one.gate_seconds / one.full_seconds:12.0%}"
            )
        yield (
            f"\nThe suite has {report.tests} tests. The gate took "
            f"{format_duration(total.gate_seconds)} where full runs took "
            f"{format_duration(total.full_seconds)}. Needless: it ran and did not fail."
        )
    if report.run_unchanged:
        yield f"With no change at all the gate runs {report.run_unchanged}; see `pinfold why`."
    if warm := sum(trial.ran_warm for trial in report.trials):
        yield f"{warm} of {len(report.trials)} gates ran warm; the others had to run cold."
    knocked = [str(trial.number) for trial in report.trials if trial.knock_on]
    alarms = [str(trial.number) for trial in report.trials if trial.false_alarms]
    for label, names in (
        ("Changes that hung, counted apart", list(map(str, report.hung))),
        ("Changes where a test failed in the gate but not in the full suite", alarms),
        ("Changes where more tests fail, but only after those that the gate reports", knocked),
        ("Flaky, and not counted as missed", report.flaky),
        ("Failing before any change, and not judged", report.failing_before),
        ("Kinds of change that this code has no place for", report.absent_kinds),
        ("Ignored by git and too large or unreadable, so not copied", report.not_copied),
    ):
        if names:
            yield f"{label}: {listed(names, 10)}"


def verdict(report: Report) -> str:
    """The closing line of an audit that passed. Any other raises, with the report as its data."""
    progress = f"{len(report.trials)} of {report.planned} changes"
    if wrong := sorted({*report.misses, *report.crashes}):
        found = f"missed failing tests on {len(report.misses)}"
        found = found if report.misses else f"crashed on {len(report.crashes)}"
        again = f" To repeat just those, add --only {','.join(map(str, wrong))}"
        raise CheckFailed(
            f"The gate {found} of {len(report.trials)} changes.{again * (report.seed is not None)}",
            code="missed" if report.misses else "gate_crashed",
            data=report,
        )
    if report.unlike_cold:
        numbers = ",".join(map(str, report.unlike_cold))
        raise CheckFailed(
            f"Warm and cold differ on changes {numbers}.", code="warm_differs", data=report
        )
    if report.stopped == "interrupted":
        raise Interrupted(f"Interrupted after {progress}, with no miss so far.", data=report)
    if report.stopped:
        raise Incomplete(f"The budget ran out after {progress}, with no miss so far.", data=report)
    if not report.total or not report.total.changes:
        raise Incomplete("Every change hung, so nothing was compared.", data=report)
    if report.hung:
        progress = f"the {report.total.changes} of {report.planned} changes that did not hang"
    if not report.total.breaking:
        return f"No miss in {progress}, but none broke a test, so there was none to miss."
    return f"No miss in {progress}, {report.total.breaking} of which broke a test."
