"""The group of all commands."""

import gc
import os
import sys
from importlib import import_module

import click

from pinfold.cli._envelope import JSON_OPTION, answer
from pinfold.cli._help import HELP, VERSION


class _Commands(click.Group):
    """Imports a command only when it is called."""

    def get_help(self, ctx: click.Context) -> str:
        return HELP

    def list_commands(self, ctx: click.Context) -> list[str]:
        files = os.listdir(os.path.dirname(__file__))
        return sorted(name[:-3] for name in files if name.endswith(".py") and name[0] != "_")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in (known := self.list_commands(ctx)):
            from pinfold.core.errors import suggest

            ctx.fail(f"No such command `{cmd_name}`. {suggest(cmd_name, known)}")
        command: click.Command = import_module(f"pinfold.cli.{cmd_name}").command
        for target in (command, *getattr(command, "commands", {}).values()):
            if JSON_OPTION not in target.params:
                target.params.append(JSON_OPTION)
        return command


@click.group(cls=_Commands, params=[JSON_OPTION])
@click.version_option(VERSION, message="%(version)s")
def pinfold() -> None:
    pass


def run() -> int:
    gc.freeze()  # what has been imported stays, so no collection need walk it
    code = answer(pinfold, sys.argv[1:])
    gc.freeze()
    return code
