"""What running a statement or a function may alter, beyond the names that it binds."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field

from pinfold.gate.outline import model
from pinfold.gate.outline.model import Code, Statement, Store, last
from pinfold.gate.outline.vocabulary import READERS
from pinfold.gate.select import libraries
from pinfold.gate.select.program import (
    GLOBAL,
    LIBRARY,
    MODULE,
    Piece,
    Program,
    Symbol,
    Target,
    location_of,
)

ALL_NAMES = "*"
CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
CACHING = re.compile("[Cc]ache|[Mm]emo|[Ll]azy|once|reify|[Ss]ingleton|defaultdict").search
_CLASS_HOOKS = ("__init_subclass__", "__class_getitem__")
_LOGGER_SETTERS = ("setLevel", "addHandler", "removeHandler", "addFilter")


@dataclass
class Effects:
    globals: set[Symbol] = field(default_factory=set)
    attributes: set[tuple[str, str]] = field(default_factory=set)  # of some class in this module
    variables: set[str] = field(default_factory=set)  # words, one of which names a variable
    foreign: bool = False  # on something that is not the project's
    libraries: set[str] = field(default_factory=set)  # the dotted names that make it so
    on_arguments: bool = False
    in_default: bool = False
    runs_project: bool = False
    reflects: bool = False  # so it may call anything

    def add_store(self, program: Program, path: str, code: Code, store: Store) -> None:
        if store.into == model.PARAMETER:
            self.on_arguments = True
        elif store.into == model.CLOSURE:
            if store.parameter:  # any other closure is new with each call
                self.in_default = self.on_arguments = True
        elif store.into == model.CLASS and store.target:
            self.attributes.add((path, store.target))
        elif store.into == model.GLOBAL:
            for target in program.resolve(path, store.target)[0]:
                if store.method and program.kind(target) != model.MUTABLE:
                    continue  # a class or module speaks through the function that is called
                if target.kind == LIBRARY:
                    plain = target.name.startswith("builtins.") and not store.rebinds
                    self.foreign |= not plain
                    if target.name.startswith("os.environ"):
                        self.variables.update(code.words or [ALL_NAMES])
                    elif not plain:
                        self.libraries.add(target.name)
                elif target.kind == MODULE:
                    if store.rebinds or store.target == "@":  # else a call, such as `cache.clear()`
                        self.globals.add((target.location, ALL_NAMES))
                elif store.rebinds or program.kind(target) != model.CONSTANT:
                    self.globals.add(target.symbol)


def statement_effects(
    program: Program, path: str, statement: Statement, ran_at_import: Iterable[Piece]
) -> Effects:
    """`ran_at_import` stands in for whatever the statement may call indirectly."""
    effects = Effects()
    if statement.kind == model.SCRIPT:
        return effects
    code = statement.code
    acting = code.calls if statement.kind == model.BARE else statement.decorators
    queue = _apply(program, path, code, effects, acting)
    handed_over = effects.foreign
    if statement.kind == model.HEADER:
        queue += _class_effects(program, path, statement.binds[0], effects)
    effects.globals.update(handed_out(program, path, statement.alters))
    if statement.kind == model.ASSIGN and statement.alters and not effects.globals:
        effects.foreign = True
    if statement.kind == model.BARE and not effects.globals and not effects.runs_project:
        effects.foreign = handed_over = True  # whatever it does, it is not done for a value
    seen: set[Piece] = set()
    _follow(program, queue, seen, effects)
    if effects.in_default:
        effects.globals.update(one.symbol for one in _project(program, path, code.calls))
    on_arguments = effects.on_arguments
    if effects.runs_project:
        unnamed = (one for one in ran_at_import if effects.reflects or program.may_be_held(one))
        _follow(program, list(unnamed), seen, effects)
    if handed_over or on_arguments:
        effects.globals.update(containers(program, path, code.escapes, classes=handed_over))
    return effects


def _follow(program: Program, queue: list[Piece], seen: set[Piece], effects: Effects) -> None:
    for piece in queue:
        if piece not in seen and (function := program.function(piece)):
            seen.add(piece)
            queue += _apply(program, piece.path, function.code, effects)
            effects.globals.update(handed_out(program, piece.path, function.alters))
            for store in function.code.stores:
                if is_into_its_class(program, piece, store):
                    effects.attributes.add((piece.path, store.target))


def is_into_its_class(program: Program, piece: Piece, store: Store) -> bool:
    """`self.every[name] = self`, where the class holds `every` for all its instances."""
    return (store.into == model.INSTANCE and not store.rebinds) and any(
        one.owner == owner and one.holds and store.target in one.binds
        for home, owner, _ in program.lineage(piece.path, piece.owner)[0]
        for one in program.body(home).statements
    )


def handed_out(program: Program, path: str, chains: Iterable[str]) -> Iterator[Symbol]:
    """The lasting things that calling `chains` gives: globals, or what a cached function keeps."""
    for piece in callees(program, path, chains):
        if function := program.function(piece):
            for one in _project(program, piece.path, function.returns):
                lazy = any(s.rebinds and s.target == one.name for s in function.code.stores)
                if lazy or program.kind(one) == model.MUTABLE:
                    yield one.symbol
            if any(map(caches, function.decorators)):
                yield location_of(piece.path), str(piece.key).partition(".")[0]


def caches(chain: str) -> bool:
    return bool(CACHING(last(chain)))


def containers(
    program: Program, path: str, chains: Iterable[str], *, classes: bool = False
) -> Iterator[Symbol]:
    """The globals among `chains` that code could change in place."""
    for target in _project(program, path, chains):
        kind = program.kind(target)
        if kind == model.MUTABLE or (kind == model.TYPE and classes):
            yield target.symbol


def callees(program: Program, path: str, chains: Iterable[str]) -> Iterator[Piece]:
    """The project functions that calling `chains` runs first."""
    for target in _project(program, path, chains):
        kind, home = program.kind(target), program.paths.get(target.location, "")
        if kind == model.FUNCTION and not target.rest:
            yield Piece(home, target.name)
        elif kind == model.TYPE:
            yield from program.methods(home, target.name, target.rest[:1] or CONSTRUCTORS)


def _project(program: Program, path: str, chains: Iterable[str]) -> Iterator[Target]:
    return (one for one in program.targets(path, chains) if one.kind == GLOBAL)


def _apply(
    program: Program, path: str, code: Code, effects: Effects, acting: Container[str] = ()
) -> list[Piece]:
    """Add what `code` does by itself, and return the project functions that it calls. The calls
    in `acting` are made for their effect, whatever they are named: `@router.get`."""
    for store in code.stores:  # what a method does to `self` is covered by tainting its receiver
        if store.into != model.INSTANCE and (store.into != model.CLASS or not store.rebinds):
            effects.add_store(program, path, code, store)
    effects.foreign |= any(name in code.methods for name in _LOGGER_SETTERS)
    effects.runs_project |= code.indirect
    effects.reflects |= bool(code.reflects) or "@" in code.values
    for chain, target in (
        (one, end) for one in code.calls for end in program.resolve(path, one)[0]
    ):
        kind, eager = program.kind(target), chain in acting
        if target.kind == LIBRARY:
            if not libraries.is_pure(target.name):
                effects.foreign = True
                effects.libraries.update([] if "environ" in target.name else [target.name])
        elif kind in (model.FUNCTION, model.TYPE) and not target.rest:
            effects.runs_project = True
        elif kind is not None and (eager or not READERS.intersection(target.rest[-1:])):
            effects.runs_project = True
            home = program.paths[target.location]
            if kind == model.TYPE and program.methods(home, target.name, target.rest[:1]):
                continue  # the method's stores speak for themselves
            if kind != model.CONSTANT or eager:
                effects.globals.add(target.symbol)
    found = list(callees(program, path, code.calls))
    # A decorator factory's work is done by the function that it returns.
    return found + [
        Piece(piece.path, name)
        for piece in found
        for name, inner in program.body(piece.path).functions.items()
        if name.startswith(f"{piece.key}.<locals>.") and (inner.decorators or not inner.yields)
    ]


def _class_effects(program: Program, path: str, name: str, effects: Effects) -> list[Piece]:
    """Defining a class runs its ancestors' hooks, and a library base may keep a register."""
    lineage, foreign = program.lineage(path, name)
    hooks = program.methods(path, name, _CLASS_HOOKS)
    for home, _, shape in lineage:
        hooks += callees(program, home, shape.metaclass)
    effects.runs_project |= bool(hooks)
    made_by_call = [base.symbol for base in foreign if base.kind == GLOBAL]  # declarative_base()
    if made_by_call or any(libraries.is_registry(base.name) for base in foreign):
        effects.globals.update(made_by_call)
        ancestors = [(location_of(home), owner) for home, owner, _ in lineage[1:]]
        effects.globals.update(ancestors)
        effects.foreign |= not made_by_call and not ancestors
    return hooks
