"""Code that gets at a module's names without importing them."""

from collections.abc import Iterator
from functools import cached_property

from pinfold.gate.outline import model
from pinfold.gate.outline.model import last
from pinfold.gate.select.program import Piece, Program, functions_among

_LOADERS = frozenset(("import_module", "__import__", "exec_module", "load_module"))


class Prying:
    def __init__(self, program: Program) -> None:
        self.program = program

    @cached_property
    def anywhere(self) -> frozenset[str]:
        """The facts of code that looks into `sys.modules` or a caller's globals."""
        program = self.program
        paths = (path for path in program.names if program.outline(path).pries)
        return frozenset(
            one.fact for path in paths for one, code in program.pieces(path) if code.anywhere
        )

    @cached_property
    def fetching(self) -> list[Piece]:
        """Functions that import only what `sys.modules` lacks, and so may get any module unseen."""
        return [
            piece
            for piece in functions_among(self.anywhere)
            if (function := self.program.function(piece))
            and not _LOADERS.isdisjoint(map(last, function.code.calls + function.code.methods))
        ]

    def holding(self, location: str) -> Iterator[tuple[Piece, str]]:
        """Code that uses the whole module as a value."""
        for user, chain in self.program.module_values.get(location, ()):
            for piece, code in self.program.pieces(user):
                if chain in code.values:
                    yield piece, chain

    def is_for_plugins(self, path: str, name: str) -> bool:
        """pytest hands a test's module to fixtures and hooks: `request.module.SERVER`."""
        program = self.program
        if "test" not in path or path.endswith("conftest.py"):
            return False
        is_value = program.outline(path).defined.get(name) in (model.MUTABLE, model.CONSTANT)
        if is_value and name not in program.vocabulary(path) and name[:4].lower() != "test":
            return True
        return any(name in code.attributes or "" in code.reflects for code in self._module_users)

    @cached_property
    def _module_users(self) -> list[model.Code]:
        found = (piece for _, piece, chain in self.program.naming(["module"]) if not chain)
        codes = map(self.program.code, found)
        return [one for one in codes if "module" in one.attributes]
