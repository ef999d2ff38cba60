"""`pinfold serve`."""

from typing import Any

import click


@click.command("serve")
@click.argument("script")
@click.argument("command", nargs=-1)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any free port.")
@click.option(
    "--mode",
    type=click.Choice(["replay", "record", "live"]),
    default="replay",
    help="Replay cassettes (default), record them from the provider, or go live to it.",
)
@click.option(
    "--max-calls",
    type=click.IntRange(0),
    default=100,
    help="The most calls that record or live may send to providers (default 100).",
)
def command(script: str, command: tuple[str, ...], port: int, mode: Any, max_calls: int) -> object:
    """Serve a scripted model on loopback, from a YAML or JSON SCRIPT.

    Prints its URL and serves until interrupted. With `-- COMMAND`, runs that with every SDK
    pointed at the server instead. Fails if a call was unexpected or an expectation was not used.
    """
    import gc

    gc.disable()  # imports make no garbage, and looking for it is a tenth of the start
    from pinfold.model.serving import serve

    gc.freeze()
    gc.enable()
    return serve(script, command, port, mode, max_calls)
