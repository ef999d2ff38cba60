"""A statement that sets a library up does so for the whole process, whoever imports its module."""

import sys
from collections.abc import Iterator

from pinfold.gate.outline.model import Statement, word
from pinfold.gate.select.effects import statement_effects
from pinfold.gate.select.program import LIBRARY, Piece, Program

# These change how Python itself behaves.
_AMBIENT = (
    *("sys.set", "locale.setlocale", "os.chdir", "os.umask", "time.tzset"),
    *("builtins.", "gettext.install"),
)
_BY_NAME = ("builtins.__import__", "importlib.import_module")
_USE_NO_OTHERS = frozenset(("pytest", "pinfold", "typing_extensions"))


def set_up_by(program: Program, path: str, statement: Statement) -> set[str]:
    """The dotted names in libraries that it acts on. One that binds a name is there for that."""
    if statement.binds or statement.owner:
        return set()
    names, code = statement_effects(program, path, statement, ()).libraries, statement.code
    if not names.isdisjoint(_BY_NAME):
        spelled = (one for one in sys.stdlib_module_names if word(one) in code.words)
        names |= {f"{package}.{method}" for package in spelled for method in code.methods}
    return names.difference(_BY_NAME, ("builtins.exec", "builtins.eval"))


def is_ambient(names: set[str]) -> bool:
    return any(one.startswith(_AMBIENT) for one in names)


def users_of(program: Program, names: set[str]) -> Iterator[Piece]:
    """The code that imports those libraries, or a third party's, which may use them in turn."""
    packages = {one.partition(".")[0] for one in names}
    for path in program.names if names else ():
        for piece, code in program.pieces(path):
            targets = (one for one in program.targets(path, code.imports) if one.kind == LIBRARY)
            imported = {one.name.partition(".")[0] for one in targets}
            if imported & packages or imported - sys.stdlib_module_names - _USE_NO_OTHERS:
                yield piece
