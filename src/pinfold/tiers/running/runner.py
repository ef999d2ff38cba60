"""Run tiers one after another, report on them, and turn the results into one exit code."""

import os
import shlex
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from pinfold.core.durations import format_duration
from pinfold.core.errors import BadInput, CheckFailed, Incomplete, Interrupted
from pinfold.core.files import write_atomically
from pinfold.core.git import Workspace
from pinfold.core.text import some
from pinfold.tiers.log import log_run
from pinfold.tiers.needs import Checks, require_needs
from pinfold.tiers.running.child import Signals
from pinfold.tiers.running.junit import junit_xml
from pinfold.tiers.running.progress import Progress
from pinfold.tiers.running.results import STOPPED, TierResult
from pinfold.tiers.running.summary import failures_first, summary_markdown, summary_text
from pinfold.tiers.running.tier_run import Context, TierRun
from pinfold.tiers.running.timings import Timings
from pinfold.tiers.settings import Tier, Tiers

if TYPE_CHECKING:
    from pinfold.tiers.untiered import Untiered

_TAIL = 16_000  # bytes of a red tier's output that are shown
_KEPT = 20  # runs whose files are kept beyond a day
_INTERACTIVE = {"-s", "--capture=no", "--pdb", "--trace", "--co", "--collect-only"}


class Options(NamedTuple):
    arguments: Sequence[str] = ()  # for pytest
    budget: float | None = None
    began: float | None = None  # when the budget started, on the monotonic clock
    junit_dir: str | None = None
    summary: str | None = None  # a file to which the Markdown summary is appended
    fail_fast: bool = False
    show_output: bool = False


def run_tiers(
    declared: Tiers, names: Sequence[str], options: Options, checks: Checks
) -> dict[str, object]:
    """The data of `pinfold run`. Raises unless every tier passed."""
    tiers = declared.select(names)
    if options.arguments and all(tier.pytest is None for tier in tiers):
        words = shlex.join(options.arguments)
        raise BadInput(f"`{words}` is for pytest, and none of these tiers runs it.", code="usage")
    require_needs(tiers, declared.root, checks)
    suite = {tier.name for tier in declared.tiers.values() if tier.gate and tier.pytest is not None}
    has_profile = not declared.profiles.keys().isdisjoint(names)
    whole_suite = has_profile or suite <= {tier.name for tier in tiers}
    context = open_context(declared.root, options)
    runner = Runner(context, options, full=whole_suite and not options.arguments)
    extra = ["--", *options.arguments] if options.arguments else []

    def rerun(tier: Tier) -> str:
        return shlex.join(["pinfold", "run", tier.name, *(extra if tier.run is None else [])])

    if has_profile:
        runner.look_for_untiered(declared)
    results = runner.run_all([TierRun(tier, context, rerun(tier)) for tier in tiers])
    return runner.finish(results)


def open_context(root: str, options: Options) -> Context:
    """Start a run: give it an id, a folder for its output and a deadline."""
    workspace = Workspace(root)
    run_id = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"
    began = options.began or time.monotonic()
    budget = options.budget or 0
    # The stop begins early enough for teardown and the summary to fit into the budget.
    margin = min(budget / 5, 12)
    show_output = options.show_output or not _INTERACTIVE.isdisjoint(options.arguments)
    return Context(
        root=root,
        workspace=workspace,
        run_id=run_id,
        folder=_make_folder(workspace, run_id),
        arguments=options.arguments,
        show_output=show_output,
        began=began,
        deadline=began + budget - margin if budget else None,
        budget_grace=margin * 0.6,
        signals=Signals(),
        progress=Progress(moving=not show_output),
        timings=Timings.load(root),
    )


