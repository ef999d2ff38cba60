"""Run an audit from start to end."""

import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

from pinfold.core.errors import BadInput, suggest
from pinfold.core.git import Workspace
from pinfold.core.settings import find_settings
from pinfold.gate.audit.replay import History
from pinfold.gate.audit.report import Report, describe
from pinfold.gate.audit.scratch import Scratch
from pinfold.gate.audit.seeding import LADDER, Seeder
from pinfold.gate.audit.trial import GATE, Bench, OutOfTime, Trial
from pinfold.gate.imports import SuiteLayout
from pinfold.gate.imports.tree import list_files
from pinfold.gate.model import SETTINGS_FILES

# pytest would refuse these.
_GATE_OPTIONS = ("--all", "--by", "--base", "--add", "--shard", "--cold", "--workers", "--dry-run")


@dataclass(frozen=True)
class Plan:
    arguments: Sequence[str] = ()  # for the gate and pytest
    changes: int = 30
    seed: int = 0
    only: Sequence[int] = ()
    kinds: Sequence[str] = ()
    paths: Sequence[str] = ()
    commits: int = 0
    warm: bool = False
    budget: float | None = None
    timeout: float | None = None
    gate: Sequence[str] = GATE


def audit(start: str, plan: Plan, say: Callable[[str], None]) -> Report:
    """Audit the project that holds the folder `start`. `say` gets a line for each step."""
    deadline = time.monotonic() + (plan.budget or float("inf"))
    workspace = Workspace(start)
    cwd = _from_root(workspace, start)
    paths = [_from_root(workspace, os.path.join(start, path)) for path in plan.paths]
    for kind in set(plan.kinds) - LADDER.keys():
        raise BadInput(f"Unknown kind of change `{kind}`. {suggest(kind, LADDER)}")
    history = History.last(workspace, plan.commits) if plan.commits else None
    numbers = plan.only or range(1, len(history.commits) if history else plan.changes + 1)
    report = Report(None if history else plan.seed, len(numbers))
    with ExitStack() as stack:
        scratch = stack.enter_context(Scratch(workspace))
        report.not_copied = scratch.left_out
        bench = Bench(
            scratch,
            plan.arguments,
            cwd=cwd,
            warm=plan.warm,
            timeout=plan.timeout,
            deadline=deadline,
            gate=plan.gate,
            plain=_plain_pytest_will_do(workspace, cwd, plan),
        )
        stack.enter_context(closing(bench))
        try:
            say("Recording a full run in a scratch copy.")
            if history:
                history.move(scratch, 0)
            baseline = bench.record()
            report.tests, report.failing_before = len(baseline.ran), sorted(baseline.failed)
            with scratch.changed({}):
                report.run_unchanged = len(bench.select().ran)
            if history:
                trials = _replayed(scratch, bench, history)
            else:
                seeder = _seeder(scratch, plan, cwd, paths, baseline.ran)
                report.absent_kinds = seeder.absent
                trials = _seeded(scratch, bench, seeder, numbers)
            for trial in trials:
                report.trials.append(trial)
                say(f"[{len(report.trials)}/{report.planned}] #{trial.number} {describe(trial)}")
        except OutOfTime:
            report.stopped = "budget"
        except KeyboardInterrupt:
            report.stopped = "interrupted"
    report.conclude(bench.flaky)
    return report


def _plain_pytest_will_do(workspace: Workspace, cwd: str, plan: Plan) -> bool:
    """Whether pytest, given the same arguments in the same folder, runs the gate's suite."""
    folder = os.path.normpath(os.path.join(workspace.root, cwd))
    settings = find_settings(folder)[1]
    own = settings.get("gate")
    marked = isinstance(own, dict) and "marker_expression" in own
    at_home = folder == workspace.root or not set(os.listdir(folder)).isdisjoint(SETTINGS_FILES)
    for_gate = any(word.partition("=")[0] in _GATE_OPTIONS for word in plan.arguments)
    return plan.gate == GATE and at_home and not (settings.get("tiers") or marked or for_gate)


def _seeded(
    scratch: Scratch, bench: Bench, seeder: Seeder, numbers: Sequence[int]
) -> Iterator[Trial]:
    for number in numbers:
        change = seeder.change(number)
        yield bench.meet(number, change, partial(scratch.changed, change.files))


def _replayed(scratch: Scratch, bench: Bench, history: History) -> Iterator[Trial]:
    for number in range(1, len(history.commits)):
        if number > 1:
            history.move(scratch, number - 1)
            bench.advance()
        change = history.change(scratch, number)
        yield bench.meet(number, change, partial(history.at, scratch, number))


def _seeder(
    scratch: Scratch, plan: Plan, cwd: str, paths: list[str], ran: Collection[str]
) -> Seeder:
    copy = Workspace(scratch.root)
    # JUnit names a test by its file's path from pytest's root, with dots, and then its class.
    names = {test.partition("::")[0] for test in ran}
    modules = {name.rsplit(".", cut)[0] for name in names for cut in range(name.count(".") + 1)}
    tests = [
        path
        for path in list_files(copy)
        for parts in [path.removesuffix(".py").split("/")]
        if any(".".join(parts[start:]) in modules for start in range(len(parts)))
    ]
    return Seeder(
        copy,
        seed=plan.seed,
        mix={kind: LADDER[kind] for kind in LADDER if kind in (plan.kinds or LADDER)},
        paths=paths,
        tests=tests or None,
        layout=SuiteLayout.configured(copy, str(scratch.root / cwd)),
    )


def _from_root(workspace: Workspace, path: str) -> str:
    relative = os.path.relpath(os.path.realpath(path), workspace.root).replace(os.sep, "/")
    if not os.path.exists(path) or relative.partition("/")[0] == "..":
        raise BadInput(f"{os.path.normpath(path)} is no file or folder in {workspace.root}.")
    return "" if relative == "." else relative
