"""Join the history with the run log. Pure: no file, process or clock."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from statistics import fmean, median

from msgspec import Struct

from pinfold.tiers.velocity.history import CiRun, Entry, History, Pull

MEASURES = {
    "ci_runs": "CI runs",
    "failed_ci_runs": "Failed CI runs",
    "merges_from_main": "Merges from main",
    "full_runs": "Full local runs",
    "targeted_runs": "Targeted local runs",
    "hours_to_merge": "Hours to merge",
}
_NEVER_RAN = ("skipped", "action_required")
_FEW = 10


class Row(Struct):
    number: int
    title: str
    branch: str
    merged_at: datetime
    ci_runs: int | None
    failed_ci_runs: int | None
    merges_from_main: int | None
    full_runs: int | None
    targeted_runs: int | None
    hours_to_merge: float


class Period(Struct):
    """Each figure is over the pull requests for which it is `known`."""

    start: date | None
    pulls: int
    known: dict[str, int]
    median: dict[str, float | None]
    mean: dict[str, float | None]


class Split(Struct):
    date: date
    before: Period
    after: Period
    failed_ci_runs_rose: bool | None
    full_runs_fell: bool | None
    hours_to_merge_fell: bool | None
    answer: str


class Escalating(Struct):
    file: str
    runs: int
    reason: str | None


class Miss(Struct):
    test: str
    pull: int
    ci_run: int


class SelfChecks(Struct):
    """The sum of the runs with `--all` that had a record to start from."""

    runs: int
    runs_with_a_miss: int
    tests: int
    would_run: int
    missed: int


class Report(Struct):
    pulls: list[Row]
    weeks: list[Period]
    split: Split | None
    escalations: list[Escalating]
    misses: list[Miss] | None  # None if no failed CI run could be compared with a gate run
    notes: list[str]
    self_checks: SelfChecks | None = None


def build_report(
    history: History,
    log: Sequence[Entry],
    *,
    since: date | None = None,
    split: date | None = None,
    workflows: Sequence[str] = (),
) -> Report:
    by_branch: dict[str | None, list[Entry]] = defaultdict(list)
    for entry in sorted(log, key=lambda entry: entry.at):
        if entry.result != "not_run":
            by_branch[entry.branch].append(entry)
    rows, misses, compared, unknown = [], [], 0, 0
    merged = [(pull.merged_at.astimezone(UTC), pull) for pull in history.pulls if pull.merged_at]
    for merged_at, pull in sorted(merged, key=lambda pair: pair[0]):
        # Taking the entries out leaves only later ones to the next use of the branch's name.
        entries = by_branch[pull.branch] if pull.branch != pull.base else []  # a fork's `main`
        cut = bisect_right(entries, merged_at, key=lambda entry: entry.at)
        local, entries[:cut] = entries[:cut], []
        if since and merged_at.date() < since:
            continue
        runs = [run for run in pull.runs or () if not workflows or run.workflow in workflows]
        runs = [run for run in runs if run.conclusion not in _NEVER_RAN]
        rows.append(_row(pull, merged_at, runs, local))
        for run in (run for run in runs if run.failed):
            skipped = _skipped(run, local)
            compared += skipped is not None
            unknown += skipped is None
            misses += [Miss(test, pull.number, run.id) for test in skipped or ()]
    weeks: dict[date, list[Row]] = defaultdict(list)
    for row in rows:
        weeks[row.merged_at.date() - timedelta(row.merged_at.weekday())].append(row)
    notes = list(history.notes)
    if unknown:
        notes.append(
            f"{unknown} of {unknown + compared} failed CI runs could not be compared with the "
            "gate: their tests, or a gate run before them, are not on record."
        )
    return Report(
        pulls=rows,
        weeks=[_period(start, members) for start, members in weeks.items()],
        split=_split(split, rows) if split else None,
        escalations=_escalations(one for one in log if not since or one.at.date() >= since),
        misses=list({(one.test, one.pull): one for one in misses}.values()) if compared else None,
        notes=notes,
        self_checks=_self_checks(entry for entry in log if not since or entry.at.date() >= since),
    )


def _self_checks(log: Iterable[Entry]) -> SelfChecks | None:
    checks = [(entry.run, entry.checked) for entry in log if entry.checked]
    if not checks:
        return None
    return SelfChecks(
        runs=len({run for run, _ in checks}),
        runs_with_a_miss=len({run for run, check in checks if check.missed}),
        tests=sum(check.tests for _, check in checks),
        would_run=sum(check.would_run for _, check in checks),
        missed=sum(check.missed for _, check in checks),
    )


def _row(pull: Pull, merged_at: datetime, runs: list[CiRun], local: list[Entry]) -> Row:
    commands = {entry.run for entry in local}
    targeted = {entry.run for entry in local if entry.scope == "targeted"}
    return Row(
        pull.number,
        pull.title,
        pull.branch,
        merged_at,
        ci_runs=None if pull.runs is None else len(runs),
        failed_ci_runs=None if pull.runs is None else sum(run.failed for run in runs),
        merges_from_main=pull.merges_from_main,
        # A branch that the log never saw may have been tested on another machine.
        full_runs=len(commands - targeted) if local else None,
        targeted_runs=len(targeted) if local else None,
        hours_to_merge=round((merged_at - pull.created_at) / timedelta(hours=1), 2),
    )


def _skipped(run: CiRun, local: list[Entry]) -> list[str] | None:
    """The tests that `run` failed and that the last gate before its push had left out."""
    gates = [entry for entry in local if entry.command == "gate" and entry.at <= run.created_at]
    if run.failed_tests is None or not gates:
        return None
    last = [entry for entry in gates if entry.run == gates[-1].run]
    if all(entry.scope == "full" for entry in last):
        return []
    # A gate that was red or cut short did not vouch for what it left out.
    if any(entry.ran is None or entry.result != "passed" for entry in last):
        return None
    ran = {test for entry in last for test in entry.ran or ()}
    files = {test.partition("::")[0] for test in ran}
    return [
        test
        for test in run.failed_tests
        if test not in ran and test not in files and test.partition("::")[0] not in ran
    ]


def _period(start: date | None, rows: list[Row]) -> Period:
    values = {
        name: [value for row in rows if (value := getattr(row, name)) is not None]
        for name in MEASURES
    }
    return Period(
        start,
        len(rows),
        known={name: len(known) for name, known in values.items()},
        median={name: round(median(known), 2) if known else None for name, known in values.items()},
        mean={name: round(fmean(known), 2) if known else None for name, known in values.items()},
    )


def _split(day: date, rows: list[Row]) -> Split:
    before = _period(None, [row for row in rows if row.merged_at.date() < day])
    after = _period(day, [row for row in rows if row.merged_at.date() >= day])
    # Means for the counts, whose median is often 0 on both sides. Hours have a long tail.
    asked = [
        ("failed CI runs per pull request", "failed_ci_runs", before.mean, after.mean, "rose"),
        ("full local runs per pull request", "full_runs", before.mean, after.mean, "fell"),
        ("median hours to merge", "hours_to_merge", before.median, after.median, "fell"),
    ]
    found: list[bool | None] = []
    clauses = []
    for words, name, old, new, direction in asked:
        was, now = old[name], new[name]
        if was is None or now is None:
            found.append(None)
            sides = [side for side, value in (("before", was), ("after", now)) if value is None]
            clauses.append(f"{words} are not known {' or '.join(sides)}")
            continue
        moved = "rose" if now > was else "fell" if now < was else None
        found.append(moved == direction)
        clauses.append(
            f"{words} {moved} from {was:g} to {now:g}" if moved else f"{words} stayed at {now:g}"
        )
    verdict = "No" if False in found else "Cannot tell" if None in found else "Yes"
    answer = f"{verdict}: {'; '.join(clauses)}."
    fewest = min(side.known[name] for side in (before, after) for _, name, *_ in asked)
    if 0 < fewest < _FEW:
        answer += f" One of these figures rests on only {fewest} of the pull requests."
    return Split(day, before, after, found[0], found[1], found[2], answer)


def _escalations(log: Iterable[Entry]) -> list[Escalating]:
    causes = {(entry.run, one.file): one.reason for entry in log for one in entry.escalations}
    reasons = {file: reason for (_, file), reason in causes.items()}
    counts = Counter(file for _, file in causes if file)
    return [Escalating(file, runs, reasons[file]) for file, runs in counts.most_common(20)]