class Runner:
    """`full` says that the tiers add up to the whole suite, which the run log records."""

    def __init__(self, context: Context, options: Options, *, full: bool) -> None:
        self.context = context
        self.options = options
        self.full = full
        self.untiered: Untiered | None = None

    def run_all(self, runs: Sequence[TierRun]) -> list[TierResult]:
        for tier_run in runs:  # an earlier run's file must not pass for this one's
            write_atomically(junit := self._junit(tier_run.tier), "")
            os.unlink(junit)
        results: list[TierResult] = []
        with self.context.signals.caught():
            for tier_run in runs:
                if stop := self.context.stop():
                    tier_run.result.detail = STOPPED[stop]
                elif self.options.fail_fast and any(result.red for result in results):
                    tier_run.result.detail = "an earlier tier failed"
                else:
                    self.start(tier_run)
                self._report(tier_run, last=tier_run is runs[-1])
                results.append(tier_run.result)
            self.context.timings.save()
        return results

    def start(self, tier_run: TierRun) -> None:
        tier_run.run()
        self.log(tier_run)

    def log(self, tier_run: TierRun) -> None:
        log_run(
            self.context.workspace,
            run=self.context.run_id,
            command="run",
            tier=tier_run.tier.name,
            full=self.full,
            result=tier_run.result.status,
            seconds=tier_run.result.seconds,
        )

    def look_for_untiered(self, declared: Tiers) -> None:
        """A profile passes for the whole suite, so `finish` must name what it cannot run.

        Call this before the tiers, or its pytest might overwrite the reports that theirs wrote.
        """
        from pinfold.tiers.untiered import cached_untiered

        budget = self.options.budget
        self.untiered = cached_untiered(declared, budget / 5 if budget else None)

    def finish(self, results: list[TierResult], **more: object) -> dict[str, object]:
        say = self.context.progress.say
        say(f"\n{summary_text(results)}")
        remark = self.untiered.remark if self.untiered else None
        if remark:
            say(remark)
        if self.options.summary:
            self._append_summary(self.options.summary, summary_markdown(results, remark))
        seconds = round(time.monotonic() - self.context.began, 3)
        data = {"tiers": failures_first(results), "seconds": seconds, **more}
        if self.untiered:
            data["in_no_tier"] = None if self.untiered.problem else self.untiered.tests
        self._raise_unless_passed(results, data)
        return data

    def _append_summary(self, path: str, markdown: str) -> None:
        try:
            with open(path, "a", encoding="utf-8", errors="replace") as file:
                file.write(markdown)
        except OSError as error:
            self.context.progress.say(f"The Markdown summary was not written: {error}")

    def _raise_unless_passed(self, results: list[TierResult], data: dict[str, object]) -> None:
        red = ", ".join(result.name for result in results if result.red)
        left = [result.name for result in results if result.status in ("incomplete", "not_run")]
        if self.context.signals.count and (red or left):
            raise Interrupted(f"Interrupted. Not finished: {', '.join(left) or red}.", data=data)
        if red:
            raise CheckFailed(f"Did not pass: {red}.", data=data)
        if left:
            budget = format_duration(self.options.budget or 0)
            raise Incomplete(
                f"The budget of {budget} ran out. Not finished: {', '.join(left)}. "
                + self.carry_on(left),
                data=data,
            )

    def carry_on(self, left: list[str]) -> str:
        extra = ["--", *self.options.arguments] if self.options.arguments else []
        command = shlex.join(["pinfold", "run", *left, *extra])
        return f"Carry on with `{command}`; with --gate, tests that pass are not run again."

    def _report(self, tier_run: TierRun, last: bool) -> None:
        result = tier_run.result
        say = self.context.progress.say
        output = _tail(result.output) if result.red and result.output else ""
        result.junit = self._junit(tier_run.tier)
        write_atomically(result.junit, junit_xml(result, tier_run.events, output))
        with suppress(OSError):
            os.unlink(tier_run.events.path)
        if output:
            say(output)
        if (
            tier_run.stop or result.status == "crashed"
        ):  # pytest may not have got to its own summary
            for title, tests in (("failed", result.failures), ("not run", result.not_run)):
                if tests:
                    say("\n  ".join([f"{result.name}: {title}:", *some(tests)]))
        if tier_run.launched and not last:
            say(f"{result.name}: {result.label} in {format_duration(result.seconds)}")

    def _junit(self, tier: Tier) -> str:
        folder = self.options.junit_dir or self.context.folder
        return os.path.abspath(os.path.join(folder, f"{tier.name}.xml"))


def _make_folder(workspace: Workspace, run_id: str) -> str:
    """A folder for a run's output, outside the tree that the tests see. Old ones are removed."""
    try:
        reports = os.path.join(workspace.make_state_dir(), "reports")
        os.makedirs(os.path.join(reports, run_id))
    except OSError:  # a read-only checkout can still be tested
        import tempfile

        return tempfile.mkdtemp(prefix="pinfold-")
    yesterday = time.strftime("%Y%m%dT%H%M%S", time.gmtime(time.time() - 86_400))
    for name in sorted(os.listdir(reports))[:-_KEPT]:
        if name < yesterday:
            import shutil

            shutil.rmtree(os.path.join(reports, name), ignore_errors=True)
    return os.path.join(reports, run_id)


def _tail(path: str) -> str:
    with suppress(FileNotFoundError), open(path, "rb") as file:
        cut = file.seek(max(0, os.path.getsize(path) - _TAIL))
        text = file.read(_TAIL).decode(errors="replace").rstrip()
        return f"[all of the output: {path}]\n" + text.partition("\n")[2] if cut else text
    return ""
