"""Import libraries ahead of time, and remember all that their import depended on."""

import os
import sys
import threading
import warnings
from collections.abc import Mapping
from importlib import import_module
from types import FrameType, ModuleType

from pinfold.gate import facts
from pinfold.gate.record.libraries import variables
from pinfold.gate.record.origins import PROJECT
from pinfold.gate.record.recorder import Recorder
from pinfold.gate.territory import Territory
from pinfold.gate.volatile import is_volatile

_OF_THE_PROJECT = (
    facts.MODULE,
    facts.READ,
    facts.LISTED,
    facts.PROBED,
    facts.TREE,
    facts.CONNECTED,
)


class Unfit(BaseException):
    """Importing this library did something that a fork must not inherit."""


class Preload:
    """Raises Unfit with the name of the first library that must be left out."""

    def __init__(self, territory: Territory, libraries: list[str], banned: set[str]) -> None:
        self.environ = dict(os.environ)
        self.asked: set[str] = set()  # variables that were read
        self._opened: set[str] = set()
        self._listening = True
        sys.addaudithook(self._audit)
        recorder = Recorder(territory)
        self._guard(recorder)
        try:
            for name in libraries:
                self._import(name, recorder, banned)
        finally:
            self._listening = False
            recorder.stop()
        self.footprint = recorder.tracer.session.facts
        self.packages = {name.partition(".")[0] for name in sys.modules}
        files = (
            vars(one).get("__file__")
            for one in list(sys.modules.values())
            if type(one) is ModuleType
        )
        self._stamps = {
            path: _stamp(path) for path in self._opened.union(files) if type(path) is str
        }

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
            self.asked.add(name)
            variable(name, frame)

        vars(watchers.loading)["begin"], vars(watchers.access)["variable"] = refusing, noting

    def _import(self, name: str, recorder: Recorder, banned: set[str]) -> None:
        footprint, before = recorder.tracer.session.facts, (variables(), os.listdir("/dev/fd"))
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

    def outdated(self, environ: Mapping[str, str]) -> str:
        """Why importing the libraries now, with these variables, might go differently."""
        for name in sorted(environ.keys() | self.environ.keys()):
            matters = name in self.asked or not is_volatile(name) or name.startswith("PYTHON")
            if matters and environ.get(name) != self.environ.get(name) and name != "PYTEST_VERSION":
                return f"${name} has changed"
        moved = (path for path, stamp in self._stamps.items() if _stamp(path) != stamp)
        return next((f"{path} has changed" for path in moved), "")


def _stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_ctime_ns
