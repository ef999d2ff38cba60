"""Who may call whom among the functions that some tests ran.

The recorder sees only the first call of each function in a test, so the calls that the outlines
spell out are added to those that it saw.
"""

from collections.abc import Iterable, Iterator, Mapping

from pinfold.gate import facts
from pinfold.gate.outline import model
from pinfold.gate.outline.model import Function, Store, last, names_in
from pinfold.gate.select.effects import CONSTRUCTORS
from pinfold.gate.select.program import Piece, Program, Target, location_of

# A call of a method by one of these names says next to nothing about its receiver.
_COMMON = frozenset(name for kind in (str, list, dict, set) for name in dir(kind)) | {
    *("read", "write", "close", "match", "search", "group", "compile", "sub", "load", "next")
}


class Callers:
    """The functions that may lead to some sources, each with the callees by which it does."""

    def __init__(self, calls: "Calls", sources: Iterable[Piece]) -> None:
        self.calls = calls
        self.through: dict[Piece, list[Piece]] = {
            one: [] for one in sources if one in calls.functions
        }
        self.origin = {one: one for one in self.through}
        queue = list(self.through)
        for callee in queue:
            for caller in calls.callers(callee):
                if caller not in self.through:
                    self.origin[caller] = self.origin[callee]
                    queue.append(caller)
                self.through.setdefault(caller, []).append(callee)

    def feed(self, piece: Piece, store: Store) -> bool:
        """May a source contribute to what this function stores there?"""
        function = self.calls.functions[piece]
        known = function.feeds if store.feeds is None else store.feeds
        if known is None or piece not in self.through or self.origin[piece] == piece:
            return piece in self.through
        code, feeds = function.code, set(known)
        named = {*map(last, (*code.calls, *code.values)), *code.methods, *code.attributes}
        unknown = (one for one in feeds.intersection(code.methods) if one not in _COMMON)
        indirect = model.INDIRECT in feeds or any(one not in self.calls.defined for one in unknown)
        called = self.calls.program.targets(piece.path, (c for c in code.calls if last(c) in feeds))
        indirect = indirect or any(map(self._is_a_variable, called))
        for callee in self.through[piece]:
            names = {callee.name, last(callee.owner)}
            implicit = callee.name[:2] == "__" and callee.name not in (*CONSTRUCTORS, "__call__")
            if (implicit and feeds & named) or names & feeds or (indirect and not names & named):
                return True
            if not names & named and any(one in self.calls.classes for one in feeds):
                return True  # a constructor that an heir's name stands for, or an alias
        return False

    def _is_a_variable(self, target: Target) -> bool:
        """A global that holds a lambda, a closure or a partial, whose code has another name."""
        kind = self.calls.program.kind(target)
        return kind in (model.MUTABLE, model.CONSTANT) and not target.rest


class Calls:
    def __init__(self, program: Program, seen: Mapping[str, list[str]]) -> None:
        """`seen` gives the callers that were recorded, by fact."""
        self.program, self._seen = program, seen
        self.functions: dict[Piece, Function] = {}
        self.defined: dict[str, int] = {}  # how many of the functions have each name
        self.classes: set[str] = set()
        self._naming: dict[str, list[Piece]] = {}
        self._users: dict[str, dict[str, list[tuple[Piece, bool]]]] = {}

    def add(self, ran: set[Piece]) -> None:
        for piece in sorted(ran - self.functions.keys()):
            if function := self.program.function(piece):
                self.functions[piece], code = function, function.code
                self.defined[piece.name] = self.defined.get(piece.name, 0) + 1
                outline = self.program.outline(piece.path)
                names = names_in(code, outline)
                for name in names:
                    self._naming.setdefault(name, []).append(piece)
                self.classes.update(outline.classes.keys() & names)
                self.classes.add(last(piece.owner))

    def is_test(self, piece: Piece) -> bool:
        decorators = self.functions[piece].decorators
        return piece.name.startswith(("test", "setup_", "setUp", "teardown_", "tearDown")) or any(
            last(one) == "fixture" for one in decorators
        )

    def is_absent(self, method: str) -> bool:
        """Is this a method of the project's that only other tests ran?"""
        return method not in self.defined and any(one.endswith(f".{method}") for one in self._seen)

    def naming(self, name: str) -> list[Piece]:
        return self._naming.get(name, [])

    def callers(self, piece: Piece) -> set[Piece]:
        seen = (Piece(*facts.function_of(one)) for one in self._seen.get(piece.fact, ()))
        return {one for one in (*seen, *self._spelled(piece)) if one in self.functions}

    def _spelled(self, piece: Piece) -> Iterator[Piece]:
        name, enclosing = piece.name, str(piece.key).rpartition(".<locals>.")[0]
        if enclosing and not piece.owner:  # a helper that it may hand to a thread or a task
            yield from (one for one in self.naming(name) if one == Piece(piece.path, enclosing))
        elif not piece.owner:
            yield from self._mentioning(piece.path, name, model.FUNCTION)
        elif name in CONSTRUCTORS:
            yield from self._mentioning(piece.path, piece.owner, model.TYPE)
        elif self.defined[name] == 1 and name not in _COMMON:
            yield from (one for one in self.naming(name) if self._has_attribute(one, name))
        else:
            yield from self._mentioning(piece.path, piece.owner, model.TYPE, name)
            own = (one for one in self.naming(name) if one[0] == piece.path)
            yield from (one for one in own if one.owner == piece.owner and name not in _COMMON)

    def _mentioning(self, path: str, name: str, kind: int, also: str = "") -> Iterator[Piece]:
        if name not in self._users:  # resolved once for all the modules that define this name
            self._users[name] = {}
            for user in self.naming(name):
                code = self.functions[user].code
                for called, chains in ((True, code.calls), (False, code.values)):
                    for target in self.program.targets(user.path, chains):
                        if target.name == name:
                            self._users[name].setdefault(target.location, []).append((user, called))
        for user, called in self._users[name].get(location_of(path), ()):
            if self._has_attribute(user, also) if also else called or kind != model.TYPE:
                yield user

    def _has_attribute(self, piece: Piece, name: str) -> bool:
        """As opposed to a global or builtin of that name. An alias may stand for either."""
        code, aliases = self.functions[piece].code, self.program.outline(piece.path).aliases
        named = (to for one in (*code.calls, *code.values) for to in aliases.get(one, ()))
        return name in (*code.methods, *code.attributes, *map(last, named))
