"""Start a child process, run one with a timeout, and end a whole process tree.

A child leads a session of its own, so that what it starts can be found even once orphaned. The
price is that signals sent to our group miss it, so `run` passes them on.
"""

from __future__ import annotations

import os
import selectors
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from pinfold.core.errors import Invalid
from pinfold.core.settings import StrPath

if TYPE_CHECKING:
    import psutil

GRACE = 5.0  # seconds between asking a process to stop and killing it
_LINGER = 1.0  # seconds to wait for output from what a finished child left running
_FRESH = 5.0  # seconds within which no system goes through all its process ids
PIPE = subprocess.PIPE
DEVNULL = subprocess.DEVNULL
_POSIX = sys.platform != "win32"
_PIPE_ROOM = 4096  # bytes that any empty pipe takes without a reader

Child = subprocess.Popen[bytes]
Stream = IO[bytes] | int | None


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


def start(
    command: str | Sequence[StrPath],
    *,
    stdin: Stream = DEVNULL,
    stdout: Stream = DEVNULL,
    stderr: Stream = DEVNULL,
    apart: bool = True,
    **options: Any,
) -> Child:
    """Start `command` (a string goes to the shell). Raises OSError if it can't start.

    A stream of None is ours. `options` are those of `subprocess.Popen`, such as `cwd` and `env`.
    """
    return subprocess.Popen(
        command,
        shell=isinstance(command, str),
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        start_new_session=apart,
        **options,
    )


def wait(child: Child, seconds: float | None) -> bool:
    """Whether `child` ended within `seconds`."""
    with suppress(subprocess.TimeoutExpired):
        child.wait(seconds)
    return child.returncode is not None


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
    """`start`, and wait for the end.

    With `capture`, stdin is `input` or empty, and `merge` puts stderr into stdout. Without, the
    streams are ours. The timeout, Ctrl-C (raised again), SIGTERM and SIGHUP end the whole tree.
    What a child leaves running when it exits by itself is left alone; see `tree`.
    """
    began = time.monotonic()
    pipe = PIPE if capture else None
    # At a terminal the child stays in our group, where prompts, Ctrl-C and Ctrl-Z reach it.
    apart = capture or not os.isatty(0)
    child = start(
        command,
        stdin=PIPE if capture or input is not None else None,
        stdout=pipe,
        stderr=subprocess.STDOUT if merge else pipe,
        apart=apart,
        cwd=cwd,
        env=env,
        bufsize=0,
    )
    output = _Output(child)

    def stop() -> None:
        end_tree(child.pid, grace=grace)

    try:
        with _before_termination(stop):
            if child.stdin and len(input or b"") > _PIPE_ROOM:
                _in_thread(_feed, child.stdin, input)
            elif child.stdin:
                _feed(child.stdin, input or b"")
            if timed_out := not output.follow(timeout):
                output.hand_over()
                stop()
                child.wait()
    except BaseException as error:
        output.hand_over()
        _abandon(child, isinstance(error, KeyboardInterrupt), apart, grace)
        raise
    stdout, stderr = output.whole()
    return Finished(
        child.returncode, stdout, stderr, timed_out, time.monotonic() - began, child.pid
    )


