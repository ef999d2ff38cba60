"""The figures behind the page's two plots. The template draws them as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass

from pinfold.evals.report import Report
from pinfold.evals.results import RunInfo, Source, Tally, titled
from pinfold.evals.stored import Past
from pinfold.evals.views import phrases


@dataclass(frozen=True)
class Bar:
    """A score with its interval, all in per cent."""

    title: str
    series: int  # which variant, and so which colour
    score: float
    low: float
    high: float
    threshold: float


@dataclass(frozen=True)
class Point:
    place: float  # from 0, the oldest run, to 1, this one
    score: float
    low: float
    high: float
    replayed: bool
    title: str


@dataclass(frozen=True)
class Trend:
    stage: str
    threshold: float
    lines: list[list[Point]]  # one for each variant


def bars(report: Report) -> list[Bar]:
    found = []
    for name in report.stages:
        for series, (variant, scores) in enumerate(report.variants.items()):
            stage = scores.stages[name]
            if stage.total:
                title = titled(variant, name)
                found.append(Bar(title, series, *_per_cent(stage), stage.threshold * 100))
    return found


def trends(report: Report, earlier: Sequence[Past]) -> list[Trend]:
    if not earlier:
        return []
    found = []
    for name, stage in report.stages.items():
        lines = []
        for variant, scores in report.variants.items():
            runs = [(past.run, past.tally(variant, name)) for past in earlier]
            runs.append((report.run, scores.stages[name]))
            lines.append(
                [
                    _point(index / len(earlier), run, tally)
                    for index, (run, tally) in enumerate(runs)
                    if tally and tally.total and not run.stopped
                ]
            )
        found.append(Trend(name, stage.threshold * 100, lines))
    return found


def _point(place: float, run: RunInfo, tally: Tally) -> Point:
    facts = [run.started[:16].replace("T", " "), run.model, (run.commit or "")[:8]]
    title = f"{', '.join(filter(None, facts))}: {phrases.share(tally)}"
    return Point(place, *_per_cent(tally), run.source is Source.REPLAYED, title)


def _per_cent(tally: Tally) -> tuple[float, float, float]:
    low, high = tally.interval
    return round(tally.rate * 100, 2), round(low * 100, 2), round(high * 100, 2)
