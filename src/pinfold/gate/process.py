"""The process that is pytest, forked from the gate or from a warm parent."""

import atexit
import os
import sys
import threading
from collections.abc import Callable, Iterable
from typing import NoReturn

import msgspec

from pinfold.gate.messages import Batch, Orders
from pinfold.gate.pipe import Sender
from pinfold.gate.territory import Territory


class Place(msgspec.Struct):
    folder: str
    roots: dict[str, str]
    spool: str


class Job(msgspec.Struct):
    arguments: list[str]
    environ: dict[str, str]
    orders: Orders


def run_pytest(
    place: Place,
    get_job: Callable[[], Job],
    send: Callable[[Batch], None],
    preloaded: Iterable[str] = (),
) -> None:
    """The job is asked for once pytest is imported, which gives the gate time to plan it.
    `preloaded` is the footprint of what a warm parent has imported for us."""
    from pinfold.gate.record import garbage
    from pinfold.gate.record.recorder import Recorder

    os.chdir(place.folder)
    garbage.pause()
    recorder = Recorder(Territory(place.roots), place.spool)
    recorder.tracer.add(*preloaded)
    import pytest

    from pinfold.gate import session
    from pinfold.gate.session import reporting  # noqa: F401
    from pinfold.gate.session.link import Link

    garbage.pause()
    job = get_job()
    recorder.set_variables(job.environ)
    sys.argv = [os.path.join(os.path.dirname(sys.executable), "pytest"), *job.arguments]
    link = Link(recorder, job.orders, send)
    link.collector_paused = True
    session.pending.append(link)
    code = None
    try:
        code = int(pytest.main(["-p", session.__name__, *job.arguments]))
    except KeyboardInterrupt:
        link.batch.interrupted, code = True, 2
    except BaseException:  # such as a warning that pytest turns into an error as it cleans up
        code = 1
        raise
    finally:
        link.close(code)


def be_pytest(
    place: Place, get_job: Callable[[], Job], pipe: int, preloaded: Iterable[str] = ()
) -> NoReturn:
    sender, leave, status = Sender(pipe), os._exit, 1  # tests may patch `os`
    os.register_at_fork(after_in_child=sender.close)

    def send(batch: Batch) -> None:
        try:
            sender.send(batch)
        except OSError:  # the gate was killed, and nobody is left to hear
            from pinfold.core.processes import end_tree

            end_tree(os.getpid(), grace=0)
            leave(1)

    try:
        try:
            run_pytest(place, get_job, send, preloaded)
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
