"""The value of each global and each class member of the project, and what it leads to."""

import sys
from collections.abc import Iterable
from enum import EnumType
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from pinfold.gate import frameworks, model
from pinfold.gate.model import Cell, Kind
from pinfold.gate.observe.loading import namespace
from pinfold.gate.observe.nodes import Node
from pinfold.gate.observe.origins import LIBRARY, PROJECT, STANDARD, Origins, identity
from pinfold.gate.observe.shapes import (
    ancestors_of,
    is_standard,
    module_of,
    name_of,
    namespace_of,
)
from pinfold.gate.observe.values import Walker, members_of
from pinfold.gate.purity import INSTANCE, package_of
from pinfold.gate.store.records import Holdings, Links

# The import system's own, and what pytest adds to rewrite assertions.
NOT_VALUES = frozenset(
    (
        *("__builtins__", "__cached__", "__file__", "__loader__", "__spec__", "__path__"),
        *("__warningregistry__", "@py_builtins", "@pytest_ar", "__conditional_annotations__"),
    )
)
# These look at no member of a subclass but those with special names.
_PLAIN_BASES = ("builtins.", "abc.", "typing.")
# These look at a subclass's fields and at what it overrides, but find no method by a computed name.
_MODEL_BASES = (
    *("pydantic.main.", "pydantic._internal.", "pydantic.root_model.", "sqlmodel.main."),
    *("sqlalchemy.orm.decl_api.", "sqlalchemy.inspection.", "django.db.models.base."),
    *("django.db.models.utils.", "django.contrib.auth.models.", "django.contrib.auth.base_user."),
)
_METHOD_WRAPPERS = {
    "builtins.property": "fget",
    "builtins.classmethod": "__func__",
    "builtins.staticmethod": "__func__",
    "functools.cached_property": "func",
    "django.utils.functional.cached_property": "real_func",
}
_ADMIN = "django.contrib.admin.options.BaseModelAdmin"


