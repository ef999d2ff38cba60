"""Listen to a running pytest, and stop it on a signal or when the budget runs out."""

import os
import queue
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pinfold.core.errors import Incomplete, Interrupted, PinfoldError
from pinfold.gate.run.messages import Answer
from pinfold.gate.run.pipe import Receiver
from pinfold.gate.run.plan import Plan

if TYPE_CHECKING:
    from pinfold.gate.run.keeper import Keeper

_GRACE = 5.0  # seconds for pytest to tear down and report once it is told to stop
_POLL = 0.02
_STOPS = ("SIGINT", "SIGTERM", "SIGHUP")


def _end_tree(pid: int, grace: float) -> None:
    from pinfold.core.processes import end_tree

    end_tree(pid, grace=grace)


class Supervisor:
    def __init__(
        self,
        plan: Plan,
        pid: int,
        wait: Callable[[], object],
        reader: int,
        answer: Callable[[Answer], None],
    ) -> None:
        self.plan, self.pid = plan, pid
        self._answer = answer
        self._is_awaited = plan.orders.compares  # pytest will stand still until we answer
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
            from pinfold.gate.run.keeper import Keeper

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
            _end_tree(self.pid, 0)  # what a crash left running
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
                news = self.news.get(timeout=_POLL / 10 if self._is_awaited else _POLL)
            except queue.Empty:
                news = 0
            for batch in self._receiver.batches():
                self.keeper.receive(batch)
                if batch.asks:
                    self._is_awaited = False
                    self._answer(self.plan.answer())
            if news is None:
                return
            if not news:
                continue
            if isinstance(self.stopped, Interrupted):
                _end_tree(self.pid, 0)
            elif news != signal.SIGINT or not self.plan.setting.arguments.debugs:
                # Ctrl-C at a terminal has reached pytest too, so give it time to say so: a second
                # signal would cut its report short.
                shared = news == signal.SIGINT and self._in_our_group()
                self._stop(Interrupted("Interrupted."), 1 if shared else 0, _GRACE)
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
