"""A report as Markdown, for a pull request or a CI summary."""

from pinfold.core.text import markdown_table, markdown_text
from pinfold.evals.report import Report
from pinfold.evals.results import titled
from pinfold.evals.views import phrases, sections
from pinfold.evals.views.sections import Section

_INPUT_SHOWN = 200  # characters


def markdown(report: Report) -> str:
    lines = [f"# Eval {markdown_text(report.run.name)}", ""]
    lines.append(f"**{markdown_text(phrases.verdict(report))}**")
    for section in (
        sections.critical_failures(report),
        *sections.scores(report),
        _failed_cases(report),
        *sections.breakdowns(report),
        *sections.about_the_run(report),
    ):
        lines += ["", f"## {markdown_text(section.title)}"]
        if section.note:
            lines += ["", markdown_text(section.note)]
        if section.rows:
            head, *rows = (list(map(markdown_text, row)) for row in (section.head, *section.rows))
            lines += ["", markdown_table(head, rows)]
    return "\n".join(lines) + "\n"


def _failed_cases(report: Report) -> Section:
    rows = []
    for result in report.cases:
        if miss := phrases.misses(result):
            given = phrases.shortened(result.input or "", _INPUT_SHOWN)
            rows.append([titled(result.variant, result.id), result.category, given, miss])
    head = ["Case", "Category", "Input", "What"]
    return Section("Failed cases", "" if rows else "None.", head, rows)
