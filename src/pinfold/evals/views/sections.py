"""A report's tables. The page and the Markdown are both made of these, so they cannot disagree."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from pinfold.core.text import listed
from pinfold.evals.report import Report
from pinfold.evals.results import (
    Comparison,
    Difference,
    Result,
    Stage,
    Tally,
    VariantScores,
    titled,
)
from pinfold.evals.views import phrases

_MATRIX = 12  # labels; past that a list of the confusions reads better
_CONFUSIONS = 50
NOT_MET = "NOT MET"
REGRESSED = "REGRESSED"


@dataclass
class Section:
    title: str
    note: str = ""
    head: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)


def critical_failures(report: Report) -> Section:
    rows = [
        [titled(failure.variant, failure.case), failure.category, failure.reason]
        for failure in report.critical
    ]
    note = "Each of these blocks, whatever the scores." if rows else "None."
    if not all(report.variants[failure.variant].checked for failure in report.critical):
        note = "Each of these blocks, unless its variant is not checked."
    return Section("Critical failures", note, ["Case", "Category", "Failure"], rows)


def scores(report: Report) -> Iterator[Section]:
    variants = report.variants
    titles = [name or "Score (95% interval)" for name in variants]
    rows = [
        [name, *(_result(variant, name) for variant in variants.values()), _threshold(stage)]
        for name, stage in report.stages.items()
    ]
    note = f"The judge {phrases.agreement(report.agreement)}." if report.agreement else ""
    yield Section("Stages", note, ["Stage", *titles, "Threshold"], rows)
    head = ["Stage", "Difference (95% interval)", "Better", "Worse", "Cases", "Reading"]
    if report.differences:
        rows = [[*_cells(difference), _reading(difference)] for difference in report.differences]
        yield Section(f"Against {next(iter(variants))}", "", head, rows)
    if found := report.comparison:
        rows = [[*_cells(difference), _test(difference)] for difference in found.differences]
        yield Section("Against the baseline", _baseline_note(found), head, rows)


def _result(variant: VariantScores, name: str) -> str:
    stage = variant.stages[name]
    if not variant.checked:
        return f"{phrases.share(stage)}, not checked"
    if stage.met or not stage.total:
        return phrases.share(stage)
    return f"{phrases.share(stage)}, {NOT_MET}"


def _threshold(stage: Stage) -> str:
    return f"{stage.threshold * 100:g}%"


def _cells(difference: Difference) -> list[str]:
    counts = map(str, (difference.better, difference.worse, difference.cases))
    return [titled(difference.variant, difference.stage), phrases.points(difference), *counts]


def _reading(difference: Difference) -> str:
    low, high = difference.interval
    if low > 0:
        return "better"
    return "worse" if high < 0 else "no clear difference"


def _test(difference: Difference) -> str:
    if not difference.worse:
        return "no loss"
    return f"p = {difference.chance:.2g}, {REGRESSED if difference.regression else 'passes'}"


def _baseline_note(found: Comparison) -> str:
    note = (
        f"{found.earlier}: {len(found.regressed)} regressed, {len(found.fixed)} fixed, "
        f"{len(found.changed)} changed, {len(found.added)} new, {len(found.removed)} gone, "
        f"{len(found.edited)} edited."
    )
    if found.uncompared:
        note += f" Not compared: {listed(found.uncompared, 10)}."
    return note


def breakdowns(report: Report) -> Iterator[Section]:
    if report.comparison:
        yield _flips(report.comparison)
    for variant, found in report.variants.items():
        for name, stage in found.stages.items():
            yield _categories(titled(variant, name), stage)
            if stage.confusion:
                yield _confusion(titled(variant, name), stage)
    run = report.run
    if run.repeats > 1:
        rows = [
            [titled(result.variant, result.id), result.category, _answers(result)]
            for result in report.cases
            if result.unstable
        ]
        note = f"{len(rows)} in {run.repeats} repeats, scored as {run.repeat_score}."
        yield Section("Unstable cases", note, ["Case", "Category", "Answers"], rows)


def _categories(title: str, stage: Stage) -> Section:
    def row(name: str, tally: Tally) -> list[str]:
        counts = (tally.exact, tally.acceptable, tally.partial, tally.wrong, tally.errors)
        return [name, phrases.share(tally), *map(str, counts)]

    head = ["Category", "Score (95% interval)", "Exact", "Acceptable", "In part", "Wrong", "Errors"]
    rows = [row(name, tally) for name, tally in stage.categories.items()]
    return Section(f"{title}: by category", "", head, [row("(all)", stage), *rows])


def _confusion(name: str, stage: Stage) -> Section:
    title = f"{name}: confusion matrix"
    table = stage.confusion
    answered = sorted({actual for row in table.values() for actual in row})
    labels = list(dict.fromkeys([*table, *answered]))
    if len(labels) > _MATRIX:
        confusions = Counter(
            {
                (expected, actual): count
                for expected, row in table.items()
                for actual, count in row.items()
                if actual != expected
            }
        )
        rows = [[*pair, str(count)] for pair, count in confusions.most_common(_CONFUSIONS)]
        note = f"{len(labels)} labels: only the commonest confusions are listed."
        return Section(title, note, ["Expected", "Actual", "Cases"], rows)
    rows = [
        [expected, *(str(row.get(actual, 0)) for actual in labels)]
        for expected, row in table.items()
    ]
    return Section(title, "", ["Expected (down), actual (across)", *labels], rows)


def _flips(found: Comparison) -> Section:
    kinds = {"regressed": found.regressed, "fixed": found.fixed, "changed": found.changed}
    rows = [
        [kind, titled(flip.variant, flip.case), flip.stage or "", flip.before, flip.after]
        for kind, flips in kinds.items()
        for flip in flips
    ]
    rows += [["edited", case, "", "", ""] for case in found.edited]
    rows += [["removed", case, "", "", ""] for case in found.removed]
    head = ["Flip", "Case", "Stage", "Before", "After"]
    return Section("Flipped cases", "" if rows else "None.", head, rows)


def _answers(result: Result) -> str:
    said = Counter(
        " / ".join(mark.actual for mark in attempt.marks.values()) for attempt in result.attempts
    )
    return ", ".join(f"{count} x {answer}" for answer, count in said.most_common())


def about_the_run(report: Report) -> Iterator[Section]:
    rows = []
    for variant, found in report.variants.items():
        for model, spent in found.cost.by_model.items():
            counts = (f"{n:,}" for n in (spent.calls, spent.input_tokens, spent.output_tokens))
            rows.append([titled(variant, model), *counts, phrases.money(spent.money)])
    if rows:
        head = ["Model", "Calls", "Tokens in", "Tokens out", "Cost"]
        yield Section("Spending", "The judge's calls are included.", head, rows)
    yield Section("Run", "", ["What", "Value"], [list(fact) for fact in _facts(report)])


def _facts(report: Report) -> Iterator[tuple[str, str]]:
    run = report.run
    cost = report.cost
    yield "Answers", phrases.SOURCES[run.source]
    for variant, found in report.variants.items():
        yield titled(variant, "Model"), found.model or "not given"
    yield "Prompts", ", ".join(run.prompts) or "not given"
    yield "Commit", (run.commit or "none") + (", with uncommitted changes" if run.dirty else "")
    cases = f"{len({result.id for result in report.cases}):,}, in {cost.attempts:,} attempts"
    if run.resumed:
        cases += f", {run.resumed} kept from an earlier run"
    yield "Cases", cases
    yield "Tokens", _tokens(report)
    if cost.money is not None:
        yield "Cost", phrases.money(cost.money)
    for variant, found in report.variants.items():
        times = [f"{name} {value * 1000:,.0f} ms" for name, value in found.cost.latency.items()]
        yield titled(variant, "Latency"), ", ".join(times)
    yield "Started", f"{run.started}, and took {run.seconds:.1f} s"
    for note in run.notes:
        yield "Note", note


def _tokens(report: Report) -> str:
    cost = report.cost
    tokens = phrases.tokens(cost)
    has_other_calls = any(found.other_calls for found in report.variants.values())
    if 0 < cost.metered < cost.attempts and not has_other_calls:
        tokens += f" (reported by {cost.metered} of {cost.attempts} attempts)"
    return tokens
