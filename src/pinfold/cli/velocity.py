"""`pinfold velocity`."""

from datetime import datetime

import click

_DATE = click.DateTime(["%Y-%m-%d"])


@click.command()
@click.option("--split", type=_DATE, metavar="DATE", help="Compare before and after (2026-03-01).")
@click.option("--since", type=_DATE, metavar="DATE", help="The first day.  [default: 90 days back]")
@click.option("--repo", metavar="OWNER/NAME", help="[default: the one that gh finds here]")
@click.option("--workflow", multiple=True, metavar="NAME", help="Count only this workflow's runs.")
@click.option("--github", metavar="FILE", help="Read a saved file instead of asking gh.")
@click.option("--save", metavar="FILE", help="Save what GitHub answered, for --github.")
@click.option("--html", metavar="FILE", help="Write a self-contained page with charts.")
def command(
    split: datetime | None,
    since: datetime | None,
    repo: str | None,
    workflow: tuple[str, ...],
    github: str | None,
    save: str | None,
    html: str | None,
) -> object:
    """Report CI runs, local runs and time to merge for each merged pull request."""
    from pinfold.core.files import write_atomically
    from pinfold.tiers import measure_velocity, velocity_html, velocity_text

    report = measure_velocity(
        github=github,
        save=save,
        repository=repo,
        since=since.date() if since else None,
        split=split.date() if split else None,
        workflows=workflow,
    )
    click.echo(velocity_text(report))
    if html:
        write_atomically(html, velocity_html(report))
    return report
