"""Leave no child behind, even if this process is killed outright."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress

from pinfold.core import processes
from pinfold.core.recording import bookkeeping

# Our death closes the pipe that the shell reads.
_SHELL = """read pid && {
    read _; "$0" -P -c "$1" "$pid" "$2" || kill -9 "-$pid"; shift 2; rm -rf -- "$@"
}"""
_END = "import sys, pinfold.core.guard as g; g.end_guarded(int(sys.argv[1]), sys.argv[2])"


@contextmanager
def guard(
    *,
    locks: Sequence[int] = (),
    litter: Sequence[str] = (),
    mark: str = "",
    env: Mapping[str, str] | None = None,
) -> Iterator[Callable[[int], None]]:
    """Yields a function to tell the child's pid to. If we die within the block, a shell with `env`
    ends that child's tree and every process that has the `mark` ("NAME=value") among its
    variables, removes the paths in `litter`, and holds the `locks` until then."""
    reading, writing = os.pipe()
    command = ["/bin/sh", "-c", _SHELL, sys.executable, _END, mark, *litter]

    def watch(pid: int) -> None:
        os.write(writing, b"%d\n" % pid)

    with ExitStack() as stack:
        stack.callback(os.close, writing)
        stack.callback(os.close, reading)
        with suppress(OSError), bookkeeping():  # Windows has no such shell
            shell = processes.start(command, stdin=reading, pass_fds=locks, env=env)
            stack.callback(shell.wait)
            stack.callback(shell.kill)
        yield watch


def end_guarded(pid: int, mark: str) -> None:
    processes.end_tree(pid, grace=1)
    if mark:
        name, _, value = mark.partition("=")
        processes.end(processes.marked(name, value), grace=0)
