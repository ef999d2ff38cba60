"""Run pytest in a fork, and keep the record here.

The keeper then works on another core, and no crash or `os._exit(0)` in a test can pass for green.
"""

import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pinfold.core.errors import Incomplete, Interrupted, PinfoldError
from pinfold.gate.pipe import Receiver, make_pipe
from pinfold.gate.plan import Plan
from pinfold.gate.process import Job, be_pytest, run_pytest
from pinfold.gate.record.spool import make_spool, remove_spool

if TYPE_CHECKING:
    from pinfold.gate.keeper import Keeper
    from pinfold.gate.warm.client import Warmth

_GRACE = 5.0  # seconds for pytest to tear down and report once it is told to stop
_POLL = 0.02
_STOPS = ("SIGINT", "SIGTERM", "SIGHUP")


def launch(
    plan: Plan, arguments: list[str], warmth: "Warmth | None"
) -> tuple["Keeper", PinfoldError | None]:
    """Returns the keeper, and why pytest was stopped, if it was."""
    setting = plan.setting
    job = Job(arguments, setting.folder, setting.territory.roots, make_spool(), plan.orders)
    if not hasattr(os, "fork"):
        from pinfold.gate.keeper import Keeper

        keeper = Keeper(plan)
        run_pytest(job, keeper.receive)
        return keeper, None
    sys.stdout.flush()
    sys.stderr.flush()
    reader, writer = make_pipe()
    try:
        try:
            pid, wait = (warmth and warmth.fork(job, writer)) or _fork(plan, job, reader, writer)
        finally:
            os.close(writer)
        return _Supervisor(plan, pid, wait, reader).run()
    finally:
        os.close(reader)
        remove_spool(job.spool)


def _fork(plan: Plan, job: Job, reader: int, writer: int) -> tuple[int, Callable[[], object]]:
    plan.setting.store.close()
    if not (pid := os.fork()):
        os.close(reader)
        for name in [name for name in sys.modules if name.partition(".")[0] == "click"]:
            del sys.modules[name]  # ours is the command line's; the project gets its own
        be_pytest(job, writer)
    return pid, lambda: os.waitpid(pid, 0)


def _end_tree(pid: int, grace: float) -> None:
    from pinfold.core.processes import end_tree

    end_tree(pid, grace=grace)


class _Supervisor:
    def __init__(self, plan: Plan, pid: int, wait: Callable[[], object], reader: int) -> None:
        self.plan, self.pid = plan, pid
        self.news: queue.SimpleQueue[int | None] = queue.SimpleQueue()  # signals, then the end
        self.stopped: PinfoldError | None = None
        self._steps: list[tuple[float, Callable[[], object]]] = []
        self._tree: list[Any] = []
        self._receiver = Receiver(reader)
        threading.Thread(target=self._wait, args=[wait], daemon=True).start()

    def _wait(self, wait: Callable[[], object]) -> None:
        wait()
        self.news.put(None)

    def run(self) -> tuple["Keeper", PinfoldError | None]:
        numbers = [getattr(signal, name) for name in _STOPS]
        main = threading.current_thread() is threading.main_thread()
        taken = [one for one in numbers if main and signal.getsignal(one) != signal.SIG_IGN]
        old = [signal.signal(one, lambda number, _: self.news.put(number)) for one in taken]
        try:
            from pinfold.gate.keeper import Keeper

            self.keeper = Keeper(self.plan)
            self._plan_budget()
            self._listen()
        except BaseException:
            _end_tree(self.pid, 1)
            raise
        finally:
            for number, handler in zip(taken, old, strict=True):
                signal.signal(number, handler)
        if self.keeper.exit_code is None and not self._tree:
            _end_tree(self.pid, 0)  # what a crash, or the death of a warm parent, left running
        if self._tree:
            from pinfold.core.processes import end

            end(self._tree, grace=1)
        return self.keeper, self.stopped

    def _plan_budget(self) -> None:
        if budget := self.plan.setting.request.budget:
            left = budget - (time.time_ns() - self.plan.setting.world.began) / 1e9
            grace = min(_GRACE, budget / 10)
            why = Incomplete("The time budget ran out. The same command carries on from here.")
            self._after(left - 2 * grace, lambda: self._stop(why, 0, grace))

    def _after(self, seconds: float, step: Callable[[], object]) -> None:
        self._steps = sorted(
            [*self._steps, (time.monotonic() + seconds, step)], key=lambda one: one[0]
        )

    def _listen(self) -> None:
        while True:
            while self._steps and self._steps[0][0] <= time.monotonic():
                self._steps.pop(0)[1]()
            try:
                news = self.news.get(timeout=_POLL)
            except queue.Empty:
                news = 0
            for batch in self._receiver.batches():
                self.keeper.receive(batch)
            if news is None:
                return
            if not news:
                continue
            if isinstance(self.stopped, Interrupted):
                _end_tree(self.pid, 0)
            elif news != signal.SIGINT or not self.plan.setting.arguments.debugs:
                # Ctrl-C at a terminal has reached pytest too, so give it a moment to say so.
                shared = news == signal.SIGINT and self._in_our_group()
                self._stop(Interrupted("Interrupted."), 0.3 if shared else 0, _GRACE)
            elif not self._in_our_group():  # it is meant for the debugger
                os.kill(self.pid, news)

    def _in_our_group(self) -> bool:
        with suppress(OSError):
            return os.getpgid(self.pid) == os.getpgrp()
        return True

    def _stop(self, why: PinfoldError, delay: float, grace: float) -> None:
        from pinfold.core.processes import tree

        if self.keeper.exit_code is None:
            self.stopped = why
        self._tree = tree(self.pid)
        self._after(delay, self._interrupt)
        self._after(delay + grace, lambda: _end_tree(self.pid, 0))

    def _interrupt(self) -> None:
        if not self.keeper.interrupted:
            for process in self._tree[:1]:
                if process.is_running():
                    process.send_signal(signal.SIGINT)
