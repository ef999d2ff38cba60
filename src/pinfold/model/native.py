"""The real threads and the real disk, where gevent or pyfakefs has put its own in their place."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def start_thread(work: Callable[[], None]) -> None:
    """gevent's threads are greenlets, and a blocking socket would stop all of them."""
    monkey = sys.modules.get("gevent.monkey")
    if monkey and monkey.is_module_patched("threading"):
        monkey.get_original("_thread", "start_new_thread")(work, ())
    else:
        threading.Thread(target=work, name="pinfold-model", daemon=True).start()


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
