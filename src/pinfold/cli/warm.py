"""`pinfold warm`."""

import click


@click.command()
@click.option("--stop", is_flag=True, help="Stop those of this work tree.")
def command(stop: bool) -> object:
    """List the warm parents that `pinfold gate --warm` has started."""
    from pinfold.core.git import Workspace
    from pinfold.gate import warm_parents

    parents = list(warm_parents(stop=Workspace().root if stop else None))
    for parent in parents:
        if parent.get("stopped"):
            state = "stopped"
        else:
            state = f"{parent['modules']} modules, {parent['runs']} runs"
        click.echo(f"{parent['project']}: pid {parent['pid']}, {state}")
    if not parents:
        click.echo("No warm parent is running.")
    return {"parents": parents}
