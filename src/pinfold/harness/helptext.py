"""Find the subcommands that a help text lists.

Knows the layouts of argparse, click, typer, cobra, clap, commander and yargs.
"""

import re
from collections.abc import Iterator

_STYLE = re.compile(r"\x1b\[[0-9;]*m")
_PANEL = re.compile(r"[╭┌+][─-]+ (.+?) [─-]+")
_NAME = re.compile(r"(\w[\w.:-]*?):?(?:[\s,|*]|$)")
_CHOICES = re.compile(r"\{([^{}\s]+)\}")


def subcommands(help_text: str) -> list[str]:
    names: list[str] = []
    for heading, rows in _sections(_STYLE.sub("", help_text)):
        if rows and "example" not in heading and not heading.startswith("usage"):
            names += _commands_in(heading, rows, help_text)
    return [name for name in dict.fromkeys(names) if name != "help"]  # `help --help` often fails


def _commands_in(heading: str, rows: list[str], help_text: str) -> list[str]:
    margin = min(map(_indent, rows))
    entries = _at_indent(rows, margin)
    # argparse: `{add,list}` or a metavar, with the commands that have help indented below.
    nested = _at_indent(rows, margin + 2)
    choices = [found[1] for row in entries if (found := _CHOICES.match(row))]
    lists_commands = "command" in heading and "option" not in heading
    if choices or (nested and (lists_commands or heading.startswith("positional"))):
        return [name for group in choices for name in group.split(",")] + _first_words(nested)
    if lists_commands:
        return _first_words(_without_shared_words(entries, help_text))
    return []


def _at_indent(rows: list[str], indent: int) -> list[str]:
    return [row.strip() for row in rows if _indent(row) == indent]


def _sections(text: str) -> Iterator[tuple[str, list[str]]]:
    heading = ""
    rows: list[str] = []
    for line in text.splitlines():
        if panel := _PANEL.match(line):
            yield heading, rows
            title = panel[1].lower()  # typer lets a panel of commands have any title
            heading = title if re.search("option|argument", title) else "commands"
            rows = []
        elif line.startswith(("│", "|", " ", "\t")):
            if (row := line.strip("│|").expandtabs().rstrip()).strip():
                rows.append(row)
        elif line.strip():
            yield heading, rows
            is_heading = line.rstrip().endswith(":") or line.isupper() or len(line.split()) < 4
            heading = line.lower() if is_heading else ""
            rows = []
    yield heading, rows


def _without_shared_words(entries: list[str], help_text: str) -> list[str]:
    """yargs begins its help, and each entry, with the path of the command."""
    first = help_text.strip().split("\n")[0].removeprefix("Usage: ")
    path = re.split(r"[<\[]", first)[0].strip() + " "
    if all(entry.startswith(path) for entry in entries):
        return [entry.removeprefix(path) for entry in entries]
    return entries


def _first_words(rows: list[str]) -> list[str]:
    return [name[1] for row in rows if (name := _NAME.match(row))]


def _indent(row: str) -> int:
    return len(row) - len(row.lstrip())
