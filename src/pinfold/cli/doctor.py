"""`pinfold doctor`."""

import click


@click.command()
def command() -> object:
    """Check Python, pytest, git, PostgreSQL, the store and the settings."""
    from pinfold.cli._checkups import examine
    from pinfold.core.errors import BadInput, Missing

    findings = examine()
    for finding in findings:
        click.echo(f"{finding.status:<4}  {finding.name:<10}  {finding.detail}")
        if finding.remedy:
            click.echo(f"{'':<18}{finding.remedy}")
    data = {"checks": [finding._asdict() for finding in findings]}
    if failed := list(
        dict.fromkeys(finding.name for finding in findings if finding.status == "fail")
    ):
        error = BadInput if "settings" in failed else Missing
        raise error(f"Needs mending: {', '.join(failed)}.", data=data)
    return data
