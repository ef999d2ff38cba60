"""Django's settings, one by one.

A setting that only the project reads belongs to the scopes that read it. One that a library reads
may be kept by it, or may have shaped its start, so it belongs to every test that uses Django.
"""

import sys
from collections import ChainMap
from collections.abc import Callable
from functools import wraps
from types import FrameType
from typing import Any

from pinfold.gate import frameworks
from pinfold.gate.frameworks.tapping import before
from pinfold.gate.model import Cell, Kind
from pinfold.gate.observe import hooks
from pinfold.gate.observe.loading import namespace
from pinfold.gate.observe.origins import PROJECT, identity
from pinfold.gate.observe.tracer import Note
from pinfold.gate.observe.watchers import Watchers

# These show or override any setting on a test's behalf, and keep nothing.
_FOR_THE_TEST = ("django.views.debug", "django.test.utils", "pytest_django.fixtures")
_first: dict[str, object] = {}  # the settings, as they were when all was imported
_paths: list[str] = []  # of the project's modules of settings


def adapt(module: Any) -> None:
    frameworks.takers[module.__name__] = _taken
    lazy = module.LazySettings
    real = lazy.__getattr__

    @wraps(real)
    @hooks.as_machinery
    def __getattr__(self: object, name: str) -> object:
        __tracebackhide__ = True
        try:
            return real(self, name)
        finally:
            if name.isupper():
                hooks.pass_on(_read, self, name)

    lazy.__getattr__ = __getattr__
    lazy.__dir__ = lazy.__dir__  # its own, so that other lazy objects are left alone
    before(lazy, "__dir__", _listed)
    frameworks.probes.append(_altered)
    before(module.Settings, "is_overridden", _asked_if_set)


def _taken(frame: FrameType, path: str) -> tuple[str, ...]:
    if path not in _paths:
        _paths.append(path)
        frameworks.probed.add(identity(sys.modules["django.conf"].LazySettings))
    return ()


def _read(watchers: Watchers, frame: FrameType, settings: object, name: str) -> None:
    if not _note(watchers, frame, [Kind.GLOBAL.of(path, name) for path in _paths]):
        vars(settings).pop(name, None)  # Django's own copy, which would hide the next reader


def _listed(watchers: Watchers, frame: FrameType, *call: object) -> None:
    _note(watchers, frame, [Kind.ALL_OF.of(path) for path in _paths])


def _asked_if_set(watchers: Watchers, frame: FrameType, given: Any, named: Any) -> None:
    name = str(given[-1] if len(given) > 1 else named.get("setting"))
    _note(watchers, frame, [Kind.GLOBAL.of(path, name) for path in _paths])


def _note(watchers: Watchers, frame: FrameType, cells: list[Cell]) -> bool:
    """Returns whether the cells now count for every user of Django."""
    tracer = watchers.tracer
    origin, reader = tracer.origins.blame(frame)
    if origin is PROJECT or (reader and reader.f_globals.get("__name__") in _FOR_THE_TEST):
        tracer.use(reader, *cells)
        return False
    for cell in cells:
        tracer.note(Note.CALLER, cell, Kind.LIBRARY.of("django"))
    return True


def _altered(digest: Callable[[object], str]) -> dict[Cell, dict[str, object]]:
    """The settings that something has assigned or overridden. A change within a list or a dict is
    seen in the module that made it."""
    layers = [getattr(holder, "__dict__", {}) for holder in _holders()]
    if not (_paths and layers[-1]):
        return {}
    if not _first:
        _first.update(layers[-1])
    now = dict(ChainMap(*layers)) if len(layers) > 1 else layers[0]
    names = [name for name, value in now.items() if _first.get(name, _first) is not value]
    altered = {name: digest(now[name]) for name in names if name.isupper()}
    altered |= dict.fromkeys(_first.keys() - now.keys(), "deleted")
    return {Kind.GLOBAL.of(_paths[0], name): {"": value} for name, value in altered.items()}


def _holders() -> list[Any]:
    """Each `override_settings` that is in force, and then the settings themselves."""
    settings = namespace(sys.modules.get("django.conf")).get("settings")
    holders = [vars(settings)["_wrapped"]]
    while "default_settings" in getattr(holders[-1], "__dict__", ()):
        holders.append(holders[-1].default_settings)
    return holders


def quietly(name: str) -> object:
    """A setting as it is now, without that counting as a read."""
    return getattr(_holders()[0], name, None)


def as_written(name: str) -> object:
    """A setting as the project's module has it, whatever a test overrides."""
    return getattr(_holders()[-1], name, None) if _paths else None
