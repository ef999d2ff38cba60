"""State that outlives a test.

One test fills a cache by running a function, and the next uses the value without running it. So a
*keeper*, a function that stores something lasting, spoils those who read that state when what it
stores may come from a spoiled function. The other way round, a changed function may now leave
something behind.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property

from pinfold.gate import facts
from pinfold.gate.outline import model
from pinfold.gate.outline.model import Code, Function, Store, last, word
from pinfold.gate.select import classes
from pinfold.gate.select.effects import CONSTRUCTORS, Effects, callees, containers
from pinfold.gate.select.program import Piece, Program, location_of
from pinfold.gate.select.reach import Cause, Condition
from pinfold.gate.select.spread import STATE, Spread

_CACHING = ("cache", "memo", "lazy", "once", "reify", "singleton")


def _caches(chain: str) -> bool:
    return any(sign in last(chain).lower() for sign in _CACHING)


def _name(piece: Piece) -> str:
    return str(piece.key).rpartition(".")[2]


def _owner(piece: Piece) -> str:
    owner = str(piece.key).rpartition(".")[0]
    return "" if owner.endswith("<locals>") else owner


class Calls:
    """Who may call whom among the functions that the spoiled tests ran, judged by names."""

    def __init__(self, program: Program, ran: Iterable[Piece]) -> None:
        self.program = program
        self.functions = {piece: found for piece in ran if (found := program.function(piece))}

    @cached_property
    def _naming(self) -> dict[str, list[Piece]]:
        naming: dict[str, list[Piece]] = {}
        for piece, function in self.functions.items():
            for name in self.names(piece, function.code):
                naming.setdefault(name, []).append(piece)
        return naming

    @cached_property
    def _passed(self) -> set[str]:
        codes = (function.code for function in self.functions.values())
        return {last(one) for code in codes for one in (*code.values, *code.attributes)}

    def names(self, piece: Piece, code: Code) -> set[str]:
        names = {*map(last, (*code.calls, *code.values)), *code.methods, *code.attributes}
        aliases = self.program.outline(piece.path).aliases
        return names.union(*(map(last, aliases[one]) for one in names & aliases.keys()))

    def handles(self, piece: Piece) -> set[str]:
        """The names by which code may set `piece` running."""
        name, function = _name(piece), self.functions[piece]
        unnamed = name.startswith("__") or function.decorators or name not in self._naming
        if (owner := _owner(piece)) and unnamed:
            return {name, owner.rpartition(".")[2], *self._heirs(piece.path, owner)}
        enclosing = str(piece.key).rpartition(".<locals>.")[0].rpartition(".")[2]
        return {name, enclosing} - {""}

    def _heirs(self, path: str, owner: str) -> Iterator[str]:
        for home in {piece.path for piece in self.functions}:
            for name, shape in self.program.outline(home).classes.items():
                lineage = self.program.lineage(home, name)[0] if shape.bases else ()
                if any(one[:2] == (path, owner) for one in lineage):
                    yield name

    def is_passed_around(self, piece: Piece) -> bool:
        """May it be called under another name, or none?"""
        name = _name(piece)
        if name in CONSTRUCTORS:
            return True
        unnamed = name not in self._naming and not name.startswith("test")
        return unnamed or name in self._passed or bool(self.functions[piece].decorators)

    def leading_to(self, sources: Iterable[Piece], *, by_name: bool = False) -> "Callers":
        callers = Callers()
        queue = [piece for piece in sources if piece in self.functions]
        callers.pieces.update(queue)
        for piece in queue:
            names = self.handles(piece) - callers.names
            callers.names |= names
            found = [one for name in names for one in self._naming.get(name, ())]
            if not by_name and not callers.indirect and self.is_passed_around(piece):
                callers.indirect = True
                found += [one for one, function in self.functions.items() if function.code.indirect]
            if not by_name and _is_operator(_name(piece)):
                callers.everything = True
                callers.pieces.update(self.functions)
                break
            for one in found:
                if one not in callers.pieces:
                    callers.pieces.add(one)
                    queue.append(one)
        return callers


class Callers:
    """The functions that may lead to some sources, and the means by which others would."""

    def __init__(self) -> None:
        self.pieces: set[Piece] = set()
        self.names: set[str] = set()
        self.indirect = self.everything = False

    def feed(self, piece: Piece, function: Function) -> bool:
        if function.feeds is None or piece not in self.pieces or self.everything:
            return piece in self.pieces
        return not self.names.isdisjoint(function.feeds) or (
            self.indirect and function.feeds_indirect
        )


def _is_operator(name: str) -> bool:
    return name.startswith("__") and name.endswith("__") and name not in (*CONSTRUCTORS, "__call__")


class Memory:
    def __init__(self, spread: Spread) -> None:
        self.spread, self.program, self.reach = spread, spread.program, spread.reach
        self._done: set[tuple[Piece, int]] = set()

    def follow(self, ran: set[Piece], sources: dict[Piece, Cause]) -> None:
        """`sources` are the spoiled functions among those that the spoiled tests `ran`."""
        if not sources:
            return
        calls = Calls(self.program, ran)
        callers = calls.leading_to(sources)
        cause = next(iter(sources.values()))
        for piece, function in calls.functions.items():
            because = sources.get(piece, cause).then(f"state kept by {piece.path}: {piece.key}()")
            if piece in callers.pieces:
                self._cached(calls, piece, function, because)
            for index, store in enumerate(function.code.stores):
                fed = piece in sources or callers.feed(piece, function)
                if (
                    not fed
                    and store.given
                    and store.into in (model.GLOBAL, model.CLASS, model.CLOSURE)
                ):
                    fed = any(
                        _name(piece) in calls.names(one, calls.functions[one].code)
                        for one in callers.pieces
                    )
                if fed and (piece, index) not in self._done:
                    self._done.add((piece, index))
                    self._stored(calls, piece, function.code, store, because)

    def _cached(self, calls: Calls, piece: Piece, function: Function, cause: Cause) -> None:
        program, name, owner = self.program, _name(piece), _owner(piece)
        if (piece, -1) in self._done:
            return
        self._done.add((piece, -1))
        descriptor = owner and any(
            program.kind(one) == model.TYPE
            for one in program.targets(piece.path, function.decorators)
        )
        if descriptor or any(map(_caches, function.decorators)):
            if owner and (descriptor or any("property" in one for one in function.decorators)):
                self._on_instance(calls, piece, name, cause)
            elif owner:
                self.spread.taint_member(piece.path, name, cause, at_import=False)
            else:
                outermost = str(piece.key).partition(".")[0]
                self.spread.taint((location_of(piece.path), outermost), cause, STATE)
        for user, chain in program.index(piece.path).get(name, ()):
            code = program.code(user)  # `lookup = lru_cache(_lookup)`
            if not any(map(_caches, code.calls)) or chain in code.calls:
                continue
            if isinstance(user.key, int):
                for bound in program.statement(user).binds:
                    self.spread.taint((location_of(user.path), bound), cause, STATE)
            elif not chain and name in code.attributes:
                self.spread.hit_function(user, cause, at_import=False)

    def _stored(self, calls: Calls, piece: Piece, code: Code, store: Store, cause: Cause) -> None:
        if store.into == model.INSTANCE:
            self._on_instance(calls, piece, store.target, cause)
        elif store.into == model.PARAMETER:
            if store.guarded:  # a cache that is handed in; whoever uses it runs this check too
                self.spread.hit_function(piece, cause, at_import=False)
        elif store.into == model.CLOSURE:
            enclosing = str(piece.key).rpartition(".<locals>.")[0] or piece.key
            for qualname in self.program.body(piece.path).functions:
                if qualname == piece.key or qualname.startswith(f"{enclosing}.<locals>."):
                    self.spread.hit_function(Piece(piece.path, qualname), cause, at_import=False)
        else:
            self._leave_behind(piece.path, code, store, cause)

    def _leave_behind(self, path: str, code: Code, store: Store, cause: Cause) -> None:
        effects = Effects()
        effects.add_store(self.program, path, code, store)
        for symbol in effects.globals:
            self.spread.taint(
                symbol, cause.then(f"{self.program.paths.get(symbol[0])}: {symbol[1]}"), STATE
            )
        attributes = [attribute for _, attribute in effects.attributes]
        for target in self.program.resolve(path, store.target)[0] if effects.globals else ():
            if self.program.kind(target) == model.TYPE:
                attributes += target.rest[:1]  # `self.name` reads what `Class.name` holds
        for attribute in attributes:
            self.spread.taint_member(path, attribute, cause, at_import=False)
        self.spread.hit_variables(effects, cause)

    def _on_instance(self, calls: Calls, piece: Piece, attribute: str, cause: Cause) -> None:
        """Only an object that several tests share can carry state. A test has one if it did not
        build its own, or if it can get one from an import, a wide fixture or a global cache."""
        program = self.program
        owner = _owner(piece) or str(piece.key).partition(".")[0]
        constructors = program.methods(piece.path, owner, CONSTRUCTORS)
        built = frozenset(one.fact for one in constructors)
        homes = [path for path, ran in self.reach.imports.items() if not built.isdisjoint(ran)]
        holders = {facts.HELD + facts.subject(fact) for fact in built} | self.reach.reaching(homes)
        builders = calls.leading_to(constructors, by_name=True)
        for one in builders.pieces:
            function = calls.functions[one]
            lasting = any(
                store.into in (model.GLOBAL, model.CLASS) for store in function.code.stores
            )
            if lasting and builders.feed(one, function):
                holders.add(one.fact)
            elif any(map(_caches, function.decorators)):
                holders.update(user.fact for _, user, _ in program.naming([_name(one)]))
        users = classes.users_of(program, attribute) if attribute else set()
        readers = frozenset(
            {
                piece.fact,
                facts.NAME + attribute,
                *(one.fact for one in users if self._may_read(one, piece)),
            }
        )
        unless = built or frozenset([facts.HELD])  # no footprint has the bare prefix
        self.reach.conditions.append(Condition(readers, frozenset(holders), unless, cause))

    def _may_read(self, user: Piece, keeper: Piece) -> bool:
        """A private attribute is read in its own module or by an heir; others, by anybody who can
        get at the class."""
        return facts.MODULE + user.path in self.reach.reaching([keeper.path])

    def leaks(self, path: str, before: Code | None, after: Code, cause: Cause) -> None:
        """A function is new or changed. Taint what it may now leave behind."""
        program, cause = self.program, cause._replace(leak=True)
        known = set(before.escapes if before else ())
        for symbol in containers(program, path, set(after.escapes) - known):
            self.spread.taint(symbol, cause.then(f"{program.paths[symbol[0]]}: {symbol[1]}"), STATE)
        seen: set[Piece] = set()
        queue = [(path, after), *([(path, before)] if before else [])]
        for position, (home, code) in enumerate(queue):
            for store in code.stores:
                own = position <= bool(before)
                if store.into in (model.GLOBAL, model.CLASS) and (own or not store.guarded):
                    self._leave_behind(home, code, store, cause)
            for piece in set(callees(program, home, code.calls)) - seen:
                seen.add(piece)
                if function := program.function(piece):
                    queue.append((piece.path, function.code))

    def leaks_through_arguments(self, piece: Piece, cause: Cause) -> None:
        """The function now changes what it is given: taint the containers that may be given."""
        program, cause = self.program, cause._replace(leak=True)
        for _, user, _ in program.naming([_name(piece), word(_name(piece))]):
            for symbol in containers(program, user.path, program.code(user).escapes):
                self.spread.taint(
                    symbol, cause.then(f"{program.paths[symbol[0]]}: {symbol[1]}"), STATE
                )
