"""Run a child process with a timeout, and end a whole process tree.

A child leads a session of its own, so that what it starts can be found even once orphaned. The
price is that signals sent to our group miss it, so `run` passes them on.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING, NamedTuple

from pinfold.core.settings import StrPath

if TYPE_CHECKING:
    import psutil

GRACE = 5.0  # seconds between asking a process to stop and killing it
_LINGER = 1.0  # seconds to wait for output from what a finished child left running
_POSIX = sys.platform != "win32"


class Finished(NamedTuple):
    """`returncode` is negative for a signal. Check `timed_out` too: a stopped child may exit 0."""

    returncode: int
    stdout: bytes
    stderr: bytes
    timed_out: bool
    seconds: float
    pid: int

    @property
    def ok(self) -> bool:
        return self.returncode == 0 and not self.timed_out


def run(
    command: str | Sequence[StrPath],
    *,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    capture: bool = True,
    merge: bool = False,
    input: bytes | None = None,
    grace: float = GRACE,
) -> Finished:
    """Run `command` (a string goes to the shell) and wait for it. Raises OSError if it can't start.

    With `capture`, stdin is `input` or empty, and `merge` puts stderr into stdout. Without, the
    streams are ours. The timeout, Ctrl-C (raised again), SIGTERM and SIGHUP end the whole tree.
    What a child leaves running when it exits by itself is left alone; see `tree`.
    """
    began = time.monotonic()
    pipe = subprocess.PIPE if capture else None
    # At a terminal the child stays in our group, where prompts, Ctrl-C and Ctrl-Z reach it.
    apart = capture or not os.isatty(0)
    child = subprocess.Popen(
        command,
        shell=isinstance(command, str),
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE if capture or input is not None else None,
        stdout=pipe,
        stderr=subprocess.STDOUT if merge else pipe,
        start_new_session=apart,
        bufsize=0,
    )
    stdout: list[bytes] = []
    stderr: list[bytes] = []
    expired = threading.Event()

    def stop() -> None:
        end_tree(child.pid, grace=grace)

    def expire() -> None:
        expired.set()
        stop()

    # A timer, because `wait(timeout)` polls and so answers up to 50 ms late.
    timer = threading.Timer(min(timeout or 0, threading.TIMEOUT_MAX), expire)
    try:
        with _before_termination(stop):
            if timeout is not None:
                timer.start()
            streams = ((child.stdout, stdout), (child.stderr, stderr))
            readers = [_in_thread(_drain, stream, into) for stream, into in streams if stream]
            if child.stdin and input:
                _in_thread(_feed, child.stdin, input)
            elif child.stdin:
                child.stdin.close()
            child.wait()
    except BaseException as error:
        _abandon(child, isinstance(error, KeyboardInterrupt), apart, grace)
        raise
    finally:
        timer.cancel()
    if timed_out := expired.is_set():
        timer.join()
    deadline = time.monotonic() + _LINGER
    for reader in readers:
        reader.join(max(0, deadline - time.monotonic()))
    seconds = time.monotonic() - began
    output = b"".join(stdout), b"".join(stderr)
    return Finished(child.returncode, *output, timed_out, seconds, child.pid)


def tree(pid: int) -> list[psutil.Process]:
    """`pid`, the group or session that it leads or led, and the descendants of all those.

    Ask while `pid` is unreaped or just after, since the number is given out again. The answer
    stays safe to hand to `end` at any later time.
    """
    import psutil

    members: list[psutil.Process] = []
    children: dict[int, list[psutil.Process]] = {}
    for other in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(other)
            if other == pid or (_POSIX and pid in (os.getpgid(other), os.getsid(other))):
                members.append(process)
            else:
                children.setdefault(process.ppid(), []).append(process)
    for member in members:
        members += children.pop(member.pid, [])
    return [member for member in members if member.pid != os.getpid()]


def marked(name: str, value: str, *, since: float) -> list[psutil.Process]:
    """The processes started with this variable, no earlier than `since` (a `create_time()`).

    This finds daemons, which leave both their parent and their session behind.
    """
    import psutil

    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.create_time() >= since and process.environ().get(name) == value:
                found.append(process)
    return found


def end_tree(pid: int, *, grace: float = GRACE) -> None:
    """End `tree(pid)`: SIGTERM, then SIGKILL after `grace` seconds (at once for 0).

    Nothing is reaped, so the parent of `pid` can still wait for its status.
    """
    if pid <= 1:
        raise ValueError(f"{pid} is not the id of a child process.")
    end(tree(pid), grace=grace)
    for _ in range(10):  # what was started while the others were dying
        if not (late := _alive(tree(pid))):
            return
        end(late, grace=0)


def end(processes: Iterable[psutil.Process], *, grace: float = GRACE) -> None:
    """SIGTERM, then SIGKILL after `grace` seconds. Returns once they are dead."""
    import psutil

    left = list(processes)
    steps = [(psutil.Process.terminate, grace)] if grace else []
    for send, patience in [*steps, (psutil.Process.kill, GRACE)]:
        for process in left:
            with suppress(psutil.Error):
                send(process)
        deadline = time.monotonic() + patience
        while (left := _alive(left)) and time.monotonic() < deadline:
            time.sleep(0.005)


def _alive(processes: list[psutil.Process]) -> list[psutil.Process]:
    import psutil

    alive = []
    for process in processes:
        with suppress(psutil.Error):
            # A killed leader turns zombie before its other threads let go of files and ports.
            if process.is_running() and (
                process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
            ):
                alive.append(process)
    return alive


def _abandon(child: subprocess.Popen[bytes], ctrl_c: bool, apart: bool, grace: float) -> None:
    """After Ctrl-C the child gets time to clean up and report. A second Ctrl-C cuts that short."""
    known = tree(child.pid)
    try:
        if ctrl_c:
            if apart and _POSIX:
                with suppress(OSError):
                    os.killpg(child.pid, signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                child.wait(grace)
        end(known, grace=grace)
    finally:
        end(known, grace=0)
        end_tree(child.pid, grace=0)
        child.wait()


@contextmanager
def _before_termination(act: Callable[[], None]) -> Iterator[None]:
    """If a signal is about to end this process, `act` first."""

    def handle(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        act()
        signal.raise_signal(number)

    can = _POSIX and threading.current_thread() is threading.main_thread()
    fatal = (signal.SIGTERM, signal.SIGHUP) if can else ()
    taken = [number for number in fatal if signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, handle)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def _in_thread(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _drain(stream: IO[bytes], chunks: list[bytes]) -> None:
    with stream:
        while chunk := stream.read(2**16):
            chunks.append(chunk)


def _feed(stream: IO[bytes], content: bytes) -> None:
    with suppress(OSError), stream:  # a child need not read its input
        rest = memoryview(content)
        while rest:
            rest = rest[stream.write(rest) :]
