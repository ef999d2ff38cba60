"""Indexes over the outlines and the links: who mentions what, and who holds what."""

from collections import defaultdict
from functools import cached_property

from pinfold.gate import model
from pinfold.gate.model import Cell, Kind
from pinfold.gate.purity import package_of
from pinfold.gate.select.evidence import Record
from pinfold.gate.source.outline import Function, Import, Statement
from pinfold.gate.store.records import Links

_ALL_GLOBALS = "globals"
Index = dict[str, list[Cell]]


class Program:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.details = record.details
        self._loaders: dict[str, Index] = {}

    @cached_property
    def links(self) -> Links:
        return self.record.links()

    @cached_property
    def functions(self) -> list[tuple[str, Cell, Function]]:
        """Each with its path."""
        return [
            (path, Kind.RAN.of(path, name), function)
            for path in self.details.modules
            for name, function in self.record.outline(path).functions.items()
        ]

    @cached_property
    def paths(self) -> dict[str, list[str]]:
        """By the name under which they were imported."""
        paths = defaultdict(list)
        for path, module in self.details.modules.items():
            for name in module.names:
                paths[name].append(path)
        return dict(paths)

    def imported(self, importer: str, module: str) -> list[str]:
        """The project's files that `from module import …` means in the file `importer`."""
        level = len(module) - len(module.lstrip("."))
        if not level:
            return self.paths.get(module, [])
        parts = importer.split("/")[:-level] + module[level:].split(".")
        stem = "/".join(filter(None, parts))
        files = (
            f"{stem}.py",
            f"{stem}/__init__.py".lstrip("/") if not stem else f"{stem}/__init__.py",
        )
        return [path for path in files if path in self.details.modules]

    def taken_by(self, importer: str, taken: Import) -> list[Cell]:
        """What an import statement reads."""
        module, name = taken
        if name == "*":
            return [Kind.ALL_OF.of(path) for path in self.imported(importer, module)]
        if name:
            inner = self.imported(importer, module + ("" if module.endswith(".") else ".") + name)
            own = [Kind.GLOBAL.of(path, name) for path in self.imported(importer, module)]
            return own + [Kind.NAMESPACE.of(path) for path in inner]
        parts = module.split(".")
        names = (".".join(parts[:length]) for length in range(1, len(parts) + 1))
        return [Kind.NAMESPACE.of(path) for name in names for path in self.paths.get(name, ())]

    @cached_property
    def importers(self) -> Index:
        """By a cell: the functions that take it with an import statement."""
        index = defaultdict(list)
        for path, ran, function in self.functions:
            for taken in function.imports:
                for cell in self.taken_by(path, taken):
                    index[cell].append(ran)
        return dict(index)

    def loaders(self, path: str, name: str) -> list[Cell]:
        """The functions and annotations of a module that may load one of its globals."""
        if path not in self._loaders:
            self._loaders[path] = self._index_loads(path)
        index = self._loaders[path]
        return [*index.get(name, ()), *index.get(_ALL_GLOBALS, ())]

    def decorators_of(self, path: str, qualname: str) -> list[str]:
        """With any other call in the heading of the class."""
        statements = self.record.outline(path).statements
        headings = (part for part in statements if part.within == qualname in part.binds)
        return [call for heading in headings for call in heading.calls]

    def _index_loads(self, path: str) -> Index:
        index = defaultdict(list)
        outline = self.record.outline(path)
        for name, function in outline.functions.items():
            ran = Kind.RAN.of(path, name)
            for loaded in (*function.loads, *self.details.loads.get(ran, ())):
                index[loaded].append(ran)
            for loaded in function.annotations:
                index[loaded].append(Kind.SIGNATURE.of(path, name))
        for statement in outline.statements:
            # A field's annotation may be kept as text, and evaluated when somebody asks for it.
            if statement.within and outline.functions.keys().isdisjoint(statement.binds):
                annotations = Kind.MEMBER.of(path, f"{statement.within}.__annotations__")
                for loaded in statement.loads if statement.within not in statement.binds else ():
                    index[loaded].append(annotations)
        return dict(index)

    @cached_property
    def spellers(self) -> dict[int, list[Cell]]:
        """By `model.word`: the functions that have it as an attribute or in a string, or that are
        so named, since a method runs because somebody asked for its name."""
        index = defaultdict(list)
        for _, ran, function in self.functions:
            for word in function.words:
                index[word].append(ran)
            if "." in (name := model.place(ran)[1]):
                index[model.word(name.rpartition(".")[2].partition("#")[0])].append(ran)
        return dict(index)

    @cached_property
    def passers(self) -> dict[int, list[Cell]]:
        """By `model.word`: the functions that use a value of that name whole."""
        index = defaultdict(list)
        for _, ran, function in self.functions:
            for word in function.passes:
                index[word].append(ran)
        return dict(index)

    @cached_property
    def quoters(self) -> dict[int, list[str]]:
        """By `model.word`: the modules that have it in a string outside their functions."""
        index = defaultdict(list)
        for path in self.details.modules:
            for word in self.record.outline(path).strings:
                index[word].append(path)
        return dict(index)

    def functions_of(self, path: str, within: str = "") -> list[Cell]:
        names = self.record.outline(path).functions
        return [Kind.RAN.of(path, name) for name in names if name.startswith(within)]

    @cached_property
    def holders(self) -> Index:
        """By a class, function, module or library: the cells whose values lead to it."""
        index = defaultdict(list)
        for path, holdings in self.links.modules.items():
            # What `lazy import` binds holds the module's code, until somebody uses it.
            not_imported_yet = Kind.FUNCTION.of(path, model.TOP_LEVEL)
            for holder, held in holdings.holds.items():
                for cell in self._lazily_taken(holder) if not_imported_yet in held else held:
                    index[cell].append(holder)
        return dict(index)

    def _lazily_taken(self, holder: Cell) -> list[Cell]:
        path, name = model.place(holder)
        cells = list(self.links.modules[path].holds[holder])
        for statement in self.record.outline(path).statements:
            if name in statement.binds:
                for module, member in statement.imports:
                    cells += self.taken_by(path, (module, member))
                    cells.append(Kind.LIBRARY.of(package_of(module)))
        return cells

    @cached_property
    def later_holders(self) -> Index:
        """As `holders`, for fixtures and for the cells into which tests have put something."""
        index: Index = defaultdict(list)
        for holder, held in self.links.later.items():
            aliases = self.aliases(holder)
            for cell in held:
                index[cell] += aliases
        return dict(index)

    def is_name_for(self, holder: Cell, held: Cell) -> bool:
        """Is `holder` a global that leads to nothing else?"""
        holdings = self.links.modules.get(model.place(holder)[0])
        is_global = holder.startswith(Kind.GLOBAL)
        return is_global and holdings is not None and holdings.holds.get(holder) == [held]

    @cached_property
    def sharers(self) -> Index:
        """By a cell: those with which it may hold a mutable object in common."""
        groups: dict[Cell, list[Cell]] = {}
        for owner, other in self.links.sharing:
            groups.setdefault(owner, [owner]).append(other)
        index: Index = defaultdict(list)
        for owner, group in groups.items():
            index[owner] += group[1:]
            for other in group[1:]:
                index[other].append(owner)
        return dict(index)

    def aliases(self, cell: Cell) -> set[Cell]:
        near = self.sharers.get(cell, [])
        return {cell, *near, *(far for other in near for far in self.sharers[other])}

    @cached_property
    def callees(self) -> Index:
        """By library code: the project's functions that it was seen to call."""
        index = defaultdict(list)
        for callee, callers in self.details.callers.items():
            if callee.startswith(Kind.RAN):
                for caller in callers:
                    index[caller].append(callee)
        return dict(index)

    @cached_property
    def open_classes(self) -> set[Cell]:
        return set(self.links.open_classes)

    @cached_property
    def models(self) -> set[Cell]:
        return set(self.links.models)

    @cached_property
    def plain(self) -> set[Cell]:
        return set(self.links.plain)

    @cached_property
    def schemas(self) -> Index:
        """By a name: the classes that have it as a field, and that a library reads. Given such a
        class as a schema, the library may ask any object for that name."""
        index = defaultdict(list)
        read_by_libraries = self.open_classes | self.models
        for path in self.details.modules:
            outline = self.record.outline(path)
            methods = {name.partition("#")[0] for name in outline.functions}
            decorated = {part.within for part in outline.statements if _is_decorated_class(part)}
            for statement in outline.statements:
                owner = Kind.CLASS.of(path, statement.within)
                if owner in read_by_libraries or statement.within in decorated:
                    for name in set(statement.binds) - methods - {statement.within}:
                        index[name.rpartition(".")[2]].append(owner)
        return dict(index)

    def has_routes(self, path: str) -> bool:
        holdings = self.links.modules.get(path)
        return bool(holdings and holdings.tables)

    @cached_property
    def unseen(self) -> set[Cell]:
        return set(self.details.unseen)

    @cached_property
    def vocabulary(self) -> dict[str, set[str]]:
        return {package: set(names.split()) for package, names in self.links.vocabulary.items()}


def _is_decorated_class(statement: Statement) -> bool:
    return bool(statement.calls) and statement.within in statement.binds
