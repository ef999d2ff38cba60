"""Show a report: briefly for a terminal, and in full as Markdown and HTML.

The two long forms are made from the same sections, so they cannot disagree.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from pinfold.core.pages import render_page
from pinfold.core.text import markdown_table, markdown_text, printable, some
from pinfold.evals.report import PASSING, Comparison, Report, Result, Score, Stage

_LISTED = 10  # in the summary
_MATRIX = 12  # labels; past that a list of the confusions reads better


@dataclass
class Section:
    title: str
    note: str = ""
    head: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    style: str = ""


def summary(report: Report) -> str:
    lines = [f"eval {report.run.name}: {_verdict(report)}"]
    lines += _indented([f"CRITICAL {one.case}: {one.reason}" for one in report.critical])
    for name, stage in report.stages.items():
        lines.append(
            f"  {name}: {_share(stage.passed, stage.total, stage.interval)}: {stage.exact} exact, "
            f"{stage.acceptable} acceptable, {stage.wrong} wrong, "
            f"{stage.errors} crashed or timed out"
        )
    lines += _indented([f"{one.id}: {miss}" for one in report.cases if (miss := _misses(one))])
    if report.unstable:
        lines.append(f"  {len(report.unstable)} unstable: {', '.join(report.unstable[:_LISTED])}")
    if flips := report.comparison:
        lines.append(f"  {len(flips.regressed)} regressed, {len(flips.fixed)} fixed")
    if report.run.resumed:
        lines.append(f"  {report.run.resumed} answer(s) kept from an interrupted run")
    if report.files:
        lines.append(f"  report: {report.files['html']}")
    return "\n".join(map(printable, lines))


def markdown(report: Report) -> str:
    lines = [
        f"# Eval {markdown_text(report.run.name)}",
        "",
        f"**{markdown_text(_verdict(report))}**",
    ]
    failed = [[one.id, one.category, miss] for one in report.cases if (miss := _misses(one))]
    cases = Section("Failed cases", "" if failed else "None.", ["Case", "Category", "What"], failed)
    for section in (*_sections(report), cases):
        depth = "###" if section.style in ("part", "matrix") else "##"
        lines += ["", f"{depth} {markdown_text(section.title)}"]
        if section.note:
            lines += ["", markdown_text(section.note)]
        if section.rows:
            head, *rows = (list(map(markdown_text, row)) for row in (section.head, *section.rows))
            lines += ["", markdown_table(head, rows)]
    return "\n".join(lines) + "\n"


def html(report: Report) -> str:
    order = ("critical", "error", "wrong", "acceptable", "exact").index
    cases = [
        (one.id, one.category, one.status, one.unstable, one.marks, _details(one))
        for one in report.cases
    ]
    return render_page(
        "pinfold.evals",
        "report.html",
        name=report.run.name,
        passed=report.passed,
        verdict=_verdict(report),
        sections=_sections(report),
        stages=list(report.stages),
        categories=sorted({one.category for one in report.cases}),
        cases=sorted(cases, key=lambda case: order(case[2])),
    )


def _sections(report: Report) -> Iterator[Section]:
    rows = [[one.case, one.category, one.reason] for one in report.critical]
    note = "Each of these blocks, whatever the scores." if rows else "None."
    yield Section("Critical failures", note, ["Case", "Category", "Failure"], rows, "critical")
    head = ["Passed (95% interval)", "Exact", "Acceptable", "Wrong", "Crashed or timed out"]
    rows = [
        [name, *_cells(stage), f"{stage.threshold * 100:g}%, {_met(stage)}"]
        for name, stage in report.stages.items()
    ]
    yield Section("Stages", "", ["Stage", *head, "Threshold"], rows)
    for name, stage in report.stages.items():
        rows = [[category, *_cells(one)] for category, one in stage.categories.items()]
        left = len(report.cases) - stage.total
        note = f"{left} case(s) have no label at this stage." if left else ""
        yield Section(f"{name}: by category", note, ["Category", *head], rows, "part")
        yield _confusion(name, stage)
    if report.run.repeats > 1:
        rows = [[one.id, one.category, _answers(one)] for one in report.cases if one.unstable]
        note = f"{len(rows)} in {report.run.repeats} repeats. A case scores as its worst repeat."
        yield Section("Unstable cases", note, ["Case", "Category", "Answers"], rows)
    if report.comparison:
        yield _flips(report.comparison)
    yield Section("Run", "", ["What", "Value"], _facts(report))


def _confusion(name: str, stage: Stage) -> Section:
    title, table = f"{name}: confusion matrix", stage.confusion
    labels = list(dict.fromkeys([*table, *sorted(one for row in table.values() for one in row)]))
    if len(labels) > _MATRIX:
        pairs = [(n, a, b) for a, row in table.items() for b, n in row.items() if a != b]
        rows = [[a, b, str(n)] for n, a, b in sorted(pairs, reverse=True)[:50]]
        note = f"{len(labels)} labels: only the commonest confusions are listed."
        return Section(title, note, ["Expected", "Actual", "Cases"], rows, "part")
    rows = [[a, *(str(row.get(b, 0)) for b in labels)] for a, row in table.items()]
    return Section(title, "", ["Expected (down), actual (across)", *labels], rows, "matrix")


def _flips(found: Comparison) -> Section:
    kinds = {"regressed": found.regressed, "fixed": found.fixed, "changed": found.changed}
    rows = [
        [kind, one.case, one.stage or "", one.before, one.after]
        for kind, flips in kinds.items()
        for one in flips
    ]
    rows += [["removed", case, "", "", ""] for case in found.removed]
    counts = ", ".join(f"{len(flips)} {kind}" for kind, flips in kinds.items())
    note = f"Against {found.earlier}: {counts}, {len(found.added)} new, {len(found.removed)} gone."
    return Section("Flipped cases", note, ["Flip", "Case", "Stage", "Before", "After"], rows)


def _facts(report: Report) -> list[list[str]]:
    run, cost = report.run, report.cost
    counts = {"in": cost.input_tokens, "out": cost.output_tokens}
    tokens = ", ".join(f"{n:,} {way}" for way, n in counts.items() if n is not None)
    if 0 < cost.metered < cost.attempts:
        tokens += f" (reported by {cost.metered} of {cost.attempts} attempts)"
    latency = ", ".join(f"{name} {value * 1000:,.0f} ms" for name, value in cost.latency.items())
    resumed = f", {run.resumed} kept from an interrupted run" if run.resumed else ""
    return [
        ["Model", run.model or "not given"],
        ["Prompts", ", ".join(run.prompts) or "not given"],
        ["Commit", (run.commit or "none") + (", with uncommitted changes" if run.dirty else "")],
        ["Cases", f"{len(report.cases):,}, in {cost.attempts:,} attempts{resumed}"],
        ["Tokens", tokens or "not reported"],
        ["Latency", latency],
        ["Started", f"{run.started}, and took {run.seconds:.1f} s"],
    ]


def _verdict(report: Report) -> str:
    return "PASSED" if report.passed else f"FAILED: {'; '.join(report.reasons)}"


def _met(stage: Stage) -> str:
    return "met" if stage.rate >= stage.threshold else "NOT MET"


def _share(count: int, total: int, interval: tuple[float, float]) -> str:
    # Rounded down, so that 9,999 of 10,000 is not shown as 100%.
    percent = count * 1000 // total / 10
    return f"{count}/{total} = {percent:g}% ({interval[0]:.1%} to {interval[1]:.1%})"


def _cells(score: Score) -> list[str]:
    passed = _share(score.passed, score.total, score.interval)
    counts = (score.exact, score.acceptable, score.wrong, score.errors)
    return [passed, *(f"{count}/{score.total}" for count in counts)]


def _misses(result: Result) -> str:
    if error := next((one.error for one in result.attempts if one.error), None):
        return error
    return "; ".join(
        f"{stage} is {mark.actual}, expected {mark.expected}"
        for stage, mark in result.marks.items()
        if mark.grade not in PASSING
    )


def _answers(result: Result) -> str:
    said = Counter(
        "(error)" if one.error else " / ".join(one.stages.get(s, "(none)") for s in result.marks)
        for one in result.attempts
    )
    return ", ".join(f"{count} x {answer}" for answer, count in said.most_common())


def _details(result: Result) -> str:
    said = [_answers(result)] if result.unstable else []
    said += [text for one in result.attempts for text in (one.error, one.output) if text]
    return "\n".join(dict.fromkeys(result.critical + said))


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line[:300]}" for line in some(lines, _LISTED)]
