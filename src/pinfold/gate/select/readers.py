"""Who can have read a cell?

A footprint holds what was seen: functions that ran, files that were opened. From those a scope can
get to more. A function loads its globals, a global holds a class, a class has members. `Search`
walks such steps backwards, from a changed cell to the footprints. A step may be open only to some
scopes: a member of a class is read by those who hold the class *and* may ask for that name.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, reduce
from operator import and_, or_

from pinfold.gate import model
from pinfold.gate.model import TOP_LEVEL, Cell, Kind, Piece
from pinfold.gate.purity import trace_of
from pinfold.gate.select.evidence import Record
from pinfold.gate.select.program import Program
from pinfold.gate.select.scopes import Bits, Scopes
from pinfold.gate.select.search import ANY, EVERYTHING, Search
from pinfold.gate.source.outline import Function

Step = tuple[Cell, Bits]  # where a scope may have come from, and the scopes for which it is open

# Python's own ways to look at more than a value. These widen: without them nobody would read it.
_LOGGING = set(
    map(model.word, ("debug", "info", "warning", "error", "exception", "critical", "log"))
)
_OWN_MODULE = ("module", "getmodule", "__globals__", "f_globals")
_ASKED_BY_C = frozenset(("keys", "read", "readline", "write", "flush", "fileno", "close", "send"))
_ONLY_BY_NAME = ("__doc__", "__subclasses__")
_READ_BY_C = ("TZ", "LANG", "LC_ALL")


class Steps:
    """The steps that lead to each kind of cell."""

    def __init__(self, record: Record, scopes: Scopes) -> None:
        self.record = record
        self.scopes = scopes
        self.program = Program(record)
        self.added: set[Cell] = set()  # cells that are new, which only a look can have missed
        self.late_imports: Bits = ANY  # of the imports, those that may come after a test
        self.test_prefixes: tuple[str, ...] = ()
        self._spelling: dict[str, Bits] = {}
        self._passed: dict[str, Bits] = {}
        self._served: dict[Cell, Bits] = {}
        self._users: dict[str, Bits] = {}

    def to(self, cell: Cell, *, has_changed: bool) -> Iterable[Step]:
        kind = model.kind(cell)
        if kind is Kind.MEMBER:
            return self._member(cell, has_changed)
        if kind is Kind.CLASS:
            return self._class(cell, has_changed)
        if kind is Kind.NAME and has_changed:  # the project's own code may ask for it too
            return [(EVERYTHING, self._spelled(int(model.subject(cell), 16)))]
        return _STEPS.get(kind, Steps._input)(self, cell)

    def _using(self, cells: Iterable[Cell]) -> Bits:
        return reduce(or_, map(self.scopes.using, cells), 0)

    def spelling(self, *names: str) -> Bits:
        """The scopes that ran code which has one of the names in it."""
        for name in names:
            if name not in self._spelling:
                asking = self.scopes.using(model.asking_for(name)) | self.scopes.statements
                self._spelling[name] = asking | self._spelled(model.word(name))
        return reduce(or_, (self._spelling[name] for name in names))

    def _spelled(self, word: int) -> Bits:
        cells = list(self.program.spellers.get(word, ()))
        for path in self.program.quoters.get(word, ()):
            cells += self.program.functions_of(path)
        return self._using(cells)

    @cached_property
    def _computing(self) -> Bits:
        """The scopes that ran code which may ask for any name."""
        functions = self.program.functions
        cells = [ran for _, ran, function in functions if function.computes_names]
        return self._using([*cells, model.asking_for("dir")])

    def _asking(self, name: str, may_compute: Bits = ANY) -> Bits:
        if name in _ONLY_BY_NAME:
            return self.spelling(name)
        if name.startswith("__") and name.endswith("__") and name != "__annotations__":
            return ANY
        bits = self.spelling(name) | (self._computing & may_compute)
        if rendering := self.scopes.using(model.asking_for(model.IN_A_TEMPLATE)):
            bits |= rendering & self._using(self.record.data_naming(name))
        return bits

    def _asked_by_libraries(self, owner: Cell, name: str) -> Bits:
        """A library knows a name from its own code, a string, a template or a schema."""
        program = self.program
        if name in _ASKED_BY_C or name in program.links.asked:
            return ANY
        if model.word(name) in program.quoters:
            return ANY
        bits = 0
        for package, names in program.vocabulary.items():
            if name in names:
                if package not in self._users:
                    self._users[package] = self.readers([Kind.LIBRARY.of(package)])
                bits |= self._users[package]
        schemas = set(program.schemas.get(name, ())) - {owner}
        return bits | self.readers([*self.record.data_naming(name), *schemas])

    def readers(self, cells: Iterable[Cell]) -> Bits:
        """Tests, and session's fixtures."""
        search = Search(self, self.scopes.tests | self.scopes.fixtures)
        for cell in cells:
            search.start(cell, [], has_changed=False)
        return search.run()

    def _held(self, cell: Cell) -> Iterator[Step]:
        for holder in self.program.holders.get(cell, ()):
            yield holder, ANY
        # What a test has put somewhere was not there yet for the scopes that come before them all.
        # Their teardown is met through the last test, which brings the writers as its company.
        scopes = self.scopes
        around_all = scopes.before_all_tests | scopes.after_all_tests
        afterwards = (scopes.tests | scopes.fixtures | self.late_imports) & ~around_all
        for holder in self.program.later_holders.get(cell, ()):
            yield holder, ANY if holder.startswith(Kind.FIXTURE) else afterwards

    def _imported(self, cell: Cell) -> Iterator[Step]:
        return ((function, ANY) for function in self.program.importers.get(cell, ()))

    def _global(self, cell: Cell) -> Iterator[Step]:
        path, name = model.place(cell)
        for loader in self.program.loaders(path, name):
            yield loader, ANY
        yield from self._imported(cell)
        yield from self._input(cell)  # an adapter has seen it being read
        yield Kind.ALL_OF.of(path), ANY
        yield from self._by_dotted_name(path, name)
        if cell not in self.added:
            yield Kind.FOUND.of(path), ANY
            yield model.asking_for(name), 0 if name.startswith("__") or name == "dir" else ANY
        is_test = path in self.record.files and name.startswith(self.test_prefixes)
        asking = self.spelling(name) if is_test else self._asking(name, self._passing(path))
        yield Kind.NAMESPACE.of(path), asking

    def _by_dotted_name(self, path: str, name: str) -> Iterator[Step]:
        """Settings name things as "app.module.name". A library then takes them from `sys.modules`,
        with no import that could be seen."""
        module = self.program.details.modules.get(path)
        for dotted in module.names if module else ():
            for quoter in self.program.quoters.get(model.word(f"{dotted}.{name}"), ()):
                yield Kind.ALL_OF.of(quoter), self.scopes.running

    def _passing(self, path: str) -> Bits:
        """The scopes in which a module may get to code that computes names. The others only ever
        write `module.name`."""
        if path not in self._passed:
            program = self.program
            cell = Kind.NAMESPACE.of(path)
            functions = list(program.importers.get(cell, ()))
            bits = self._any_module | self.spelling(*_OWN_MODULE)
            bits |= self.scopes.using(Kind.FOUND.of(path))
            for holder, _ in self._held(cell):
                if program.is_name_for(holder, cell):
                    functions += program.passers.get(model.word(model.place(holder)[1]), ())
                else:
                    bits = ANY
            self._passed[path] = bits | self._using(functions)
        return self._passed[path]

    @cached_property
    def _any_module(self) -> Bits:
        """The scopes that look into `sys.modules`."""
        spellers = set(self.program.spellers.get(model.word("modules"), ()))
        functions = (entry for entry in self.program.functions if entry[1] in spellers)
        looking = [ran for _, ran, function in functions if _uses_sys(function)]
        return self._using(looking) & (self.scopes.tests | self.scopes.fixtures)

    def _namespace(self, cell: Cell) -> Iterator[Step]:
        path = model.subject(cell)
        yield from self._held(cell)
        yield from self._imported(cell)
        yield Kind.FOUND.of(path), ANY
        yield EVERYTHING, self._any_module
        if looking := self.spelling(*_OWN_MODULE) & self.scopes.running:
            for function in self.program.functions_of(path):
                yield function, looking

    def _all_of(self, cell: Cell) -> Iterator[Step]:
        yield from self._imported(cell)
        yield from self._input(cell)
        for package in self.program.details.kept.get(model.subject(cell), ()):
            yield Kind.LIBRARY.of(package), self.scopes.running

    def _member(self, cell: Cell, has_changed: bool) -> Iterator[Step]:
        path, name = model.place(cell)
        qualname, _, name = name.rpartition(".")
        owner = Kind.CLASS.of(path, qualname)
        has_tests = path in self.record.files
        if name in _ONLY_BY_NAME or (has_tests and name.startswith(self.test_prefixes)):
            yield owner, self.spelling(name)
        elif owner in self.program.open_classes:
            yield owner, ANY
        elif owner in self.program.models:
            yield owner, self._asking_a_model(owner, cell, has_changed)
        elif name == "__annotations__" and self.program.decorators_of(path, qualname):
            yield owner, ANY  # its decorator's library may evaluate them once, and keep the result
        elif has_changed:
            yield owner, self._asking(name) | self._asked_by_libraries(owner, name)
        else:
            yield owner, self._asking(name)

    def _asking_a_model(self, owner: Cell, member: Cell, has_changed: bool) -> Bits:
        name = member.rpartition(".")[2]
        if member not in self.program.plain:
            return ANY
        bits = self._asking(name)
        spellers = self.program.spellers.get(model.word(name), ())
        if not any(speller.endswith(TOP_LEVEL) for speller in spellers):
            bits &= ~self.scopes.statements  # as `ForeignKey(Order)`, which takes no method
        return bits | self._asked_by_libraries(owner, name) if has_changed else bits

    def _class(self, cell: Cell, has_changed: bool) -> Iterator[Step]:
        path, qualname = model.place(cell)
        running = self.scopes.running
        yield from self._held(cell)
        for method in self.program.functions_of(path, f"{qualname}."):
            yield method, ANY
        holdings = self.program.links.modules.get(path)
        for maker in holdings.makers.get(qualname, ()) if holdings else ():
            if table := trace_of(maker):  # in which the library has filed the class
                yield table, running
        if has_changed:  # its bases may be a library's, or may not have been compared
            yield EVERYTHING, self.spelling("__subclasses__") & running

    def _route(self, cell: Cell) -> Iterator[Step]:
        running = self.scopes.tests | self.scopes.fixtures
        words = model.words_of(cell)
        yield words[0], reduce(and_, map(self.scopes.using, words))
        listing = self.spelling(*model.LISTING_ROUTES, "tried")  # as a Django match has them
        yield EVERYTHING, listing & running
        holdings = self.program.links.modules.get(model.place(cell)[0])
        for table in holdings.tables if holdings else ():
            yield table, listing & ~self.scopes.statements

    def _part_of_function(self, cell: Cell) -> Iterator[Step]:
        name = model.subject(cell)
        kind = model.kind(cell)
        if kind is Kind.DOC:
            looking = self.spelling("__doc__")
        else:
            looking = self.spelling("__annotations__", "__defaults__", "__kwdefaults__")
        yield Kind.RAN.of(name), ANY if kind is Kind.DEFAULTS else looking
        yield Kind.FUNCTION.of(name), looking

    def _lines(self, cell: Cell) -> Iterator[Step]:
        path, name = model.place(cell)
        using = self.scopes.using
        tests = self.scopes.tests | self.scopes.fixtures
        looking = using(model.asking_for(model.FRAME_LINES))
        if not _LOGGING.isdisjoint(self.record.outline(path).functions[name].words):
            looking |= using(model.asking_for(model.LOGGED_LINES))
        yield Kind.RAN.of(path, name), looking & tests
        yield Kind.FUNCTION.of(path, name), using(model.asking_for(model.FIRST_LINES)) & tests

    def _code(self, cell: Cell) -> Iterator[Step]:
        name = model.subject(cell)
        tests = self.scopes.running
        yield Kind.BEHIND.of(name), tests
        callers = self.program.details.callers.get(cell, ())
        if callers and not self.scopes.using(cell):
            # The test that ran it has gone. Others may still be served with its result.
            yield Kind.FUNCTION.of(name), tests
            yield from ((caller, tests) for caller in callers if caller.startswith(Kind.RAN))

    def _behind(self, cell: Cell) -> Iterator[Step]:
        name = model.subject(cell)
        ran = Kind.RAN.of(name)
        served = ANY if ran in self.program.unseen else 0
        for caller in self.program.details.callers.get(ran, ()):
            if model.ANNOTATE in caller:  # Python keeps the result for whoever asks next
                yield EVERYTHING, self.spelling("__annotations__")
            elif caller.startswith(Kind.RAN):
                yield Kind.BEHIND.of(model.subject(caller)), ANY
            else:
                served |= self._served_by(caller)
        yield Kind.FUNCTION.of(name), served

    def _served_by(self, library_code: Cell) -> Bits:
        """It calls the project for some tests. Where it did not, it may have had the answer."""
        if library_code not in self._served:
            called = self._using(self.program.callees[library_code])
            self._served[library_code] = self.scopes.using(library_code) & ~called
        return self._served[library_code]

    def _input(self, cell: Cell) -> Iterator[Step]:
        tests = self.scopes.running
        yield from self._held(cell) if cell.endswith((".so", ".pyd")) else ()
        for caller in self.program.details.callers.get(cell, ()):
            if not caller.startswith(Kind.RAN):
                yield caller, tests
            elif self.scopes.using(cell):
                yield Kind.BEHIND.of(model.subject(caller)), tests
            else:
                yield caller, tests

    def _library(self, cell: Cell) -> Iterator[Step]:
        package = model.subject(cell)
        if package in ("sys", "builtins"):
            yield EVERYTHING, ANY
        yield from self._held(cell)
        yield Kind.IMPORT.of(package), ANY
        for user in self.program.details.used_by.get(package, ()):
            yield Kind.LIBRARY.of(user), ANY

    def _objects(self, cell: Cell) -> Iterator[Step]:
        return self._held(Kind.LIBRARY.of(model.subject(cell)))

    def _process(self, cell: Cell) -> Iterator[Step]:
        piece, name = model.place(cell)
        tests = self.scopes.running
        if piece == Piece.VARIABLE and name not in _READ_BY_C:
            yield Kind.VARIABLE.of(name), ANY
            yield model.ENVIRON, ANY
        elif piece in (Piece.SETTING, Piece.GENERATOR):
            yield Kind.LIBRARY.of(name), tests
        elif piece == Piece.STUB:
            yield Kind.IMPORT.of(name), tests
            yield Kind.LIBRARY.of(name), tests
            for path in self.program.paths.get(name, ()):
                yield Kind.MODULE.of(path), tests
        elif piece == Piece.IMPORT_PATH:
            for path in self.program.details.modules:
                yield Kind.RAN.of(path, TOP_LEVEL), tests
        elif cell != EVERYTHING and piece != Piece.CACHED:
            yield EVERYTHING, tests | self.scopes.everything


def _uses_sys(function: Function) -> bool:
    return "sys" in function.loads or any(module == "sys" for module, _ in function.imports)


_STEPS: dict[Kind, Callable[[Steps, Cell], Iterable[Step]]] = {
    Kind.GLOBAL: Steps._global,
    Kind.NAMESPACE: Steps._namespace,
    Kind.ALL_OF: Steps._all_of,
    Kind.ROUTE: Steps._route,
    Kind.FUNCTION: Steps._held,
    Kind.RAN: Steps._code,
    Kind.BEHIND: Steps._behind,
    Kind.LIBRARY: Steps._library,
    Kind.OBJECTS: Steps._objects,
    Kind.PROCESS: Steps._process,
    Kind.LINES: Steps._lines,
    Kind.DOC: Steps._part_of_function,
    **dict.fromkeys((Kind.DEFAULTS, Kind.SIGNATURE), Steps._part_of_function),
}
