"""Three ways to work through the attempts, each with at most `concurrency` under way."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from pinfold.evals.answering import Plan
from pinfold.evals.attempts import Attempt
from pinfold.evals.calling import crashed
from pinfold.evals.cases import Case

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

GRACE = 10.0  # seconds to wait after Ctrl-C for answers that are already paid for


class Job(NamedTuple):
    case: Case
    repeat: int


@dataclass
class Work:
    plan: Plan
    concurrency: int
    take: Callable[[], Job | None]
    finish: Callable[[Job, Attempt], None]
    halted: bool = False

    def _next(self) -> Job | None:
        return None if self.halted else self.take()

    def in_threads(self) -> None:
        def work() -> None:
            while job := self._next():
                self.finish(job, self.plan.attempt(job.case))

        if self.concurrency == 1:
            work()
            return
        raised: list[BaseException] = []
        ended = [threading.Event() for _ in range(self.concurrency)]

        def worker(done: threading.Event) -> None:
            try:
                work()
            except BaseException as error:
                self.halted = True
                raised.append(error)
            done.set()

        try:
            for done in ended:
                context = copy_context()
                threading.Thread(target=context.run, args=(worker, done), daemon=True).start()
            for done in ended:
                done.wait()
        finally:
            self.halted = True
            deadline = time.monotonic() + GRACE
            for done in ended:
                done.wait(max(0, deadline - time.monotonic()))
        if raised:
            raise raised[0]

    async def on_the_loop(self) -> None:
        import asyncio

        interrupts: list[KeyboardInterrupt] = []

        async def work() -> None:
            try:
                while job := self._next():
                    self.finish(job, await self.plan.attempt_async(job.case))
            except KeyboardInterrupt as interrupt:  # out of a task, it would stop the loop at once
                self.halted = True
                interrupts.append(interrupt)

        workers = [asyncio.create_task(work()) for _ in range(self.concurrency)]
        try:
            await asyncio.wait(workers, return_when=asyncio.FIRST_EXCEPTION)
        finally:
            self.halted = True
            await asyncio.wait(workers, timeout=GRACE)
            for worker in workers:
                worker.cancel()
        for worker in workers:
            worker.result()
        if interrupts:
            raise interrupts[0]

    def on_executor(self, executor: "Executor") -> None:
        from concurrent.futures import FIRST_COMPLETED, wait

        running: dict[Future[Attempt], tuple[Job, float]] = {}

        def lost(job: Job, error: Exception, began: float) -> Attempt:
            """A worker that died, or a task that cannot be sent to one."""
            attempt, _ = self.plan.read(job.case, crashed(error, began))
            return attempt

        def settle(future: "Future[Attempt]") -> None:
            job, began = running.pop(future)
            try:
                attempt = future.result()
            except Exception as error:
                attempt = lost(job, error, began)
            self.finish(job, attempt)

        def fill() -> None:
            while len(running) < self.concurrency and (job := self._next()):
                began = time.perf_counter()
                try:
                    future = executor.submit(self.plan.attempt, job.case)
                except Exception as error:
                    self.finish(job, lost(job, error, began))
                else:
                    running[future] = job, began

        try:
            fill()
            while running:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    settle(future)
                fill()
        finally:
            begun = [future for future in running if not future.cancel()]
            for future in wait(begun, GRACE).done:
                with suppress(KeyboardInterrupt):
                    settle(future)
