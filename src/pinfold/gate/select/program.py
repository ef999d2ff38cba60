"""The project's modules as one program: what a chain leads to, and who mentions what.

A module is known by its *location*, its path without `.py` or `/__init__.py`, which also serves
for a namespace package and for a module that no longer exists.
"""

import builtins
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from pinfold.gate import facts
from pinfold.gate.outline import model
from pinfold.gate.outline.model import Body, Class, Code, Function, Outline, Statement, last, word

Symbol = tuple[str, str]  # a location, and a global name there
MODULE, GLOBAL, LIBRARY = range(3)


class Target(NamedTuple):
    """A module, a project global with the attributes that follow it, or a library's dotted name."""

    kind: int
    location: str
    name: str = ""
    rest: tuple[str, ...] = ()

    @property
    def symbol(self) -> Symbol:
        return self.location, self.name


class Piece(NamedTuple):
    """A function, or a statement by its position."""

    path: str
    key: str | int

    @property
    def fact(self) -> str:
        return facts.ran(self.path, str(self.key))

    @property
    def name(self) -> str:
        return str(self.key).rpartition(".")[2]

    @property
    def owner(self) -> str:
        """The class, for a method."""
        owner = str(self.key).rpartition(".")[0]
        return "" if owner.endswith("<locals>") else owner


def functions_among(found: Iterable[str]) -> Iterator[Piece]:
    return (Piece(*facts.function_of(fact)) for fact in found if fact.startswith(facts.RAN))


def location_of(path: str) -> str:
    return path.removesuffix(".py").removesuffix("__init__").rstrip("/")


def leaf(location: str) -> str:
    return location.rpartition("/")[2]


def parent(location: str) -> str:
    return location.rpartition("/")[0]


def child(location: str, name: str) -> str:
    return f"{location}/{name}" if location else name


