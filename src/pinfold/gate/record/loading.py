"""Modules that code imports, and the scope of each module's own import."""

import gc
import os
import sys
from collections.abc import Iterable, Sequence
from types import CodeType, FrameType, FunctionType, ModuleType
from weakref import ref

from pinfold.gate import facts
from pinfold.gate.record.bytecode import drop_stale_bytecode
from pinfold.gate.record.libraries import Libraries
from pinfold.gate.record.origins import GENERATED, LIBRARY, PROJECT, RUNNER
from pinfold.gate.record.tracer import NAMED, SEARCHED, Scope, Tracer


class Loading:
    def __init__(self, tracer: Tracer) -> None:
        self.tracer = tracer
        self._searched: dict[str, set[object]] = {}
        self.libraries: Libraries | None = None  # in pytest itself, not in its children
        self._known: dict[str, tuple[ref[ModuleType], str]] = {}
        self._names: set[str] = set()
        self._watched: set[str] = set()  # library modules whose functions are watched
        self._expected: str | None = None  # the module whose code is about to be executed

    def begin(self, module: ModuleType) -> tuple[str, Scope | None, int]:
        """`module` is about to run. Pass the result to `end`, which undoes the count."""
        tracer = self.tracer
        file = namespace(module).get("__file__")
        kind, path = tracer.origins.of(file) if isinstance(file, str) else (LIBRARY, "")
        if kind != PROJECT:
            if self.libraries and kind != GENERATED:
                self.libraries.loading(module, kind)
            tracer.library_imports += kind != GENERATED
            return "", None, kind != GENERATED
        drop_stale_bytecode(str(file))
        self._names.add(module.__name__)
        if os.path.isdir(namesake := str(file).removesuffix(".py")):  # it may become a package
            self.searching(f"{module.__name__}.__init__", [namesake])
        tracer.note(NAMED, path, module.__name__)
        tracer.add(facts.MODULE + path)
        self._expected, counted, tracer.library_imports = path, -tracer.library_imports, 0
        return path, tracer.enter(), counted

    def handed(self, module: ModuleType, frame: FrameType) -> None:
        """`frame` runs `module`, or has it run later, without importing it by a name."""
        tracer, file = self.tracer, namespace(module).get("__file__")
        kind, path = tracer.origins.of(file) if isinstance(file, str) else (LIBRARY, "")
        origin, caller = tracer.origins.blame(frame)
        if kind == PROJECT and origin != RUNNER:
            tracer.note(NAMED, path, str(namespace(module).get("__name__")))
            tracer.add(facts.MODULE + path, facts.ALL_OF + path)
            tracer.credit(facts.ALL_OF + path, caller)

    def end(self, begun: tuple[str, Scope | None, int], *, failed: bool) -> None:
        path, scope, counted = begun
        self._expected = None
        if scope:
            self.tracer.imports.append((path, self.tracer.leave(scope), failed))
        self.tracer.library_imports = max(0, self.tracer.library_imports - counted)

    def executing(self, code: CodeType) -> None:
        """`exec` is about to run `code`: a module, a script, or text that was just compiled."""
        tracer = self.tracer
        expected = self._expected
        if expected and code.co_filename.endswith(expected.rpartition("/")[2]):
            self._expected = None
            tracer.origins.adopt(code.co_filename, expected)
            tracer.watch(code)
            return
        kind, path = tracer.origins.of(code.co_filename)
        if kind == PROJECT:
            tracer.add(facts.MODULE + path, facts.ALL_OF + path)
            tracer.scope.executed.append(path)
            tracer.watch(code)
        elif kind == GENERATED and not tracer.library_imports:
            if path:
                tracer.add(facts.READ + facts.storable(path))
            tracer.watch(code)

    def imported(
        self, name: str, wanted: Iterable[str], frame: FrameType, *, spelled: bool
    ) -> None:
        """`frame` got the module `name`, by an import statement if `spelled`."""
        tracer = self.tracer
        if self.libraries and not tracer.library_imports:
            self.libraries.import_ended()
        found = self.facts_for(name)
        if not found:
            if tracer.origins.of(frame.f_code.co_filename)[0] == PROJECT:
                tracer.add(facts.IMPORT + name.partition(".")[0])
            return
        own = found + [fact for one in wanted for fact in self.facts_for(f"{name}.{one}")]
        while name := name.rpartition(".")[0]:
            found += self.facts_for(name)
        origin, caller = tracer.origins.blame(frame)
        tracer.add(*found, *own)
        if origin in (LIBRARY, RUNNER) and caller and tracer.scope.running:
            self._kept_by(caller, [fact for fact in own if fact.startswith(facts.MODULE)])
        if origin == RUNNER or (spelled and origin != LIBRARY):
            return
        # No chain tells which of the module's names this importer goes on to use.
        kind = facts.PEEKED if origin == PROJECT and _asked_itself(caller, frame) else facts.ALL_OF
        for fact in own:
            if fact.startswith(facts.MODULE):
                tracer.add(fact := kind + facts.subject(fact))
                tracer.credit(fact, caller)

    def _kept_by(self, importer: FrameType, modules: list[str]) -> None:
        """A library may keep what it imports, so later tests that run it depend on that too."""
        tracer = self.tracer
        package = tracer.origins.of(importer.f_code.co_filename)[1]
        if package in ("_pytest", "pinfold", ""):
            return  # these import for the test at hand
        kept = [*modules, *(facts.ALL_OF + facts.subject(module) for module in modules)]
        tracer.kept.setdefault(package, set()).update(kept)
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] == package and name not in self._watched:
                self._watched.add(name)
                for code in _functions_in(module):
                    if tracer.origins.of(code.co_filename)[1] == package:
                        tracer.origins.mark(code, facts.LIBRARY + package)
                        tracer.calls.watch(code)

    def is_project(self, name: str) -> bool:
        return name in self._names

    def facts_for(self, name: str) -> list[str]:
        module = sys.modules.get(name)
        if module is None:
            return []
        if (known := self._known.get(name)) and known[0]() is module:
            return [known[1]]
        # Not `getattr`, which would wake a lazy module.
        space = namespace(module)
        file = space.get("__file__")
        if not isinstance(file, str):
            return [facts.IMPORT + name] if "__path__" in space else []  # a namespace package
        kind, path = self.tracer.origins.of(file)
        if kind == PROJECT:
            self._names.add(name)
            self.tracer.note(NAMED, path, name)
            self._known[name] = ref(module), facts.MODULE + path
            return [facts.MODULE + path]
        return [facts.READ + path] if kind == GENERATED and path else []  # an extension module

    def searching(self, name: str, folders: Sequence[object] | None) -> None:
        """A module is looked for. A file that appears in these folders may answer instead."""
        tracer = self.tracer
        package = name.rpartition(".")[0]
        known = self._searched.setdefault(package, set())
        fresh = set(sys.path if folders is None else folders) - known
        for folder in fresh:
            known.add(folder)
            if isinstance(folder, str) and (inside := tracer.territory.name(folder)) is not None:
                tracer.sight(facts.LISTED, inside)
                tracer.note(SEARCHED, inside, package)
                known.add(None)
        if None in known:  # some of the folders are the project's
            tracer.add(facts.IMPORT + name)

    def adopt_loaded(self) -> None:
        """Project modules that were imported before tracing began. What their import read is
        unknown, so it depends on all of them, on the files beside them and on the environment."""
        tracer = self.tracer
        places = tuple(tracer.territory.roots)
        spaces = ((name, namespace(one)) for name, one in sys.modules.items())
        names = [name for name, space in spaces if str(space.get("__file__")).startswith(places)]
        loaded = {fact for name in names for fact in self.facts_for(name)}
        paths = [facts.subject(fact) for fact in loaded if fact.startswith(facts.MODULE)]
        if not paths:
            return
        unknown = {facts.READ + path for path in paths}
        if not all("pinfold/" in path for path in paths):  # ours read nothing when imported
            unknown.add(facts.ENVIRON)
            for folder in {path.rpartition("/")[0] for path in paths}:
                with os.scandir(tracer.territory.path(folder)) as entries:
                    data = [one.path for one in entries if one.is_file() and one.name[-3:] != ".py"]
                unknown.update(f"{facts.READ}{tracer.territory.name(one)}" for one in data)
        tracer.add(*(facts.MODULE + path for path in paths))
        tracer.imports += [(path, unknown, False) for path in paths]
        gc.unfreeze()  # or they would not be listed
        for one in gc.get_objects():
            if (
                type(one) is FunctionType
                and tracer.origins.of(one.__code__.co_filename)[0] == PROJECT
            ):
                tracer.watch(one.__code__)


def _functions_in(module: object) -> list[CodeType]:
    members = list(namespace(module).values())
    for member in list(members):
        if issubclass(type(member), type):
            members += vars(member).values()
    return [member.__code__ for member in members if type(member) is FunctionType]


def _asked_itself(caller: FrameType | None, frame: FrameType) -> bool:
    """Is `caller` a function that called an importer, rather than `pickle` or `patch`?"""
    if not caller or not caller.f_code.co_flags & 1:  # the flag of a function's code
        return False
    if frame is caller:
        return "__import__" in caller.f_code.co_names
    return frame.f_back is caller and frame.f_code.co_name == "import_module"


def namespace(module: object) -> dict[str, object]:
    if not issubclass(type(module), ModuleType):  # `isinstance` would believe cffi's `Lib`
        return {}
    space: dict[str, object] = ModuleType.__getattribute__(module, "__dict__")
    return space
