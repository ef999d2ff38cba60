"""`pinfold mutants`."""

from collections import Counter
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from pinfold.safeguards.mutants.verdicts import Verdict


@click.command("mutants")
@click.argument("names", nargs=-1)
@click.option("--changed", is_flag=True, help="Try generated mutants of the changed lines.")
@click.option("--base", metavar="REF", help="With --changed. Default: the merge base with main.")
@click.option(
    "--tier", "tier_names", multiple=True, help="With --changed: a tier or profile to run."
)
@click.option("--jobs", type=click.IntRange(1, 256), help="Copies at once. Default: the CPU slot.")
@click.option(
    "--timeout", metavar="TIME", help="For each mutant. Default: from the baseline's time."
)
def command(
    names: tuple[str, ...],
    changed: bool,
    base: str | None,
    tier_names: tuple[str, ...],
    jobs: int | None,
    timeout: str | None,
) -> object:
    """Disable each declared safeguard in a copy of the tree, and require a test to fail.

    NAMES picks some of the declared mutants.
    """
    from pathlib import Path

    from pinfold.cli._needs import checks
    from pinfold.core.durations import parse_duration
    from pinfold.core.git import Workspace
    from pinfold.safeguards.mutants.campaign import run_mutants
    from pinfold.safeguards.mutants.choosing import choose_changed, choose_declared
    from pinfold.tiers import load_tiers, require_needs

    if (base or tier_names) and not changed:
        raise click.UsageError("--base and --tier go with --changed.")
    if names and changed:
        raise click.UsageError("Names pick declared mutants, so leave out --changed.")
    seconds = parse_duration(timeout) if timeout else None
    tiers = load_tiers(".")
    workspace = Workspace(tiers.root)
    if changed:
        mutants = choose_changed(workspace, tiers, base, tier_names)
    else:
        mutants = choose_declared(workspace, tiers, names)
    needed = {tier.name: tier for mutant in mutants for tier in mutant.tiers}
    require_needs(needed.values(), tiers.root, checks(tiers.root))
    verdicts: list[Verdict] = []

    def report(verdict: "Verdict") -> None:
        verdicts.append(verdict)
        _show(verdict, brief=changed)

    home = Path(tiers.root).resolve()
    run_mutants(workspace, home, mutants, jobs=jobs, timeout=seconds, say=click.echo, report=report)
    return _conclude(verdicts, len(mutants))


def _conclude(verdicts: "list[Verdict]", expected: int) -> dict[str, object]:
    import msgspec

    from pinfold.core.errors import CheckFailed

    counts = Counter(verdict.status for verdict in verdicts)
    rows = [msgspec.structs.asdict(verdict) for verdict in verdicts]
    for row in rows:
        del row["prefix"]  # only `confirm` needs it
    data: dict[str, object] = {"counts": counts, "mutants": rows}
    line = ", ".join(f"{count} {status.replace('_', ' ')}" for status, count in counts.items())
    if counts["killed"] < expected:
        raise CheckFailed(f"Mutants: {line}. Only killed passes.", data=data)
    click.echo(f"Mutants: {line}.")
    return data


def _show(verdict: "Verdict", *, brief: bool) -> None:
    killed = verdict.status == "killed"
    status = verdict.status if killed else verdict.status.upper().replace("_", " ")
    click.secho(f"{status:10}", fg="green" if killed else "red", nl=False)
    if killed:
        gap = "  " if brief else "\n" + " " * 10
        click.echo(f"{verdict.name}{gap}by {verdict.test}")
        return
    click.echo(verdict.name)
    for line in [verdict.detail, *verdict.diff.splitlines()]:
        colour = {"+": "green", "-": "red"}.get(line[:1])
        click.secho(f"{'':10}{line}".rstrip(), fg=colour)
