"""One attempt at a case: call the task, then each scorer, and mark what they return.

This runs wherever it is sent, an executor's worker included, so queueing is not timed.
"""

import enum
import numbers
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from pinfold.evals.attempts import Attempt, Grade, Mark, Outcome, Task
from pinfold.evals.calling import Called, call, call_async, is_async
from pinfold.evals.cases import Case
from pinfold.evals.labels import critical_key, exact_key, label
from pinfold.evals.scorers import Check, Scorer, as_score
from pinfold.evals.texts import as_text


@dataclass(frozen=True)
class Plan:
    task: Task
    scorers: Mapping[str, Scorer]
    stages: Collection[str]  # those that are scored, by label or by scorer
    timeout: float | None
    task_blocks: bool = False  # on an event loop, it needs a thread

    def attempt(self, case: Case) -> Attempt:
        called = call(partial(self.task, case), self.timeout)
        attempt, output = self.read(case, called)
        if attempt.error:
            return attempt
        for name, scorer in self.scorers.items():
            scored = call(partial(scorer, case, output), self.timeout)
            attempt.marks[name] = _scorers_mark(scored)
        return attempt

    async def attempt_async(self, case: Case) -> Attempt:
        called = await call_async(partial(self.task, case), self.timeout, self.task_blocks)
        attempt, output = self.read(case, called)
        if attempt.error:
            return attempt
        for name, scorer in self.scorers.items():
            blocks = not (isinstance(scorer, Check) or is_async(scorer))
            scored = await call_async(partial(scorer, case, output), self.timeout, blocks)
            attempt.marks[name] = _scorers_mark(scored)
        return attempt

    def read(self, case: Case, called: Called) -> tuple[Attempt, Any]:
        """The attempt, with its labels marked, and the output for the scorers."""
        attempt = Attempt(round(called.seconds, 6), timed_out=called.timed_out)
        output = None
        if called.returned:  # even late: its critical failures and its cost still count
            output = self._take_answer(case, called.value, attempt)
        attempt.error = called.error or attempt.error
        for stage in case.expected:
            if stage in self.stages:
                attempt.marks[stage] = _labels_mark(case, stage, attempt)
        if attempt.error:
            for name in self.scorers:
                attempt.marks[name] = Mark("", _failure(attempt), Grade.ERROR)
        if case.critical:
            attempt.critical += _critical_failures(case, attempt)
        return attempt, output

    def _take_answer(self, case: Case, answer: Any, attempt: Attempt) -> Any:
        if isinstance(answer, Outcome):
            outcome = answer
        elif not case.expected or case.reference is not None:
            outcome = Outcome(output=answer)
        elif len(case.expected) == 1 and isinstance(answer, str | numbers.Number | enum.Enum):
            outcome = Outcome(dict.fromkeys(case.expected, answer), output=answer)
        else:
            attempt.error = f"The task must return an Outcome, not {type(answer).__name__}."
            return None
        try:
            _copy_outcome(case, outcome, attempt)
        except Exception as error:
            attempt.error = f"The Outcome is malformed: {error}"
        if self.scorers and outcome.output is None:
            attempt.error = attempt.error or "The task gave no output for the scorers."
        return outcome.output


def _copy_outcome(case: Case, outcome: Outcome, attempt: Attempt) -> None:
    if outcome.critical:  # first, so that it stands even if the rest is malformed
        several = isinstance(outcome.critical, list | tuple | set | frozenset)
        attempt.critical = list(map(str, outcome.critical if several else [outcome.critical]))
    if outcome.input_tokens is not None:
        attempt.input_tokens = int(outcome.input_tokens)
    if outcome.output_tokens is not None:
        attempt.output_tokens = int(outcome.output_tokens)
    if outcome.output is not None:
        attempt.output = as_text(outcome.output)
    attempt.stages = {str(stage): label(value) for stage, value in outcome.stages.items()}
    output_is_the_label = case.reference is not None and len(case.expected) == 1
    if output_is_the_label and not attempt.stages and outcome.output is not None:
        attempt.stages = dict.fromkeys(case.expected, label(outcome.output))


def _failure(attempt: Attempt) -> str:
    return "(timed out)" if attempt.timed_out else "(crashed)"


def _labels_mark(case: Case, stage: str, attempt: Attempt) -> Mark:
    expected = label(case.expected[stage])
    actual = attempt.stages.get(stage)
    if attempt.error:
        return Mark(expected, _failure(attempt), Grade.ERROR)
    if actual is None:
        return Mark(expected, "(no label)", Grade.WRONG)
    if actual == expected or exact_key(actual) == exact_key(expected):
        return Mark(expected, expected, Grade.EXACT)
    for other in map(label, case.acceptable.get(stage, ())):
        if exact_key(actual) == exact_key(other):
            return Mark(expected, other, Grade.ACCEPTABLE)
    return Mark(expected, actual, Grade.WRONG)


def _critical_failures(case: Case, attempt: Attempt) -> Iterator[str]:
    """A critical label blocks in any stage, scored or not. So does not knowing the label."""
    for stage, banned in case.critical.items():
        labels = [label(value) for value in banned]
        if not labels:
            continue
        actual = attempt.stages.get(stage)
        matched = [text for text in labels if actual and critical_key(text) == critical_key(actual)]
        if matched:
            yield f"{stage} was `{matched[0]}`"
        elif attempt.error:
            yield f"{stage} may have been `{labels[0]}`: the task failed. {attempt.error}"
        elif actual is None and stage in attempt.marks:
            yield f"{stage} may have been `{labels[0]}`: the task gave no label for it"


def _scorers_mark(called: Called) -> Mark:
    if called.error:
        return Mark("", "(scorer failed)", Grade.ERROR, reason=called.error)
    try:
        score = as_score(called.value)
        measured = None if score.measured is None else f"{score.measured:g}"
    except (TypeError, ValueError, ArithmeticError) as error:
        return Mark("", "(scorer failed)", Grade.ERROR, reason=str(error))
    if score.value == 1:
        return Mark("", measured or "pass", Grade.EXACT, reason=score.reason)
    if score.value == 0:
        return Mark("", measured or "fail", Grade.WRONG, reason=score.reason)
    return Mark("", measured or f"{score.value:g}", Grade.PARTIAL, score.value, score.reason)
