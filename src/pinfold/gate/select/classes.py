"""Which members of a class act only where they are named, and who names them."""

from collections.abc import Iterator

from pinfold.gate.outline import model
from pinfold.gate.outline.model import Statement, last, word
from pinfold.gate.select import libraries
from pinfold.gate.select.effects import caches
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
    owner, name = statement.owner, "".join(statement.binds[:1])
    if name != "__doc__" and (statement.kind != model.DEF or name.startswith("__")):
        return False
    if is_test(owner, name):
        return True
    if name.startswith(_CALLED_BY_PYTEST) or name in libraries.PROTOCOLS:
        return False
    if any("property" in one or one.endswith(_ACCESSORS) for one in statement.decorators):
        return False
    return (
        is_plainly_decorated(program, path, statement)
        and not any("abstract" in one for one in statement.decorators)
        and not any(
            one.decorators or one.metaclass for _, _, one in program.lineage(path, owner)[0]
        )
        and not program.methods(path, owner, ["__init_subclass__"])
        and all(_has_plain_bases(program, *one) for one in _with_heirs(program, path, owner))
        and not _is_of_a_protocol(program, name)
        and all(one.key == f"{owner}.{name}" for one in program.methods(path, owner, [name]))
    )


def _has_plain_bases(program: Program, path: str, name: str) -> bool:
    foreign = program.lineage(path, name)[1]
    return all(base.kind == LIBRARY and libraries.is_plain_base(base.name) for base in foreign)


def _is_of_a_protocol(program: Program, method: str) -> bool:
    """`isinstance` looks for the methods of a protocol that can be checked."""
    return any(
        program.methods(path, name, [method])
        for path in program.names
        if "runtime_checkable" in program.vocabulary(path)
        for name, shape in program.outline(path).classes.items()
        if "runtime_checkable" in map(last, shape.decorators)
    )


def _with_heirs(program: Program, path: str, owner: str) -> Iterator[tuple[str, str]]:
    """A mixin's method may override one of a base that only its heir has."""
    yield path, owner
    names = [owner]
    for name in names:
        for home in (one for one in program.names if name in program.vocabulary(one)):
            outline = program.outline(home)
            found = [one for one, to in outline.aliases.items() if name in map(last, to)]
            for heir, shape in outline.classes.items():
                if name in map(last, shape.bases) and any(
                    one[:2] == (path, owner) for one in program.lineage(home, heir)[0]
                ):
                    found.append(heir)
                    yield home, heir
            names += set(found).difference(names)


def may_be_a_singleton(program: Program, path: str, name: str) -> bool:
    lineage = program.lineage(path, name)[0]
    metaclasses = (
        one for home, _, shape in lineage for one in program.targets(home, shape.metaclass)
    )
    return (
        any(program.code(one).stores for one in program.methods(path, name, ["__new__"]))
        or any(caches(one) for _, _, shape in lineage for one in shape.decorators)
        or any(
            program.methods(program.paths[one.location], one.name, ["__call__"])
            for one in metaclasses
            if program.kind(one) == model.TYPE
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


def holders_of(program: Program, path: str, owner: str, method: str) -> set[Piece]:
    """Code that may take a method as a value, to look into it or to hand it on."""
    users = users_of(program, method)
    calling = {one for one in users if method in program.code(one).methods}
    held = {one for one in users if one not in calling or method in program.code(one).attributes}
    return held | reflectors(program, path, owner, method, start=".")


def reflectors(
    program: Program, path: str, owner: str, attribute: str, *, start: str = ""
) -> set[Piece]:
    """Code that could come upon `attribute` under a computed name; on `self`, if `start` is "."."""
    ancestors = {(home, name) for home, name, _ in program.lineage(path, owner)[0]}
    found = set()
    for home in program.names:
        for piece, code in program.pieces(home) if program.outline(home).reflective else ():
            for prefix in code.reflects:
                if not (prefix.startswith(start) and attribute.startswith(prefix.lstrip("."))):
                    continue
                own = str(piece.key).partition(".")[0]
                family = {(one, name) for one, name, _ in program.lineage(home, own)[0]}
                # Mixins meet in a third class, so `self` may be ours unless the name is bare.
                if prefix != "." or (home, own) in ancestors or (path, owner) in family:
                    found.add(piece)
    return found
