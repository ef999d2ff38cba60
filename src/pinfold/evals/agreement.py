"""Check a judge: run it, as an eval, on outputs whose right verdicts are known."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Unpack

from pinfold.core.errors import BadInput, suggest
from pinfold.evals.attempts import Outcome
from pinfold.evals.calling import is_async, then
from pinfold.evals.cases import Case, check_cases
from pinfold.evals.columns import plain_name
from pinfold.evals.evaluation import Evaluation
from pinfold.evals.labels import critical_key, label
from pinfold.evals.options import Options
from pinfold.evals.report import Report
from pinfold.evals.results import Agreement
from pinfold.evals.scorers import Scorer, as_score
from pinfold.evals.statistics import cohens_kappa

_STAGE = "agreement"
_PASS = "pass"
_FAIL = "fail"
_VERDICTS = {
    **dict.fromkeys((_PASS, "true", "yes", "1"), _PASS),
    **dict.fromkeys((_FAIL, "false", "no", "0"), _FAIL),
}


def check_judge(
    judge: Scorer,
    cases: Iterable[Case],
    *,
    output: str = "output",
    verdict: str = "verdict",
    **options: Unpack[Options],
) -> Report:
    """`output` and `verdict` name the columns with the text to judge and its right verdict.

    `thresholds` is the agreement needed. A judge that does no better than chance fails anyway.
    """
    __tracebackhide__ = True
    if "scorers" in options:
        raise BadInput("check_judge() scores the judge's agreement, and takes no `scorers`.")
    cases = list(cases)
    check_cases(cases)
    labelled = [_labelled(case, output, verdict) for case in cases]
    if len({case.expected[_STAGE] for case in labelled}) < 2:
        raise BadInput("To check a judge, give cases that should pass and cases that should fail.")
    evaluation = Evaluation(labelled, _Judging(judge), options)
    evaluation.run()
    return evaluation.conclude(_add_agreement)


def _labelled(case: Case, output: str, verdict: str) -> Case:
    """A case of the judge's own, whose input is what the judge is shown."""
    given = label(_column(case, verdict))
    if critical_key(given) not in _VERDICTS:
        raise BadInput(f"{case.place or case.id}: a verdict is pass or fail, not `{given}`.")
    return Case(
        case.id,
        case.category,
        {"input": case.input, "output": _column(case, output)},
        {_STAGE: _VERDICTS[critical_key(given)]},
        metadata=case.metadata,
        place=case.place,
        reference=case.reference,
    )


def _column(case: Case, name: str) -> Any:
    values = {plain_name(key): value for key, value in {**case.metadata, **case.expected}.items()}
    if values.get(plain_name(name)) is None:
        raise BadInput(f"{case.place or case.id} has no `{name}`. {suggest(name, values)}")
    return values[plain_name(name)]


@dataclass(frozen=True)
class _Judging:
    judge: Scorer

    @property
    def is_async(self) -> bool:
        return is_async(self.judge)

    def __call__(self, case: Case) -> Any:
        shown = replace(case, input=case.input["input"], expected={})
        return then(self.judge(shown, case.input["output"]), _as_outcome)


def _as_outcome(returned: object) -> Outcome:
    score = as_score(returned)
    return Outcome({_STAGE: _PASS if score.value == 1 else _FAIL}, output=score.reason or None)


def _add_agreement(report: Report) -> None:
    if report.run.stopped:
        return
    stage = report.stages[_STAGE]
    marks = [result.marks[_STAGE] for result in report.cases]
    pairs = [(mark.expected, mark.actual) for mark in marks]
    report.agreement = Agreement(
        stage.rate,
        stage.interval,
        cohens_kappa(pairs),
        false_passes=pairs.count((_FAIL, _PASS)),
        false_fails=pairs.count((_PASS, _FAIL)),
    )
    if report.agreement.kappa <= 0:
        report.fail("the judge agrees no more than chance would")
