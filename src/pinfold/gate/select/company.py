"""A test that failed may pass alone, because what broke it was left behind by another."""

from collections.abc import Iterable, Iterator

from pinfold.gate import facts
from pinfold.gate.outline import model
from pinfold.gate.select.effects import containers
from pinfold.gate.select.program import LIBRARY, Piece, Program, Symbol
from pinfold.gate.select.reach import Reach


def company_of(program: Program, reach: Reach, footprint: set[str]) -> tuple[set[str], set[str]]:
    """The functions that `footprint` lacks, and the modules that it does not import, which may
    change the globals that it uses."""
    used: set[Symbol] = set()
    for fact in footprint:
        piece = Piece(*facts.function_of(fact))
        if fact.startswith(facts.RAN) and (function := program.function(piece)):
            chains = (*function.code.calls, *function.code.values)
            used.update(one.symbol for one in program.targets(piece.path, chains))
    names = {name for location, name in used if location}
    if any(fact.startswith((facts.VARIABLE, facts.ENVIRON)) for fact in footprint):
        names.add("environ")
    suspects = {piece for _, piece, _ in program.naming(names)}
    for path in {program.paths[location] for location, _ in used if location in program.paths}:
        # `global N` and `N = 1` mention no name.
        suspects.update(
            one for one, code in program.pieces(path) if any(s.rebinds for s in code.stores)
        )
    writers = {piece for piece in suspects if _writes(program, piece, used)}
    writers.update(_fixture_writers(program, footprint))
    functions = {piece.fact for piece in writers if isinstance(piece.key, str)}
    modules = {piece.path for piece in writers if isinstance(piece.key, int)}
    modules.update(path for path, ran in reach.imports.items() if not functions.isdisjoint(ran))
    # What one test patches in, the next runs under the first one's name.
    tests = {piece.fact for piece in writers if piece.name.startswith("test")}
    return (functions - footprint) | tests, modules - reach.reached(footprint)


def _fixture_writers(program: Program, footprint: set[str]) -> Iterator[Piece]:
    """The tests that store into a wide fixture which `footprint` has too."""
    for fact in (one for one in footprint if one.startswith(facts.HELD)):
        node, name = facts.subject(fact).partition("::")[0], fact.rpartition(":")[2]
        for path in program.names:
            if path.endswith(node) if node.endswith(".py") else "test" in path:
                for piece, code in program.pieces(path):
                    if piece.name.startswith("test") and any(
                        one.parameter == name for one in code.stores
                    ):
                        yield piece


def _writes(program: Program, piece: Piece, used: set[Symbol]) -> bool:
    code = program.code(piece)
    stored: Iterable[str] = [one.target for one in code.stores if one.into == model.GLOBAL]
    if function := program.function(piece):
        stored = [*stored, *function.alters]
    for target in program.targets(piece.path, stored):
        if target.symbol in used or (target.kind == LIBRARY and "environ" in target.name):
            return True
    return not used.isdisjoint(containers(program, piece.path, code.escapes))
