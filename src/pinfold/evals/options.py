"""The arguments of `evaluate`, checked before anything is paid for."""

import dataclasses
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, TypedDict

from pinfold.core.errors import BadInput, suggest
from pinfold.core.settings import StrPath
from pinfold.core.text import some
from pinfold.evals.attempts import Task
from pinfold.evals.cases import Case, check_cases
from pinfold.evals.ledgers import ScriptedModel
from pinfold.evals.prices import Price, Prices, read_prices
from pinfold.evals.progress import Progress
from pinfold.evals.report import Report
from pinfold.evals.scorers import Scorer

if TYPE_CHECKING:
    from concurrent.futures import Executor

ANSWER = "answer"  # the stage at which a reference answer is compared, if there is no scorer


@dataclass(frozen=True)
class Variant:
    """One of the tasks that are compared. Without `check` it is shown, but cannot fail the eval."""

    task: Task
    _: KW_ONLY
    model: str | None = None
    check: bool = True


Tasks = Task | Mapping[str, Task | Variant]


class Options(TypedDict, total=False):
    name: str
    scorers: Mapping[str, Scorer]
    thresholds: float | Mapping[str, float]
    stages: Sequence[str]
    check: bool
    repeats: int
    repeat_score: str
    concurrency: int
    timeout: float | None
    executor: "Executor | None"
    model: str | None
    prompts: Sequence[str] | Mapping[str, str]
    prices: Mapping[str, Price | Mapping[str, float]]
    spend_limit: float | None
    scripted_model: ScriptedModel
    baseline: Report | StrPath | None
    significance: float
    reports: StrPath
    resume: bool
    progress: Progress | None


@dataclass(frozen=True)
class RepeatScore:
    """How a case's repeats make one score: the worst, the mean, or the best of `draws`."""

    name: str
    draws: int | None  # the mean is the best of one; None is the worst


@dataclass(frozen=True)
class Setup:
    cases: list[Case]
    variants: dict[str, Variant]
    scorers: Mapping[str, Scorer]
    thresholds: dict[str, float]  # for each stage that is scored
    repeats: int
    repeat_score: RepeatScore
    prices: Prices


def read_setup(cases: Iterable[Case], tasks: Tasks, options: Options) -> Setup:
    _check_values(options)
    variants = _variants(tasks, options.get("model"))
    cases = list(cases)
    if not cases:
        raise BadInput("There are no cases. An empty eval proves nothing.")
    check_cases(cases)
    scorers = _scorers(options.get("scorers", {}))
    if not scorers:
        cases = _labelled(cases)
    thresholds = _thresholds(cases, scorers, options)
    scorers = {name: scorer for name, scorer in scorers.items() if name in thresholds}
    if not scorers:
        cases = [case for case in cases if not thresholds.keys().isdisjoint(case.expected)]
    repeats = options.get("repeats", 1)
    repeat_score = _repeat_score(options.get("repeat_score", "worst"), repeats)
    prices = read_prices(options["prices"]) if "prices" in options else {}
    if options.get("spend_limit") is not None and not prices:
        raise BadInput("A `spend_limit` needs `prices`, to tell what has been spent.")
    return Setup(cases, variants, scorers, thresholds, repeats, repeat_score, prices)


def _check_values(options: Mapping[str, Any]) -> None:
    for key in options.keys() - Options.__optional_keys__:
        raise BadInput(f"Unknown option `{key}`. {suggest(key, Options.__optional_keys__)}")
    for key in ("repeats", "concurrency"):
        value = options.get(key, 1)
        if type(value) is not int or value < 1:
            raise BadInput(f"`{key}` must be a whole number from 1 up, not {value!r}.")
    for key in ("timeout", "spend_limit"):
        value = options.get(key)
        if value is not None and not (isinstance(value, int | float) and 0 < value <= math.inf):
            raise BadInput(f"`{key}` must be a number above 0, not {value!r}.")
    for key in ("check", "resume"):
        if not isinstance(options.get(key, True), bool):
            raise BadInput(f"`{key}` must be True or False, not {options[key]!r}.")
    significance = options.get("significance", 0.05)
    if not (isinstance(significance, int | float) and 0 < significance <= 0.5):
        raise BadInput(f"`significance` must be above 0, and at most 0.5, not {significance!r}.")


