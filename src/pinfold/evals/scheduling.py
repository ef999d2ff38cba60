"""Three ways to work through the attempts, each with at most `concurrency` under way."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pinfold.evals.attempts import Attempt, Task, attempt, attempt_async, crashed
from pinfold.evals.cases import Case

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Job = tuple[Case, int]  # a case, and which of its repeats
GRACE = 10.0  # seconds to wait after Ctrl-C for answers that are already paid for


@dataclass
class Work:
    task: Task
    jobs: deque[Job]
    concurrency: int
    timeout: float | None
    finish: Callable[[Job, Attempt], None]

    def _next(self) -> Job | None:
        try:
            return self.jobs.popleft()
        except IndexError:
            return None

    def in_threads(self) -> None:
        def work() -> None:
            while job := self._next():
                self.finish(job, attempt(self.task, job[0], self.timeout))

        if self.concurrency == 1:
            return work()
        raised: list[BaseException] = []
        ended = [threading.Event() for _ in range(min(self.concurrency, len(self.jobs)))]

        def worker(done: threading.Event) -> None:
            try:
                work()
            except BaseException as error:
                self.jobs.clear()
                raised.append(error)
            done.set()

        try:
            for done in ended:
                threading.Thread(
                    target=copy_context().run, args=(worker, done), daemon=True
                ).start()
            for done in ended:
                done.wait()
        finally:
            self.jobs.clear()
            deadline = time.monotonic() + GRACE
            for done in ended:
                done.wait(max(0, deadline - time.monotonic()))
        if raised:
            raise raised[0]
        return None

    async def on_the_loop(self) -> None:
        import asyncio

        interrupts: list[KeyboardInterrupt] = []

        async def work() -> None:
            try:
                while job := self._next():
                    self.finish(job, await attempt_async(self.task, job[0], self.timeout))
            except KeyboardInterrupt as interrupt:  # out of a task, it would stop the loop at once
                self.jobs.clear()
                interrupts.append(interrupt)

        workers = [
            asyncio.create_task(work()) for _ in range(min(self.concurrency, len(self.jobs)))
        ]
        if not workers:
            return
        try:
            await asyncio.wait(workers, return_when=asyncio.FIRST_EXCEPTION)
        finally:
            self.jobs.clear()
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

        def settle(future: "Future[Attempt]") -> None:
            job, began = running.pop(future)
            try:
                result = future.result()
            except Exception as error:  # a lost worker, or a task that cannot be sent to one
                result = crashed(error, began)
            self.finish(job, result)

        try:
            while self.jobs or running:
                while len(running) < self.concurrency and (job := self._next()):
                    began = time.perf_counter()
                    try:
                        running[executor.submit(attempt, self.task, job[0], self.timeout)] = (
                            job,
                            began,
                        )
                    except Exception as error:
                        self.finish(job, crashed(error, began))
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    settle(future)
        finally:
            for future in wait([one for one in running if not one.cancel()], GRACE).done:
                with suppress(KeyboardInterrupt):
                    settle(future)
