"""`evaluate`: check the arguments, get the answers, score them and write the reports."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Unpack

import msgspec

from pinfold.core import eval_session
from pinfold.core.errors import BadInput
from pinfold.core.files import write_atomically
from pinfold.core.git import Workspace
from pinfold.core.recording import bookkeeping
from pinfold.evals import guarding
from pinfold.evals.calling import is_async
from pinfold.evals.cases import Case, digest_of, question_digest
from pinfold.evals.collecting import Collector
from pinfold.evals.ledgers import ScriptedModel
from pinfold.evals.options import Options, Tasks, read_setup
from pinfold.evals.progress import terminal_progress
from pinfold.evals.report import Report
from pinfold.evals.results import Result, RunInfo
from pinfold.evals.resuming import how_to_go_on, open_journal
from pinfold.evals.revision import read_revision
from pinfold.evals.scheduling import Work
from pinfold.evals.scoring import score, sum_up
from pinfold.evals.stored import earlier_runs, slug
from pinfold.evals.texts import Cleaner, as_text
from pinfold.evals.views.markdown import markdown
from pinfold.evals.views.page import html


def evaluate(cases: Iterable[Case], task: Tasks, **options: Unpack[Options]) -> Report:
    """Run `task`, sync or async, on each case. A dict of tasks compares them as variants.

    Under pytest a failed eval fails its test, unless `check` is False. By default every case must
    pass at every stage. docs/evals.md describes the options.
    """
    __tracebackhide__ = True
    evaluation = Evaluation(cases, task, options)
    evaluation.run()
    return evaluation.conclude()


async def evaluate_async(cases: Iterable[Case], task: Tasks, **options: Unpack[Options]) -> Report:
    """`evaluate` on the running event loop, for a task whose client is bound to that loop."""
    __tracebackhide__ = True
    if options.get("executor"):
        raise BadInput("An executor runs the task elsewhere. Use `evaluate` for that.")
    evaluation = Evaluation(cases, task, options)
    with evaluation.batches(own_loop=False) as batches:
        for work in batches:
            await work.on_the_loop()
    return evaluation.conclude()


class Evaluation:
    def __init__(self, cases: Iterable[Case], tasks: Tasks, options: Options) -> None:
        self._began = time.monotonic()
        self._options = options
        self._setup = read_setup(cases, tasks, options)
        self._models = _scripted_models(options)
        with bookkeeping():
            self._test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]
            self._cleaner = Cleaner()
        self._run = self._describe_run()
        self._guard = guarding.find_baseline(self._run, options)
        # Now, before a task can alter its case.
        self._digests = [question_digest(case) for case in self._setup.cases]
        self._inputs = [self._shown(case.input) for case in self._setup.cases]
        self._folder = _reports_folder(options)

    def _shown(self, value: object) -> str | None:
        return None if value is None else self._cleaner.text(as_text(value))

    def _task_names(self) -> list[str]:
        tasks = [variant.task for variant in self._setup.variants.values()]
        return [getattr(task, "__qualname__", type(task).__qualname__) for task in tasks]

    def _describe_run(self) -> RunInfo:
        prompts = self._options.get("prompts", ())
        if isinstance(prompts, Mapping):
            prompts = [f"{prompt}@{version}" for prompt, version in prompts.items()]
        test_name = re.sub(r"^[^:]*/|\.py(?=::)|\btest_", "", self._test)
        return RunInfo(
            name=self._options.get("name") or test_name or self._task_names()[0],
            started=datetime.now(UTC).isoformat(timespec="milliseconds"),
            model=self._options.get("model"),
            prompts=[prompts] if isinstance(prompts, str) else list(prompts),
            repeats=self._setup.repeats,
            repeat_score=self._setup.repeat_score.name,
        )

    def run(self) -> None:
        tasks = [variant.task for variant in self._setup.variants.values()]
        executor = self._options.get("executor")
        if executor or not any(map(is_async, [*tasks, *self._setup.scorers.values()])):
            with self.batches(own_loop=False) as batches:
                for work in batches:
                    if executor:
                        work.on_executor(executor)
                    else:
                        work.in_threads()
            return
        import asyncio

        if asyncio._get_running_loop():
            raise BadInput("An event loop is running here. Use `await evaluate_async(...)`.")
        runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        with self.batches(own_loop=True) as batches, runner:
            for work in batches:
                runner.run(work.on_the_loop())

    @contextmanager
    def batches(self, *, own_loop: bool) -> Iterator[Iterator[Work]]:
        self._open_journal()
        with closing(self._journal), terminal_progress(self._run.name) as on_terminal:
            self._collector = Collector(
                self._setup, self._options, self._journal, self._models, self._cleaner
            )
            self._collector.resume()
            progress = self._options.get("progress", on_terminal)
            try:
                yield self._collector.batches(progress, own_loop=own_loop)
            except KeyboardInterrupt as interrupt:
                # pytest shows this in its last lines.
                interrupt.args = (f"eval {self._run.name}: {how_to_go_on(self._models)}",)
                raise

    @bookkeeping()
    def _open_journal(self) -> None:
        workspace = Workspace()
        session = eval_session.current()
        baselines = Path(session.root if session else "", guarding.FOLDER).resolve()
        revision = read_revision(workspace, [self._folder, baselines])
        self._run.commit = revision.commit
        self._run.dirty = revision.dirty
        identity = digest_of(str(self._folder), self._run.name, self._test, self._task_names())
        self._journal = open_journal(
            workspace, identity, revision, self._setup, self._run, self._options, self._models
        )

    def conclude(self, review: Callable[[Report], None] | None = None) -> Report:
        """`review` may add to the report, and fail it, before it is written."""
        __tracebackhide__ = True
        report = self._score()
        if review:
            review(report)
        with bookkeeping():
            self._guard.apply(report)
            self._write(report)
            if not report.run.stopped:
                self._journal.discard()
        _show(report)
        if not report.passed and self._options.get("check", True):
            self._fail_the_test(report)
        return report

    def _score(self) -> Report:
        run = self._run
        collector = self._collector
        run.resumed = collector.resumed
        run.stopped = collector.stopped
        run.not_run = collector.total - collector.done
        assert bool(run.stopped) == bool(run.not_run), "attempts went missing for no known reason"
        if run.stopped:
            run.notes.append(how_to_go_on(self._models))
        run.seconds = round(time.monotonic() - self._began, 3)
        attempts = {name: list(answers.values()) for name, answers in collector.answers.items()}
        return score(self._setup, list(self._results()), run, attempts, collector.other_calls)

    def _results(self) -> Iterator[Result]:
        """Of the cases that have all their repeats."""
        setup = self._setup
        repeats = range(setup.repeats)
        for case, digest, shown in zip(setup.cases, self._digests, self._inputs, strict=True):
            for variant, answers in self._collector.answers.items():
                attempts = [
                    attempt for repeat in repeats if (attempt := answers.get((case.id, repeat)))
                ]
                if len(attempts) == setup.repeats:
                    result = sum_up(case, attempts, setup.repeat_score)
                    result.variant = variant
                    result.input = shown
                    result.reference = self._shown(case.reference)
                    result.digest = digest
                    yield result

    def _write(self, report: Report) -> None:
        name = report.run.name
        page = html(report, earlier_runs(self._folder, name))
        # The random part keeps reports apart where the clock is frozen, coarse or set back.
        stem = f"{slug(name)}.{datetime.now(UTC):%Y%m%dT%H%M%S%f}Z.{os.urandom(6).hex()}"
        contents: dict[str, str | bytes] = {
            "json": msgspec.json.format(msgspec.json.encode(report), indent=1) + b"\n",
            "md": markdown(report),
            "html": page,
        }
        for kind, content in contents.items():
            path = self._folder / f"{stem}.{kind}"
            write_atomically(path, content)
            report.files[kind] = str(path)

    def _fail_the_test(self, report: Report) -> None:
        __tracebackhide__ = True
        session = eval_session.current()
        if session and session.find_models:
            session.failed.append(report)  # the plugin fails the test as it ends
        elif session or (self._test and "_pytest.runner" in sys.modules):
            report.assert_passed()  # outside any test, or with the plugin switched off


def _show(report: Report) -> None:
    """The summary quotes the cases, which a console or a pipe may have no way to encode."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(f"\n{report}".encode(encoding, errors="backslashreplace").decode(encoding))


def _scripted_models(options: Options) -> list[ScriptedModel]:
    session = eval_session.current()
    models = session.find_models() if session and session.find_models else []
    given = options.get("scripted_model")
    if given is not None:
        if not hasattr(given, "ledger"):
            raise BadInput(f"`scripted_model` must be a ScriptedModel, not {given!r}.")
        models.insert(0, given)
    return list(dict.fromkeys(models))  # a fixture answers to two names


@bookkeeping()
def _reports_folder(options: Options) -> Path:
    folder = Path(options.get("reports", "evals/reports")).resolve()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot write reports to {folder}: {error.strerror}.") from None
    return folder
