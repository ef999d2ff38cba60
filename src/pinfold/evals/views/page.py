"""A report as one HTML file that needs no network.

The cases travel as JSON, and the page's script draws a screenful at a time, always as text.
"""

from collections.abc import Sequence

import msgspec

from pinfold.core.pages import render_page
from pinfold.evals.report import Report
from pinfold.evals.stored import Past
from pinfold.evals.views import phrases, plots, sections


def html(report: Report, earlier: Sequence[Past] = ()) -> str:
    data = {
        "stages": list(report.stages),
        "variants": list(report.variants),
        "unchecked": [name for name, scores in report.variants.items() if not scores.checked],
        "results": report.cases,
        "otherCalls": [call for scores in report.variants.values() for call in scores.other_calls],
        "regressed": [flip.case for flip in report.comparison.regressed]
        if report.comparison
        else [],
    }
    return render_page(
        "pinfold.evals",
        "report.html",
        report=report,
        verdict=phrases.verdict(report),
        source=phrases.SOURCES[report.run.source],
        critical=sections.critical_failures(report),
        scores=list(sections.scores(report)),
        breakdowns=list(sections.breakdowns(report)),
        about=list(sections.about_the_run(report)),
        alarms=(sections.NOT_MET, sections.REGRESSED),
        bars=plots.bars(report),
        trends=plots.trends(report, earlier),
        # Without a "<", nothing in the data can end its script element.
        data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
    )
