"""The group of all commands."""

import gc
import os
import sys
from importlib import import_module

import click

from pinfold import __version__
from pinfold.cli._envelope import JSON_OPTION, answer


class _Commands(click.Group):
    """Imports a command only when it is called."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """As click does, but a long summary is wrapped and not cut short."""
        rows = []
        for name in self.list_commands(ctx):
            summary = self.get_command(ctx, name).get_short_help_str(limit=200)
            rows.append((name, summary))
        with formatter.section("Commands"):
            formatter.write_dl(rows)

    def list_commands(self, ctx: click.Context) -> list[str]:
        files = os.listdir(os.path.dirname(__file__))
        return sorted(name[:-3] for name in files if name.endswith(".py") and name[0] != "_")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in (known := self.list_commands(ctx)):
            from pinfold.core.errors import suggest

            ctx.fail(f"No such command `{cmd_name}`. {suggest(cmd_name, known)}")
        command: click.Command = import_module(f"pinfold.cli.{cmd_name}").command
        for target in (command, *getattr(command, "commands", {}).values()):
            if JSON_OPTION not in target.params:
                target.params.append(JSON_OPTION)
        return command


@click.group(cls=_Commands, params=[JSON_OPTION])
@click.version_option(__version__, prog_name="pinfold")
def pinfold() -> None:
    """The full suite's verdict at the cost of the tests that a change can reach."""


def run() -> int:
    gc.freeze()  # what has been imported stays, so no collection need walk it
    code = answer(pinfold, sys.argv[1:])
    gc.freeze()
    return code
