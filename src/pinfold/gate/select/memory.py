"""State that outlives a test.

One test fills a cache by running a function, and the next uses the value without running it. So a
*keeper*, a function that stores something lasting, spoils those who read that state when what it
stores may come from a spoiled function. The other way round, a changed function may now leave
something behind.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

from pinfold.gate import facts
from pinfold.gate.outline import model
from pinfold.gate.outline.model import Code, Function, Store, last, word
from pinfold.gate.select import classes
from pinfold.gate.select.calls import Callers, Calls
from pinfold.gate.select.effects import (
    CACHING,
    CONSTRUCTORS,
    Effects,
    caches,
    callees,
    containers,
    handed_out,
    is_into_its_class,
)
from pinfold.gate.select.program import LIBRARY, Piece, functions_among, location_of
from pinfold.gate.select.reach import Cause, Condition
from pinfold.gate.select.spread import STATE, Spread

_CHECKED_BY_PYTHON = (
    *((model.INSTANCE, "__getattr__"), (model.INSTANCE, "__missing__")),
    (model.PARAMETER, "__get__"),
)


class Memory:
    def __init__(
        self,
        spread: Spread,
        behind: Mapping[str, list[str]],
        some_test: Callable[[str, frozenset[str]], bool],
    ) -> None:
        """`behind` is the record's table of readers and callers. `some_test` says whether a
        spoiled test has a fact and none of some others."""
        self.spread, self.program, self.reach = spread, spread.program, spread.reach
        self._done: set[tuple[Piece, int]] = set()
        self._holders: dict[frozenset[str], frozenset[str]] = {}
        self._behind, self._some_test = behind, some_test
        self._reached: set[str] = set()
        self._held: list[str] = []
        self._calls = Calls(self.program, behind)

    @cached_property
    def _with_caches(self) -> list[str]:
        program = self.program
        return [path for path in program.names if CACHING(program.outline(path).vocabulary)]

    def follow(self, used: set[str], early: set[str], sources: dict[Piece, Cause]) -> None:
        """`used` joins the footprints of the spoiled tests, and `early` is the part of it that ran
        during collection. `sources` are its spoiled functions."""
        if not sources:
            return
        calls = self._calls = Calls(self.program, self._behind)
        calls.add(set(functions_among(used)))
        self._reached = self.reach.reached(used)
        self._held = [fact for fact in used if fact.startswith(facts.HELD)]
        self._holders.clear()
        callers = Callers(calls, sources)

        def because(piece: Piece, via: Piece) -> Cause:
            cause = sources[callers.origin[via]].then(f"state kept by {piece.path}: {piece.key}()")
            return cause._replace(late=cause.late or piece.fact not in early)

        for piece, function in calls.functions.items():
            if piece in callers.through:
                self._cached(calls, piece, function, because(piece, piece))
                if facts.SERVING + facts.subject(piece.fact) in used:
                    self._served(piece, sources[callers.origin[piece]])
                if function.recalls and any(
                    self._may_be_shared(piece.path, one) for one in function.alters
                ):
                    self.spread.hit_function(piece, because(piece, piece))
            for index, store in enumerate(function.code.stores):
                if not store.guarded and calls.is_test(piece) and not self._hands_on(piece, store):
                    continue  # set-up, which runs again for whoever needs it
                feeders = [piece] if callers.feed(piece, store) else []
                if store.given and not feeders:  # `remember(key, build())`, but not a test's set-up
                    givers = callers.through.keys() & calls.callers(piece)
                    feeders = sorted(one for one in givers if self._gives(one, piece, store))
                if feeders and (piece, index) not in self._done:
                    if store.into not in (model.INSTANCE, model.CLOSURE):
                        self._done.add((piece, index))
                    self._stored(calls, piece, function, store, because(piece, feeders[0]))

    def _gives(self, caller: Piece, piece: Piece, store: Store) -> bool:
        calls = self._calls
        looks_first = store.into != model.INSTANCE or self._looks_first(calls, caller, piece)
        return looks_first and not calls.is_test(caller)

    def _served(self, piece: Piece, cause: Cause) -> None:
        if (fact := facts.SERVED + facts.subject(piece.fact)) in self._behind:
            label = f"{piece.path}: {piece.key}(), which ran only for an earlier test"
            self.spread.hit(fact, cause.then(label)._replace(late=True))

    def _hands_on(self, piece: Piece, store: Store) -> bool:
        """Does a test leave something in its own class or file, for the next test there?"""
        if not piece.name.startswith("test") or store.into != model.GLOBAL:
            return piece.name.startswith("test") and store.into == model.CLASS
        ends = self.program.resolve(piece.path, store.target)[0]
        return any(one.location == location_of(piece.path) for one in ends)

    def _cached(self, calls: Calls, piece: Piece, function: Function, cause: Cause) -> None:
        program, name, owner = self.program, piece.name, piece.owner
        if (piece, -1) in self._done:
            return
        self._done.add((piece, -1))
        descriptor = owner and any(
            program.kind(one) == model.TYPE
            for one in program.targets(piece.path, function.decorators)
        )
        if descriptor or self._is_cached(piece.path, function):
            if owner and (descriptor or any("property" in one for one in function.decorators)):
                self._on_instance(calls, piece, classes.users_of(program, name), cause)
            elif owner:
                self.spread.taint_member(piece.path, name, cause)
            else:
                outermost = str(piece.key).partition(".")[0]
                self.spread.taint((location_of(piece.path), outermost), cause, STATE)
        self._handed_over(piece, function, cause)

    def _is_cached(self, path: str, function: Function) -> bool:
        """The decorator may have another name, `keep = lru_cache(8)`, or call one that caches."""
        names = [*function.decorators, *self._origins(path, function.decorators)]
        return bool(names) and any(caches(one) or last(one) in self._cache_makers for one in names)

    @cached_property
    def _cache_makers(self) -> set[str]:
        """The names of the project's functions that use one of `functools`' caches."""
        uses = self.program.naming(("lru_cache", "cache", "cached_property"))
        return {
            str(piece.key).partition(".<locals>.")[0].rpartition(".")[2]
            for _, piece, chain in uses
            if isinstance(piece.key, str)
            and any(
                one.kind == LIBRARY
                for one in self.program.targets(piece.path, filter(None, [chain]))
            )
        }

    def _origins(self, path: str, chains: Iterable[str]) -> list[str]:
        """What the chains are called at home, and what was called to make them."""
        program, names = self.program, []
        for target in program.targets(path, chains):
            names.append(target.name)
            if program.kind(target) == model.MUTABLE and not target.rest:
                statements = program.body(program.paths[target.location]).statements
                names += (
                    c for one in statements if target.name in one.binds for c in one.code.calls
                )
        return names

    def _taint_containers(self, path: str, chains: Iterable[str], cause: Cause) -> None:
        for symbol in containers(self.program, path, chains):
            label = f"{self.program.paths[symbol[0]]}: {symbol[1]}"
            self.spread.taint(symbol, cause.then(label), STATE)

    def _handed_over(self, piece: Piece, function: Function, cause: Cause) -> None:
        """`lookup = lru_cache(_lookup)` keeps results, and so does `stream = generator()`."""
        program, name = self.program, piece.name
        for path in program.names if function.yields else self._with_caches:
            uses = program.index(path).get(name, ()) if name in program.vocabulary(path) else ()
            for user, chain in uses:
                code, ends = program.code(user), program.resolve(path, chain)[0] if chain else ()
                if path != piece.path and all(program.paths.get(e[1]) != piece.path for e in ends):
                    continue
                wraps = any(map(caches, code.calls))
                if isinstance(user.key, str):
                    if wraps and not chain and name in code.attributes:
                        # It may have wrapped the method for an object that an import made.
                        self.spread.hit_function(user, cause._replace(late=False))
                    continue
                ran = piece.fact in self.reach.imports.get(path, ())  # else a lambda calls it
                called = chain in code.calls
                if (wraps and not (called and ran)) or (called and function.yields):
                    for bound in program.statement(user).binds:
                        self.spread.taint((location_of(path), bound), cause, STATE)

    def _stored(
        self, calls: Calls, piece: Piece, function: Function, store: Store, cause: Cause
    ) -> None:
        code = function.code
        if store.method and calls.is_absent(store.method):
            return
        if (store.into, piece.name) in _CHECKED_BY_PYTHON:
            # Python makes the check, so whoever finds the value there runs nothing.
            self.spread.taint((location_of(piece.path), piece.owner), cause, STATE)
        elif is_into_its_class(self.program, piece, store):
            self.spread.taint_member(piece.path, store.target, cause)
        elif store.into == model.INSTANCE:
            # Whoever finds the value there runs the same check as the test that did not.
            kept = {one.target for one in code.stores if one.into == model.INSTANCE}
            nearby = (piece, *calls.callers(piece))
            guards = [one for one in nearby if not kept.isdisjoint(calls.functions[one].checks)]
            if store.given and not store.rebinds:  # `if cache.find(key) is None: cache.keep(…)`
                guards += (one for one in nearby if self._looks_first(calls, one, piece))
            if store.guarded and self._is_adopted(piece, store):
                self.spread.hit_function(piece, cause)
            elif guards or store.guarded:
                self._on_instance(calls, piece, [piece, *guards], cause)
        elif store.into == model.PARAMETER and store.target == "__code__":
            # A wrapper that compiles itself when first called: all that its maker made has changed.
            self.spread.taint((location_of(piece.path), str(piece.key).partition(".")[0]), cause)
        elif store.into == model.PARAMETER:
            if store.guarded:  # a cache that is handed in; whoever uses it runs this check too
                self.spread.hit_function(piece, cause)
            for caller in calls.callers(piece):
                self._taint_containers(caller.path, calls.functions[caller].offers, cause)
        elif store.into == model.FILE:
            self.spread.hit_function(piece, cause)
        elif store.into == model.CLOSURE:
            self._in_closure(calls, piece, cause)
        elif not (function.is_async and self._is_of_the_task(piece.path, code, store)):
            self._leave_behind(piece.path, code, store, cause)

    def _looks_first(self, calls: Calls, caller: Piece, setter: Piece) -> bool:
        """Does the caller go by another method of the setter's class that reads the same place?"""
        function, kept = calls.functions[caller], calls.functions[setter].code.stores
        getters = self.program.methods(
            setter.path, setter.owner, set(function.code.methods) - {setter.name}
        )
        codes = map(self.program.code, getters if function.recalls else ())
        return any(
            not code.stores and one.target in code.attributes for code in codes for one in kept
        )

    def _is_adopted(self, piece: Piece, store: Store) -> bool:
        """A new object may have been given an old container."""
        makers = self.program.methods(piece.path, piece.owner, CONSTRUCTORS)
        functions = filter(None, map(self.program.function, makers))
        return not (store.rebinds or store.method) and any(
            store.target in one.adopts for one in functions
        )

    def _may_be_shared(self, path: str, maker: str) -> bool:
        """Can calling the chain give the same object twice?"""
        program = self.program
        for target in program.resolve(path, maker)[0]:
            if target.kind == LIBRARY:
                return target.name == "logging.getLogger"
            if program.kind(target) == model.MUTABLE and target.rest:
                return "copy" not in target.rest[-1]
            if program.kind(target) == model.TYPE and not target.rest:
                return classes.may_be_a_singleton(
                    program, program.paths[target.location], target.name
                )
        return any(handed_out(program, path, [maker]))

    def _is_of_the_task(self, path: str, code: Code, store: Store) -> bool:
        """What a coroutine sets in a context variable ends with its task."""
        sets = f"{store.target}.set" in code.calls and not store.guarded
        return sets and "ContextVar" in map(last, self._origins(path, [store.target]))

    def _in_closure(self, calls: Calls, piece: Piece, cause: Cause) -> None:
        enclosing = str(piece.key).partition(".<locals>.")[0]
        if enclosing == piece.key:  # a default argument
            self.spread.hit_function(piece, cause)
            return
        inner = (
            one for one in calls.functions if str(one.key).startswith(f"{enclosing}.<locals>.")
        )
        readers = frozenset(one.fact for one in inner if one.path == piece.path)
        self._if_shared(piece, readers, [Piece(piece.path, enclosing)], cause)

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
            self.spread.taint_member(path, attribute, cause)
        self.spread.hit_variables(effects, cause)

    def _on_instance(
        self, calls: Calls, piece: Piece, readers: Iterable[Piece], cause: Cause
    ) -> None:
        owner = piece.owner or str(piece.key).partition(".")[0]
        makers = self.program.methods(piece.path, owner, CONSTRUCTORS)
        self._if_shared(piece, frozenset(one.fact for one in readers), makers, cause)

    def _if_shared(
        self, keeper: Piece, readers: frozenset[str], makers: list[Piece], cause: Cause
    ) -> None:
        """Only an object that several tests share can carry state: one from an import, a wide
        fixture or a global cache that a spoiled test has too."""
        made = frozenset(one.fact for one in makers)
        if made not in self._holders:
            homes = [
                home
                for home in self._reached
                if not made.isdisjoint(self.reach.imports.get(home, ()))
            ]
            fixtures = (one for one in self._held if not made.isdisjoint(self._behind.get(one, ())))
            self._holders[made] = self.reach.reaching(homes).union(
                fixtures, self._global_holders(makers)
            )
        holders, unless = self._holders[made], frozenset[str]()
        if not made and any(keeper.fact in ran for ran in self.reach.imports.values()):
            holders |= self.reach.reaching([keeper.path])  # an import has an object, maker unseen
        if self._some_test(keeper.fact, made | holders):
            # Its object came from somewhere else, and so may that of any test which made none.
            unless = made or frozenset([facts.HELD])  # no footprint has the bare prefix
        condition = Condition(readers, holders, unless, cause, by_name=False)
        if (holders or unless) and all(one[:3] != condition[:3] for one in self.reach.conditions):
            self.reach.conditions.append(condition)

    def _global_holders(self, makers: list[Piece]) -> Iterator[str]:
        calls = self._calls
        builders = Callers(calls, makers)
        for one in builders.through:
            function = calls.functions[one]
            effects = Effects()
            for store in function.code.stores:
                if (store.guarded or not calls.is_test(one)) and builders.feed(one, store):
                    effects.add_store(self.program, one.path, function.code, store)
            if effects.globals or effects.attributes:
                yield one.fact
            elif self._is_cached(one.path, function) and not one.owner:
                yield from (user.fact for user in calls.naming(one.name))

    def finalizes(self, spoiled: Mapping[str, Cause]) -> None:
        """The garbage collector runs a finalizer whenever it likes, so the tests to run are those
        that can make its object: they name it or its class, or ran it or what encloses it."""
        for fact, cause in spoiled.items():
            for root in self._behind.get(fact, ()):
                if root.startswith(facts.FINALIZER):
                    path, qualname = facts.function_of(root)
                    outermost = qualname.partition(".")[0]
                    reason = cause.then(f"{path}: {qualname}(), a finalizer")
                    self.spread.taint((location_of(path), outermost), reason)
                    for name in (qualname, qualname.partition(".<locals>.")[0]):
                        self.spread.hit(facts.ran(path, name), reason)
                    self.reach.touched.add(path)

    def cools(self, imported: Iterable[str], cause: Cause) -> None:
        """An import may no longer fill a cache. Its users never ran what fills it, so they must
        run again for their footprints to say so."""
        for piece in functions_among(imported):
            function = self.program.function(piece)
            if function and (
                self._is_cached(piece.path, function)
                or any(one.guarded for one in function.code.stores)
            ):
                self.spread.hit_function(piece, cause)

    def leaks(self, path: str, before: Code | None, after: Code, cause: Cause) -> None:
        """A function is new or changed. Taint what it may now leave behind."""
        program, cause = self.program, cause._replace(leak=True, late=True)
        known = set(before.escapes if before else ())
        self._taint_containers(path, set(after.escapes) - known, cause)
        for code in filter(None, (before, after)):
            for store in code.stores:
                if store.into in (model.GLOBAL, model.CLASS):
                    self._leave_behind(path, code, store, cause)
        # Further down, what counts is a store of what the caller passes, or in a call that is new.
        calls = set(after.calls) ^ set(before.calls if before else ())
        newly_called = set(callees(program, path, calls))
        queue = list(newly_called.union(callees(program, path, after.calls)))
        for piece in queue:
            if function := program.function(piece):
                for store in function.code.stores:
                    counts = (store.given or piece in newly_called) and not store.guarded
                    if counts and store.into in (model.GLOBAL, model.CLASS):
                        self._leave_behind(piece.path, function.code, store, cause)
                queue += set(callees(program, piece.path, function.code.calls)).difference(queue)

    def leaks_through_arguments(self, piece: Piece, names: set[str], cause: Cause) -> None:
        """The function now changes these parameters: taint the containers that may be given,
        and the wide fixtures of those names."""
        program, cause = self.program, cause._replace(leak=True, late=True)
        for fact in (one for one in self._behind if one.startswith(facts.HELD)):
            node, name = facts.subject(fact).partition("::")[0], fact.rpartition(":")[2]
            if name in names and (not node.endswith(".py") or piece.path.endswith(node)):
                self.spread.hit(fact, cause.then(f"the fixture {name}"))
        for _, user, _ in program.naming([piece.name, word(piece.name)]):
            self._taint_containers(user.path, program.code(user).escapes, cause)

    def leaks_into_objects(self, piece: Piece, was: Function, now: Function, cause: Cause) -> None:
        """The function stores into something else now, in an object that tests may share."""
        program, cause = self.program, cause._replace(leak=True, late=True)
        for getter in callees(program, piece.path, set(was.alters) ^ set(now.alters)):
            if (function := program.function(getter)) and getter.name not in CONSTRUCTORS:
                self._taint_containers(getter.path, function.code.escapes, cause)
                if self._is_cached(getter.path, function) or any(
                    one.guarded for one in function.code.stores
                ):
                    self.spread.hit_function(getter, cause)
                    self.spread.taint((location_of(getter.path), str(getter.key)), cause, STATE)
        old, new = (
            {one.target for one in side.code.stores if one.into == model.INSTANCE}
            for side in (was, now)
        )
        if old == new or not piece.owner:
            return
        made = {one.fact for one in program.methods(piece.path, piece.owner, CONSTRUCTORS)}
        homes = {path for path, ran in self.reach.imports.items() if not made.isdisjoint(ran)}
        for _, user, chain in program.naming([piece.owner]):
            if isinstance(user.key, int) and chain in program.code(user).calls:
                homes.add(user.path)
        held = (one for one in self._behind if one.startswith(facts.HELD))
        holders = self.reach.reaching(homes).union(
            one for one in held if not made.isdisjoint(self._behind[one])
        )
        readers = frozenset(
            one.fact for name in old ^ new for one in classes.users_of(program, name)
        )
        if holders and readers:
            self.reach.conditions.append(Condition(readers, holders, frozenset(), cause, False))