class _Output:
    """A child's pipes. The caller's thread reads them, since another would wait for a free core."""

    def __init__(self, child: Child) -> None:
        self._child = child
        self._chunks: tuple[list[bytes], list[bytes]] = [], []
        pairs = zip((child.stdout, child.stderr), self._chunks, strict=True)
        self._open: dict[Any, list[bytes]] = {stream: into for stream, into in pairs if stream}
        self._readers: list[threading.Thread] = []

    def follow(self, seconds: float | None) -> bool:
        """Read until the child has ended. False if `seconds` pass first."""
        if not (_POSIX and self._open):  # Windows cannot select on pipes
            self.hand_over()
            return wait(self._child, seconds)
        deadline = _now() + (float("inf") if seconds is None else seconds)
        with selectors.PollSelector() as selector:
            for stream in self._open:
                selector.register(stream, selectors.EVENT_READ)
            while self._open and self._child.poll() is None:
                if (left := deadline - _now()) <= 0:
                    return False
                self._read(selector, min(left, 0.05))
            for _ in range(3):  # what is in the pipes, and their end unless a daemon holds them
                self._read(selector, 0)
        # The pipes close a moment before the status is there: `wait` would sleep a millisecond.
        pause = 0.00002
        while self._child.poll() is None:
            if _now() >= deadline:
                return False
            time.sleep(pause := min(2 * pause, 0.01))
        return True

    def _read(self, selector: selectors.BaseSelector, seconds: float) -> None:
        if not self._open:
            return
        for key, _ in selector.select(seconds):
            stream: Any = key.fileobj
            if chunk := stream.read(2**16):
                self._open[stream].append(chunk)
            else:
                selector.unregister(stream)
                del self._open[stream]
                stream.close()

    def hand_over(self) -> None:
        """Threads read on, so that no writer is blocked or cut off while we do something else."""
        while self._open:
            self._readers.append(_in_thread(_drain, *self._open.popitem()))

    def whole(self) -> tuple[bytes, bytes]:
        self.hand_over()
        deadline = time.monotonic() + _LINGER
        for reader in self._readers:
            reader.join(max(0, deadline - time.monotonic()))
        return b"".join(self._chunks[0]), b"".join(self._chunks[1])


def _now() -> float:
    return time.clock_gettime(time.CLOCK_MONOTONIC)  # a test may have frozen `time.monotonic`


class Census:
    """The processes that were there before a child of ours, and so need no look later."""

    def __init__(self) -> None:
        import psutil

        self._pids = frozenset(psutil.pids())
        self._taken = _now()

    @property
    def older(self) -> frozenset[int]:
        """Nothing, once their ids may have been given out again."""
        return self._pids if _now() - self._taken < _FRESH else frozenset()


def tree(pid: int, but: Set[int] = frozenset()) -> list[psutil.Process]:
    """`pid`, the group or session that it leads or led, and the descendants of all those.

    Ask while `pid` is unreaped or just after, since the number is given out again. The answer
    stays safe to hand to `end` at any later time.
    """
    import psutil

    members: list[psutil.Process] = []
    children: dict[int, list[psutil.Process]] = {}
    for other in set(psutil.pids()) - but:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(other)
            if other == pid or (_POSIX and pid in (os.getpgid(other), os.getsid(other))):
                members.append(process)
            else:
                children.setdefault(process.ppid(), []).append(process)
    for member in members:
        members += children.pop(member.pid, [])
    return [member for member in members if member.pid != os.getpid()]


def marked(name: str, value: str, but: Set[int] = frozenset()) -> list[psutil.Process]:
    """The processes started with this variable.

    This finds daemons, which leave both their parent and their session behind.
    """
    import psutil

    found = []
    for pid in set(psutil.pids()) - but:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.environ().get(name) == value:
                found.append(process)
    return found


def end_tree(pid: int, *, grace: float = GRACE, but: Set[int] = frozenset()) -> None:
    """End `tree(pid)`: SIGTERM, then SIGKILL after `grace` seconds (at once for 0).

    Nothing is reaped, so the parent of `pid` can still wait for its status.
    """
    if pid <= 1:
        raise Invalid(f"{pid} is not the id of a child process.")
    end(tree(pid, but), grace=grace)
    for _ in range(10):  # what was started while the others were dying
        if not (late := _alive(tree(pid, but))):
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


def _abandon(child: Child, ctrl_c: bool, apart: bool, grace: float) -> None:
    """After Ctrl-C the child gets time to clean up and report. A second Ctrl-C cuts that short."""
    known = tree(child.pid)
    try:
        if ctrl_c:
            if apart and _POSIX:
                with suppress(OSError):
                    os.killpg(child.pid, signal.SIGINT)
            wait(child, grace)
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

    can_handle = _POSIX and threading.current_thread() is threading.main_thread()
    fatal = (signal.SIGTERM, signal.SIGHUP) if can_handle else ()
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
