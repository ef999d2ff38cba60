"""Carry taint from name to name, to a fixed point.

A tainted name spoils each function that mentions it, and each statement that mentions it taints
what it binds and what it alters. A spoiled fact in a module's import taints that module's
statements in turn. Taint comes in three strengths:

BINDING  the name means something else now.
STATE    the object is the same, but something else may have been left in it.
HINT     annotations name something tainted, or a docstring changed: only reflection can notice.
"""

from collections.abc import Iterable, Mapping, Set
from itertools import product

from pinfold.gate import facts
from pinfold.gate.outline import model
from pinfold.gate.outline.model import Statement, word
from pinfold.gate.select import ambient, classes, libraries
from pinfold.gate.select.effects import ALL_NAMES, Effects, handed_out, statement_effects
from pinfold.gate.select.program import (
    GLOBAL,
    LIBRARY,
    Piece,
    Program,
    Symbol,
    child,
    functions_among,
    leaf,
    location_of,
    parent,
)
from pinfold.gate.select.prying import Prying
from pinfold.gate.select.reach import Cause, Condition, Reach

BINDING, STATE, HINT = range(3)

# Names that pytest looks up in a test module or conftest, for the tests beneath it.
_SET_UP = (
    *("pytestmark", "__test__", "setup", "teardown", "setUp", "tearDown", "pytest_runtest_"),
    *("pytest_generate_tests", "pytest_pyfunc_call", "pytest_fixture_", "pytest_make_parametrize"),
)
_HOOKS = ("pytest_", "collect_ignore")


