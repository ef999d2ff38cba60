"""Fail code that claims to stay in memory, and touches the file system."""

import functools
import os
import re
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import pytest

from pinfold.core.settings import StrPath
from pinfold.harness.blocks import Guard

__tracebackhide__ = True

MARKER = "pinfold_no_files"
# Audit events, and how many of their first arguments are paths. With none, it starts a program.
_EVENTS = {
    **dict.fromkeys(("open", "os.listdir", "os.scandir", "os.mkdir", "os.remove", "os.rmdir"), 1),
    **dict.fromkeys(("os.chmod", "os.chown", "os.truncate", "os.utime", "os.chdir"), 1),
    **dict.fromkeys(("os.getxattr", "os.setxattr", "os.listxattr", "sqlite3.connect"), 1),
    **dict.fromkeys(("os.rename", "os.link", "os.symlink"), 2),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.posix_spawn", "os.exec", "os.fork"), 0),
}
_SILENT = ("stat", "lstat", "access", "readlink", "mkfifo")  # these raise no audit event
_SUPPORTS = (
    os.supports_dir_fd,
    os.supports_fd,
    os.supports_follow_symlinks,
    os.supports_effective_ids,
)
_NOT_FILES = ("/dev/null", "/dev/urandom", "/dev/random", "nul")
# Python reads for itself: code, source lines for tracebacks, and time zones, each only once.
_INTERPRETER = ("importlib._bootstrap", "_frozen_importlib", "zipimport", "linecache", "zoneinfo")
_RUNNERS = ("_pytest.", "coverage.", "hypothesis.", "pinfold.gate.", "pinfold.golden.")
_CONDUITS = ("_pytest._py.", "_pytest.legacypath", "pinfold.core.", __name__)  # act for a caller


@dataclass(eq=False)
class _Watch:
    allowed: tuple[str, ...]
    touched: dict[str, None] = field(default_factory=dict)


class FileSystemTouched(AssertionError):
    pass


_watches: list[_Watch] = []
_replaced: dict[str, Callable[..., Any]] = {}


def no_files(*, allow: Iterable[StrPath] = ()) -> Guard:
    """Refuse every use of the file system, in any thread, but for the files and folders in `allow`.

    Works as a `with` block or a decorator, and fails even if the code swallows the refusal.
    """
    paths = [allow] if isinstance(allow, str | os.PathLike) else allow
    allowed = tuple(os.path.join(os.path.abspath(path), "") for path in paths)
    return Guard(lambda: _watching(_Watch(allowed)))


class MarkedTests:
    """Guards a marked test, and the set-up of its function-scoped fixtures."""

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        with self._guard(item):
            yield

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Generator[None, Any, Any]:
        with self._guard(request.node) if request.scope == "function" else nullcontext():
            return (yield)

    def _guard(self, item: pytest.Item) -> Guard | nullcontext[None]:
        marker = item.get_closest_marker(MARKER)
        return no_files(*marker.args, **marker.kwargs) if marker else nullcontext()


@contextmanager
def _watching(watch: _Watch) -> Iterator[None]:
    _listen()
    if not _watches:
        _wrap_silent_calls()
    _watches.append(watch)
    try:
        yield
    except pytest.skip.Exception:
        if not watch.touched:
            raise
    finally:
        _watches.remove(watch)
        if not _watches:
            _unwrap_silent_calls()
    if watch.touched:
        raise FileSystemTouched("\n  ".join(["The file system was touched:", *watch.touched]))


@functools.cache
def _listen() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _watches and event in _EVENTS:
            _check(event, arguments[: _EVENTS[event]])

    sys.addaudithook(hook)  # for good: a hook cannot be removed


def _wrap_silent_calls() -> None:
    def wrap(name: str, original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def checked(path: Any, *args: Any, **kwargs: Any) -> Any:
            _check(f"os.{name}", (path,))
            return original(path, *args, **kwargs)

        for supported in _SUPPORTS:
            if original in supported:
                supported.add(checked)
        return checked

    for name in filter(functools.partial(hasattr, os), _SILENT):
        _replaced[name] = getattr(os, name)
        setattr(os, name, wrap(name, _replaced[name]))


def _unwrap_silent_calls() -> None:
    for name, original in _replaced.items():
        for supported in _SUPPORTS:
            supported.discard(getattr(os, name))
        setattr(os, name, original)
    _replaced.clear()


def _check(event: str, arguments: tuple[Any, ...]) -> None:
    if any(isinstance(argument, int) for argument in arguments):
        return  # a descriptor that is open already
    paths = [os.fsdecode("." if argument is None else argument) for argument in arguments]
    if paths and (paths[0] in _NOT_FILES or (event == "sqlite3.connect" and _in_memory(paths[0]))):
        return
    broken = _watches_broken_by(paths)
    if broken and (frame := _culprit(sys._getframe())):
        what = f"{event}({', '.join(map(repr, paths))})" if paths else f"{event} starts a program"
        touch = f"{frame.f_code.co_filename}:{frame.f_lineno}: {what}"
        for watch in broken:
            watch.touched[touch] = None
        raise FileSystemTouched(f"The file system was touched:\n  {touch}")


def _watches_broken_by(paths: list[str]) -> list[_Watch]:
    """An event without paths starts a program, which breaks every watch."""
    if not paths:
        return list(_watches)
    folders = [os.path.join(os.path.abspath(path), "") for path in paths]
    return [
        watch for watch in _watches if not all(path.startswith(watch.allowed) for path in folders)
    ]


def _in_memory(database: str) -> bool:
    return database in ("", ":memory:") or bool(
        re.match(r"file:(:memory:|.*mode=memory)", database)
    )


def _culprit(frame: FrameType | None) -> FrameType | None:
    """The nearest caller outside the standard library, unless Python or a test tool is at work."""
    culprit = outermost = None
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(_INTERPRETER):
            return None
        conduit = module.partition(".")[0] in sys.stdlib_module_names or module.startswith(
            _CONDUITS
        )
        if culprit is None and not conduit:
            if module.startswith(_RUNNERS):
                return None
            culprit = frame
        outermost = frame
        frame = frame.f_back
    return culprit or outermost  # as in `asyncio.to_thread(path.read_text)`
