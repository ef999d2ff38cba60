"""From attempts to a verdict. Pure functions.

The unit is the case, never the attempt: repeats of one case are not independent, so counting them
would narrow the intervals falsely, and would let a lucky repeat hide a bad one.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

from pinfold.evals.attempts import Attempt
from pinfold.evals.cases import Case
from pinfold.evals.labels import label
from pinfold.evals.report import (
    PASSING,
    Comparison,
    Cost,
    Critical,
    Flip,
    Grade,
    Mark,
    Report,
    Result,
    Run,
    Score,
    Stage,
)

_SEVERITY = get_args(Grade).index


def wilson(successes: int, total: int, z: float = 1.959964) -> tuple[float, float]:
    centre = successes + z * z / 2
    spread = z * math.sqrt(successes * (total - successes) / total + z * z / 4)
    low, high = ((centre + sign * spread) / (total + z * z) for sign in (-1, 1))
    return round(max(0.0, low), 4), round(min(1.0, high), 4)


def judge(case: Case, attempts: list[Attempt], stages: Mapping[str, float]) -> Result:
    critical = [reason for one in attempts for reason in one.critical]
    for stage, banned in case.critical.items():  # in any stage, scored or not, in any letter case
        said = {one.stages[stage].casefold() for one in attempts if stage in one.stages}
        critical += [f"{stage} was `{one}`" for one in map(label, banned) if one.casefold() in said]
    marks, unstable = {}, False
    for stage in case.expected:
        if stage in stages:
            each = [_mark(case, stage, one) for one in attempts]
            unstable = unstable or any(mark != each[0] for mark in each)
            marks[stage] = max(each, key=lambda mark: _SEVERITY(mark.grade))
    unstable = unstable or len({bool(one.critical) for one in attempts}) > 1
    return Result(case.id, case.category, marks, attempts, unstable, list(dict.fromkeys(critical)))


def _mark(case: Case, stage: str, attempt: Attempt) -> Mark:
    expected, actual = label(case.expected[stage]), attempt.stages.get(stage)
    if attempt.error:
        return Mark(expected, "(timed out)" if attempt.timed_out else "(crashed)", "error")
    if actual is None:
        return Mark(expected, "(no label)", "wrong")
    if actual == expected:
        return Mark(expected, actual, "exact")
    acceptable = actual in map(label, case.acceptable.get(stage, ()))
    return Mark(expected, actual, "acceptable" if acceptable else "wrong")


def score(results: list[Result], thresholds: Mapping[str, float], run: Run) -> Report:
    critical = [Critical(one.id, one.category, why) for one in results for why in one.critical]
    stages = {name: _stage(name, results, threshold) for name, threshold in thresholds.items()}
    attempts = [attempt for one in results for attempt in one.attempts]
    reasons = [f"{len(critical)} critical failure(s)"] if critical else []
    if all(attempt.error for attempt in attempts):
        reasons.append("no case ran to its end")
    reasons += [
        f"{name} is {stage.passed}/{stage.total}, under its threshold of {stage.threshold * 100:g}%"
        for name, stage in stages.items()
        if stage.rate < stage.threshold
    ]
    unstable = [one.id for one in results if one.unstable]
    cost = _cost(attempts)
    return Report(critical, not reasons, reasons, stages, unstable, None, cost, run, results)


def _stage(name: str, results: list[Result], threshold: float) -> Stage:
    grades: dict[str, Counter[str]] = defaultdict(Counter)
    confusion: dict[str, Counter[str]] = defaultdict(Counter)
    for result in results:
        if mark := result.marks.get(name):
            grades[result.category][mark.grade] += 1
            confusion[mark.expected][mark.actual] += 1
    return Stage(
        *_tally(sum(grades.values(), Counter())),
        threshold,
        {category: Score(*_tally(grades[category])) for category in sorted(grades)},
        {expected: dict(confusion[expected]) for expected in sorted(confusion)},
    )


def _tally(
    grades: Counter[str],
) -> tuple[int, int, int, int, int, tuple[float, float], tuple[float, float]]:
    total, exact, acceptable = grades.total(), grades["exact"], grades["acceptable"]
    intervals = wilson(exact + acceptable, total), wilson(exact, total)
    return total, exact, acceptable, grades["wrong"], grades["error"], *intervals


def _cost(attempts: Sequence[Attempt]) -> Cost:
    def known_sum(counts: Iterable[int | None]) -> int | None:
        known = [count for count in counts if count is not None]
        return sum(known) if known else None

    seconds = sorted(one.seconds for one in attempts)
    shares = {"median": 0.5, "p95": 0.95, "max": 1}
    return Cost(
        len(attempts),
        sum(one.input_tokens is not None or one.output_tokens is not None for one in attempts),
        known_sum(one.input_tokens for one in attempts),
        known_sum(one.output_tokens for one in attempts),
        {name: seconds[math.ceil(share * len(seconds)) - 1] for name, share in shares.items()},
    )


def compare(earlier: Report, later: Report) -> Comparison:
    before = {one.id: one for one in earlier.cases}
    found = Comparison(f"{earlier.run.name} of {earlier.run.started}", [], [], [], [], [])
    for now in later.cases:
        if (then := before.pop(now.id, None)) is None:
            found.added.append(now.id)
            continue
        if bool(then.critical) != bool(now.critical):
            states = ("critical" if one.critical else "not critical" for one in (then, now))
            (found.regressed if now.critical else found.fixed).append(Flip(now.id, None, *states))
        for stage, new in now.marks.items():
            if (old := then.marks.get(stage, new)) != new:
                did, does = old.grade in PASSING, new.grade in PASSING
                kind = found.changed if did == does else found.fixed if does else found.regressed
                states = (f"{mark.actual} ({mark.grade})" for mark in (old, new))
                kind.append(Flip(now.id, stage, *states))
    found.removed = list(before)
    return found
