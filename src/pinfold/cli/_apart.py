"""Notice a pinfold installed apart from the project, whose tests would run in its Python."""

import os
import sys

import click

from pinfold.core.errors import Missing

_RUN_TESTS = ("audit", "features", "gate", "init", "mutants", "run", "watch", "why")


def refuse_if_apart(arguments: list[str]) -> None:
    """A tool's environment lacks the project's packages, so tests would fail or be skipped there.
    Any other environment may be a second one of the project's, as tox makes, and gets a warning."""
    command = next((word for word in arguments if not word.startswith("-")), None)
    if command not in _RUN_TESTS or "--help" in arguments:
        return
    own = project_environment()
    tool = made_by_tool()
    if own and tool:
        raise Missing(advice(own), code="installed_apart")
    if tool or (own and not os.path.exists(_command_in(own))):
        click.echo(f"pinfold: {advice(own)}", err=True)


def project_environment() -> str | None:
    """The active environment, or the one in the project's folder, if that is not pinfold's."""
    from pinfold.core.git import Workspace

    folders = (os.getcwd(), Workspace().root)
    inside = (os.path.join(folder, name) for folder in folders for name in (".venv", "venv"))
    places = (os.environ.get("VIRTUAL_ENV"), *inside)
    found = [
        place for place in places if place and os.path.exists(os.path.join(place, "pyvenv.cfg"))
    ]
    ours = not made_by_tool() and any(os.path.samefile(place, sys.prefix) for place in found)
    return None if ours else next((place for place in found if place != sys.prefix), None)


def advice(own: str | None) -> str:
    import shlex

    by = f", an environment made by {tool}" if (tool := made_by_tool()) else ""
    problem = f"Tests run in pinfold's Python, and this pinfold is in {sys.prefix}{by}."
    if own and os.path.exists(_command_in(own)):
        return f"{problem} Run the project's own: {_command_in(own)}"
    source = shlex.quote(_source())
    return (
        f"{problem} Install it in the project's environment{f' ({own})' if own else ''}, with "
        f"`pip install {source}` or `uv add --dev {source}`, and run that one."
    )


def made_by_tool() -> str | None:
    if os.path.exists(os.path.join(sys.prefix, "pipx_metadata.json")):
        return "pipx"
    cached = os.path.basename(os.path.dirname(sys.prefix)).startswith("archive-v")  # by uvx
    installed = os.path.exists(os.path.join(sys.prefix, "uv-receipt.toml"))
    return "`uv tool`" if cached or installed else None


def _command_in(environment: str) -> str:
    return os.path.join(environment, "Scripts\\pinfold.exe" if os.name == "nt" else "bin/pinfold")


def _source() -> str:
    """Where this copy came from. A bare name would ask PyPI, where pinfold is not published."""
    import json
    from importlib.metadata import distribution

    origin = json.loads(distribution("pinfold").read_text("direct_url.json") or "{}")
    if "url" not in origin:
        return "/path/to/pinfold"
    return f"pinfold @ {'git+' if 'vcs_info' in origin else ''}{origin['url']}"
