"""Compare the same cases in two runs, or under two variants. Pure functions.

Only a case that asked the same question on both sides is paired. A comparison that could pair
too little proves nothing, and so fails.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pinfold.evals.attempts import Grade, Mark
from pinfold.evals.baselines import Baseline, Entry
from pinfold.evals.results import Comparison, Difference, Flip, ReportData, Result, titled
from pinfold.evals.statistics import chance_of_loss, paired_interval

SIGNIFICANCE = 0.05
UPDATE = "--eval-baseline-update"


def between_variants(
    results: Sequence[Result], variants: Sequence[str], stages: Sequence[str]
) -> list[Difference]:
    first, *others = variants
    if not others:
        return []
    control = {result.id: result for result in results if result.variant == first}
    changes: dict[tuple[str, str], list[float]] = defaultdict(list)
    for result in results:
        if result.variant != first and result.id in control:
            for stage, mark in result.marks.items():
                before = control[result.id].marks[stage]
                changes[result.variant, stage].append(mark.credit - before.credit)
    return [
        _difference(variant, stage, changes[variant, stage])
        for variant in others
        for stage in stages
        if changes[variant, stage]
    ]


def _difference(variant: str, stage: str, changes: list[float]) -> Difference:
    return Difference(
        variant,
        stage,
        cases=len(changes),
        better=sum(change > 0 for change in changes),
        worse=sum(change < 0 for change in changes),
        mean=math.fsum(changes) / len(changes),
        interval=paired_interval(changes),
        chance=chance_of_loss(changes),
    )


def compare(
    baseline: Baseline, report: ReportData, significance: float = SIGNIFICANCE
) -> Comparison:
    known_ids = dict.fromkeys(entry.id for entry in baseline.cases)
    current_ids = dict.fromkeys(result.id for result in report.cases)
    found = Comparison(f"{baseline.name} of {baseline.started}")
    found.added = [case for case in current_ids if case not in known_ids]
    found.removed = [case for case in known_ids if case not in current_ids]
    changes = _pair_cases(found, baseline, report)
    for variant, scores in report.variants.items():
        for stage in scores.stages:
            if changes[variant, stage]:
                found.differences.append(_difference(variant, stage, changes[variant, stage]))
            else:
                found.uncompared.append(titled(variant, stage))
    _mark_regressions(found.differences, report, significance)
    return found


def _pair_cases(
    found: Comparison, baseline: Baseline, report: ReportData
) -> dict[tuple[str, str], list[float]]:
    """Each case's change in credit, by variant and stage. Flips and edits go into `found`."""
    entries = {(entry.id, entry.variant): entry for entry in baseline.cases}
    edited = []
    changes: dict[tuple[str, str], list[float]] = defaultdict(list)
    for result in report.cases:
        # The baseline of a lone task serves for every variant.
        entry = entries.get((result.id, result.variant)) or entries.get((result.id, ""))
        if entry is None:
            continue
        if entry.digest and result.digest and entry.digest != result.digest:
            edited.append(result.id)
            continue
        _note_flips(found, entry, result)
        for stage in result.marks.keys() & entry.marks.keys():
            change = result.marks[stage].credit - entry.marks[stage].credit
            changes[result.variant, stage].append(change)
    found.edited = list(dict.fromkeys(edited))
    return changes


def _mark_regressions(
    differences: list[Difference], report: ReportData, significance: float
) -> None:
    """Each stage that moved is one more chance for noise, so they share the level (Bonferroni)."""
    tested = [
        difference
        for difference in differences
        if (difference.better or difference.worse) and report.variants[difference.variant].checked
    ]
    for difference in tested:
        difference.regression = difference.chance < significance / len(tested)


def _note_flips(found: Comparison, entry: Entry, result: Result) -> None:
    if result.critical and not entry.critical:
        found.regressed.append(Flip(result.id, None, "not critical", "critical", result.variant))
    if entry.critical and not result.critical:
        found.fixed.append(Flip(result.id, None, "critical", "not critical", result.variant))
    for stage, new in result.marks.items():
        old = entry.marks.get(stage, new)
        flips = found.changed
        if new.credit < old.credit:
            flips = found.regressed
        elif new.credit > old.credit:
            flips = found.fixed
        elif not new.expected or new.actual == old.actual:
            continue
        flips.append(Flip(result.id, stage, _described(old), _described(new), result.variant))


def _described(mark: Mark) -> str:
    grade = f"{mark.share:.0%}" if mark.grade is Grade.PARTIAL else mark.grade
    return f"{mark.actual} ({grade})"


def objections(baseline: Baseline, report: ReportData, found: Comparison) -> Iterator[str]:
    """Why the comparison fails the eval, if it does."""
    for difference in found.differences:
        if difference.regression:
            yield (
                f"{titled(difference.variant, difference.stage)} regressed from its baseline: "
                f"{difference.worse} case(s) worse and {difference.better} better "
                f"(p = {difference.chance:.2g}). If that is meant, run pytest {UPDATE}"
            )
    for variant, scores in report.variants.items():
        if not scores.checked:
            continue
        paired = {
            difference.stage: difference.cases
            for difference in found.differences
            if difference.variant == variant
        }
        too_few_pairs = not paired
        for name, stage in scores.stages.items():
            before = len({entry.id for entry in baseline.cases if name in entry.marks})
            too_few_pairs |= 2 * paired.get(name, 0) < min(before, stage.total)
        if too_few_pairs:
            yield (
                f"{titled(variant, 'the baseline')} has under half of these cases and stages "
                f"as they now are. Renew it with pytest {UPDATE}"
            )
