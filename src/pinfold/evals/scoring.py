"""From marked attempts to a verdict. Pure functions.

The unit is the case, never the attempt: repeats of one case are not independent, so counting them
would narrow the intervals falsely. A critical failure in any repeat blocks, however repeats score.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from pinfold.evals.attempts import SEVERITY, Attempt, Grade, Mark, ModelCall
from pinfold.evals.cases import Case
from pinfold.evals.comparing import between_variants
from pinfold.evals.options import RepeatScore, Setup
from pinfold.evals.prices import billed_calls, cost_of
from pinfold.evals.report import Report
from pinfold.evals.results import (
    Critical,
    Result,
    RunInfo,
    Source,
    Stage,
    Tally,
    VariantScores,
    titled,
)
from pinfold.evals.statistics import best_of, wilson


def sum_up(case: Case, attempts: list[Attempt], repeat_score: RepeatScore) -> Result:
    critical = list(dict.fromkeys(reason for attempt in attempts for reason in attempt.critical))
    if len(attempts) == 1:
        return Result(case.id, case.category, attempts[0].marks, attempts, False, critical)
    marks = {}
    unstable = len({bool(attempt.critical) for attempt in attempts}) > 1
    for stage in attempts[0].marks:
        repeats = [attempt.marks[stage] for attempt in attempts]
        # A scorer's wording and measure may vary freely. A label may not.
        unstable |= len({(mark.credit, mark.expected and mark.actual) for mark in repeats}) > 1
        marks[stage] = _one_mark(repeats, repeat_score)
    return Result(case.id, case.category, marks, attempts, unstable, critical)


def _one_mark(repeats: list[Mark], repeat_score: RepeatScore) -> Mark:
    ranked = sorted(repeats, key=lambda mark: (-mark.credit, SEVERITY[mark.grade]))
    best = ranked[0]
    worst = ranked[-1]
    if repeat_score.draws is None or best.credit == worst.credit:
        return worst
    credit = best_of([mark.credit for mark in repeats], repeat_score.draws)
    if credit == 1:
        return best
    return Mark(worst.expected, worst.actual, Grade.PARTIAL, credit, worst.reason)


def score(
    setup: Setup,
    results: list[Result],
    run: RunInfo,
    attempts: Mapping[str, Sequence[Attempt]],
    other_calls: Mapping[str, list[ModelCall]],
) -> Report:
    """`attempts` are all that each variant made, those of unfinished cases included."""
    variants = {}
    billed: list[ModelCall] = []
    reasons: list[str] = []
    for name, variant in setup.variants.items():
        own = [result for result in results if result.variant == name]
        stages = {stage: _stage(stage, own, needed) for stage, needed in setup.thresholds.items()}
        calls = billed_calls(attempts[name], other_calls[name], variant.model)
        billed += calls
        cost = cost_of(attempts[name], calls, setup.prices)
        variants[name] = VariantScores(
            stages, cost, variant.model, variant.check, other_calls[name]
        )
        if variant.check and not run.stopped:
            reasons += _shortfalls(name, own, stages)
    critical = _critical_failures(results)
    if blocking := sum(variants[failure.variant].checked for failure in critical):
        reasons.insert(0, f"{blocking} critical failure(s)")
    if run.stopped:
        reasons.insert(0, f"{run.not_run} attempt(s) were not made: {run.stopped}")
    every_attempt = [attempt for own_attempts in attempts.values() for attempt in own_attempts]
    run.source = _source(every_attempt, other_calls)
    return Report(
        critical=critical,
        passed=not reasons,
        reasons=reasons,
        stages=next(scores.stages for scores in variants.values() if scores.checked),
        unstable=list(dict.fromkeys(result.id for result in results if result.unstable)),
        comparison=None,
        cost=variants[""].cost if "" in variants else cost_of(every_attempt, billed, setup.prices),
        run=run,
        cases=results,
        variants=variants,
        differences=between_variants(results, list(variants), list(setup.thresholds)),
    )


def _critical_failures(results: list[Result]) -> list[Critical]:
    return [
        Critical(result.id, result.category, reason, result.variant)
        for result in results
        for reason in result.critical
    ]


def _shortfalls(variant: str, results: list[Result], stages: dict[str, Stage]) -> Iterator[str]:
    nothing_ran = all(attempt.error for result in results for attempt in result.attempts)
    if nothing_ran:
        yield titled(variant, "no case ran to its end")
    for name, stage in stages.items():
        title = titled(variant, name)
        if not stage.met:
            reached = f"{round(stage.credit, 2):g}/{stage.total}"
            yield f"{title} is {reached}, under its threshold of {stage.threshold * 100:g}%"
        elif stage.errors == stage.total and not nothing_ran:
            yield f"{title} could score no case"


def _source(attempts: list[Attempt], other_calls: Mapping[str, list[ModelCall]]) -> Source:
    live = {call.live for attempt in attempts for call in attempt.calls}
    live |= {call.live for calls in other_calls.values() for call in calls}
    if not live:
        return Source.UNKNOWN
    if len(live) > 1:
        return Source.MIXED
    return Source.LIVE if True in live else Source.REPLAYED


def _stage(name: str, results: list[Result], threshold: float) -> Stage:
    by_category: dict[str, list[Mark]] = defaultdict(list)
    confusion: dict[str, Counter[str]] = defaultdict(Counter)
    for result in results:
        if mark := result.marks.get(name):
            by_category[result.category].append(mark)
            if mark.expected:
                confusion[mark.expected][mark.actual] += 1
    whole = _tally([mark for marks in by_category.values() for mark in marks])
    return Stage(
        **{field: getattr(whole, field) for field in Tally.__struct_fields__},
        threshold=threshold,
        categories={category: _tally(by_category[category]) for category in sorted(by_category)},
        confusion={expected: dict(confusion[expected]) for expected in sorted(confusion)},
    )


def _tally(marks: list[Mark]) -> Tally:
    grades = Counter(mark.grade for mark in marks)
    partial_credit = math.fsum(mark.share for mark in marks)
    credit = grades[Grade.EXACT] + grades[Grade.ACCEPTABLE] + partial_credit
    return Tally(
        total=len(marks),
        exact=grades[Grade.EXACT],
        acceptable=grades[Grade.ACCEPTABLE],
        wrong=grades[Grade.WRONG],
        errors=grades[Grade.ERROR],
        interval=wilson(credit, len(marks)),
        exact_interval=wilson(grades[Grade.EXACT], len(marks)),
        partial=grades[Grade.PARTIAL],
        partial_credit=partial_credit,
    )
