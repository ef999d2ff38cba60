"""The real threads and the real disk, where gevent or pyfakefs has put its own in their place."""

import _thread
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec


def start_thread(work: Callable[[], None]) -> None:
    """gevent's threads are greenlets, and a blocking socket would stop all of them.

    Nor can gevent patch a process in which `threading` knows of a second thread.
    """
    if not _has_gevent():
        threading.Thread(target=work, name="pinfold-model", daemon=True).start()
        return

    def traced_work() -> None:
        # As threading would, for coverage and the gate.
        if trace := threading.gettrace():
            sys.settrace(trace)
        if profile := threading.getprofile():
            sys.setprofile(profile)
        work()

    start = _thread.start_new_thread
    if monkey := sys.modules.get("gevent.monkey"):
        start = monkey.get_original("_thread", "start_new_thread")
    start(traced_work, ())


@cache
def _has_gevent() -> bool:
    return "gevent" in sys.modules or find_spec("gevent") is not None


@contextmanager
def real_disk() -> Iterator[None]:
    fakes = sys.modules.get("pyfakefs.fake_filesystem_unittest")
    patcher = fakes and fakes.Patcher.PATCHER
    if not patcher or not patcher._patching:
        yield
        return
    patcher.pause()
    try:
        yield
    finally:
        patcher.resume()
