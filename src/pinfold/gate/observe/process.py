"""The state that belongs to the process and not to any module of the project."""

import builtins
import os
import sys
from collections.abc import Callable
from functools import partial
from itertools import compress
from operator import itemgetter
from os import fsdecode, getcwd
from types import ModuleType
from typing import Any
from weakref import ref

from pinfold.gate import frameworks, model
from pinfold.gate.model import Cell, Kind, Piece
from pinfold.gate.observe.libraries import variables
from pinfold.gate.observe.origins import identity
from pinfold.gate.observe.shapes import module_of, name_of
from pinfold.gate.observe.values import Walker
from pinfold.gate.volatile import is_volatile

Readings = dict[Cell, dict[str, object]]  # by cell, then by place: a plain value

GENERATORS = (Piece.GENERATOR.of("random"), Piece.GENERATOR.of("numpy"))


class Process:
    """Each reading shows only what differs from the start, or from a library's default."""

    def __init__(
        self, walker: Walker, first_variables: dict[object, object], first_builtins: dict[str, Any]
    ) -> None:
        self._walker = walker
        self._variables = first_variables
        self._builtins = first_builtins
        self._identities: list[int] = []  # of the modules, when `_stubs` were looked for
        self._stubs: Readings = {}
        self._real: dict[int, object] = {}  # by identity: the modules that are no stubs

    def digests(self, seeded: list[Cell]) -> dict[Cell, str]:
        """For a snapshot. What the import path has led to, the modules themselves show."""
        readings = {cell: found for read, _ in self.probes() for cell, found in read().items()}
        readings = {
            cell: found for cell, found in readings.items() if cell.startswith(Kind.PROCESS)
        }
        del readings[Piece.IMPORT_PATH.of()]
        readings |= {cell: state for cell, state in self.generators().items() if cell in seeded}
        digest = self._walker.digest
        return {cell: digest(sorted(found.items())) for cell, found in readings.items() if found}

    def probes(self) -> list[tuple[Callable[[], Readings], int]]:
        """Each with its cost, in the unit of `lasting`."""
        return [
            (self.surroundings, 0),
            (self.stubs, 2 * len(sys.modules)),
            (self.logging, 2_000),
            (self.settings, 400),
            (self.of_frameworks, 0),
        ]

    def surroundings(self) -> Readings:
        try:
            folder = getcwd()
        except OSError:
            folder = ""
        found: Readings = {Piece.FOLDER.of(): {"": folder}}
        found[Piece.IMPORT_PATH.of()] = {entry: True for entry in sys.path if type(entry) is str}
        now = variables()
        if now != self._variables:
            for key, _ in now.items() ^ self._variables.items():
                name = model.storable(fsdecode(key))  # type: ignore[arg-type]
                if not is_volatile(name):
                    found[Piece.VARIABLE.of(name)] = {"": now.get(key)}
        return found

    def stubs(self) -> Readings:
        """What stands in for a module or a builtin."""
        found: Readings = {}
        modules = list(sys.modules.values())
        identities = list(map(identity, modules))
        if identities != self._identities:
            self._identities = identities
            self._stubs = self._find_stubs(set(identities) - self._real.keys())
        for name, value in list(vars(builtins).items()):
            if self._builtins.get(name) is not value and name not in ("_", "__import__"):
                found[Piece.BUILTIN.of(name)] = {"": self._digest(value)}
        return found | self._stubs

    def _find_stubs(self, unknown: set[int]) -> Readings:
        stubs: Readings = {}
        entries = list(sys.modules.items())
        is_unknown = map(unknown.__contains__, map(identity, map(itemgetter(1), entries)))
        for name, module in compress(entries, is_unknown):
            if _is_stub(module):
                stubs[Piece.STUB.of(model.storable(str(name)))] = {"": self._digest(module)}
            else:
                self._real[identity(module)] = ref(module, partial(self._forget, identity(module)))
        return stubs

    def _forget(self, address: int, module: object) -> None:
        self._real.pop(address, None)

    def _digest(self, thing: object) -> str:
        """A mock or a library's stand-in changes whenever it is used, so it goes by its type."""
        if not module_of(type(thing)).startswith(("builtins", "types")):
            return name_of(type(thing))
        with self._walker.walking():
            return self._walker.digest(self._walker.look(thing))

    def logging(self) -> Readings:
        logging: Any = sys.modules.get("logging")
        if not hasattr(logging, "root"):
            return {}
        found: dict[str, object] = {"disabled up to": logging.root.manager.disable}
        for logger in [logging.root, *logging.root.manager.loggerDict.values()]:
            settings = vars(logger)
            if settings.get("handlers") or settings.get("filters") or _is_configured(settings):
                handlers = list(filter(None, map(_handler, settings["handlers"])))
                filters = list(map(_name, settings["filters"]))
                if handlers or filters or _is_configured(settings):
                    flags = [settings[name] for name in ("level", "disabled", "propagate")]
                    found[f"logger {settings['name']}"] = repr([flags, handlers, filters])
        return {Piece.SETTING.of("logging"): found}

    def settings(self) -> Readings:
        modules: Any = sys.modules
        limits = sys.getrecursionlimit(), sys.get_int_max_str_digits()
        found: Readings = {Piece.SETTING.of("sys"): {"limits": repr(limits)}}
        if hasattr(decimal := modules.get("decimal"), "getcontext"):
            now, default = (
                (context.prec, context.rounding, sorted(map(str, _traps(context))))
                for context in (decimal.getcontext(), decimal.DefaultContext)
            )
            found[Piece.SETTING.of("decimal")] = {"context": repr(now)} if now != default else {}
        if hasattr(locale := modules.get("_locale"), "setlocale"):
            found[Piece.SETTING.of("locale")] = {"": locale.setlocale(locale.LC_NUMERIC)}
        return found

    def of_frameworks(self) -> Readings:
        found: Readings = {}
        for read in frameworks.probes:
            found |= read(self._digest)
        return found

    def generators(self) -> Readings:
        """The shared random generators, which mean something only once they have been seeded."""
        modules: Any = sys.modules
        found: Readings = {}
        if hasattr(random := modules.get("random"), "_inst"):
            found[GENERATORS[0]] = {"random": hash(random._inst.getstate()[1])}
        if hasattr(numpy := modules.get("numpy.random.mtrand"), "_rand"):
            state = numpy._rand.get_state(legacy=False)["state"]
            found[GENERATORS[1]] = {
                "random": repr((list(state.get("key", ())[:4]), state.get("pos")))
            }
        return found


