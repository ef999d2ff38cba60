"""The words and figures that every view of a report shares."""

import math

from pinfold.evals.attempts import PASSING
from pinfold.evals.results import Agreement, Cost, Difference, ReportData, Result, Source, Tally
from pinfold.evals.statistics import Interval

SOURCES = {
    Source.LIVE: "live",
    Source.REPLAYED: "replayed or scripted",
    Source.MIXED: "some live, some replayed or scripted",
    Source.UNKNOWN: "not known: no call passed through the scripted model",
}


def verdict(report: ReportData) -> str:
    if report.passed:
        return "PASSED"
    word = "INCOMPLETE" if report.run.stopped else "FAILED"
    return f"{word}: {'; '.join(report.reasons)}"


def percent(rate: float) -> str:
    """Rounded down, so that 9,999 of 10,000 is not shown as 100%."""
    return f"{math.floor(rate * 1000 + 1e-9) / 10:g}%"


def between(interval: Interval) -> str:
    return f"{interval[0]:.1%} to {interval[1]:.1%}"


def share(tally: Tally) -> str:
    if not tally.total:
        return "not run"
    reached = f"{round(tally.credit, 2):.10g}/{tally.total}"
    return f"{reached} = {percent(tally.rate)} ({between(tally.interval)})"


def points(difference: Difference) -> str:
    low, high = difference.interval
    return f"{difference.mean * 100:+.1f} points ({low * 100:+.1f} to {high * 100:+.1f})"


def money(amount: float | None) -> str:
    if amount is None:
        return "no price"
    return f"{amount:,.2f}" if amount >= 1 else f"{amount:.6f}".rstrip("0").removesuffix(".")


def tokens(cost: Cost) -> str:
    if cost.input_tokens is None and cost.output_tokens is None:
        return "not reported"
    return f"{cost.input_tokens or 0:,} in, {cost.output_tokens or 0:,} out"


def agreement(found: Agreement) -> str:
    return (
        f"agrees on {percent(found.rate)} ({between(found.interval)}), kappa {found.kappa:.2f}: "
        f"{found.false_passes} wrongly passed, {found.false_fails} wrongly failed"
    )


def misses(result: Result) -> str:
    """Why a case fell short. Empty if it did not."""
    missed = {stage: mark for stage, mark in result.marks.items() if mark.grade not in PASSING}
    if not missed:
        return ""
    for attempt in result.attempts:
        if attempt.error:
            return attempt.error
    reasons = []
    for stage, mark in missed.items():
        if mark.expected:
            reasons.append(f"{stage} is {mark.actual}, expected {mark.expected}")
        else:
            reasons.append(f"{stage}: {mark.actual}" + (f", {mark.reason}" if mark.reason else ""))
    return "; ".join(reasons)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."
