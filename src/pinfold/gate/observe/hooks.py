"""Tap the interpreter's events, and pass them to the watchers of the tracer in charge.

An audit hook cannot be removed, so the taps stay for good and do nothing between gates.
"""

import builtins
import gc
import os
import sys
from collections.abc import Callable, Iterator
from importlib import _bootstrap, machinery
from os import fsdecode
from sys import _getframe
from types import ModuleType
from typing import Any

from pinfold.gate.observe.child import ChildTracer
from pinfold.gate.observe.origins import FROZEN, identity
from pinfold.gate.observe.watchers import AUDITED, Watchers

_active: Watchers | None = None
_installed = False


def current() -> Watchers | None:
    return _active


def start(watchers: Watchers) -> None:
    global _active, _installed
    if not _installed:
        _installed = True
        _install()
    _active = watchers


def stop(watchers: Watchers) -> None:
    global _active
    _active = None
    watchers.tracer.calls.stop()


def pass_on(handler: Callable[..., None], *arguments: object) -> None:
    """Hand an event to the watchers, with the frame that called the tap."""
    if watchers := _active:
        try:
            handler(watchers, _getframe(1).f_back or _getframe(1), *arguments)
        except Exception as error:  # recording must not change an outcome
            watchers.tracer.widen(f"recording failed: {type(error).__name__} in {handler.__name__}")


def _audit(event: str, arguments: tuple[object, ...]) -> None:
    # Each look at a frame's code is an event too, and those outnumber all others.
    if event in AUDITED and (event != "object.__getattr__" or arguments[1] == "__code__"):
        pass_on(AUDITED[event], *arguments)


class _Probe:
    """`os.stat` and its kin raise no audit event. Like them, this does not bind as a method."""

    def __init__(self, real: Any) -> None:
        self.__wrapped__ = real
        self.__name__: str = real.__name__
        self.__qualname__ = real.__name__
        self.__module__ = "os"
        self._metadata = "stat" in real.__name__

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        if options.get("dir_fd") is None:
            path = arguments[0] if arguments else options.get("path")
            pass_on(Watchers.on_probe, path, self._metadata)
        return self.__wrapped__(*arguments, **options)

    def __reduce__(self) -> str:
        return self.__name__