class Spread:
    def __init__(
        self,
        program: Program,
        reach: Reach,
        variables: Iterable[str],
        readers: Mapping[str, list[str]],
    ) -> None:
        """`variables` are the VARIABLE facts on record; `readers` the functions behind facts."""
        self.program, self.reach, self._readers = program, reach, readers
        self._variables, self._prying = list(variables), Prying(program)
        self._tainted: set[tuple[Symbol, int]] = set()
        self._late: set[tuple[Symbol, int]] = set()
        self._frontier: dict[tuple[Symbol, int], Cause] = {}
        self._dirty: set[tuple[str, int]] = set()
        self._shared: Set[str] = frozenset()
        self._affected: set[Piece] = set()
        self._members: set[tuple[str, str, bool]] = set()
        self._fresh: dict[str, Cause] = {}  # hits that imports have yet to be checked for
        self._reimported: set[tuple[str, bool]] = set()

    def hit(self, fact: str, cause: Cause) -> None:
        self.reach.hits.setdefault(fact, cause)
        if not cause.late:
            self._fresh.setdefault(fact, cause)

    def taint(self, symbol: Symbol, cause: Cause, strength: int = BINDING) -> None:
        if (symbol, strength) in self._late and not cause.late:  # now imports are concerned too
            self._late.remove((symbol, strength))
            self._tainted.remove((symbol, strength))
        if (symbol, strength) not in self._tainted and (symbol, BINDING) not in self._tainted:
            self._tainted.add((symbol, strength))
            self._late.update([(symbol, strength)] if cause.late else [])
            self._frontier[symbol, strength] = cause

    def run(self, shared: Set[str]) -> None:
        """Stops early once a fact is hit that is `shared` by all tests."""
        self._shared = shared
        while (self._frontier or self._fresh) and not self._is_over():
            batch, self._frontier = self._frontier, {}
            for (symbol, strength), cause in batch.items():
                self._announce(symbol, strength, cause)
            if batch:
                self._follow_mentions(batch)
                self._follow_packages(batch)
            self._check_imports()

    def _is_over(self) -> bool:
        return not self.reach.hits.keys().isdisjoint(self._shared)

    def _announce(self, symbol: Symbol, strength: int, cause: Cause) -> None:
        """Tell those who use the name without spelling it."""
        program, (location, name) = self.program, symbol
        path, binding = program.paths.get(location), strength == BINDING
        for importer in program.star_importers.get(location, ()):
            if name == ALL_NAMES or program.exports(location, name):
                self.taint((importer, name), cause, strength)
        if not path:
            return
        self.hit(facts.NAME + name, cause)
        if name in (ALL_NAMES, "__getattr__", "__path__"):
            outline = program.outline(path)
            for one in (*outline.defined, *outline.aliases, ALL_NAMES):
                self.taint((location, one), cause, strength)
        if binding:
            self.hit(f"{facts.SYMBOL}{path}::{name}", cause)
            if name.startswith((*_SET_UP, ALL_NAMES)) or self._prying.is_for_plugins(path, name):
                self.hit(facts.FIXTURES + path, cause)
            if name.startswith((*_HOOKS, ALL_NAMES)) and not name.startswith(_SET_UP):
                self.hit(facts.PLUGIN + path, cause)
        self._hit_peekers(path, name, cause)
        if (location, strength) not in self._dirty:
            self._dirty.add((location, strength))
            self._hit_whole_users(path, strength, cause)

    def _hit_peekers(self, path: str, name: str, cause: Cause) -> None:
        """Those who import the module by a computed name, unless none of them takes `name`."""
        program, fact = self.program, facts.PEEKED + path
        functions = map(program.function, functions_among(self._readers.get(fact, ())))
        for peeks in [one.peeks if one else None for one in functions] or [None]:
            exported = peeks and "__all__" in peeks and program.exports(location_of(path), name)
            if peeks is None or exported or name == ALL_NAMES or name in peeks:
                self.hit(fact, cause)

    def _hit_whole_users(self, path: str, strength: int, cause: Cause) -> None:
        if strength == BINDING:
            self._condition(self._prying.anywhere, path, cause)
            for piece in self._prying.fetching:
                self.hit_function(piece, cause._replace(late=True))
        self.hit(facts.ALL_OF + path, cause)
        for piece, chain in self._prying.holding(location_of(path)):
            self._mentioned(piece, chain, strength, cause)

    def _follow_packages(self, batch: dict[tuple[Symbol, int], Cause]) -> None:
        """Whoever holds a package can walk down to a name, but has to spell it as an attribute."""
        by_package: dict[str, tuple[set[str], Cause]] = {}
        for ((location, name), _), cause in batch.items():
            by_package.setdefault(parent(location), (set(), cause))[0].add(name)
        spelling: dict[str, set[str]] = {}
        for name, piece, chain in self.program.naming(name for (_, name), _ in batch):
            spelling.setdefault(name, set()).update([] if chain else [piece.fact])
        for location, (names, cause) in by_package.items():
            holders: set[str] = set()
            while location:
                path = self.program.paths.get(location)
                holders.update((f"{facts.ALL_OF}{path}", f"{facts.PEEKED}{path}"))
                holders.update(piece.fact for piece, _ in self._prying.holding(location))
                location = parent(location)
            users = frozenset(fact for name in names for fact in spelling.get(name, ()))
            if holders and users:
                self.reach.conditions.append(
                    Condition(frozenset(holders), users, frozenset(), cause)
                )

    def _follow_mentions(self, batch: dict[tuple[Symbol, int], Cause]) -> None:
        program = self.program
        wanted: dict[str, list[tuple[Symbol, int]]] = {}
        for key in batch:
            location, name = key[0]
            spellings = (name, word(name), word(f"{leaf(location)}.{name}"))
            for token in spellings if name != ALL_NAMES else (leaf(location),):
                wanted.setdefault(token, []).append(key)
        for token, piece, chain in program.naming(wanted):
            if token.startswith("#"):
                here = location_of(piece.path)
                found = [
                    (symbol, strength)
                    for symbol, strength in wanted[token]
                    if token != word(symbol[1]) or symbol[0] == here or self._is_class(symbol)
                ]
            elif not chain:
                continue
            elif self._is_lazy_export(passed := program.resolve(piece.path, chain)[1], token):
                found = wanted[token]
            else:
                whole = {(one, ALL_NAMES) for at, name in passed for one in (at, child(at, name))}
                keys = product(passed | whole, (BINDING, STATE, HINT))
                found = [key for key in keys if key in batch]
            for key in found:
                self._mentioned(piece, chain, key[1], batch[key])

    def _is_class(self, symbol: Symbol) -> bool:
        """ORMs and forward references name classes by a bare string, from anywhere."""
        path = self.program.paths.get(symbol[0])
        return bool(path and symbol[1] in self.program.outline(path).classes)

    def _is_lazy_export(self, passed: set[Symbol], name: str) -> bool:
        paths = (self.program.paths.get(location) for location, one in passed if one == name)
        return any(path and "__getattr__" in self.program.outline(path).defined for path in paths)

    def _mentioned(self, piece: Piece, chain: str, strength: int, cause: Cause) -> None:
        code = self.program.code(piece)
        only_called = chain and "__" not in chain and chain not in (*code.values, *code.imports)
        if strength == HINT and only_called:
            return
        if isinstance(piece.key, str):
            self.hit_function(piece, cause)
            return
        statement = self.program.statement(piece)
        only_hints = chain in statement.hints and chain not in (*code.calls, *code.values)
        if strength == STATE or (strength == HINT and statement.kind == model.IMPORT):
            if not only_hints and statement.kind not in (model.HEADER, model.SCRIPT):
                self._pass_on(piece.path, statement, strength, cause)
                if strength == STATE and not cause.late:  # it may have handed that state on
                    effects = statement_effects(self.program, piece.path, statement, ())
                    self.alter(effects, piece.path, cause)
        elif only_hints and classes.is_plainly_decorated(self.program, piece.path, statement):
            self.reach.touched.add(piece.path)
            if not statement.owner or statement.binds[0] in ("__init__", "__call__"):
                self._pass_on(piece.path, statement, HINT, cause)
            elif not any("property" in one for one in statement.decorators):
                method = statement.owner, statement.binds[0]
                holders = classes.holders_of(self.program, piece.path, *method)
                self._hit_users(
                    piece.path, method[1], holders, cause.then(f"{piece.path}: {'.'.join(method)}")
                )
        else:
            self.affect(piece, cause)
            self.set_up(self.program, piece.path, statement, cause)

    def set_up(self, program: Program, path: str, statement: Statement, cause: Cause) -> None:
        """`statement` may leave a library in another state, also for those who do not import it."""
        if statement.kind == model.SCRIPT or not (
            names := ambient.set_up_by(program, path, statement)
        ):
            return
        cause = cause.then(f"{path}: {min(names)}")
        if ambient.is_ambient(names):
            self.hit(facts.PLUGIN, cause)
        for piece in ambient.users_of(self.program, names):
            if isinstance(piece.key, str):
                self.hit_function(piece, cause)
            else:
                self.reach.hit_importers(piece.path, cause)

    def _pass_on(self, path: str, statement: Statement, strength: int, cause: Cause) -> None:
        if strength == STATE and statement.kind == model.DEF:  # a default argument, say
            for qualname in statement.defines:
                self.hit_function(Piece(path, qualname), cause)
            return
        for name in [statement.owner] if statement.owner else statement.binds:
            self.taint((location_of(path), name), cause.then(f"{path}: {name}"), strength)

    def hit_function(self, piece: Piece, cause: Cause) -> None:
        self.hit(piece.fact, cause.then(f"{piece.path}: {piece.key}()"))

    def affect(self, piece: Piece, cause: Cause) -> None:
        if piece not in self._affected and not self._is_over():
            self._affected.add(piece)
            self.apply(self.program, piece.path, self.program.statement(piece), cause)

    def apply(self, program: Program, path: str, statement: Statement, cause: Cause) -> None:
        """`statement` is new, gone or may act differently. `program` is the one that has it."""
        if statement.kind == model.SCRIPT:
            self.hit(facts.ALL_OF + path, cause)
            return
        self.reach.touched.add(path)
        owner, location = statement.owner, location_of(path)
        for name in statement.binds[:1]:
            cause = cause.then(f"{path}: {owner}.{name}" if owner else f"{path}: {name}")
        for qualname in statement.defines:
            self.hit(facts.ran(path, qualname), cause)
        if owner and classes.acts_only_by_name(program, path, statement):
            self.taint_member(path, statement.binds[0], cause, owner=owner)
            if statement.binds == ["__doc__"]:  # whoever holds the class can ask `inspect` for it
                self.taint((location, owner), cause, HINT)
        elif owner:
            self.taint((location, owner), cause)
            for piece in self._definitions(path, owner):
                self.affect(piece, cause)
        else:
            for name in statement.binds:
                if name != "__all__":  # the ladder compares its entries
                    self.taint((location, name), cause)
                self.hit(facts.ALL_OF + path, cause)
                self._hit_peekers(path, name, cause)
            if statement.kind == model.HEADER:
                self._hit_methods(program, path, statement.binds[0], cause)
        self.alter(self.effects_of(program, path, statement), path, cause)

    def _hit_methods(self, program: Program, path: str, name: str, cause: Cause) -> None:
        """An instance may reach a test that never names its class."""
        for qualname in program.body(path).functions:
            if qualname.startswith(f"{name}."):
                self.hit(facts.ran(path, qualname), cause)
        for home, _, _ in program.lineage(path, name)[0][1:]:
            self.taint_member(home, "__subclasses__", cause)

    def effects_of(self, program: Program, path: str, statement: Statement) -> Effects:
        ran = functions_among(self.reach.imports.get(path, ()))
        return statement_effects(program, path, statement, ran)

    def alter(self, effects: Effects, importer: str, cause: Cause) -> None:
        """Importing `importer` has these effects, or had them."""
        for symbol in effects.globals:
            self._mutate(symbol, cause)
        for path, attribute in effects.attributes:
            self.taint_member(path, attribute, cause)
        self.hit_variables(effects, cause)
        if effects.foreign:
            self.reach.hit_importers(importer, cause)

    def hit_variables(self, effects: Effects, cause: Cause) -> None:
        for fact in self._variables if effects.variables else ():
            if not effects.variables.isdisjoint((word(facts.subject(fact)), ALL_NAMES)):
                self.hit(fact, cause)

    def _mutate(self, symbol: Symbol, cause: Cause) -> None:
        """An object changes in place, and so does whatever it was entered in when it was made."""
        path = self.program.paths.get(symbol[0])
        if not path or (symbol, BINDING) in self._tainted:
            return
        cause = cause.then(f"{path}: {symbol[1]}")
        self.taint(symbol, cause)
        for piece in self._definitions(path, symbol[1]):
            statement = self.program.statement(piece)
            twins = ((symbol[0], one) for one in statement.binds)  # `add, count = register()`
            fetched = handed_out(self.program, path, statement.code.calls)  # `app = get_app()`
            entered = statement_effects(self.program, path, statement, ()).globals
            for holder in (*entered, *twins, *fetched):
                self._mutate(holder, cause)
            for qualname in statement.defines:  # it may keep its own register, in a closure
                self.hit(facts.ran(path, qualname), cause)

    def _definitions(self, path: str, name: str) -> list[Piece]:
        statements = enumerate(self.program.body(path).statements)
        return [Piece(path, at) for at, one in statements if name in one.binds and not one.owner]

    def taint_member(self, path: str, name: str, cause: Cause, *, owner: str = "") -> None:
        """An attribute name matches only for those who also reach the class's module."""
        at_import = not cause.late
        if (path, f"{owner}.{name}", at_import) in self._members:
            return
        self._members.add((path, f"{owner}.{name}", at_import))
        users = classes.users_of(self.program, name)
        if owner and not classes.is_test(owner, name):
            users |= classes.reflectors(self.program, path, owner, name)
        self._hit_users(path, name, users, cause)

    def _hit_users(self, path: str, name: str, users: set[Piece], cause: Cause) -> None:
        at_import = not cause.late
        functions = {piece.fact for piece in users if isinstance(piece.key, str)}
        functions.update((facts.NAME + name, facts.member(name)))
        importers = self._condition(functions, path, cause)
        self.reimport_users(functions, importers, cause)
        for piece in users if at_import else ():
            if isinstance(piece.key, int) and facts.MODULE + piece.path in importers:
                self.affect(piece, cause)

    def reimport_users(self, functions: Set[str], beside: Set[str], cause: Cause) -> None:
        """A condition holds for a module's import as it does for a test."""
        for module, footprint in () if cause.late else self.reach.imports.items():
            if not functions.isdisjoint(footprint) and (
                facts.MODULE + module in beside or not beside.isdisjoint(footprint)
            ):
                self._reimport(module, cause, reading=False)

    def _condition(self, functions: Iterable[str], path: str, cause: Cause) -> frozenset[str]:
        importers = self.reach.reaching([path])
        if found := frozenset(functions):
            self.reach.conditions.append(Condition(found, importers, frozenset(), cause))
        return importers

    def _check_imports(self) -> None:
        fresh, self._fresh = self._fresh, {}
        for path, footprint in self.reach.imports.items() if fresh else ():
            for fact in fresh.keys() & footprint:
                reading = fact.startswith(facts.VALUED) or fact.endswith("::__getattr__")
                if fact not in (facts.ALL_OF + path, facts.PEEKED + path):
                    self._reimport(path, fresh[fact], reading=reading)
                if fact.startswith(facts.IMPORT):  # it gets another module than before
                    self.break_module(path, fresh[fact])

    def _reimport(self, path: str, cause: Cause, *, reading: bool) -> None:
        """Something that the module's import ran or read has changed."""
        if (path, reading) in self._reimported or path not in self.program.names:
            return
        self._reimported.add((path, reading))
        self.reach.touched.add(path)
        for position, statement in enumerate(self.program.body(path).statements):
            if self._computes(path, statement, reading=reading):
                self.affect(Piece(path, position), cause)

    def _computes(self, path: str, statement: Statement, *, reading: bool) -> bool:
        """Can this statement run project code or, if `reading`, read a file or variable?"""
        program, code = self.program, statement.code
        if statement.kind == model.IMPORT:  # a module's `__getattr__` answers it
            passed = {one for chain in code.imports for one in program.resolve(path, chain)[1]}
            return reading and any(self._is_lazy_export(passed, name) for _, name in passed)
        if code.indirect or classes.has_hooks(program, path, statement):
            return True
        for target in program.targets(path, code.calls):
            if target.kind != LIBRARY:
                return True
            harmless = libraries.is_inert if reading else libraries.is_pure
            if not harmless(target.name):
                return True
        for target in program.targets(path, code.values):
            if reading and target.name.startswith("os.environ"):
                return True
            declares = statement.kind in (model.DEF, model.HEADER)
            is_object = target.rest or program.kind(target) == model.MUTABLE
            if target.kind == GLOBAL and (is_object or not declares):
                return True  # an operator or a property is a call too
        return False

    def break_module(self, path: str, cause: Cause) -> None:
        """Nothing can be said about this module any more."""
        location = location_of(path)
        self.reach.touched.add(path)
        self.reach.hit_importers(path, cause)
        self.taint((location, ALL_NAMES), cause)
        self.taint((parent(location), leaf(location)), cause)
