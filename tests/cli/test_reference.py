"""The reference pages say what the code does."""

import re
from pathlib import Path

import click

from pinfold.cli import _envelope
from pinfold.cli._commands import pinfold as _pinfold
from pinfold.core.errors import PinfoldError
from pinfold.core.settings import SECTIONS
from pinfold.gate.run.request import GateSettings
from pinfold.tiers import Tier

ROOT = Path(__file__).parents[2]
CLI = (ROOT / "docs/cli.md").read_text()


def commands(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{name} ")
        else:
            options = {word for one in command.params for word in one.opts + one.secondary_opts}
            yield prefix + name, {word for word in options if word[:2] == "--"} - {"--json"}


def test_every_command_and_option_is_listed():
    rows = re.findall(r"^\| `pinfold ([a-z ]+[a-z])(.*)", CLI, re.MULTILINE)
    listed = {name: set(re.findall(r"--[a-z][a-z-]*", rest)) for name, rest in rows}
    assert listed == dict(commands(_pinfold))


def test_the_envelope_and_exit_codes_are_listed():
    listed = set(map(int, re.findall(r"^\| (\d+) \|", CLI, re.MULTILINE)))
    assert listed == {0, *(one.exit_code for one in [PinfoldError, *PinfoldError.__subclasses__()])}
    assert _envelope.SCHEMA in CLI


def test_sections_and_the_keys_of_gate_and_tiers_are_listed():
    page = (ROOT / "docs/settings.md").read_text()
    keys = {*GateSettings.__struct_fields__, *Tier.__struct_fields__}
    assert [key for key in keys if f"| `{key}` |" not in page] == []
    assert [name for name in SECTIONS if f"tool.pinfold.{name}" not in page] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [one.name for one in ROOT.glob("docs/*.md") if f"docs/{one.name}" not in readme] == []