class _Finder:
    """Finds nothing, but sees every search for a module, `find_spec`'s too."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: object = None) -> None:
        pass_on(Watchers.on_search, name, path)

    @staticmethod
    def find_distributions(context: Any = None) -> tuple[()]:
        pass_on(Watchers.on_metadata, getattr(context, "name", None))
        return ()


def as_machinery(function: Any) -> Any:
    """Warnings and tracebacks skip importlib's frames. Let them skip this function's too."""
    function.__code__ = function.__code__.replace(co_filename=FROZEN)
    return function


def _leave_no_frame(error: BaseException) -> None:
    """Take the tap that has caught it out of the traceback. A bare `raise` does not put it back."""
    traceback = BaseException.__dict__["__traceback__"]  # past a frozen class's `__setattr__`
    traceback.__set__(error, traceback.__get__(error).tb_next)


def follow_loader(loader: Any) -> None:
    """Give each project module that `loader` runs a scope of its own."""
    real = loader.exec_module

    @as_machinery
    def exec_module(self: object, module: ModuleType) -> None:
        if not (watchers := _active):
            return real(self, module)  # type: ignore[no-any-return]
        pass_on(Watchers.on_run, module)
        begun, failed, started = watchers.loading.begin(module), True, watchers.children.started
        try:
            real(self, module)
            failed = False
        except BaseException as error:
            _leave_no_frame(error)
            raise
        finally:
            if watchers.children.started > started:  # each importer gets what they answered
                watchers.children.collect()
            watchers.loading.end(begun, failed=failed)

    if real.__code__.co_filename != FROZEN:
        loader.exec_module = exec_module


def follow_standard_library() -> None:
    import inspect
    from importlib import util

    if inspect.findsource.__code__.co_filename != FROZEN:
        _tap(inspect, "findsource", Watchers.on_source, 0)
        _tap(util.LazyLoader, "exec_module", Watchers.on_run, 1)
        _tap(util, "find_spec", Watchers.on_look_for, 0)


def _tap(owner: object, name: str, handler: Callable[..., None], position: int) -> None:
    """`handler` gets the argument at `position` before each call."""
    real = getattr(owner, name)

    def tapped(*arguments: Any, **options: Any) -> Any:
        pass_on(handler, *(*arguments, *options.values())[position : position + 1])
        return real(*arguments, **options)

    setattr(owner, name, as_machinery(tapped))


def _tap_imports() -> None:
    real_import, real_by_name = builtins.__import__, _bootstrap._gcd_import  # type: ignore[attr-defined]

    @as_machinery
    def __import__(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        try:
            return real_import(name, globals, locals, fromlist, level)
        except BaseException as error:
            _leave_no_frame(error)
            raise
        finally:
            if _active and (name, identity(globals)) not in _active.irrelevant_imports:
                pass_on(Watchers.on_import, name, globals, fromlist, level)

    @as_machinery
    def _gcd_import(name: str, package: str | None = None, level: int = 0) -> Any:
        try:
            return real_by_name(name, package, level)
        except BaseException as error:
            _leave_no_frame(error)
            raise
        finally:
            pass_on(Watchers.on_import, name, {"__package__": package}, (), level)

    __import__.__module__, __import__.__qualname__ = "builtins", "__import__"
    builtins.__import__ = __import__
    _bootstrap._gcd_import = _gcd_import  # type: ignore[attr-defined]
    sys.meta_path.insert(0, _Finder)
    follow_loader(machinery.SourceFileLoader)


def _tap_environ() -> None:
    environ: Any = type(os.environ)
    real_get, real_iter = environ.__getitem__, environ.__iter__

    @as_machinery
    def __getitem__(self: object, key: str) -> Any:
        __tracebackhide__ = True
        pass_on(Watchers.on_variable, key)
        return real_get(self, key)

    @as_machinery
    def __iter__(self: object) -> Iterator[str]:
        names = list(real_iter(self))
        pass_on(Watchers.on_environ, list(map(fsdecode, names)))
        return iter(names)

    environ.__getitem__, environ.__iter__ = __getitem__, __iter__


def _tap_probes() -> None:
    for name in vars(os).keys() & {"stat", "lstat", "statx", "access", "readlink"}:
        real = getattr(os, name)
        setattr(os, name, probe := _Probe(real))
        for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if real in supported:
                supported.add(probe)
        if real in os.supports_effective_ids:
            os.supports_effective_ids.add(probe)
    globber = getattr(sys.modules.get("glob"), "_StringGlobber", None)
    if hasattr(globber, "lstat"):  # Python 3.13 binds it when `glob` is imported
        globber.lstat = os.lstat  # type: ignore[union-attr]


def _tap_multiprocessing() -> None:
    """Its `spawn` and `forkserver` start Python without an audit event."""
    import _posixsubprocess

    real = _posixsubprocess.fork_exec

    def fork_exec(*arguments: Any) -> int:
        if _getframe(1).f_code.co_name == "spawnv_passfds":
            pass_on(Watchers.on_fork)
        return real(*arguments)

    _posixsubprocess.fork_exec = fork_exec


def _after_fork() -> None:
    global _active
    if parent := _active:
        _active = None
        spool = parent.children.spool
        try:
            _active = Watchers(ChildTracer(parent.tracer.territory, spool, parent.tracer), spool)
        except OSError:
            return  # the parent, not hearing from us, widens


def _collecting(phase: str, details: object) -> None:
    if (watchers := _active) and not watchers.tracer.calls.listener:
        watchers.tracer.collecting(phase)


def _install() -> None:
    gc.callbacks.append(_collecting)
    _tap_imports()
    _tap_environ()
    _tap_probes()
    if hasattr(os, "fork"):
        _tap_multiprocessing()
        os.register_at_fork(after_in_child=_after_fork)
    sys.addaudithook(_audit)