class Survey:
    """Use it within `walker.walking()`."""

    def __init__(self, walker: Walker, derived: frozenset[str] = frozenset()) -> None:
        self._derived = derived
        self.walker = walker
        self.values: dict[Cell, str] = {}
        self.links = Links()
        self.registries: list[str] = []  # globals in which a library files the project's classes
        self._makers: dict[int, str] = {}
        self._open: set[Cell] = set()
        self._models: set[Cell] = set()
        self._plain: set[Cell] = set()
        self._functions: dict[Cell, list[Any]] = {}  # all that was seen of each

    def add(self, modules: dict[str, ModuleType]) -> None:
        for path in modules:
            self.links.modules[path] = Holdings()
        for path in sorted(modules):
            self._module(path, namespace(modules[path]))
        self._routes()
        self._parts_of_functions()
        self.links.models = sorted(self._models)
        self.links.plain = sorted(self._plain)
        self.links.open_classes = sorted(self._open)
        self.links.sharing = sorted(self.walker.sharing)

    def _keep(self, path: str, cell: Cell, seen: Any) -> None:
        if type(seen) is not Node:
            self.values[cell] = self.walker.digest(seen)
            return
        self.values[cell] = seen.digest
        if seen.holds:
            self.links.modules[path].holds[cell] = sorted(seen.holds)
        if seen.is_unseen:
            self.links.modules[path].unseen.append(cell)

    def _routes(self) -> None:
        fresh = self.walker.tables.fresh
        found: dict[Cell, list[Node]] = {}
        while fresh:  # a route may lead to a further table
            from pinfold.gate.frameworks.routes import cells_of

            owner, table = fresh.pop(0)
            path = model.place(owner)[0]
            self.links.modules[path].tables.append(owner)
            for cell, value in cells_of(path, table):
                found.setdefault(cell, []).append(self.walker.define([value], owner))
        for cell, nodes in found.items():
            holds = frozenset[Cell]().union(*(node.holds for node in nodes))
            together = Node(self.walker.digest(nodes), holds)
            together.is_unseen = any(node.is_unseen for node in nodes)
            self._keep(model.place(cell)[0], cell, together)

    def _module(self, path: str, space: dict[str, object]) -> None:
        for read in frameworks.module_tables:
            if table := read(space):
                self.walker.tables.fresh += [(Kind.GLOBAL.of(path, *table.rest), table)]
        for name, value in list(space.items()):
            if name in NOT_VALUES or type(name) is not str:
                continue
            cell = Kind.GLOBAL.of(path, model.storable(name))
            seen = self.walker.define(value, cell, cell)
            self._keep(path, cell, seen)
            if type(seen) is Node:
                self._class_if_own(path, value, seen)
                if library := self._library_name(value, seen):
                    self.links.modules[path].libraries[name] = library

    def _class_if_own(self, path: str, cls: Any, seen: Node) -> None:
        cell = seen.label
        if not cell.startswith(Kind.CLASS.of(path, "")) or cell in self.values:
            return
        qualname = model.place(cell)[1]
        bases = ancestors_of(cls)[1:]
        self._keep(path, cell, self.walker.look((type(cls), *bases)))
        is_constant = issubclass(type(cls), EnumType)
        heirs = [heir for heir in type.__subclasses__(cls) if self._is_named(heir)]
        for name, value in [*members_of(cls), ("__subclasses__", tuple(heirs))]:
            if name in self._derived and "__pydantic_fields__" in namespace_of(cls):
                continue
            member = Kind.MEMBER.of(path, model.storable(f"{qualname}.{name}"))
            owner = "" if is_constant or name.startswith("__") else member
            inner = self.walker.define(value, member, owner)
            self._keep(path, member, inner)
            if type(inner) is Node:
                self._class_if_own(path, value, inner)
        foreign = [base for base in (*bases, type(cls)) if not self._is_project(base)]
        self._who_may_ask(cls, foreign)
        makers = [base for base in foreign if "__init_subclass__" in namespace_of(base)]
        makers += [base for base in ancestors_of(type(cls)) if not self._is_project(base)]
        names = {self._trace_of(maker) for maker in makers if not is_standard(module_of(maker))}
        if _ADMIN in map(name_of, foreign):
            names.add(_ADMIN)
        if names:
            self.links.modules[path].makers[qualname] = sorted(names)
        if namespace_of(cls).get("_is_runtime_protocol"):
            self.links.asked += [*namespace_of(cls), *namespace_of(cls).get("__annotations__", ())]

    def _who_may_ask(self, cls: type, foreign: list[type]) -> None:
        """A library that is a base of the class may ask for members of all its ancestors."""
        asking = [name for name in map(name_of, foreign) if not name.startswith(_PLAIN_BASES)]
        if not asking:
            return
        is_model = frameworks.IS_ON and all(name.startswith(_MODEL_BASES) for name in asking)
        for base in filter(self._is_project, ancestors_of(cls)):
            cell = self.walker.look(base).label
            if not is_model:
                self._open.add(cell)
            elif cell not in self._models:
                self._models.add(cell)
                for name, value in namespace_of(base).items():
                    overrides = any(name in namespace_of(other) for other in foreign)
                    if _is_method(value) and not (overrides or name.startswith("__")):
                        self._plain.add(Kind.MEMBER.of(f"{model.subject(cell)}.{name}"))

    def _trace_of(self, maker: type) -> str:
        """The maker's name or, if it files the project's classes in a table among its module's
        globals, the cell of those who ask for that table."""
        if identity(maker) not in self._makers:
            self._makers[identity(maker)] = name_of(maker)
            is_metaclass = issubclass(maker, type)  # which has other ways too
            space = {} if is_metaclass else namespace(sys.modules.get(module_of(maker)))
            tables = [name for name, value in space.items() if self._files_heirs(value, maker)]
            if len(tables) == 1:
                self.registries.append(tables[0])
                self._makers[identity(maker)] = model.asking_for(tables[0])
        return self._makers[identity(maker)]

    def _files_heirs(self, table: Any, maker: type) -> bool:
        if type(table) not in (dict, list, set):
            return False
        entries = table.values() if type(table) is dict else table
        classes = (entry for entry in entries if issubclass(type(entry), type))
        return any(maker in ancestors_of(cls) and self._is_project(cls) for cls in classes)

    def _is_named(self, cls: type) -> bool:
        return bool(self.walker.look(cls).label.startswith(Kind.CLASS))

    def _is_project(self, cls: type) -> bool:
        file = namespace(sys.modules.get(module_of(cls))).get("__file__")
        return type(file) is str and self.walker.origins.of(file)[0] is PROJECT

    def _library_name(self, value: Any, seen: Node) -> str:
        """What a call that starts at this value belongs to, if not to the project."""
        if seen.library and not seen.parts and not seen.has_library:
            return seen.label
        if type(value) is MethodType:
            value = value.__func__
        if type(value) is FunctionType:
            origin = self.walker.origins.of(value.__code__.co_filename)[0]
            is_library = origin in (LIBRARY, STANDARD) and "__wrapped__" not in vars(value)
            is_library |= origin is LIBRARY and not _holds_project(seen)
            return f"{value.__globals__.get('__name__')}.{value.__name__}" if is_library else ""
        cls = value if issubclass(type(value), type) else type(value)
        base = next(base for base in ancestors_of(cls) if not self._is_project(base))
        return "" if module_of(base) == "builtins" else f"{name_of(base)}.{INSTANCE}"

    def _parts_of_functions(self) -> None:
        """Few who have a function look at these, so each is a cell of its own."""
        walker = self.walker
        while walker.functions:
            function = walker.functions.pop()
            code = function.__code__
            for ran in walker.origins.cells_of(code)[:1]:
                name = model.subject(ran)
                wrapped = vars(function).get("__wrapped__")
                is_copy = type(wrapped) is FunctionType
                if "<" not in code.co_qualname:
                    self._part(Kind.DEFAULTS.of(name), defaults_of(function))
                if not (is_copy and wrapped.__doc__ is function.__doc__):
                    self._part(Kind.DOC.of(name), function.__doc__)
                if not is_copy:
                    count = code.co_argcount + code.co_kwonlyargcount
                    arguments = " ".join(code.co_varnames[:count])
                    shape = f"{arguments} {code.co_posonlyargcount} {code.co_argcount}"
                    self._part(Kind.SIGNATURE.of(name), {**_annotations_of(function), "": shape})
        for cell, found in self._functions.items():
            path = model.place(cell)[0]
            if path in self.links.modules:
                self._keep(path, cell, found[0] if len(found) == 1 else _together(walker, found))

    def _part(self, cell: Cell, value: object) -> None:
        if value is not None and not (type(value) in (dict, tuple) and not value):
            self._functions.setdefault(cell, []).append(self.walker.look(value))


