"""Import libraries ahead of time, and remember all that their import depended on."""

import os
import sys
import threading
import warnings
from collections.abc import Container, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import import_module
from types import FrameType, ModuleType

import msgspec

from pinfold.gate import model
from pinfold.gate.model import Kind
from pinfold.gate.observe import hooks
from pinfold.gate.observe.libraries import variables
from pinfold.gate.observe.origins import PROJECT
from pinfold.gate.observe.recorder import Recorder
from pinfold.gate.run.process import swap_click
from pinfold.gate.territory import Territory
from pinfold.gate.volatile import is_volatile

_OF_THE_PROJECT = (
    Kind.MODULE,
    Kind.READ,
    Kind.LISTED,
    Kind.PROBED,
    Kind.TREE,
    model.CONNECTED,
)


class Unfit(BaseException):
    """Importing this library did something that a fork must not inherit."""


class Start(msgspec.Struct, kw_only=True):
    """What a gate tells the parent that it starts."""

    address: str
    socket: tuple[int, int]  # its inode and time, which tell it from a later one at that address
    project: str
    roots: dict[str, str]
    process: str
    is_module: bool
    entry: str
    variant: str
    own: list[str]  # the modules that the gate itself needs
    libraries: list[str]
    rewritten: set[str]
    banned: set[str]
    idle: float


class Preload:
    """Raises Unfit with the name of the first library, not among `unfit`, that must be left out."""

    def __init__(self, start: Start, unfit: Container[str]) -> None:
        self.start, self.environ = start, dict(os.environ)
        self._installed = _installed()
        self.asked: set[str] = set()  # variables that were read
        self._opened: set[str] = set()
        self._listening = True
        sys.addaudithook(self._audit)
        ours = swap_click({})
        recorder, own = Recorder(Territory(start.roots), watch_files=False), set(sys.modules)
        self._guard(recorder)
        with ExitStack() as stack:
            stack.callback(recorder.stop)
            for name in start.libraries:
                if name.partition(".")[0] not in unfit:
                    self._import(name, recorder, start.banned - own)
                    if name == "pytest":
                        stack.enter_context(_as_in_pytest(start.rewritten))
        self._listening = False
        self.footprint = recorder.tracer.shared
        self.modules = sys.modules.keys() - own
        files = (
            vars(one).get("__file__")
            for one in list(sys.modules.values())
            if type(one) is ModuleType
        )
        self._stamps = {
            path: _stamp(path) for path in self._opened.union(files) if type(path) is str
        }
        self.click = swap_click(ours)

    def _audit(self, event: str, arguments: tuple[object, ...]) -> None:
        if self._listening and event == "open" and isinstance(arguments[0], str | os.PathLike):
            path = os.path.abspath(os.fsdecode(arguments[0]))
            if (
                not path.startswith(("/proc/", "/sys/", "/dev/"))
                and "__pycache__" not in path
                and "pinfold-trace" not in path
            ):
                self._opened.add(path)

    def _guard(self, recorder: Recorder) -> None:
        watchers = recorder.watchers
        begin, variable = watchers.loading.begin, watchers.access.variable

        def refusing(module: ModuleType) -> object:
            if recorder.tracer.origins.of(vars(module).get("__file__") or "")[0] == PROJECT:
                raise Unfit
            return begin(module)

        def noting(name: str, frame: FrameType) -> None:
            if name not in recorder.tracer.scope.unread:  # as part of a bulk read
                self.asked.add(name)
            variable(name, frame)

        vars(watchers.loading)["begin"], vars(watchers.access)["variable"] = refusing, noting

    def _import(self, name: str, recorder: Recorder, banned: set[str]) -> None:
        footprint, before = recorder.tracer.shared, (variables(), os.listdir("/dev/fd"))
        known = set(footprint)
        try:
            with warnings.catch_warnings(record=True, action="always") as warned:
                filters = list(warnings.filters)
                import_module(name)
                added = [one for one in warnings.filters if one not in filters]
        except BaseException:
            raise Unfit(name) from None
        warnings.filters[:0] = added  # type: ignore[index]
        if (
            warned
            or threading.active_count() > 1
            or before != (variables(), os.listdir("/dev/fd"))
            or any(fact.startswith(_OF_THE_PROJECT) for fact in footprint - known)
            or not banned.isdisjoint(sys.modules)
        ):
            raise Unfit(name)

    def outdated(self, process: str, environ: Mapping[str, str]) -> str:
        """Why importing the libraries now, in the caller's process, might go differently."""
        if process != self.start.process:
            return "Python's path or options, or the limits of the process, have changed"
        if _installed() != self._installed:
            return "the installed packages have changed"
        for name in sorted(environ.keys() | self.environ.keys()):
            matters = name in self.asked or not is_volatile(name) or name.startswith("PYTHON")
            if matters and environ.get(name) != self.environ.get(name) and name != "PYTEST_VERSION":
                return f"${name} has changed"
        moved = (path for path, stamp in self._stamps.items() if _stamp(path) != stamp)
        return next((f"{path} has changed" for path in moved), "")


def _installed() -> list[object]:
    sites = [one for one in sys.path if "-packages" in one and os.path.isdir(one)]
    return [_stamp(sys.executable), *({*os.listdir(one)} - {"__pycache__"} for one in sites)]


@contextmanager
def _as_in_pytest(rewritten: set[str]) -> Iterator[None]:
    """Plugins get pytest's own import hook, so their assertions are rewritten as ever."""
    import pytest

    from pinfold.gate.run.session.private import install_rewriting

    hook, uninstall = install_rewriting()
    hooks.follow_loader(type(hook))
    hook.mark_rewrite(*(rewritten - sys.modules.keys()))
    sys.argv = [os.path.join(os.path.dirname(sys.executable), "pytest")]
    os.environ["PYTEST_VERSION"] = pytest.__version__
    yield
    uninstall()


def _stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_ctime_ns
