"""Say how a golden differs."""

import os
from itertools import pairwise

from pinfold.core.diffs import diff

_SHOWN_LINES = 200
_SHOWN_WIDTH = 400


def changes(stored: bytes | None, text: str) -> str:
    """The whole diff: `-` is the golden and `+` is what the test gave."""
    if stored is None:
        return "+" + text[:-1].replace("\n", "\n+")
    try:
        return diff(stored.decode()[:-1], text[:-1], names=("golden", "actual"))
    except UnicodeDecodeError as error:
        return f"The file is not UTF-8 (byte {error.start}). Save it as UTF-8."


def describe(path: str, stored: bytes | None, text: str) -> str:
    """The diff, cut to what a failure report can hold."""
    lines = changes(stored, text).split("\n", _SHOWN_LINES)
    rest = lines.pop().count("\n") + 1 if len(lines) > _SHOWN_LINES else 0
    verdict = "is missing. It would hold:" if stored is None else "differs:"
    more = [f"... and {rest:,} more lines, which `pinfold review` shows."] if rest else []
    return "\n".join([f"{path} {verdict}", *_narrowed(lines), *more])


def conflict(path: str, first: str, second: str) -> str:
    who = f"{first} gives" if first == second else f"{first} and {second} give"
    return (
        f"Conflict: {who} different content to one golden, {path}. Give each content a name of "
        "its own; in a parametrised test, golden.test_name is one."
    )


def _narrowed(lines: list[str]) -> list[str]:
    """Cut very long lines down to the place where they part from the line that they replace."""
    starts = dict.fromkeys(range(len(lines)), 1)
    for at, (old, new) in enumerate(pairwise(lines)):
        if old[:1] + new[:1] == "-+" and max(len(old), len(new)) > _SHOWN_WIDTH:
            shared = len(os.path.commonprefix([old[1:], new[1:]]))  # noqa: RUF071
            starts[at] = starts[at + 1] = max(1, shared - _SHOWN_WIDTH // 4)
    return [
        line[:1]
        + "..." * (start > 1)
        + line[start : start + _SHOWN_WIDTH]
        + "..." * (len(line) > start + _SHOWN_WIDTH)
        for line, start in zip(lines, starts.values(), strict=True)
    ]
