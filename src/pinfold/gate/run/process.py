"""The process that is pytest: a fork of the gate, or a new interpreter."""

import atexit
import os
import pickle
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

import msgspec

from pinfold.gate.run.messages import Answer, Batch, Orders
from pinfold.gate.run.pipe import Sender
from pinfold.gate.territory import Territory

Modules = dict[str, ModuleType]


class Place(msgspec.Struct):
    """What pytest can begin with while the gate is still planning."""

    folder: str
    roots: dict[str, str]
    spool: str
    arguments: list[str] | None  # if they are known yet
    preloaded: set[str]  # the footprint of what a warm parent has imported
    began: int  # the time at which the gate did


class Job(msgspec.Struct):
    arguments: list[str]
    variables: dict[str, str]  # set since the process began, such as its share of the cores
    orders: Orders


def run_pytest(
    place: Place,
    get_job: Callable[[], Job],
    send: Callable[[Batch], None],
    hear: Callable[[], Answer],
) -> None:
    """The job is asked for as late as can be: before the first conftest file, if the arguments
    are known."""
    from pinfold.gate.observe import garbage
    from pinfold.gate.observe.recorder import Recorder

    os.chdir(place.folder)
    garbage.pause()
    territory = Territory(place.roots)
    territory.began = place.began
    recorder = Recorder(territory, place.spool)
    recorder.wait_for_the_plan()
    recorder.tracer.shared.update(place.preloaded)
    import pytest

    from pinfold.gate.run import session
    from pinfold.gate.run.session import reporting
    from pinfold.gate.run.session.link import Link

    reporting.follow_rewriting()
    garbage.pause()
    link = Link(recorder, Orders(), send, hear)
    link.collector_paused = True
    early = get_job() if place.arguments is None else None

    def follow(job: Job) -> Link:
        recorder.set_variables(job.variables)
        link.orders = job.orders
        return link

    session.pending.append(lambda: follow(early or get_job()))
    arguments = early.arguments if early else place.arguments or []
    sys.argv = [os.path.join(os.path.dirname(sys.executable), "pytest"), *arguments]
    code = None
    try:
        code = int(pytest.main(["-p", session.__name__, *arguments]))
    except KeyboardInterrupt:
        link.batch.interrupted, code = True, 2
    except BaseException:  # such as a warning that pytest turns into an error as it cleans up
        code = 1
        raise
    finally:
        link.close(code)


def be_pytest(place: Place, jobs: int, news: int, done: int) -> NoReturn:
    """Reads its job from the pipe `jobs`, and writes a byte to `done` as its very last act."""
    sender, status = Sender(news), 1
    leave, write, close = os._exit, os.write, os.closerange  # tests may patch `os`
    pid, getpid = os.getpid(), os.getpid
    os.register_at_fork(after_in_child=sender.close)

    orders = open(jobs, "rb")  # noqa: SIM115

    def receive() -> Any:
        """The job, and then the answer to a snapshot if the job has us ask for one."""
        try:
            message = pickle.load(orders)
        except (EOFError, pickle.UnpicklingError):  # the gate was killed
            leave(1)
        if not (isinstance(message, Job) and message.orders.compares):
            orders.close()
        return message

    def send(batch: Batch) -> None:
        try:
            sender.send(batch)
        except OSError:  # the gate was killed, and nobody is left to hear
            from pinfold.core.processes import end_tree

            end_tree(os.getpid(), grace=0)
            leave(1)

    try:
        try:
            run_pytest(place, receive, send, receive)
            status = 0
        except BaseException:
            sys.excepthook(*sys.exc_info())
        # All that Python does on its way out, but for freeing memory.
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        if getpid() == pid:  # not a test's forked child
            close(0, 3)
            write(done, b"!")
    finally:
        leave(status)


def swap_click(other: Modules) -> Modules:
    """Ours is the command line's. A project that uses click gets its own."""
    names = [name for name in sys.modules if name.partition(".")[0] == "click"]
    taken = {name: sys.modules.pop(name) for name in names}
    sys.modules.update(other)
    return taken


def python_command(module: str) -> list[str]:
    """Runs `module`'s `main` in a new interpreter that has the options and the path of this one."""
    import subprocess

    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    if sys.flags.utf8_mode:  # the C locale turns it on, but also hands children another locale
        flags += ["-X", "utf8"]
    code = f"import sys; sys.path[:] = {sys.path!a}; from {module} import main; main()"
    return [sys.executable, *flags, "-c", code]


def main() -> NoReturn:
    """Arguments: a pickled `Place` in hex, then the three pipes."""
    pipes = list(map(int, sys.argv[2:]))
    for one in pipes:
        os.set_inheritable(one, False)
    be_pytest(pickle.loads(bytes.fromhex(sys.argv[1])), *pipes)
