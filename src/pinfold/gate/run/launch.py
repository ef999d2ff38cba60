"""Run pytest in a process of its own, and keep the record here.

The keeper then works on another core, and no crash or `os._exit(0)` in a test can pass for green.
"""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from pinfold.core.errors import PinfoldError
from pinfold.gate.observe.spool import make_spool, remove_spool
from pinfold.gate.run.messages import Answer
from pinfold.gate.run.pipe import make_pipe
from pinfold.gate.run.plan import Plan
from pinfold.gate.run.process import (
    Job,
    Place,
    be_pytest,
    python_command,
    run_pytest,
    swap_click,
)
from pinfold.gate.run.request import Setting
from pinfold.gate.run.supervisor import Supervisor

if TYPE_CHECKING:
    from pinfold.gate.run.keeper import Keeper
    from pinfold.gate.warm.preload import Preload

# macOS ends a forked process that calls its frameworks, as `urllib` does to find the proxies.
_FORK_IS_SAFE = sys.platform != "darwin"
Pipes = tuple[int, int, int]  # for the job, for news, and to say that it has ended


class _Pytest:
    """A process that has begun, and waits for its job. In a fork of ours, `become` turns it into
    pytest."""

    def __init__(self, place: Place, become: Callable[[Place, Pipes], NoReturn]) -> None:
        self.place, self.environ = place, dict(os.environ)
        self._reaper: threading.Thread | None = None
        sys.stdout.flush()
        sys.stderr.flush()
        jobs, self._jobs = os.pipe()
        self.news, news = make_pipe()
        self._ended, self._end = os.pipe()
        pipes = jobs, news, self._end
        if not (pid := os.fork()):
            for ours in (self._jobs, self.news, self._ended):
                os.close(ours)
            become(place, pipes)
        self.pid = pid
        os.close(jobs)
        os.close(news)

    def can_take(self, arguments: list[str]) -> bool:
        return not self._reaper and self.place.arguments in (None, arguments)

    def give(self, job: Job) -> None:
        self._reaper = threading.Thread(target=self._reap, args=[pickle.dumps(job)], daemon=True)
        self._reaper.start()

    def answer(self, answer: Answer) -> None:
        self._write(pickle.dumps(answer))

    def _write(self, message: bytes) -> None:
        with suppress(BrokenPipeError), open(self._jobs, "wb", closefd=False) as file:
            file.write(message)

    def _reap(self, job: bytes) -> None:
        self._write(job)
        try:
            from pinfold.core.guard import guard

            with guard(litter=[self.place.spool]) as watch, suppress(ChildProcessError):
                watch(self.pid)
                os.waitpid(self.pid, 0)
        finally:
            os.write(self._end, b"!")

    def wait(self) -> None:
        """Until it has no more to do, which is before the system has freed its memory."""
        os.read(self._ended, 1)

    def close(self) -> None:
        if self._reaper:
            self._reaper.join()
        else:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
        for descriptor in (self._jobs, self.news, self._ended, self._end):
            os.close(descriptor)
        remove_spool(self.place.spool)


def _become_new_interpreter(place: Place, pipes: Pipes) -> NoReturn:
    try:
        for one in pipes:
            os.set_inheritable(one, True)
        arguments = [pickle.dumps(place).hex(), *map(str, pipes)]
        os.execv(sys.executable, [*python_command("pinfold.gate.run.process"), *arguments])
    finally:
        os._exit(1)


class Launcher:
    """Use it as a context manager, so that a pytest which turns out to be needless is ended.

    `preload` tells of the libraries that this process has from a warm parent.
    """

    def __init__(self, setting: Setting, preload: "Preload | None") -> None:
        self.setting = setting
        self._preloaded, self._click = (
            (preload.footprint, preload.click) if preload else (set(), {})
        )
        self._pytest: _Pytest | None = None

    def __enter__(self) -> "Launcher":
        return self

    def __exit__(self, *error: object) -> None:
        self._close()

    def _close(self) -> None:
        if self._pytest:
            self._pytest.close()
        self._pytest = None

    def _become_pytest(self, place: Place, pipes: Pipes) -> NoReturn:
        swap_click(self._click)
        be_pytest(place, *pipes)

    def _place(self, arguments: list[str] | None, preloaded: set[str]) -> Place:
        setting = self.setting
        setting.store.close()  # a connection must not cross a fork
        roots, began = setting.territory.roots, setting.world.began
        return Place(setting.folder, roots, make_spool(), arguments, preloaded, began)

    def head_start(self, arguments: list[str] | None) -> None:
        """Have pytest start on another core while the gate works out what is due."""
        if not self._pytest and hasattr(os, "fork") and _FORK_IS_SAFE:
            self._pytest = _Pytest(self._place(arguments, self._preloaded), self._become_pytest)

    def run(
        self, plan: Plan, arguments: list[str], *, fresh: bool
    ) -> tuple["Keeper", PinfoldError | None]:
        """Returns the keeper, and why pytest was stopped, if it was. With `fresh`, pytest gets
        nothing that this process has imported."""
        if not hasattr(os, "fork"):
            from pinfold.gate.run.keeper import Keeper

            keeper = Keeper(plan)
            job = Job(arguments, {}, plan.orders)
            run_pytest(self._place(None, set()), lambda: job, keeper.receive, plan.answer)
            return keeper, None
        fresh |= not _FORK_IS_SAFE
        if self._pytest and (fresh or not self._pytest.can_take(arguments)):
            self._close()
        if not self._pytest:
            place = self._place(None, set() if fresh else self._preloaded)
            self._pytest = _Pytest(place, _become_new_interpreter if fresh else self._become_pytest)
        pytest = self._pytest
        pytest.give(Job(arguments, dict(os.environ.items() - pytest.environ.items()), plan.orders))
        return Supervisor(plan, pytest.pid, pytest.wait, pytest.news, pytest.answer).run()
