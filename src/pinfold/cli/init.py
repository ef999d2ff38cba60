"""`pinfold init`."""

import sys

import click

from pinfold.cli._envelope import wants_json


@click.command()
@click.option("--write", "--yes", "-y", is_flag=True, help="Add what is proposed, without asking.")
def command(write: bool) -> object:
    """Propose settings, a pre-push hook, a CI workflow and lines for AGENTS.md."""
    from pinfold.init import propose

    additions, notes = propose()
    files = [
        {"path": addition.name, "new": not addition.path.exists(), "diff": addition.diff()}
        for addition in additions
    ]
    for text in [*(file["diff"] for file in files), *notes]:
        click.echo(f"{text}\n")
    if additions and not write and sys.stdin.isatty() and sys.stdout.isatty() and not wants_json():
        write = click.confirm("Add these?")
    if not additions:
        click.echo("Nothing to add.")
    elif write:
        for addition in additions:
            addition.apply()
        click.echo(
            f"Wrote {', '.join(addition.name for addition in additions)}. Next: `pinfold gate`."
        )
    else:
        click.echo("Nothing was written. `pinfold init --write` adds these.")
    return {"files": files, "notes": notes, "written": bool(write and additions)}
