"""Which mutants a command asks for. Finding none is an error, never a pass."""

from collections.abc import Sequence
from pathlib import Path

from pinfold.core.errors import BadInput, CheckFailed, suggest
from pinfold.core.git import Workspace
from pinfold.safeguards.mutants.declared import declared_mutants
from pinfold.safeguards.mutants.generated import changed_mutants
from pinfold.safeguards.mutants.verdicts import Mutant
from pinfold.tiers import Tier, Tiers


def choose_declared(workspace: Workspace, tiers: Tiers, names: Sequence[str]) -> list[Mutant]:
    mutants = {mutant.name: mutant for mutant in declared_mutants(tiers, Path(workspace.root))}
    if not mutants:
        raise BadInput(
            "No mutants are declared. Add [[tool.pinfold.mutants]] to pyproject.toml, or try "
            "`pinfold mutants --changed`.",
            code="no_mutants",
        )
    for name in names:
        if name not in mutants:
            raise BadInput(f"No mutant is called `{name}`. {suggest(name, mutants)}")
    return [mutants[name] for name in dict.fromkeys(names) or mutants]


def choose_changed(
    workspace: Workspace, tiers: Tiers, base: str | None, names: Sequence[str]
) -> list[Mutant]:
    gated = [name for name, tier in tiers.tiers.items() if tier.gate and tier.run is None]
    chosen = tiers.select(names or gated)
    if not chosen and tiers.tiers:  # plain pytest might run what `gate = false` keeps out
        raise BadInput("No pytest tier is open to the gate. Name the tiers to run with --tier.")
    home = Path(tiers.root).resolve()
    killers = tuple(chosen) or (Tier("pytest", pytest=()),)
    mutants, since = changed_mutants(workspace, home, base, killers)
    if not mutants:
        raise CheckFailed(
            f"Nothing was tried: no line of source that can be mutated differs from {since}.",
            code="no_mutants",
        )
    return mutants