def _variants(tasks: Tasks, model: str | None) -> dict[str, Variant]:
    named = {"": tasks}
    if isinstance(tasks, Mapping):
        named = dict(tasks)  # type: ignore[arg-type]
        if not all(isinstance(name, str) and name.strip() for name in named):
            raise BadInput(f"Each variant needs a name, not {list(named)!r}.")
    variants = {}
    for name, given in named.items():
        variant = given if isinstance(given, Variant) else Variant(given)  # type: ignore[arg-type]
        if not callable(variant.task):
            raise BadInput(f"The task must be a function of one case, not {variant.task!r}.")
        variants[name] = dataclasses.replace(variant, model=variant.model or model)
    if not any(variant.check for variant in variants.values()):
        raise BadInput("At least one variant must be checked, or the eval could not fail.")
    return variants


def _scorers(given: object) -> dict[str, Scorer]:
    if not isinstance(given, Mapping):
        raise BadInput('`scorers` must name each scorer, as in {"polite": Judge(...)}.')
    for name, scorer in given.items():
        if not (isinstance(name, str) and name and callable(scorer)):
            raise BadInput(f"The scorer {name!r} must be a named function of (case, output).")
    return dict(given)


def _labelled(cases: list[Case]) -> list[Case]:
    """With no scorers, each case needs a label. Its reference answer can serve as one."""
    bare = [
        f"{case.place or 'A case'}: `{case.id}` has no expected label or answer."
        for case in cases
        if not case.expected and case.reference in (None, "")
    ]
    if bare:
        hint = "Name its column with load_cases(..., expected=...), or give `scorers`."
        raise BadInput("\n".join([*some(bare), hint]))
    labelled = [
        case if case.expected else dataclasses.replace(case, expected={ANSWER: case.reference})
        for case in cases
    ]
    check_cases(new for new, old in zip(labelled, cases, strict=True) if new is not old)
    return labelled


def _thresholds(
    cases: list[Case], scorers: Mapping[str, Scorer], options: Options
) -> dict[str, float]:
    """The stages to score, each with the score that it must reach."""
    labelled = dict.fromkeys(stage for case in cases for stage in case.expected)
    for name in labelled.keys() & scorers.keys():
        raise BadInput(f"`{name}` is both a scorer and a stage with labels. Rename the scorer.")
    known = [*labelled, *scorers]
    stages = options.get("stages") or known
    stages = [stages] if isinstance(stages, str) else stages
    given = options.get("thresholds", {})
    given = given if isinstance(given, Mapping) else dict.fromkeys(stages, given)
    for stage in (*stages, *given):
        if stage not in known:
            raise BadInput(f"`{stage}` is no scorer, and no case's label. {suggest(stage, known)}")
    for stage, value in given.items():
        if not isinstance(value, int | float) or not 0 <= value <= 1:
            raise BadInput(f"The threshold for `{stage}` must be from 0 to 1, not {value!r}.")
    return {stage: float(given.get(stage, 1)) for stage in stages}


def _repeat_score(given: object, repeats: int) -> RepeatScore:
    if given == "worst":
        return RepeatScore("worst", None)
    if given == "mean":
        return RepeatScore("mean", 1)
    found = re.fullmatch(r"pass@(k|[1-9][0-9]*)", str(given))
    if not found:
        raise BadInput(f'`repeat_score` is "worst", "mean" or such as "pass@3", not {given!r}.')
    draws = repeats if found[1] == "k" else int(found[1])
    if draws > repeats:
        raise BadInput(f"{given} needs `repeats` of {draws} or more, not {repeats}.")
    return RepeatScore(f"pass@{draws}", draws)
