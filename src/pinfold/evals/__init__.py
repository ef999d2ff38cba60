"""Evals: cases scored by labels, checks and judges, as a pytest test. See docs/evals.md."""

from pinfold.evals.agreement import check_judge
from pinfold.evals.attempts import Outcome
from pinfold.evals.cases import Case
from pinfold.evals.evaluation import evaluate, evaluate_async
from pinfold.evals.judges import Judge
from pinfold.evals.loading import load_cases
from pinfold.evals.options import Variant
from pinfold.evals.prices import Price
from pinfold.evals.report import Report, load_report
from pinfold.evals.results import Comparison
from pinfold.evals.scorers import (
    Score,
    at_least,
    at_most,
    contains,
    equals,
    excludes,
    json_includes,
    matches,
    valid_json,
    within,
)

__all__ = [
    "Case",
    "Comparison",
    "Judge",
    "Outcome",
    "Price",
    "Report",
    "Score",
    "Variant",
    "at_least",
    "at_most",
    "check_judge",
    "contains",
    "equals",
    "evaluate",
    "evaluate_async",
    "excludes",
    "json_includes",
    "load_cases",
    "load_report",
    "matches",
    "valid_json",
    "within",
]
