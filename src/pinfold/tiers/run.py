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
from pinfold.tiers.child import Signals
from pinfold.tiers.junit import junit_xml
from pinfold.tiers.log import log_run
from pinfold.tiers.needs import Checks, require_needs
from pinfold.tiers.progress import Progress
from pinfold.tiers.results import STOPPED, TierResult
from pinfold.tiers.settings import Tier, Tiers
from pinfold.tiers.summary import failures_first, summary_markdown, summary_text
from pinfold.tiers.tier_run import Context, TierRun
from pinfold.tiers.timings import Timings

if TYPE_CHECKING:
    from pinfold.tiers.unheld import Unheld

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
    broad = suite <= {tier.name for tier in tiers} or not declared.profiles.keys().isdisjoint(names)
    run = Run(declared.root, options, full=broad and not options.arguments)
    extra = ["--", *options.arguments] if options.arguments else []

    def rerun(tier: Tier) -> str:
        return shlex.join(["pinfold", "run", tier.name, *(extra if tier.run is None else [])])

    if not declared.profiles.keys().isdisjoint(names):
        run.look_for_unheld(declared)
    return run.finish(run.each([TierRun(tier, run.context, rerun(tier)) for tier in tiers]))


class Run:
    def __init__(self, root: str, options: Options, *, full: bool) -> None:
        self.options = options
        self.full = full
        self.unheld: Unheld | None = None
        self.workspace = Workspace(root)
        self.id = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"
        self.began = options.began or time.monotonic()
        budget = options.budget or 0
        # The stop begins early enough for teardown and the summary to fit into the budget.
        margin = min(budget / 5, 12)
        show = options.show_output or not _INTERACTIVE.isdisjoint(options.arguments)
        self.context = Context(
            root=root,
            folder=self._folder(),
            arguments=options.arguments,
            show_output=show,
            deadline=self.began + budget - margin if budget else None,
            budget_grace=margin * 0.6,
            signals=Signals(),
            progress=Progress(moving=not show),
            timings=Timings.load(root),
        )

    def each(self, runs: Sequence[TierRun]) -> list[TierResult]:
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
            self.workspace,
            run=self.id,
            command="run",
            tier=tier_run.tier.name,
            full=self.full,
            result=tier_run.result.status,
            seconds=tier_run.result.seconds,
        )

    def look_for_unheld(self, declared: Tiers) -> None:
        """A profile passes for the whole suite, so `finish` must name what it cannot run.

        Call this before the tiers, or its pytest might overwrite the reports that theirs wrote.
        """
        from pinfold.tiers.unheld import cached_unheld

        budget = self.options.budget
        self.unheld = cached_unheld(declared, budget / 5 if budget else None)

    def finish(self, results: list[TierResult], **more: object) -> dict[str, object]:
        say = self.context.progress.say
        say(f"\n{summary_text(results)}")
        remark = self.unheld.remark if self.unheld else None
        if remark:
            say(remark)
        if self.options.summary:
            try:
                with open(self.options.summary, "a", encoding="utf-8", errors="replace") as file:
                    file.write(summary_markdown(results, remark))
            except OSError as error:
                say(f"The Markdown summary was not written: {error}")
        seconds = round(time.monotonic() - self.began, 3)
        data = {"tiers": failures_first(results), "seconds": seconds, **more}
        if self.unheld:
            data["in_no_tier"] = None if self.unheld.problem else self.unheld.tests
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
        return data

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

    def _folder(self) -> str:
        """A folder for this run's output, outside the tree that the tests see."""
        try:
            reports = os.path.join(self.workspace.make_state_dir(), "reports")
            os.makedirs(os.path.join(reports, self.id))
        except OSError:  # a read-only checkout can still be tested
            import tempfile

            return tempfile.mkdtemp(prefix="pinfold-")
        yesterday = time.strftime("%Y%m%dT%H%M%S", time.gmtime(time.time() - 86_400))
        for name in sorted(os.listdir(reports))[:-_KEPT]:
            if name < yesterday:
                import shutil

                shutil.rmtree(os.path.join(reports, name), ignore_errors=True)
        return os.path.join(reports, self.id)


def _tail(path: str) -> str:
    with suppress(FileNotFoundError), open(path, "rb") as file:
        cut = file.seek(max(0, os.path.getsize(path) - _TAIL))
        text = file.read(_TAIL).decode(errors="replace").rstrip()
        return f"[all of the output: {path}]\n" + text.partition("\n")[2] if cut else text
    return ""
