"""Lay a report out for a terminal or as Markdown. Whatever it quotes stays text."""

import re
from collections.abc import Sequence

Rows = Sequence[Sequence[str]]

_MARKUP = r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|@"
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def printable(text: str) -> str:
    """One line, without what would steer a terminal or reorder the letters."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def some(lines: Sequence[str], most: int = 20) -> list[str]:
    """The first `most`, and a line that counts the rest."""
    more = len(lines) - most
    return [*lines[:most], f"and {more:,} more"] if more > 0 else list(lines)


def listed(names: Sequence[str], most: int) -> str:
    """`some`, on one line."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def columns(rows: Rows) -> str:
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(_padded, row, widths)).rstrip() for row in rows)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - _width(text))


def _width(text: str) -> int:
    if text.isascii():  # spares most runs the import
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def markdown_table(head: Sequence[str], rows: Rows) -> str:
    """The cells are Markdown already."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


def markdown_text(text: str) -> str:
    return re.sub(_MARKUP, r"\\\g<0>", printable(text)).translate(_ENTITIES)


def markdown_code(text: str) -> str:
    text = printable(text).replace("|", r"\|")
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"`{text}`" if fence == "`" else f"{fence} {text} {fence}"
