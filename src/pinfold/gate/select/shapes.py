"""The shapes that lasting state takes in source: caches, shared objects and their guards."""

from collections.abc import Iterable
from functools import cached_property

from pinfold.gate.outline import model
from pinfold.gate.outline.model import Code, Function, Store, last
from pinfold.gate.select import classes
from pinfold.gate.select.effects import CACHING, CONSTRUCTORS, caches, handed_out
from pinfold.gate.select.program import LIBRARY, Piece, Program, location_of


class Shapes:
    def __init__(self, program: Program) -> None:
        self.program = program

    def is_cached(self, path: str, function: Function) -> bool:
        """The decorator may have another name, `keep = lru_cache(8)`, or call one that caches."""
        names = [*function.decorators, *self._origins(path, function.decorators)]
        return bool(names) and any(caches(one) or last(one) in self._cache_makers for one in names)

    def keeps_results(self, path: str, function: Function) -> bool:
        return self.is_cached(path, function) or any(one.guarded for one in function.code.stores)

    @cached_property
    def _cache_makers(self) -> set[str]:
        """The names of the project's functions that use one of `functools`' caches."""
        uses = self.program.naming(("lru_cache", "cache", "cached_property"))
        return {
            str(piece.key).partition(".<locals>.")[0].rpartition(".")[2]
            for _, piece, chain in uses
            if chain and isinstance(piece.key, str)
            if any(one.kind == LIBRARY for one in self.program.resolve(piece.path, chain)[0])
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

    @cached_property
    def with_caches(self) -> list[str]:
        program = self.program
        return [path for path in program.names if CACHING(program.outline(path).vocabulary)]

    def hands_on(self, piece: Piece, store: Store) -> bool:
        """Does a test leave something in its own class or file, for the next test there?"""
        if not piece.name.startswith("test"):
            return False
        if store.into != model.GLOBAL:
            return store.into == model.CLASS
        ends = self.program.resolve(piece.path, store.target)[0]
        return any(one.location == location_of(piece.path) for one in ends)

    def looks_first(self, function: Function, setter: Piece) -> bool:
        """Does `function` go by another method of the setter's class that reads the same place?"""
        kept = self.program.code(setter).stores
        others = set(function.code.methods if function.recalls else ()) - {setter.name}
        codes = map(self.program.code, self.program.methods(setter.path, setter.owner, others))
        read = {name for code in codes if not code.stores for name in code.attributes}
        return any(one.target in read for one in kept)

    def is_adopted(self, piece: Piece, store: Store) -> bool:
        """A new object may have been given an old container."""
        makers = self.program.methods(piece.path, piece.owner, CONSTRUCTORS)
        functions = filter(None, map(self.program.function, makers))
        in_place = not (store.rebinds or store.method)
        return in_place and any(store.target in one.adopts for one in functions)

    def may_be_shared(self, path: str, maker: str) -> bool:
        """Can calling the chain give the same object twice?"""
        program = self.program
        for target in program.resolve(path, maker)[0]:
            if target.kind == LIBRARY:
                return target.name == "logging.getLogger"
            if program.kind(target) == model.MUTABLE and target.rest:
                return "copy" not in target.rest[-1]
            if program.kind(target) == model.TYPE and not target.rest:
                home = program.paths[target.location]
                return classes.may_be_a_singleton(program, home, target.name)
        return any(handed_out(program, path, [maker]))

    def is_of_the_task(self, path: str, code: Code, store: Store) -> bool:
        """What a coroutine sets in a context variable ends with its task."""
        sets = f"{store.target}.set" in code.calls and not store.guarded
        return sets and "ContextVar" in map(last, self._origins(path, [store.target]))
