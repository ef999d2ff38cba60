"""`pinfold why`."""

import click

_MOST = 30


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("subject", required=False, metavar="[TEST|PATH|PATH::FUNCTION]")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[PYTEST ARGUMENTS]")
def command(subject: str | None, arguments: tuple[str, ...]) -> object:
    """Say why a test runs, or which tests depend on a file or function.

    With no subject, list the tests that always run or that any change reaches, with the cause.
    """
    from pinfold.core.durations import format_duration
    from pinfold.gate import explain

    found = explain(subject, list(arguments))
    for test in found.tests[:_MOST]:
        if found.kind == "test":
            click.echo(f"{test.id} {'runs' if test.runs else 'is left out'}: {test.why}")
        else:
            click.echo(f"{test.seconds:8.3f}s  {test.id}  ({test.why})")
    if len(found.tests) > _MOST:
        click.echo(f"... and {len(found.tests) - _MOST:,} more; --json lists them all.")
    if found.kind != "test":
        which = f"that depend on {subject}" if subject else "that the gate cannot bound"
        click.echo(
            f"Tests {which}: {len(found.tests):,}, costing {format_duration(found.seconds)}."
        )
    return found
