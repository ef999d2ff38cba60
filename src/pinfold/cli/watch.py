"""`pinfold watch`."""

import click


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[GATE ARGUMENTS]")
def command(arguments: tuple[str, ...]) -> None:
    """Run the gate on each save."""
    from pinfold.gate import watch_tree

    watch_tree(list(arguments))
