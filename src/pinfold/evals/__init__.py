"""Evals: labelled cases, scored by stage, where one critical failure blocks. See docs/evals.md."""

from pinfold.evals.attempts import Outcome
from pinfold.evals.cases import Case, load_cases
from pinfold.evals.evaluation import evaluate, evaluate_async
from pinfold.evals.report import Comparison, Report, load_report

__all__ = [
    "Case",
    "Comparison",
    "Outcome",
    "Report",
    "evaluate",
    "evaluate_async",
    "load_cases",
    "load_report",
]
