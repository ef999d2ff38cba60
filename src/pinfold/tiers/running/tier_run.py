"""Run one tier: wait for the heavy lock, take a CPU slot, start the process and watch it."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from pinfold.core.git import Workspace
from pinfold.core.shell import strict_command
from pinfold.tiers import needs
from pinfold.tiers.machine import tickets
from pinfold.tiers.machine.heavy import describe, heavy_lock
from pinfold.tiers.machine.slots import cpu_slot
from pinfold.tiers.plugins.events import EVENTS, PROBE, Events
from pinfold.tiers.running.child import Child, Signals, start_child
from pinfold.tiers.running.progress import Progress, running
from pinfold.tiers.running.results import STOPPED, Stop, TierResult, judge_command, judge_pytest
from pinfold.tiers.running.timings import TierTiming, Timings
from pinfold.tiers.settings import Tier

_TICK = 0.1
_GRACE = 10.0  # seconds for a stopped tier to tear its fixtures down
# `python -m pytest`, with pytest's own modules out of the garbage collector's way: that pays for
# much of pinfold's start. The project's objects are collected as ever.
_PYTEST = (
    "import gc, runpy; gc.disable(); import pytest; gc.freeze(); gc.enable(); "
    "runpy.run_module('pytest', run_name='__main__', alter_sys=True)"
)
_REPORTER = ("-p", "pinfold.tiers.plugins.reporter")


class Context(NamedTuple):
    """What the tiers of one run share."""

    root: str
    workspace: Workspace
    run_id: str
    folder: str  # for this run's files
    arguments: Sequence[str]  # for pytest, after the tier's own
    show_output: bool
    began: float  # on the monotonic clock, as is the deadline
    deadline: float | None  # when the budget's stop begins
    budget_grace: float
    signals: Signals
    progress: Progress
    timings: Timings

    def stop(self) -> Stop | None:
        if self.signals.count:
            return "interrupted"
        return "budget" if self.deadline and time.monotonic() >= self.deadline else None


class _GaveUp(Exception):
    pass


class TierRun:
    def __init__(self, tier: Tier, context: Context, rerun: str) -> None:
        self.tier = tier
        self.context = context
        self.result = TierResult(tier.name, "not_run", "", rerun)
        self.events = Events(os.path.join(context.folder, f"{tier.name}.events"))
        self.stop: Stop | None = None
        self.env = os.environ | tier.env
        self.env["PATH"] = needs.path(self.env)
        self.locks: list[int] = []
        self.began = 0.0  # on the monotonic clock
        self.launched = 0.0  # on the wall clock, to compare with the times in the events
        # What a whole run of this tier took last time.
        self.usual = None if context.arguments else context.timings.tiers.get(tier.command)

    def run(self) -> TierResult:
        with ExitStack() as held:
            queued = time.monotonic()
            try:
                if self.tier.heavy:
                    lock = held.enter_context(heavy_lock(self.tier.name, self._waiting))
                    self._share(lock.ticket.id, *lock.descriptors)
            except _GaveUp as why:
                self.result.detail = str(why)
                return self.result
            finally:
                self.began = time.monotonic()
                self.result.waited = round(self.began - queued, 3)
            slot = held.enter_context(cpu_slot(self.tier.name))
            self._share(slot.ticket.id, slot.descriptor)
            cores = slot.cores
            self.env.setdefault("PYTEST_XDIST_AUTO_NUM_WORKERS", str(cores))
            self.context.progress.say(f"{self.tier.name}: {self.announcement()}")
            workers, probing = self.plan(cores)
            code = self._attempt(workers, cores if probing else 0, slot.settle)
            if self.events.workers and not self.stop:
                workers = min(self.events.workers, slot.cores)
                code = self._attempt(workers, 0, slot.settle)
        self.result.seconds = round(time.monotonic() - self.began, 3)
        self.result.workers = workers
        if code is not None:
            self.conclude(code)
        return self.result

    def announcement(self) -> str:
        return self.tier.command.partition("\n")[0]

    def plan(self, cores: int) -> tuple[int, bool]:
        """The workers to start with, and whether pytest may ask for more once it has collected."""
        if not {"--pdb", "--trace"}.isdisjoint(self.context.arguments):
            return 1, False
        if isinstance(self.tier.workers, int):
            return self.tier.workers, False
        workers = (
            self.context.timings.worth(self.usual.work, self.usual.tests, cores)
            if self.usual
            else 1
        )
        return workers, workers == 1 and cores > 1

    def command(self, workers: int) -> Sequence[str]:
        if isinstance(self.tier.run, str):
            return strict_command(self.tier.run)
        if self.tier.run is not None:
            return self.tier.run
        # -P: as the `pytest` command does, leave the current folder off sys.path.
        return [sys.executable, "-P", "-c", _PYTEST, *self.pytest_arguments(workers)]

    def pytest_arguments(self, workers: int) -> list[str]:
        parallel = [] if self.tier.workers == 1 else ["-n", str(workers if workers > 1 else 0)]
        return [*_REPORTER, *parallel, *(self.tier.pytest or ()), *self.context.arguments]

    def conclude(self, code: int) -> None:
        result = self.result
        events = self.events
        result.exit_code = code
        if self.stop == "timeout" or not (self.stop or events.finished):
            events.blame_running("the tier timed out here" if self.stop else "pytest died here")
        if self.tier.run is None:
            result.status, result.detail = judge_pytest(code, self.stop, events)
        else:
            result.status, result.detail = judge_command(code, self.stop)
        result.counts = events.counts
        result.not_run = events.not_run
        result.failures = [test for test, case in events.cases.items() if case.bad]
        self._record_timings()

    def _record_timings(self) -> None:
        result = self.result
        events = self.events
        timings = self.context.timings
        timed = {test: case.seconds for test, case in events.cases.items() if not case.bad}
        timings.tests |= timed
        if events.collected_at and result.workers == 1:
            timings.startup = round(events.collected_at - self.launched, 3)
        if self.whole and result.status in ("passed", "failed") and not result.not_run:
            timings.tiers[self.tier.command] = TierTiming(
                result.seconds, sum(timed.values()), len(timed)
            )

    @property
    def whole(self) -> bool:
        return not self.context.arguments and not self.stop

    def _attempt(self, workers: int, spare: int, settle: Callable[[int], None]) -> int | None:
        """The exit code. With `spare` cores, pytest may ask for workers instead of running."""
        context = self.context
        env = dict(self.env)
        probing = spare > 0
        if self.tier.run is None:
            self.events = Events(self.events.path)
            with open(self.events.path, "wb"):
                env |= {EVENTS: self.events.path, PROBE: str(spare)}
        if not probing:
            settle(workers)
        with ExitStack() as stack:
            output = None
            if not context.show_output:
                self.result.output = os.path.join(context.folder, f"{self.tier.name}.log")
                output = stack.enter_context(open(self.result.output, "wb"))
            self.launched = time.time()
            starting = start_child(
                self.command(workers), cwd=context.root, env=env, output=output, locks=self.locks
            )
            try:
                child = stack.enter_context(starting)
            except OSError as error:
                self.result.status = "failed"
                self.result.detail = f"cannot start: {error}"
                return None
            while not child.wait(_TICK):
                self._watch(child, workers)
                if probing and self.events.collected:  # it runs without workers
                    probing = False
                    settle(1)
            self.events.read()
            if child.process.returncode < 0 or (self.events.running and not self.events.finished):
                child.end()  # it had no chance to stop its servers and workers
            return child.process.returncode

    def _watch(self, child: Child, workers: int) -> None:
        context = self.context
        elapsed = time.monotonic() - self.began
        self.events.read()
        late = self.tier.timeout is not None and elapsed >= self.tier.timeout
        if stop := context.stop() or ("timeout" if late else None):
            self.stop = stop
            seen = context.signals.count
            grace = _GRACE
            if context.deadline:
                grace = min(grace, context.deadline + context.budget_grace - time.monotonic())
            child.stop(max(grace, 0), hurried=lambda: context.signals.count > seen)
        elif context.progress.due():
            usual = self.usual.seconds if self.usual else None
            line = running(self.events, context.timings, elapsed, usual, workers)
            context.progress.status(f"{self.tier.name}: {line}")

    def _waiting(self, holder: tickets.Ticket | None, ahead: int) -> None:
        held = f": {describe(holder)}" if holder else ""
        if stop := self.context.stop():
            raise _GaveUp(f"{STOPPED[stop]} while waiting for the heavy lock{held}")
        if holder and self.context.progress.due(holder.id):
            queue = f"; {ahead} more ahead" if ahead else ""
            self.context.progress.status(
                f"{self.tier.name}: waiting for the heavy lock{held}{queue}"
            )

    def _share(self, ticket: str, *descriptors: int) -> None:
        """Hand a ticket to the tier's children, and its locks to the guard."""
        self.env[tickets.INHERITED] = f"{self.env.get(tickets.INHERITED, '')} {ticket}".strip()
        self.locks += descriptors
