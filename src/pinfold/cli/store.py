"""`pinfold store`."""

import click


@click.group()
def command() -> None:
    """Export, import or prune the gate's records."""


@command.command("export")
@click.argument("file")
def _export(file: str) -> object:
    """Write this work tree's newest records to FILE."""
    from pinfold.gate import export_store

    moved = export_store(file)
    click.echo(f"Exported {moved.tests:,} passes to {file} ({moved.bytes / 1e6:.1f} MB).")
    return moved


@command.command("import")
@click.argument("files", nargs=-1, required=True)
def _import(files: tuple[str, ...]) -> object:
    """Add the records in FILES, merging those of one environment."""
    from pinfold.gate import import_store

    moved = import_store(list(files))
    click.echo(f"Imported {moved.tests:,} passes.")
    if moved.differences:
        click.echo("A record counts only where its environment matches. This one differs in:")
        click.echo("\n".join(f"  {difference}" for difference in moved.differences))
    return moved


@command.command("prune")
@click.option(
    "--keep",
    type=click.IntRange(0),
    default=4,
    show_default=True,
    help="Keep this many of the newest records, and the newest of this many branches.",
)
def _prune(keep: int) -> object:
    """Drop older records."""
    from pinfold.gate import prune_store

    moved = prune_store(keep)
    click.echo(f"Records left: {moved.states}, in {moved.bytes / 1e6:.1f} MB.")
    return moved
