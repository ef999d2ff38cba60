"""Which members of a class act only where they are named, and who names them."""

from pinfold.gate.outline import model
from pinfold.gate.outline.model import Statement, word
from pinfold.gate.select import libraries
from pinfold.gate.select.program import LIBRARY, Piece, Program

_CALLED_BY_PYTEST = ("setup", "teardown", "setUp", "tearDown", "pytest")
_ACCESSORS = (".setter", ".getter", ".deleter")


def is_plainly_decorated(program: Program, path: str, statement: Statement) -> bool:
    decorators = (one for one in statement.decorators if not one.endswith(_ACCESSORS))
    targets = program.targets(path, decorators)
    return all(one.kind == LIBRARY and libraries.is_inert(one.name) for one in targets)


def is_test(owner: str, name: str) -> bool:
    return name.startswith("test") and "test" in owner.lower()


def acts_only_by_name(program: Program, path: str, statement: Statement) -> bool:
    """Fields, properties, dunders and overrides act unnamed, and so may any member of a class
    that a library, a decorator or a metaclass looks into."""
    name = "".join(statement.binds[:1])
    if name != "__doc__" and (statement.kind != model.DEF or name.startswith("__")):
        return False
    if is_test(statement.owner, name):
        return True
    if name.startswith(_CALLED_BY_PYTEST) or name in libraries.PROTOCOLS:
        return False
    if any("property" in one or one.endswith(_ACCESSORS) for one in statement.decorators):
        return False
    lineage, foreign = program.lineage(path, statement.owner)
    return (
        is_plainly_decorated(program, path, statement)
        and not any("abstract" in one for one in statement.decorators)
        and all(base.kind == LIBRARY and libraries.is_plain_base(base.name) for base in foreign)
        and not any(shape.decorators or shape.metaclass for _, _, shape in lineage)
        and not program.methods(path, statement.owner, ["__init_subclass__"])
        and all(
            one.key == f"{statement.owner}.{name}"
            for one in program.methods(path, statement.owner, [name])
        )
    )


def has_hooks(program: Program, path: str, statement: Statement) -> bool:
    """Does defining this class run project code?"""
    if statement.kind != model.HEADER:
        return False
    name = statement.binds[0]
    lineage, foreign = program.lineage(path, name)
    hooks = program.methods(path, name, ["__init_subclass__", "__class_getitem__"])
    plain = all(base.kind == LIBRARY and base.name.startswith(_QUIET) for base in foreign)
    return bool(hooks) or not plain or any(shape.metaclass for _, _, shape in lineage)


_QUIET = ("builtins.", "abc.", "typing.", "collections.", "unittest.")


def users_of(program: Program, attribute: str) -> set[Piece]:
    tokens = (attribute, word(attribute), word(f".{attribute}"))
    return {piece for _, piece, chain in program.naming(tokens) if not chain}


def reflectors(program: Program, path: str, owner: str, attribute: str) -> set[Piece]:
    """Code that could come upon `attribute` under a computed name."""
    ancestors = {(home, name) for home, name, _ in program.lineage(path, owner)[0]}
    found = set()
    for home in program.names:
        for piece, code in program.pieces(home) if program.outline(home).reflective else ():
            for prefix in code.reflects:
                if not attribute.startswith(prefix.lstrip(".")):
                    continue
                own = str(piece.key).partition(".")[0]
                family = {(one, name) for one, name, _ in program.lineage(home, own)[0]}
                # Mixins meet in a third class, so `self` may be ours unless the name is bare.
                if prefix != "." or (home, own) in ancestors or (path, owner) in family:
                    found.add(piece)
    return found
