"""State that outlives a test.

One test fills a cache by running a function, and the next uses the value without running it. So a
*keeper*, a function that stores something lasting, spoils those who read that state when what it
stores may come from a spoiled function. `leaks` is about the other way round.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping

from pinfold.gate import facts
from pinfold.gate.outline import model
from pinfold.gate.outline.model import Function, Store
from pinfold.gate.select import classes
from pinfold.gate.select.calls import Callers, Calls
from pinfold.gate.select.effects import CONSTRUCTORS, Effects, caches, is_into_its_class
from pinfold.gate.select.leaks import Leaks
from pinfold.gate.select.program import Piece, functions_among, location_of
from pinfold.gate.select.reach import Cause, Condition
from pinfold.gate.select.spread import STATE

_CHECKED_BY_PYTHON = (
    *((model.INSTANCE, "__getattr__"), (model.INSTANCE, "__missing__")),
    (model.PARAMETER, "__get__"),
)


class Memory:
    def __init__(
        self,
        leaks: Leaks,
        behind: Mapping[str, list[str]],
        some_test: Callable[[str, frozenset[str]], bool],
    ) -> None:
        """`behind` is the record's table of readers and callers. `some_test` says whether a
        spoiled test has a fact and none of some others."""
        self.leaks, self.shapes, self.spread = leaks, leaks.shapes, leaks.spread
        self.program, self.reach = leaks.program, leaks.reach
        self._done: set[tuple[Piece, int, bool]] = set()  # with the store, and whether it was late
        self._holders: dict[frozenset[str], frozenset[str]] = {}
        self._behind, self._some_test = behind, some_test
        self._reached: set[str] = set()
        self._held: list[str] = []
        self._calls = Calls(self.program, behind)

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
                    self.shapes.may_be_shared(piece.path, one) for one in function.alters
                ):
                    self.spread.hit_function(piece, because(piece, piece))
            for index, store in enumerate(function.code.stores):
                if (
                    not store.guarded
                    and calls.is_test(piece)
                    and not self.shapes.hands_on(piece, store)
                ):
                    continue  # set-up, which runs again for whoever needs it
                feeders = [piece] if callers.feed(piece, store) else []
                if store.given and not feeders:  # `remember(key, build())`, but not a test's set-up
                    givers = callers.through.keys() & calls.callers(piece)
                    feeders = sorted(one for one in givers if self._gives(one, piece, store))
                cause = because(piece, feeders[0]) if feeders else None
                if cause and (piece, index, cause.late) not in self._done:
                    if store.into not in (model.INSTANCE, model.CLOSURE):
                        self._done.add((piece, index, cause.late))
                    self._stored(calls, piece, function, store, cause)

    def _gives(self, caller: Piece, piece: Piece, store: Store) -> bool:
        calls = self._calls
        looks_first = store.into != model.INSTANCE or self.shapes.looks_first(
            calls.functions[caller], piece
        )
        return looks_first and not calls.is_test(caller)

    def _served(self, piece: Piece, cause: Cause) -> None:
        if (fact := facts.SERVED + facts.subject(piece.fact)) in self._behind:
            label = f"{piece.path}: {piece.key}(), which ran only for an earlier test"
            self.spread.hit(fact, cause.then(label)._replace(late=True))

    def _cached(self, calls: Calls, piece: Piece, function: Function, cause: Cause) -> None:
        program, name, owner = self.program, piece.name, piece.owner
        if (piece, -1, cause.late) in self._done:
            return
        descriptor = owner and any(
            program.kind(one) == model.TYPE
            for one in program.targets(piece.path, function.decorators)
        )
        if descriptor or self.shapes.is_cached(piece.path, function):
            if owner and (descriptor or any("property" in one for one in function.decorators)):
                self._on_instance(calls, piece, classes.users_of(program, name), cause)
                return  # other tests may yet turn out to share an object
            if owner:
                self.spread.taint_member(piece.path, name, cause)
            else:
                outermost = str(piece.key).partition(".")[0]
                self.spread.taint((location_of(piece.path), outermost), cause, STATE)
        self._done.add((piece, -1, cause.late))
        self._handed_over(piece, function, cause)

    def _handed_over(self, piece: Piece, function: Function, cause: Cause) -> None:
        """`lookup = lru_cache(_lookup)` keeps results, and so does `stream = generator()`."""
        program, name = self.program, piece.name
        for statement in program.body(piece.path).statements if name == "<lambda>" else ():
            if statement.kind != model.DEF and any(map(caches, statement.code.calls)):
                for bound in statement.binds:
                    symbol = location_of(piece.path), statement.owner or bound
                    self.spread.taint(symbol, cause, STATE)
        for path in program.names if function.yields else self.shapes.with_caches:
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
                guards += (
                    one for one in nearby if self.shapes.looks_first(calls.functions[one], piece)
                )
            if store.guarded and self.shapes.is_adopted(piece, store):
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
                self.leaks.taint_containers(caller.path, calls.functions[caller].offers, cause)
        elif store.into == model.FILE:
            self.spread.hit_function(piece, cause)
        elif store.into == model.CLOSURE:
            self._in_closure(calls, piece, cause)
        elif not (function.is_async and self.shapes.is_of_the_task(piece.path, code, store)):
            self.leaks.leave_behind(piece.path, code, store, cause)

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
        condition = Condition(readers, holders, unless, cause)
        if (holders or unless) and all(one[:3] != condition[:3] for one in self.reach.conditions):
            self.reach.conditions.append(condition)
            self.spread.reimport_users(readers, holders, cause)

    def _global_holders(self, makers: list[Piece]) -> Iterator[str]:
        calls = self._calls
        builders = Callers(calls, makers)
        for one in builders.through:
            function = calls.functions[one]
            effects = Effects()
            for store in function.code.stores:
                if (store.guarded or not calls.is_test(one)) and builders.feed(one, store):
                    effects.add_store(self.program, one.path, function.code, store)
            names = {name for _, name in (*effects.globals, *effects.attributes)}
            if names:
                yield one.fact
            elif self.shapes.is_cached(one.path, function):
                names = {one.name}
            for _, user, _ in self.program.naming(names):
                if isinstance(user.key, str):
                    yield user.fact
                elif self.program.statement(user).kind not in (model.IMPORT, model.DEF):
                    yield from self.reach.reaching([user.path])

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
