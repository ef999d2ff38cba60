"""Modules that code imports, and the scope of each module's own import."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from types import CodeType, FrameType, ModuleType
from weakref import ref

from pinfold.gate import frameworks, model
from pinfold.gate.model import Cell, Kind
from pinfold.gate.observe.bytecode import drop_stale_bytecode
from pinfold.gate.observe.libraries import Libraries
from pinfold.gate.observe.origins import GENERATED, LIBRARY, PROJECT, RUNNER, Origin
from pinfold.gate.observe.tracer import Note, Scope, Tracer

_USUAL_LOADERS = ("SourceFileLoader", "AssertionRewritingHook")
_PATCHERS = ("unittest.mock", "_pytest.monkeypatch")
_OF_PYTEST = ("_pytest", "pluggy", "pinfold", "")
_FOR_THE_CALLER = ("_pytest", "pinfold", "")  # these keep nothing of what they import in a test


class Begun:
    """An import that is under way."""

    def __init__(self, module: ModuleType, path: str, scope: Scope | None, counted: int) -> None:
        self.module = module
        self.path = path
        self.scope = scope  # None for a library
        self.counted = counted  # what it added to the tracer's `library_imports`


class Loading:
    def __init__(self, tracer: Tracer) -> None:
        self.tracer = tracer
        self.libraries: Libraries | None = None  # in pytest itself, not in its children
        self.modules: dict[str, ref[ModuleType]] = {}  # by path, in the order that imports ended
        self.depth = 0  # of project imports within each other
        # Hear of the outermost import within a test or fixture, before it runs and after.
        self.before_late_import: Callable[[], None] = lambda: None
        self.after_late_import: Callable[[str, Scope], None] = lambda path, scope: None
        self._searched: dict[str, set[object]] = {}
        self._known: dict[str, tuple[ref[ModuleType], Cell]] = {}
        self._names: set[str] = set()
        self._expected: str | None = None  # the module whose code is about to be executed

    def _origin(self, module: object) -> tuple[Origin, str]:
        file = namespace(module).get("__file__")
        return self.tracer.origins.of(file) if isinstance(file, str) else (LIBRARY, "")

    def begin(self, module: ModuleType) -> Begun:
        """`module` is about to run. Pass the result to `end`."""
        tracer = self.tracer
        origin, path = self._origin(module)
        if origin is GENERATED:
            return Begun(module, "", None, 0)
        if origin is not PROJECT:
            if self.libraries:
                self.libraries.loading(module, origin)
            if not tracer.library_imports:
                tracer.settle()
            tracer.library_imports += 1
            return Begun(module, "", None, 1)
        file = str(namespace(module)["__file__"])
        drop_stale_bytecode(file)
        self._names.add(module.__name__)
        if os.path.isdir(namesake := file.removesuffix(".py")):  # it may become a package
            self.searching(f"{module.__name__}.__init__", [namesake])
        if type(namespace(module).get("__loader__")).__name__ not in _USUAL_LOADERS:
            tracer.rewritten.add(path)
        tracer.note(Note.NAMED, path, module.__name__)
        counted, tracer.library_imports = -tracer.library_imports, 0
        tracer.add(Kind.MODULE.of(path))
        if tracer.scope.running and not self.depth:
            self.before_late_import()
        self.depth += 1
        self._expected = path
        return Begun(module, path, tracer.enter(), counted)

    def end(self, begun: Begun, *, failed: bool) -> None:
        tracer = self.tracer
        self._expected = None
        if scope := begun.scope:
            self.depth -= 1
            tracer.imports.append((begun.path, tracer.leave(scope), failed))
            if not failed:
                self.modules[begun.path] = ref(begun.module)
            if scope.running and self.depth:
                tracer.scope.codes += scope.codes
            elif scope.running:
                self.after_late_import(begun.path, scope)
        elif begun.counted == 1:
            if not failed:
                self._adapt(begun.module)
            if tracer.library_imports == 1:
                tracer.settle(libraries=False)
        tracer.library_imports = max(0, tracer.library_imports - begun.counted)
        if namespace(begun.module).get("__name__") == "threading":
            tracer.calls.threads_possible()

    def _adapt(self, module: ModuleType) -> None:
        try:
            frameworks.imported(module)
        except Exception as error:  # the library has changed within, and is now half observed
            cause = f"the adapter for {module.__name__} failed with {type(error).__name__}"
            self.tracer.share(Kind.TREE.of(f"{cause}; set {frameworks.SWITCH}=off"))

    def handed(self, module: ModuleType, frame: FrameType) -> None:
        """`frame` runs `module`, or has it run later, without importing it by a name."""
        origin, path = self._origin(module)
        asker, caller = self.tracer.origins.blame(frame)
        if origin is PROJECT and asker is not RUNNER:
            self.tracer.note(Note.NAMED, path, str(namespace(module).get("__name__")))
            self.tracer.use(caller, Kind.MODULE.of(path), Kind.ALL_OF.of(path))
            if asker is LIBRARY:
                self._kept_by(caller, path)

    def executing(self, code: CodeType) -> None:
        """`exec` is about to run `code`: a module, a script, or text that was just compiled."""
        tracer = self.tracer
        expected = self._expected
        if expected and code.co_filename.endswith(expected.rpartition("/")[2]):
            self._expected = None
            tracer.origins.adopt(code.co_filename, expected)
            tracer.origins.module_begins(code)
            return
        origin, path = tracer.origins.of(code.co_filename)
        if origin is PROJECT:
            tracer.origins.module_begins(code)
            tracer.rewritten.add(path)  # it may be a copy that a decorator has altered
            tracer.add(Kind.MODULE.of(path), Kind.ALL_OF.of(path))
            tracer.scope.executed.append(path)
        elif origin is GENERATED and path and not tracer.library_imports:
            tracer.add(Kind.READ.of(model.storable(path)))

    def imported(
        self, name: str, wanted: Iterable[str], frame: FrameType, *, spelled: bool
    ) -> None:
        """`frame` got the module `name`, by an import statement if `spelled`."""
        tracer = self.tracer
        if self.libraries and not tracer.library_imports:
            self.libraries.import_ended()
        own = self.cells_for(name)
        if not own:
            self.library_wanted(name.partition(".")[0], frame, spelled=spelled)
            return
        for member in wanted:
            own += self.cells_for(f"{name}.{member}")
        tracer.add(*own)
        while name := name.rpartition(".")[0]:
            tracer.add(*self.cells_for(name))
        origin, caller = tracer.origins.blame(frame)
        if spelled and origin is PROJECT:
            return  # the importer's outline tells which names it takes
        for path in (model.subject(cell) for cell in own if cell.startswith(Kind.MODULE)):
            if origin is RUNNER and not tracer.scope.running:
                continue  # pytest is collecting
            taker = caller and frameworks.takers.get(caller.f_globals.get("__name__", ""))
            names = taker(caller, path) if caller and taker else None
            if names is not None:
                tracer.scope.cells.update(Kind.GLOBAL.of(path, name) for name in names)
            elif origin in (LIBRARY, RUNNER) and self._kept_by(caller, path):
                tracer.scope.cells.add(Kind.ALL_OF.of(path))
            elif self._is_patching(frame, caller):
                tracer.use(caller, Kind.NAMESPACE.of(path))
            elif origin is not RUNNER:
                tracer.use(caller, Kind.FOUND.of(path))

    def _is_patching(self, frame: FrameType | None, caller: FrameType | None) -> bool:
        """`patch` and `monkeypatch` are given the one name that they take from the module."""
        while frame:
            if frame.f_globals.get("__name__") in _PATCHERS:
                return True
            frame = None if frame is caller else frame.f_back
        return False

    def _kept_by(self, importer: FrameType | None, path: str) -> bool:
        """A library may keep what it imports, for any test that uses it later."""
        package = self.tracer.origins.of(importer.f_code.co_filename)[1] if importer else ""
        if package in _FOR_THE_CALLER:
            return False
        self.tracer.note(Note.KEPT, path, package)
        return True

    def library_wanted(self, package: str, frame: FrameType, *, spelled: bool) -> None:
        """`frame` has imported the package or has looked for it, whether or not it is there."""
        tracer = self.tracer
        asker = frame if spelled else tracer.origins.blame(frame)[1] or frame
        origin, importer = tracer.origins.of(asker.f_code.co_filename)
        is_standard = package in sys.stdlib_module_names
        is_plugin = origin is RUNNER and importer not in _OF_PYTEST and not is_standard
        if (origin is LIBRARY or is_plugin) and importer != package:
            tracer.note(Note.USES, package, importer)
        if not tracer.library_imports and (origin is PROJECT or not spelled):
            tracer.add(Kind.IMPORT.of(package))

    def is_project(self, name: str) -> bool:
        return name in self._names

    def cells_for(self, name: str) -> list[Cell]:
        module = sys.modules.get(name)
        if module is None:
            return []
        if (known := self._known.get(name)) and known[0]() is module:
            return [known[1]]
        # Not `getattr`, which would wake a lazy module.
        space = namespace(module)
        if not isinstance(space.get("__file__"), str):
            return [Kind.IMPORT.of(name)] if "__path__" in space else []  # a namespace package
        origin, path = self._origin(module)
        if origin is PROJECT:
            self._names.add(name)
            self.tracer.note(Note.NAMED, path, name)
            self._known[name] = ref(module), Kind.MODULE.of(path)
            return [Kind.MODULE.of(path)]
        return [Kind.READ.of(path)] if origin is GENERATED and path else []  # an extension module

    def searching(self, name: str, folders: Sequence[object] | None) -> None:
        """A module is looked for. A file that appears in these folders may answer instead."""
        tracer = self.tracer
        package = name.rpartition(".")[0]
        known = self._searched.setdefault(package, set())
        fresh = set(sys.path if folders is None else folders) - known
        for folder in fresh:
            known.add(folder)
            if isinstance(folder, str) and (inside := tracer.territory.name(folder)) is not None:
                tracer.sight(Kind.LISTED, inside)
                tracer.note(Note.SEARCHED, inside, package)
                known.add(None)
        if None in known:  # some of the folders are the project's
            tracer.add(Kind.IMPORT.of(name))

    def adopt_loaded(self) -> None:
        """Project modules that were imported before tracing began. What their import read is
        unknown, so it depends on all of them, on the files beside them and on the environment."""
        tracer = self.tracer
        places = tuple(tracer.territory.roots)
        for name, module in list(sys.modules.items()):
            if str(namespace(module).get("__file__")).startswith(places):
                for cell in self.cells_for(name):
                    if cell.startswith(Kind.MODULE):
                        self.modules[model.subject(cell)] = ref(module)
        paths = list(self.modules)
        if not paths:
            return
        unknown = {Kind.READ.of(path) for path in paths}
        if not all("pinfold/" in path for path in paths):  # ours read nothing when imported
            unknown.add(model.ENVIRON)
            for folder in {path.rpartition("/")[0] for path in paths}:
                with os.scandir(tracer.territory.path(folder)) as entries:
                    files = [entry.path for entry in entries if entry.is_file()]
                data = (tracer.territory.name(file) for file in files if not file.endswith(".py"))
                unknown.update(Kind.READ.of(name) for name in data if name)
        tracer.add(*map(Kind.MODULE.of, paths))
        for path in paths:
            tracer.imports.append((path, {*unknown, Kind.RAN.of(path, model.TOP_LEVEL)}, False))


def namespace(module: object) -> dict[str, object]:
    if not issubclass(type(module), ModuleType):  # `isinstance` would believe cffi's `Lib`
        return {}
    space: dict[str, object] = ModuleType.__getattribute__(module, "__dict__")
    return space