def _traps(context: Any) -> list[object]:
    return [signal for signal, is_trapped in context.traps.items() if is_trapped]


def _is_stub(module: object) -> bool:
    if type(module) is ModuleType:
        return module.__dict__.get("__spec__") is None and "__file__" not in module.__dict__
    return not issubclass(type(module), ModuleType)


def _is_configured(settings: dict[str, Any]) -> bool:
    return bool(settings.get("level") or settings.get("disabled")) or not settings.get(
        "propagate", True
    )


def _name(thing: object) -> str:
    return type(thing).__qualname__


def _handler(handler: Any) -> tuple[object, ...]:
    """Nothing for one that is pytest's own, or that does nothing."""
    if module_of(type(handler)).startswith("_pytest") or _name(handler) == "NullHandler":
        return ()
    settings = vars(handler)
    formatter = settings.get("formatter")
    layout = vars(formatter).get("_fmt") if formatter else None
    filters = list(map(_name, settings.get("filters", ())))
    return _name(handler), settings.get("level"), _name(formatter), str(layout), filters


def loaded_binaries() -> dict[str, str]:
    """The files of compiled code in this process, each with its package or "" if it has none."""
    paths = {getattr(module, "__dict__", {}).get("__file__") for module in _real_modules()}
    found = {path for path in paths if type(path) is str and path.endswith((".so", ".pyd"))}
    if os.path.exists("/proc/self/maps"):
        with open("/proc/self/maps", encoding="utf-8", errors="replace") as maps:
            mapped = {line[line.find("/") :].rstrip() for line in maps if ".so" in line}
        found |= {path for path in mapped if os.path.isfile(path)}
    packages = {}
    for path in found:
        _, installed, inside = path.replace(os.sep, "/").rpartition("-packages/")
        if installed:
            packages[inside] = inside.partition("/")[0].partition(".")[0]
        elif "lib-dynload" in path:
            name = os.path.basename(path)
            packages[name] = name.partition(".")[0]
        else:
            packages[path] = ""
    return packages


def _real_modules() -> list[ModuleType]:
    return [module for module in list(sys.modules.values()) if type(module) is ModuleType]
