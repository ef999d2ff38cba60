"""Run pytest in a fork, and keep the record here.

The keeper then works on another core, and no crash or `os._exit(0)` in a test can pass for green.
"""

import atexit
import gc
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from pinfold.core.errors import Incomplete, Interrupted, PinfoldError
from pinfold.gate.messages import Batch
from pinfold.gate.pipe import Receiver, Sender, make_pipe
from pinfold.gate.plan import Plan

if TYPE_CHECKING:
    from pinfold.gate.keeper import Keeper

_GRACE = 5.0  # seconds for pytest to tear down and report once it is told to stop
_POLL = 0.02
_STOPS = ("SIGINT", "SIGTERM", "SIGHUP")


def run_pytest(plan: Plan, arguments: list[str], send: Callable[[Batch], None], spool: str) -> None:
    from pinfold.gate.record.recorder import Recorder

    os.chdir(plan.setting.folder)
    sys.argv = [os.path.join(os.path.dirname(sys.executable), "pytest"), *arguments]
    for name in [name for name in sys.modules if name.partition(".")[0] == "click"]:
        del sys.modules[name]  # ours is the command line's; the project gets its own
    gc.disable()  # start-up and collection make much, and little garbage
    recorder = Recorder(plan.setting.territory, spool)
    import pytest

    from pinfold.gate import session
    from pinfold.gate.session.link import Link

    link = Link(recorder, plan.orders, send)
    link.collector_paused = True
    session.pending.append(link)
    code = None
    try:
        code = int(pytest.main(["-p", session.__name__, *arguments]))
    except KeyboardInterrupt:
        link.batch.interrupted, code = True, 2
    finally:
        link.close(code)


def launch(plan: Plan, arguments: list[str]) -> tuple["Keeper", PinfoldError | None]:
    """Returns the keeper, and why pytest was stopped, if it was."""
    from pinfold.gate.record.recorder import make_spool

    spool = make_spool()
    if not hasattr(os, "fork"):
        from pinfold.gate.keeper import Keeper

        keeper = Keeper(plan)
        run_pytest(plan, arguments, keeper.receive, spool)
        return keeper, None
    plan.setting.store.close()
    sys.stdout.flush()
    sys.stderr.flush()
    reader, writer = make_pipe()
    if not (pid := os.fork()):
        os.close(reader)
        _be_pytest(plan, arguments, writer, spool)
    os.close(writer)
    try:
        return _Supervisor(plan, pid, reader).run()
    finally:
        import shutil

        os.close(reader)
        shutil.rmtree(spool, ignore_errors=True)


def _be_pytest(plan: Plan, arguments: list[str], pipe: int, spool: str) -> NoReturn:
    sender, leave, status = Sender(pipe), os._exit, 1  # tests may patch `os`

    os.register_at_fork(after_in_child=sender.close)

    def send(batch: Batch) -> None:
        try:
            sender.send(batch)
        except OSError:  # the gate was killed, and nobody is left to hear
            _end_tree(os.getpid(), 0)
            leave(1)

    try:
        try:
            run_pytest(plan, arguments, send, spool)
            status = 0
        except BaseException:
            sys.excepthook(*sys.exc_info())
        # All that Python does on its way out, but for freeing memory.
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        leave(status)


def _end_tree(pid: int, grace: float) -> None:
    from pinfold.core.processes import end_tree

    end_tree(pid, grace=grace)


class _Supervisor:
    def __init__(self, plan: Plan, pid: int, reader: int) -> None:
        self.plan, self.pid = plan, pid
        self.news: queue.SimpleQueue[int | None] = queue.SimpleQueue()  # signals, then the end
        self.stopped: PinfoldError | None = None
        self._steps: list[tuple[float, Callable[[], object]]] = []
        self._tree: list[Any] = []
        self._receiver = Receiver(reader)
        threading.Thread(target=self._wait, daemon=True).start()

    def _wait(self) -> None:
        os.waitpid(self.pid, 0)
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
                self._stop(Interrupted("Interrupted."), 0.3 if news == signal.SIGINT else 0, _GRACE)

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
