import argparse
import sys

import click
import pytest

from pinfold.harness.helptext import subcommands

LAYOUTS = {
    "cobra": """A tool that runs commands:

Usage:
  tool [command]

Available Commands:
  add         Add one
  help        Help about any command

Management Commands:
  list-all*   List them

Flags:
  -h, --help   help for tool

Use "tool [command] --help" for more information about a command.
""",
    "clap": """Usage: tool <COMMAND>

\x1b[1mCommands:\x1b[0m
  add, a    Add one, with a text so long that it
            wraps around
  list-all  List them
  help      Print this message

Options:
  -h, --help  Print help
""",
    "commander": """Usage: tool [options] [command]

Commands:
  add|a [options] <text>  Add one
  list-all
  help [command]          display help for command
""",
    "yargs": """tool <command>

Commands:
  tool add <text>  Add one
  tool list-all    List them
""",
    "typer": """ Usage: tool [OPTIONS] COMMAND [ARGS]...

╭─ Options ────────────────────╮
│ --help   Show this message.  │
╰──────────────────────────────╯
╭─ Commands ───────────────────╮
│ add      Add one, which      │
│          wraps               │
╰──────────────────────────────╯
╭─ Reading ────────────────────╮
│ list-all List them           │
╰──────────────────────────────╯
""",
    "upper case": "USAGE\n  tool <command>\n\nCORE COMMANDS\n  add:  Add\n  list-all:  List\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    assert subcommands(LAYOUTS[layout]) == ["add", "list-all"]


@pytest.mark.parametrize(
    "options",
    [{}, {"metavar": "COMMAND"}, {"title": "actions"}, {"title": "commands", "metavar": ""}],
)
def test_argparse(options):
    parser = argparse.ArgumentParser("tool", description="Runs these commands")
    parser.add_argument("--format", choices=["a", "b"], help="wraps " * 30)
    parser.add_argument("file", help="wraps " * 30)
    commands = parser.add_subparsers(**options)
    commands.add_parser("add", help="wraps " * 30)
    commands.add_parser("list-all", help="List them")
    assert subcommands(parser.format_help()) == ["add", "list-all"]


def test_click():
    group = click.Group("tool", [click.Command("add", help="Add"), click.Command("list-all")])
    assert subcommands(group.get_help(click.Context(group))) == ["add", "list-all"]


PROGRAM = """
case "$*" in
  --help) printf 'Commands:\n  task  Tasks\n  doctor  Check\n';;
  "task --help") printf 'Commands:\n  add  Add\n  show  Show\n';;
  "task show --help") eval "$SHOW";;
  *) printf 'positional arguments:\n  {on,off}\n%s' "$1";;
esac
"""


def test_smoke_walks_every_level(cli_harness):
    cli = cli_harness(["sh", "-c", PROGRAM, "tool"], env={"SHOW": "echo usage"})
    assert {"", "task", "doctor", "task add", "task show"} <= set(cli.smoke())
    for show in ("exit 1", "true", "echo 'Traceback (most recent call last):' >&2"):
        cli.env["SHOW"] = show
        with pytest.raises(AssertionError, match=r"Help is broken for `task show`\."):
            cli.smoke()
    assert "task show" not in cli.smoke(skip=["task show"])


def test_smoke_that_finds_nothing_to_walk_fails(cli_harness):
    with pytest.raises(AssertionError, match="Found no subcommands"):
        cli_harness([sys.executable, "-S", "-c", "print('usage: x')"]).smoke()
