"""Run pytest in a fork, and keep the record here.

The keeper then works on another core, and no crash or `os._exit(0)` in a test can pass for green.
"""

import os
import pickle
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from pinfold.core.errors import PinfoldError
from pinfold.gate.pipe import make_pipe
from pinfold.gate.plan import Plan
from pinfold.gate.process import Job, Place, be_pytest, run_pytest
from pinfold.gate.record.spool import make_spool, remove_spool
from pinfold.gate.request import Setting
from pinfold.gate.supervisor import Supervisor

if TYPE_CHECKING:
    from pinfold.gate.keeper import Keeper
    from pinfold.gate.warm.client import Warmth


class Launcher:
    """Use it as a context manager, so that a pytest which turns out to be needless is ended."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self._place = Place(setting.folder, setting.territory.roots, make_spool())
        self._reader, self._writer = make_pipe()
        self._waiting: tuple[int, int] | None = None  # a fork, and the pipe for its job

    def __enter__(self) -> "Launcher":
        return self

    def __exit__(self, *error: object) -> None:
        if self._waiting:
            os.kill(self._waiting[0], signal.SIGKILL)
            os.waitpid(self._waiting[0], 0)
            os.close(self._waiting[1])
        for descriptor in {self._reader, self._writer} - {-1}:
            os.close(descriptor)
        remove_spool(self._place.spool)

    def head_start(self) -> None:
        """Have pytest imported on another core while the gate works out what is due."""
        if self._waiting or not hasattr(os, "fork"):
            return
        self.setting.store.close()
        sys.stdout.flush()
        sys.stderr.flush()
        job_reader, job_writer = os.pipe()
        if not (pid := os.fork()):
            os.close(self._reader)
            os.close(job_writer)
            for name in [name for name in sys.modules if name.partition(".")[0] == "click"]:
                del sys.modules[name]  # ours is the command line's; the project gets its own
            be_pytest(self._place, lambda: _receive_job(job_reader), self._writer)
        os.close(job_reader)
        self._waiting = pid, job_writer

    def run(
        self, plan: Plan, arguments: list[str], warmth: "Warmth | None"
    ) -> tuple["Keeper", PinfoldError | None]:
        """Returns the keeper, and why pytest was stopped, if it was."""
        job = Job(arguments, dict(os.environ), plan.orders)
        if not hasattr(os, "fork"):
            from pinfold.gate.keeper import Keeper

            keeper = Keeper(plan)
            run_pytest(self._place, lambda: job, keeper.receive)
            return keeper, None
        pid, wait = (warmth and warmth.fork(self._place, job, self._writer)) or self._cold(job)
        os.close(self._writer)
        self._writer = -1
        return Supervisor(plan, pid, wait, self._reader).run()

    def _cold(self, job: Job) -> tuple[int, Callable[[], object]]:
        self.head_start()
        assert self._waiting
        (pid, pipe), self._waiting = self._waiting, None

        def hand_over_and_wait() -> None:
            with suppress(BrokenPipeError), open(pipe, "wb") as file:
                pickle.dump(job, file)
            os.waitpid(pid, 0)

        return pid, hand_over_and_wait


def _receive_job(pipe: int) -> Job:
    with open(pipe, "rb") as file:
        if not (data := file.read()):  # the gate was killed
            os._exit(1)
    job: Job = pickle.loads(data)
    return job
