"""Hand out an eval's attempts and take in their answers, until all are made or a limit is met.

An attempt that was not made, or that a limit spoiled, has no answer. It is never scored as wrong.
"""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial

from pinfold.core.recording import unbounded
from pinfold.evals.answering import Plan
from pinfold.evals.attempts import Attempt, Grade, ModelCall
from pinfold.evals.calling import is_async
from pinfold.evals.cases import Case
from pinfold.evals.journal import Journal
from pinfold.evals.ledgers import LedgerWatch, ScriptedModel
from pinfold.evals.options import Options, Setup
from pinfold.evals.progress import Progress
from pinfold.evals.scheduling import Job, Work
from pinfold.evals.spending import Budget
from pinfold.evals.texts import Cleaner

_OTHER_CALLS = "other calls"  # in the journal, in place of a case's key
_CAP = "the scripted model refused a call. Raise its cap with --model-max-calls"


class Collector:
    def __init__(
        self,
        setup: Setup,
        options: Options,
        journal: Journal,
        models: Sequence[ScriptedModel],
        cleaner: Cleaner,
    ) -> None:
        self._setup = setup
        self._options = options
        self._journal = journal
        self._cleaner = cleaner
        self._watch = LedgerWatch(models, cleaner) if models else None
        limit = options.get("spend_limit")
        self._budget = Budget(limit, setup.prices) if limit else None
        self._lock = threading.Lock()
        self._progress: Progress | None = None
        # Now, before a task can alter its case.
        self._keys = {case.id: Journal.key(case) for case in setup.cases}
        self._unsaved: list[tuple[str, Job, Attempt]] = []
        self.answers: dict[str, dict[tuple[str, int], Attempt]] = {}  # by variant, case and repeat
        self.other_calls: dict[str, list[ModelCall]] = {}
        self.total = len(setup.cases) * setup.repeats * len(setup.variants)
        self.stopped: str | None = None
        self.resumed = 0
        self.done = 0

    def _jobs(self) -> Iterator[Job]:
        for case in self._setup.cases:
            for repeat in range(self._setup.repeats):
                yield Job(case, repeat)

    def _key(self, variant: str, case: Case) -> str:
        return self._keys[case.id] + variant

    def resume(self) -> None:
        """Take over the answers that an interrupted run left in the journal. Call this first."""
        kept = self._journal.read()
        for variant in self._setup.variants:
            self.answers[variant] = {}
            self.other_calls[variant] = kept.get((_OTHER_CALLS + variant, 0), Attempt(0)).calls
            if kept:
                for case, repeat in self._jobs():
                    if attempt := kept.get((self._key(variant, case), repeat)):
                        self.answers[variant][case.id, repeat] = attempt
        self.resumed = sum(map(len, self.answers.values()))
        self.done = self.resumed
        if self.resumed:
            unbounded("it resumed an eval")

    def batches(self, progress: Progress | None, *, own_loop: bool) -> Iterator[Work]:
        """A variant at a time, so that every call in the ledger is of a known variant."""
        self._progress = progress
        setup = self._setup
        usual_concurrency = 64 if self._options.get("executor") else 1
        concurrency = self._options.get("concurrency", usual_concurrency)
        for name, variant in setup.variants.items():
            answered = self.answers[name]
            jobs = deque(job for job in self._jobs() if (job.case.id, job.repeat) not in answered)
            if not jobs or self.stopped:
                continue
            blocks = own_loop and not is_async(variant.task)
            timeout = self._options.get("timeout")
            plan = Plan(variant.task, setup.scorers, setup.thresholds, timeout, blocks)
            take = partial(self._take, jobs)
            yield Work(plan, min(concurrency, len(jobs)), take, partial(self._finish, name))
            if self._watch:
                self.other_calls[name] += self._watch.take_other_calls()
        if self.done == self.total:
            self.stopped = None  # the limit was met by the very last answer
        else:
            self._save_the_rest()

    def _take(self, jobs: deque[Job]) -> Job | None:
        with self._lock:
            if self.stopped or not jobs:
                return None
            job = jobs.popleft()
            if self._watch:
                self._watch.begin(*job)
            return job

    def _finish(self, variant: str, job: Job, attempt: Attempt) -> None:
        self._cleaner.attempt(attempt)
        with self._lock:
            new_calls = []
            if self._watch:
                self._watch.has_stragglers |= attempt.timed_out or _scorer_failed(attempt)
                ended = self._watch.end(*job)
                if ended.refused:
                    self.stopped = _CAP
                    return
                attempt.calls = ended.calls
                new_calls = self._watch.take_new_calls()
            if self._budget:
                self._budget.add(new_calls, attempt, self._setup.variants[variant].model)
                self.stopped = self.stopped or self._budget.reason_to_stop
            if _deserves_another_try(job.case, attempt):
                self._unsaved.append((variant, job, attempt))
            else:
                self._journal.add(self._key(variant, job.case), job.repeat, attempt)
            self.answers[variant][job.case.id, job.repeat] = attempt
            self.done += 1
            if self._progress:
                self._progress(self.done, self.total)

    def _save_the_rest(self) -> None:
        """After a clean stop, crashes stand: to try only those again would flatter the score."""
        for variant, job, attempt in self._unsaved:
            self._journal.add(self._key(variant, job.case), job.repeat, attempt)
        for variant, calls in self.other_calls.items():
            if calls:
                self._journal.add(_OTHER_CALLS + variant, 0, Attempt(0, calls=calls))


def _scorer_failed(attempt: Attempt) -> bool:
    return not attempt.error and Grade.ERROR in [mark.grade for mark in attempt.marks.values()]


def _deserves_another_try(case: Case, attempt: Attempt) -> bool:
    """After an interruption, a crash does, since the interruption may have caused it."""
    if not (attempt.error or _scorer_failed(attempt)):
        return False
    # But not if it got as far as doing something critical. With no labels, each critical stage
    # is one failure that only says so, and any further failure is the task's own.
    for_want_of_labels = 0 if attempt.stages else sum(map(bool, case.critical.values()))
    return len(attempt.critical) <= for_want_of_labels
