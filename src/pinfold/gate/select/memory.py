"""State that outlives a test.

One test fills a cache by running a function, and the next uses the value without running it. So a
*keeper*, a function that stores something lasting, spoils those who read that state when what it
stores may come from a spoiled function. The other way round, a changed function may now leave
something behind.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from pinfold.gate import facts
from pinfold.gate.outline import model
from pinfold.gate.outline.model import Code, Function, Store, last, word
from pinfold.gate.select import classes
from pinfold.gate.select.calls import Callers, Calls
from pinfold.gate.select.effects import CONSTRUCTORS, Effects, callees, containers
from pinfold.gate.select.program import Piece, location_of
from pinfold.gate.select.reach import Cause, Condition
from pinfold.gate.select.spread import STATE, Spread

_CACHING = re.compile("[Cc]ache|[Mm]emo|[Ll]azy|once|reify|[Ss]ingleton").search


def _caches(chain: str) -> bool:
    return bool(_CACHING(last(chain)))


class Memory:
    def __init__(self, spread: Spread, callers: Mapping[str, list[str]]) -> None:
        self.spread, self.program, self.reach = spread, spread.program, spread.reach
        self._done: set[tuple[Piece, int]] = set()
        self._lifetimes: dict[tuple[Piece, ...], tuple[frozenset[str], frozenset[str]]] = {}
        self._calls = Calls(self.program, callers)
        self._mentions_caches = cache(lambda path: _CACHING(self.program.outline(path).vocabulary))

    def follow(self, ran: set[Piece], sources: dict[Piece, Cause]) -> None:
        """`sources` are the spoiled functions among those that the spoiled tests `ran`."""
        if not sources:
            return
        calls = self._calls
        if calls.add(ran):
            self._lifetimes.clear()
        callers = Callers(calls, sources)
        for piece, function in calls.functions.items():
            stores = function.code.stores
            origin = callers.origin.get(piece)
            if origin:
                cause = sources[origin].then(f"state kept by {piece.path}: {piece.key}()")
                self._cached(calls, piece, function, cause)
            fed = bool(stores) and callers.feed(piece)
            for index, store in enumerate(stores):
                if (
                    not fed
                    and store.given
                    and store.into in (model.GLOBAL, model.CLASS, model.CLOSURE)
                ):
                    givers = callers.through.keys() & calls.callers(
                        piece
                    )  # `remember(key, build())`
                    origin = callers.origin[min(givers)] if givers else None
                elif not fed:
                    continue
                if origin and (piece, index) not in self._done:
                    self._done.add((piece, index))
                    cause = sources[origin].then(f"state kept by {piece.path}: {piece.key}()")
                    self._stored(calls, piece, function, store, cause)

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
                self._on_instance(calls, piece, classes.users_of(program, name), cause)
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

    def _stored(
        self, calls: Calls, piece: Piece, function: Function, store: Store, cause: Cause
    ) -> None:
        code = function.code
        if store.into == model.INSTANCE:
            # Whoever finds the value there runs the same check as the test that did not.
            kept = {one.target for one in code.stores if one.into == model.INSTANCE}
            nearby = (piece, *calls.callers(piece))
            guards = [one for one in nearby if not kept.isdisjoint(calls.functions[one].checks)]
            if guards or store.guarded:
                self._on_instance(calls, piece, [piece, *guards], cause)
        elif store.into == model.PARAMETER:
            if store.guarded:  # a cache that is handed in; whoever uses it runs this check too
                self.spread.hit_function(piece, cause, at_import=False)
        elif store.into == model.CLOSURE:
            self._in_closure(calls, piece, cause)
        else:
            self._leave_behind(piece.path, code, store, cause)

    def _in_closure(self, calls: Calls, piece: Piece, cause: Cause) -> None:
        enclosing = str(piece.key).partition(".<locals>.")[0]
        if enclosing == piece.key:  # a default argument
            self.spread.hit_function(piece, cause, at_import=False)
            return
        inner = (
            one for one in calls.functions if str(one.key).startswith(f"{enclosing}.<locals>.")
        )
        readers = frozenset(one.fact for one in inner if one.path == piece.path)
        self._if_shared(calls, readers, [Piece(piece.path, enclosing)], cause)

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

    def _on_instance(
        self, calls: Calls, piece: Piece, readers: Iterable[Piece], cause: Cause
    ) -> None:
        owner = piece.owner or str(piece.key).partition(".")[0]
        makers = self.program.methods(piece.path, owner, CONSTRUCTORS)
        self._if_shared(calls, frozenset(one.fact for one in readers), makers, cause)

    def _if_shared(
        self, calls: Calls, readers: frozenset[str], makers: list[Piece], cause: Cause
    ) -> None:
        """Only an object that several tests share can carry state. A test has one if it did not
        make its own, or if it can get one from an import, a wide fixture or a global cache."""
        if (key := tuple(makers)) not in self._lifetimes:
            made = frozenset(one.fact for one in makers)
            homes = [home for home, ran in self.reach.imports.items() if not made.isdisjoint(ran)]
            holders = {facts.HELD + facts.subject(fact) for fact in made}
            holders.update(self.reach.reaching(homes), self._global_holders(calls, makers))
            # No footprint has the bare prefix, so without a constructor every reader is due.
            self._lifetimes[key] = frozenset(holders), made or frozenset([facts.HELD])
        self.reach.conditions.append(Condition(readers, *self._lifetimes[key], cause))

    def _global_holders(self, calls: Calls, makers: list[Piece]) -> Iterator[str]:
        builders = Callers(calls, makers)
        for one in builders.through:
            function = calls.functions[one]
            lasting = (store.into in (model.GLOBAL, model.CLASS) for store in function.code.stores)
            if any(lasting) and builders.feed(one):
                yield one.fact
            elif any(map(_caches, function.decorators)) and not one.owner:
                yield from (user.fact for user in calls.naming(one.name))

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
