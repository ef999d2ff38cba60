"""The `pinfold` command.

Each public module here is one command and names it `command`. A command prints for people, and
returns its data or raises a PinfoldError; `_envelope` turns either into `--json` and an exit code.
"""

import sys

__all__ = ["main"]


def main() -> None:
    if sys.argv[1:] == ["--version"]:  # spares the import of click
        from pinfold import __version__

        print(f"pinfold, version {__version__}")
        return
    if sys.argv[1:2] == ["gate"] or sys.argv[1:3] == ["--json", "gate"]:
        from pinfold.gate import hand_over

        hand_over("pinfold.cli._commands:run")  # before anything is imported
    from pinfold.cli._commands import run

    sys.exit(run())
