"""The report as text and as one HTML page. Both show the same tables."""

import math
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from pinfold.core.pages import render_page
from pinfold.core.text import columns, printable
from pinfold.tiers.velocity.report import MEASURES, Period, Report

QUESTION = "Did failed CI runs per pull request rise while local full runs and time to merge fell?"
_MISSING = "n/a"
_LEFT, _RIGHT, _TOP, _BOTTOM = 38, 348, 10, 150  # the plot inside a chart's 360 x 175


class Table(NamedTuple):
    title: str
    head: list[str]
    rows: list[list[str]]
    figures: range  # the columns that hold numbers
    empty: str = "None."


def velocity_text(report: Report) -> str:
    blocks = []
    for table in _tables(report, widest=40):
        body = columns([table.head, *table.rows]) if table.rows else table.empty
        blocks.append(f"{table.title}\n{body}")
    if report.split:
        blocks.append(f"{QUESTION}\n{report.split.answer}")
    blocks.append(
        "\n".join(
            [f"{_MISSING}: not known, and left out of every figure.", *map(_safe, report.notes)]
        )
    )
    return "\n\n".join(blocks)


def velocity_html(report: Report) -> str:
    return render_page(
        __package__,
        "velocity.html",
        report=report,
        question=QUESTION,
        missing=_MISSING,
        tables=_tables(report, widest=300)[::-1],
        charts=[_chart(report, name) for name in MEASURES] if report.pulls else [],
        plot={"left": _LEFT, "right": _RIGHT, "top": _TOP, "bottom": _BOTTOM},
    )


def _tables(report: Report, widest: int) -> list[Table]:
    """The longest first, since a terminal shows the end."""
    measures = list(MEASURES.values())

    def period(name: str, one: Period, figures: dict[str, float | None]) -> list[str]:
        return [name, str(one.pulls), *map(_figure, figures.values())]

    pulls = [
        [
            f"#{row.number}",
            f"{row.merged_at:%Y-%m-%d}",
            *(_figure(getattr(row, name)) for name in MEASURES),
            _safe(row.branch, widest),
            _safe(row.title, widest),
        ]
        for row in report.pulls
    ]
    tables = [
        Table(
            "Merged pull requests",
            ["PR", "Merged", *measures, "Branch", "Title"],
            pulls,
            range(2, 8),
        ),
        Table(
            "Tests that the gate skipped and CI then failed",
            ["Test", "PR", "CI run"],
            [[_safe(one.test), f"#{one.pull}", str(one.ci_run)] for one in report.misses or ()],
            range(0),
            "None."
            if report.misses == []
            else "No failed CI run could be compared with a gate run.",
        ),
        Table(
            "Files that escalate most",
            ["File", "Runs", "Why"],
            [
                [_safe(one.file), str(one.runs), _safe(one.reason or "")]
                for one in report.escalations
            ],
            range(1, 2),
        ),
        Table(
            "Weekly medians per pull request",
            ["Week of", "PRs", *measures],
            [period(str(week.start), week, week.median) for week in report.weeks],
            range(1, 8),
        ),
    ]
    if checks := report.self_checks:
        counts = (checks.runs, checks.runs_with_a_miss, checks.missed)
        row = [*map(str, counts), f"{checks.would_run / max(checks.tests, 1):.0%}"]
        head = ["Full runs", "With a miss", "Failures missed", "Tests that would have run"]
        tables.append(Table("The gate, checked by runs with --all", head, [row], range(4)))
    if split := report.split:
        rows = [
            period(f"{side}, {figure}", one, getattr(one, figure))
            for figure in ("median", "mean")
            for side, one in (("before", split.before), ("after", split.after))
        ]
        tables.append(
            Table(f"Before and after {split.date}", ["", "PRs", *measures], rows, range(1, 8))
        )
    return tables


def _chart(report: Report, name: str) -> dict[str, object]:
    """A dot for each pull request, and a line through the weekly medians that breaks at a gap."""
    starts = [week.start for week in report.weeks if week.start]
    first, days = _midnight(starts[0]), (starts[-1] - starts[0]).days + 7
    known = [(row, value) for row in report.pulls if (value := getattr(row, name)) is not None]
    top = _round_up(max((value for _, value in known), default=0))

    def x(when: datetime) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (when - first) / timedelta(days), 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * value / top, 1)

    medians, line, previous = [], "", None
    for start, week in zip(starts, report.weeks, strict=True):
        if (value := week.median[name]) is not None:
            point = x(_midnight(start) + timedelta(3.5)), y(value)
            line += f"{'L' if previous == start - timedelta(7) else 'M'}{point[0]} {point[1]}"
            medians.append((*point, f"Week of {start}: {value:g}"))
            previous = start
    split = report.split and x(_midnight(report.split.date))
    return {
        "title": MEASURES[name],
        "known": len(known),
        "dots": [
            (x(row.merged_at), y(value), f"#{row.number} {_safe(row.title)}: {value:g}")
            for row, value in known
        ],
        "medians": medians,
        "line": line,
        "levels": [(y(level), f"{level:g}") for level in (0, top / 2, top)],
        "dates": (starts[0], starts[-1] + timedelta(6)),
        "split": split if split and _LEFT <= split <= _RIGHT else None,
    }


def _round_up(value: float) -> float:
    """A round number, at least 2, whose half is round too."""
    scale: float = 10 ** math.floor(math.log10(max(value, 1)))
    return next(step * scale for step in (2, 4, 6, 8, 10) if step * scale >= value)


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def _figure(value: float | None) -> str:
    return _MISSING if value is None else f"{round(value, 2 if value < 10 else 1):g}"


def _safe(text: str, widest: int = 1000) -> str:
    return printable(text if len(text) <= widest else f"{text[: widest - 3]}...")
