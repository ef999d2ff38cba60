"""State that outlives a test.

One test fills a cache by running a function, and the next uses the value without running it. So a
*keeper*, a function that stores something lasting, spoils those who read that state when what it
stores may come from a spoiled function. The other way round, a changed function may now leave
something behind.
"""

import re
from functools import cache

from pinfold.gate import facts
from pinfold.gate.outline import model
from pinfold.gate.outline.model import Code, Function, Store, last, word
from pinfold.gate.select.calls import Calls
from pinfold.gate.select.effects import CONSTRUCTORS, Effects, callees, containers
from pinfold.gate.select.program import Piece, location_of
from pinfold.gate.select.reach import Cause, Condition
from pinfold.gate.select.spread import STATE, Spread

_CACHING = re.compile("[Cc]ache|[Mm]emo|[Ll]azy|once|reify|[Ss]ingleton").search


def _caches(chain: str) -> bool:
    return bool(_CACHING(last(chain)))


class Memory:
    def __init__(self, spread: Spread) -> None:
        self.spread, self.program, self.reach = spread, spread.program, spread.reach
        self._done: set[tuple[Piece, int]] = set()
        self._lifetimes: dict[tuple[str, str], tuple[frozenset[str], ...]] = {}
        self._calls = Calls(self.program)
        self._mentions_caches = cache(lambda path: _CACHING(self.program.outline(path).vocabulary))

    def follow(self, ran: set[Piece], sources: dict[Piece, Cause]) -> None:
        """`sources` are the spoiled functions among those that the spoiled tests `ran`."""
        if not sources:
            return
        calls = self._calls
        if calls.add(ran):
            self._lifetimes.clear()
        callers = calls.leading_to(sources)
        cause = next(iter(sources.values()))
        for piece, function in calls.functions.items():
            if not function.code.stores and piece not in callers.pieces:
                continue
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
                    fed = not callers.pieces.isdisjoint(calls.naming(piece.name))
                if fed and (piece, index) not in self._done:
                    self._done.add((piece, index))
                    self._stored(calls, piece, function.code, store, because)

    def _cached(self, calls: Calls, piece: Piece, function: Function, cause: Cause) -> None:
        program, name, owner = self.program, piece.name, piece.owner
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
        mentions_caches = self._mentions_caches(piece.path)
        for user, chain in program.index(piece.path).get(name, ()) if mentions_caches else ():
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
        owner = piece.path, piece.owner or str(piece.key).partition(".")[0]
        if owner not in self._lifetimes:
            self._lifetimes[owner] = self._lifetime(calls, *owner)
        importers, built, holders = self._lifetimes[owner]
        # Whoever finds the value there runs the same check as the test that did not.
        users = (one for one in calls.naming(attribute) if facts.MODULE + one.path in importers)
        readers = frozenset({piece.fact, *(one.fact for one in users)})
        self.reach.conditions.append(Condition(readers, holders, built, cause))

    def _lifetime(self, calls: Calls, path: str, owner: str) -> tuple[frozenset[str], ...]:
        """Who can get at the class, its constructors, and who may hold an instance for long."""
        constructors = self.program.methods(path, owner, CONSTRUCTORS)
        built = frozenset(one.fact for one in constructors)
        homes = [home for home, ran in self.reach.imports.items() if not built.isdisjoint(ran)]
        holders = {facts.HELD + facts.subject(fact) for fact in built} | self.reach.reaching(homes)
        builders = calls.leading_to(constructors, by_name=True)
        for one in builders.pieces:
            function = calls.functions[one]
            lasting = (store.into in (model.GLOBAL, model.CLASS) for store in function.code.stores)
            if any(lasting) and builders.feed(one, function):
                holders.add(one.fact)
            elif any(map(_caches, function.decorators)):
                holders.update(user.fact for user in calls.naming(one.name))
        unless = built or frozenset([facts.HELD])  # no footprint has the bare prefix
        return self.reach.reaching([path]), unless, frozenset(holders)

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
        for _, user, _ in program.naming([piece.name, word(piece.name)]):
            for symbol in containers(program, user.path, program.code(user).escapes):
                self.spread.taint(
                    symbol, cause.then(f"{program.paths[symbol[0]]}: {symbol[1]}"), STATE
                )
