"""`pinfold review`: accept or reject the goldens that test runs found changed."""

import click

from pinfold.cli._envelope import wants_json


@click.command()
@click.argument("paths", nargs=-1, type=click.Path())
@click.option("--accept", is_flag=True, help="Accept every changed or new golden, without asking.")
@click.option("--reject", is_flag=True, help="Forget every pending diff, without asking.")
@click.option("--delete-unused", is_flag=True, help="Delete the goldens that no test uses.")
def command(paths: tuple[str, ...], accept: bool, reject: bool, delete_unused: bool) -> object:
    """Walk through the pending golden diffs: accept, reject or skip each.

    PATHS narrows the review to those goldens or folders. With --json, nothing is asked.
    """
    from pinfold.golden.review import review

    if accept and reject:
        raise click.UsageError("Give --accept or --reject, not both.")
    answers = {}
    if accept or reject:
        answers["new"] = answers["changed"] = "accept" if accept else "reject"
    if delete_unused or reject:
        answers["unused"] = "delete" if delete_unused else "keep"
    return review(paths, answers, ask=not answers and not wants_json())
