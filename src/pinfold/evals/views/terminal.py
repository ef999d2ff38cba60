"""A report in a few lines, for a terminal and for a test's failure."""

from collections.abc import Iterator

from pinfold.core.text import listed, printable, some
from pinfold.evals.results import ReportData, Result, Source, Stage, titled
from pinfold.evals.views import phrases

_LISTED = 10


def summary(report: ReportData) -> str:
    lines = [f"eval {report.run.name}: {phrases.verdict(report)}"]
    lines += [f"  {line}" for line in _details(report)]
    return "\n".join(map(printable, lines))


def _details(report: ReportData) -> Iterator[str]:
    yield from _first_few(
        [f"CRITICAL {titled(item.variant, item.case)}: {item.reason}" for item in report.critical]
    )
    for variant, scores in report.variants.items():
        for name, stage in scores.stages.items():
            remark = "" if scores.checked else " (not checked)"
            yield f"{titled(variant, name)}: {phrases.share(stage)}: {_counts(stage)}{remark}"
    first = next(iter(report.variants))
    for difference in report.differences:
        pair = f"{difference.variant} against {first}"
        yield f"{difference.stage}, {pair}: {phrases.points(difference)}"
    if report.agreement:
        yield f"the judge {phrases.agreement(report.agreement)}"
    yield from _misses(report)
    if report.unstable:
        yield f"{len(report.unstable)} unstable: {listed(report.unstable, _LISTED)}"
    if found := report.comparison:
        yield f"against the baseline: {len(found.regressed)} regressed, {len(found.fixed)} fixed"
        if left_out := [*found.uncompared, *found.edited]:
            yield f"new or edited, and so not compared: {listed(left_out, _LISTED)}"
    yield from _cost(report)
    if report.run.resumed:
        yield f"{report.run.resumed} answer(s) kept from an earlier run"
    yield from report.run.notes
    if report.files:
        yield f"report: {report.files['html']}"


def _misses(report: ReportData) -> list[str]:
    """Those of checked variants come first."""
    missed = [result for result in report.cases if phrases.misses(result)]
    missed.sort(key=lambda result: not report.variants[result.variant].checked)
    return _first_few([_miss(result) for result in missed])


def _counts(stage: Stage) -> str:
    if stage.confusion:
        counts = [f"{stage.exact} exact", f"{stage.acceptable} acceptable", f"{stage.wrong} wrong"]
    else:
        counts = [f"{stage.exact} passed", f"{stage.wrong} failed"]
    if stage.partial:
        counts.append(f"{stage.partial} in part")
    return ", ".join([*counts, f"{stage.errors} crashed or timed out"])


def _miss(result: Result) -> str:
    title = titled(result.variant, result.id)
    if result.input is not None:
        title += f" ({phrases.shortened(result.input, 40)})"
    return f"{title}: {phrases.misses(result)}"


def _cost(report: ReportData) -> Iterator[str]:
    cost = report.cost
    if cost.by_model:
        line = f"tokens: {phrases.tokens(cost)}"
        if cost.money is not None:
            line += f"; cost: {phrases.money(cost.money)}"
        if report.run.source is not Source.UNKNOWN:
            line += f"; answers: {phrases.SOURCES[report.run.source]}"
        yield line


def _first_few(lines: list[str]) -> list[str]:
    return [phrases.shortened(line, 300) for line in some(lines, _LISTED)]