def _is_method(value: Any) -> bool:
    """With no attribute by which a library could know it."""
    if inner := _METHOD_WRAPPERS.get(name_of(type(value))):
        value = getattr(value, inner, None)
    return type(value) is FunctionType and not vars(value)


def _annotations_of(function: Any) -> dict[str, object]:
    """Since Python 3.14, asking for them would run code. That code stands in for them."""
    annotate = getattr(function, model.ANNOTATE, None)
    return {model.ANNOTATE: annotate} if annotate else dict(function.__annotations__)


def defaults_of(function: Any) -> tuple[object, ...]:
    return *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).items()


def _holds_project(seen: Node) -> bool:
    return any(cell.startswith(Kind.FUNCTION) for cell in seen.holds)


def _together(walker: Walker, found: list[Any]) -> Node:
    nodes = [seen for seen in found if type(seen) is Node]
    digest = walker.digest(sorted(set(map(repr, found))))
    return Node(digest, frozenset().union(*(node.holds for node in nodes)))


def vocabulary_of(codes: Iterable[CodeType], origins: Origins) -> dict[str, str]:
    """The names in each library's code. It can ask for no other without being told or looking."""
    names: dict[str, set[object]] = {}
    for code in codes:
        origin, package = origins.of(code.co_filename)
        if origin in (LIBRARY, STANDARD) and code.co_name != model.TOP_LEVEL:
            found = names.setdefault(package_of(package), set())
            found.update(code.co_names)
            if "hasattr" in code.co_names or "getattr" in code.co_names:
                found.update(constant for constant in code.co_consts if type(constant) is str)
    return {
        package: " ".join(sorted(name for name in map(str, found) if name.isidentifier()))
        for package, found in names.items()
    }
