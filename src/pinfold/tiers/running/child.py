"""A tier's process: started apart, stopped gently, and never left behind."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO

from pinfold.core import processes
from pinfold.core.guard import guard


class Child:
    def __init__(self, process: processes.Child) -> None:
        self.process = process
        # A thread, because `wait(timeout)` polls and so answers up to 50 ms late.
        self._waiter = threading.Thread(target=process.wait, daemon=True)
        self._waiter.start()

    def wait(self, seconds: float) -> bool:
        """Whether the child ended within `seconds`."""
        self._waiter.join(max(seconds, 0))
        return not self._waiter.is_alive()

    def stop(self, grace: float, hurried: Callable[[], bool]) -> None:
        """Ctrl-C first, so that fixtures are torn down; within `grace` seconds, the whole tree."""
        known = processes.tree(self.process.pid)
        with suppress(OSError):
            os.killpg(self.process.pid, signal.SIGINT)
        for _ in range(50):
            if self.wait(grace * 0.8 / 50) or hurried():
                break
        processes.end(known, grace=0 if hurried() else grace * 0.2)
        self.end()

    def end(self) -> None:
        processes.end_tree(self.process.pid, grace=0)
        self._waiter.join()


@contextmanager
def start_child(
    command: str | Sequence[str],
    *,
    cwd: str,
    env: Mapping[str, str],
    output: IO[bytes] | None,
    locks: Sequence[int],
) -> Iterator[Child]:
    """Without `output` the child has our streams. Raises OSError if it cannot start."""
    # The guard shares the run's locks, so the next heavy tier starts only once this tree is gone.
    with guard(locks=locks) as watch:
        process = processes.start(
            command,
            cwd=cwd,
            env=env,
            stdin=processes.DEVNULL if output else None,
            stdout=output,
            stderr=output,
            # The child itself tells the guard, so there is no moment at which it is unguarded.
            preexec_fn=lambda: watch(os.getpid()),
        )
        child = Child(process)
        try:
            yield child
        finally:
            if not child.wait(0):
                child.end()


class Signals:
    """Counts requests to stop instead of raising, so that the summary and the log still happen."""

    def __init__(self) -> None:
        self.count = 0

    @contextmanager
    def caught(self) -> Iterator[None]:
        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
            numbers.append(signal.SIGHUP)
        before = {number: signal.signal(number, self._note) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _note(self, number: int, frame: object) -> None:
        self.count += 1
