"""What a function that has changed may now leave behind for later tests, or no longer does."""

from collections.abc import Iterable, Mapping

from pinfold.gate import facts
from pinfold.gate.outline import model
from pinfold.gate.outline.model import Code, Function, Store, word
from pinfold.gate.select import classes
from pinfold.gate.select.effects import CONSTRUCTORS, Effects, callees, containers
from pinfold.gate.select.program import Piece, functions_among, location_of
from pinfold.gate.select.reach import Cause, Condition
from pinfold.gate.select.shapes import Shapes
from pinfold.gate.select.spread import STATE, Spread


class Leaks:
    def __init__(self, spread: Spread, behind: Mapping[str, list[str]]) -> None:
        """`behind` is the record's table of readers and callers."""
        self.spread, self.program, self.reach = spread, spread.program, spread.reach
        self.shapes, self._behind = Shapes(self.program), behind

    def of(self, path: str, before: Code | None, after: Code, cause: Cause) -> None:
        """A function is new or changed. Taint what it may now leave behind."""
        program, cause = self.program, cause._replace(leak=True, late=True)
        known = set(before.escapes if before else ())
        self.taint_containers(path, set(after.escapes) - known, cause)
        for code in filter(None, (before, after)):
            for store in code.stores:
                if store.into in (model.GLOBAL, model.CLASS):
                    self.leave_behind(path, code, store, cause)
        # Further down, what counts is a store of what the caller passes, or in a call that is new.
        calls = set(after.calls) ^ set(before.calls if before else ())
        newly_called = set(callees(program, path, calls))
        queue = list(newly_called.union(callees(program, path, after.calls)))
        for piece in queue:
            if function := program.function(piece):
                for store in function.code.stores:
                    counts = (store.given or piece in newly_called) and not store.guarded
                    if counts and store.into in (model.GLOBAL, model.CLASS):
                        self.leave_behind(piece.path, function.code, store, cause)
                queue += set(callees(program, piece.path, function.code.calls)).difference(queue)

    def through_arguments(self, piece: Piece, names: set[str], cause: Cause) -> None:
        """The function now changes these parameters: taint the containers that may be given,
        and the wide fixtures of those names."""
        program, cause = self.program, cause._replace(leak=True, late=True)
        for fact in (one for one in self._behind if one.startswith(facts.HELD)):
            node, name = facts.subject(fact).partition("::")[0], fact.rpartition(":")[2]
            if name in names and (not node.endswith(".py") or piece.path.endswith(node)):
                self.spread.hit(fact, cause.then(f"the fixture {name}"))
        for _, user, _ in program.naming([piece.name, word(piece.name)]):
            self.taint_containers(user.path, program.code(user).escapes, cause)

    def into_objects(self, piece: Piece, was: Function, now: Function, cause: Cause) -> None:
        """The function stores into something else now, in an object that tests may share."""
        program, cause = self.program, cause._replace(leak=True, late=True)
        for getter in callees(program, piece.path, set(was.alters) ^ set(now.alters)):
            if (function := program.function(getter)) and getter.name not in CONSTRUCTORS:
                self.taint_containers(getter.path, function.code.escapes, cause)
                if self.shapes.keeps_results(getter.path, function):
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
            self.reach.conditions.append(Condition(readers, holders, frozenset(), cause))

    def cools(self, imported: Iterable[str], cause: Cause) -> None:
        """An import may no longer fill a cache. Its users never ran what fills it, so they must
        run again for their footprints to say so."""
        for piece in functions_among(imported):
            function = self.program.function(piece)
            if function and self.shapes.keeps_results(piece.path, function):
                self.spread.hit_function(piece, cause)

    def leave_behind(self, path: str, code: Code, store: Store, cause: Cause) -> None:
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

    def taint_containers(self, path: str, chains: Iterable[str], cause: Cause) -> None:
        for symbol in containers(self.program, path, chains):
            label = f"{self.program.paths[symbol[0]]}: {symbol[1]}"
            self.spread.taint(symbol, cause.then(label), STATE)