class Program:
    def __init__(self, names: Mapping[str, list[str]], load: Callable[[str], Outline]) -> None:
        """`names` gives each module's path with the names that it is imported under."""
        self.names = names
        self.outline = cache(load)
        self.body = cache(self._body)
        self.resolve = cache(self._resolve)
        self._stars = cache(self._find_stars)
        self.index = cache(self._index)
        self.lineage = cache(self._lineage)
        self.may_be_held = cache(self._may_be_held)
        self.vocabulary = cache(lambda path: frozenset(self.outline(path).vocabulary.split()))
        self._found: dict[Symbol, list[Target]] = {}

    @cached_property
    def paths(self) -> dict[str, str]:
        return {location_of(path): path for path in self.names}

    @cached_property
    def _named(self) -> dict[str, set[str]]:
        """Each importable name's locations, packages without a file included."""
        named: dict[str, set[str]] = {}
        for path, names in self.names.items():
            for name in names:
                location = location_of(path)
                while name and location not in named.setdefault(name, set()):
                    named[name].add(location)
                    name, location = name.rpartition(".")[0], parent(location)
        return named

    @cached_property
    def _name_of(self) -> dict[str, str]:
        return {one: name for name, locations in self._named.items() for one in locations}

    def _body(self, path: str) -> Body:
        return model.decode_body(self.outline(path))

    def function(self, piece: Piece) -> Function | None:
        known = piece.path in self.names
        return self.body(piece.path).functions.get(str(piece.key)) if known else None

    def statement(self, piece: Piece) -> Statement:
        return self.body(piece.path).statements[int(piece.key)]

    def code(self, piece: Piece) -> Code:
        if isinstance(piece.key, int):
            return self.statement(piece).code
        return self.body(piece.path).functions[piece.key].code

    def pieces(self, path: str) -> Iterator[tuple[Piece, Code]]:
        body = self.body(path)
        for position, statement in enumerate(body.statements):
            yield Piece(path, position), statement.code
        for qualname, function in body.functions.items():
            yield Piece(path, qualname), function.code

    def kind(self, target: Target) -> int | None:
        """What kind of global `target` is, if it is one that a statement defines."""
        path = self.paths.get(target.location) if target.kind == GLOBAL else None
        return self.outline(path).defined.get(target.name) if path else None

    def targets(self, path: str, chains: Iterable[str]) -> Iterator[Target]:
        for chain in chains:
            yield from self.resolve(path, chain)[0]

    def _resolve(self, path: str, chain: str) -> tuple[list[Target], set[Symbol]]:
        """Where `chain` ends, and the globals that it passes on the way."""
        here = location_of(path)
        names = [name for name in chain.lstrip("@").split(".") if name]
        passed: set[Symbol] = set()
        dots = len(chain) - len(chain.lstrip("@.")) - 1
        if dots > 0:
            for _ in range(dots - path.endswith("__init__.py")):
                here = parent(here)
            targets = [Target(MODULE, here)]
        elif dots == 0 and names:
            top = names.pop(0)
            targets = [Target(MODULE, one) for one in self._named.get(top, ())]
            targets = targets or [Target(LIBRARY, "", top)]
        elif names and hasattr(builtins, names[0]) and not self._lookup(here, names[0]):
            return [Target(LIBRARY, "", f"builtins.{chain}")], {(here, names[0])}
        else:
            targets = [Target(MODULE, here)]
        for name in names:
            further: list[Target] = []
            for one in targets:
                if one.kind == MODULE:
                    passed.add((one.location, name))
                    further += self._lookup(one.location, name) or [
                        Target(GLOBAL, one.location, name)
                    ]
                    # `from a.b import c` goes through the module, whatever else `a.b` may be.
                    further += self._submodules(one.location, name) if dots >= 0 else ()
                elif one.kind == GLOBAL:
                    further.append(one._replace(rest=(*one.rest, name)))
                else:
                    further.append(one._replace(name=f"{one.name}.{name}"))
            targets = list(dict.fromkeys(further))
        return targets, passed

    def _submodules(self, location: str, name: str) -> list[Target]:
        found = set(self._named.get(f"{self._name_of.get(location)}.{name}", ()))
        if (inner := child(location, name)) in self.paths or inner in self._name_of:
            found.add(inner)
        return [Target(MODULE, one) for one in found]

    def _lookup(self, location: str, name: str) -> list[Target]:
        if (location, name) in self._found:
            return self._found[location, name]
        self._found[location, name] = []  # imports may form a cycle
        found: list[Target] = []
        if path := self.paths.get(location):
            outline = self.outline(path)
            if name in outline.defined:
                found.append(Target(GLOBAL, location, name))
            for alias in outline.aliases.get(name, ()):
                ends = self._resolve(path, alias)[0]
                found += [one for one in ends if one != Target(GLOBAL, location, name)]
            for star in self._stars(path) if outline.stars and not found else ():
                if self.exports(star, name):
                    found += self._lookup(star, name)
        self._found[location, name] = found = found or self._submodules(location, name)
        return found

    def _find_stars(self, path: str) -> list[str]:
        found: list[str] = []
        for chain in self.outline(path).stars:
            # By its name where that will do: following a chain looks through every package's stars.
            targets = self.targets(path, [chain])
            found += self._named.get(chain[1:]) or [t.location for t in targets if t.kind == MODULE]
        return found

    def exports(self, location: str, name: str) -> bool:
        path = self.paths.get(location)
        listed = self.outline(path).exports if path else None
        return not name.startswith("_") if listed is None else name in listed or "*" in listed

    def _index(self, path: str) -> dict[str, list[tuple[Piece, str]]]:
        """By each name or word in the module: the pieces that have it, and in which chain."""
        index: dict[str, list[tuple[Piece, str]]] = {}
        for piece, code in self.pieces(path):
            hints = self.statement(piece).hints if isinstance(piece.key, int) else ()
            for chain in {*code.calls, *code.values, *code.imports, *hints}:
                for name in chain.lstrip("@").split("."):
                    index.setdefault(name, []).append((piece, chain))
            for name in (*code.words, *code.methods, *code.attributes):
                index.setdefault(name, []).append((piece, ""))
        return index

    def naming(self, names: Iterable[str]) -> Iterator[tuple[str, Piece, str]]:
        """Each use of one of `names`: the name, the piece and the chain ("" if none)."""
        names = set(names)
        for path in self.names:
            for name in names & self.vocabulary(path):
                for piece, chain in self.index(path).get(name, ()):
                    yield name, piece, chain

    def _may_be_held(self, piece: Piece) -> bool:
        """Can the function be called by anything but its name?"""
        function, name = self.function(piece), piece.name
        if not function or function.decorators or piece.key != name or not name.isidentifier():
            return True
        for _, user, chain in self.naming([name, word(name)]):
            code = self.code(user)
            renamed = chain in code.imports and name not in self.outline(user.path).aliases
            as_a_value = chain in code.values or name in code.attributes
            if as_a_value or renamed or word(name) in code.words:
                return True
        return name.startswith("__")

    @cached_property
    def star_importers(self) -> dict[str, list[str]]:
        importers: dict[str, list[str]] = {}
        for path in self.names:
            for star in self._stars(path):
                importers.setdefault(star, []).append(location_of(path))
        return importers

    @cached_property
    def module_values(self) -> dict[str, list[tuple[str, str]]]:
        """By location: the modules and chains that use that whole module as a value."""
        may_be_modules = {"", *map(leaf, self._name_of), *map(leaf, self.paths)}
        for path in self.names:
            aliases = self.outline(path).aliases.items()
            may_be_modules.update(name for name, to in aliases if last(to[0]) != name)
        uses: dict[str, list[tuple[str, str]]] = {}
        for path in self.names:
            for chain in self.outline(path).loose:
                for one in self.resolve(path, chain)[0] if last(chain) in may_be_modules else ():
                    if one.kind == MODULE:
                        uses.setdefault(one.location, []).append((path, chain))
        return uses

    def _lineage(self, path: str, name: str) -> tuple[list[tuple[str, str, Class]], list[Target]]:
        """A class and its project ancestors, and those of their bases that are no project class."""
        found: list[tuple[str, str, Class]] = []
        foreign: list[Target] = []
        queue = [(path, name)]
        for path, name in queue:
            if shape := self.outline(path).classes.get(name):
                found.append((path, name, shape))
                for base in self.targets(path, shape.bases):
                    if self.kind(base) != model.TYPE:
                        foreign.append(base)
                    elif (next_one := (self.paths[base.location], base.name)) not in queue:
                        queue.append(next_one)
        return found, foreign

    def methods(self, path: str, name: str, wanted: Iterable[str]) -> list[Piece]:
        """The functions called `wanted` in a class and its project ancestors."""
        pieces = (
            Piece(home, f"{owner}.{method}")
            for home, owner, _ in self.lineage(path, name)[0]
            for method in wanted
        )
        return [piece for piece in pieces if self.function(piece)]
