"""From a table's header and cells to rows like those of a JSON file."""

import enum
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pinfold.core import plain_json
from pinfold.core.errors import BadInput
from pinfold.evals.columns import FIELDS, Columns

Rows = Iterator[tuple[str, object]]  # each with its place in the file
NOT_SCORED = "-"
HEADER_SEARCH = 50  # rows
_NESTED = ("input", "expected", "acceptable", "critical")


class Cell(enum.Enum):
    BLANK = enum.auto()


BLANK = Cell.BLANK


class Column(NamedTuple):
    """`expected.verdict` is the part `verdict` of the field `expected`."""

    field: str
    part: str


def find_header(rows: Sequence[Sequence[str]], columns: Columns) -> int | None:
    """The index of the first row that names a known column, below any lines of title."""
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    marked = [index for index, row in enumerate(rows) if columns.mark_a_header(row)]
    # A title may itself read "Question", so a row with several cells comes first.
    for index in sorted(marked, key=lambda index: widths[index] == 1):
        has_id = any(cell.strip().lower() == "id" for cell in rows[index])
        # Below a row as wide as itself, it is a case that happens to hold such a word.
        if has_id or all(width < widths[index] for width in widths[:index]):
            return index
    return None


def no_header(file: str) -> BadInput:
    return BadInput(
        f"{file} has no header row with a column such as `id`, `input` or `question`. "
        'Name your own, as in load_cases(..., input="message", expected="intent").'
    )


class Header:
    def __init__(self, cells: Sequence[str], place: str) -> None:
        titles = [cell.strip() for cell in cells]
        while titles and not titles[-1]:  # spreadsheets save empty columns
            titles.pop()
        self._columns = [_column(title) for title in titles]
        counts = Counter(self._columns)
        for title, column in zip(titles, self._columns, strict=True):
            also_whole = column.part and Column(column.field, "") in counts
            if title and (counts[column] > 1 or also_whole):
                raise BadInput(f"{place}: the column `{title}` repeats another.")

    @property
    def width(self) -> int:
        return len(self._columns)

    def row(self, cells: Sequence[str], place: str) -> dict[str, Any]:
        if "".join(cells[self.width :]).strip():
            raise BadInput(
                f"{place} has more cells than the header. Quote text that has a separator."
            )
        if len(cells) < self.width:
            raise BadInput(
                f"{place} has {len(cells)} of the header's {self.width} cells. "
                "Write a separator for each empty cell, and check the row's quotes."
            )
        row: dict[str, Any] = {}
        for column, cell in zip(self._columns, cells, strict=False):
            _put(row, column, cell.strip(), place)
        return row


def _column(title: str) -> Column:
    # A header all in capitals is styling. Otherwise a stage's letter case is the user's.
    name = title.lower() if title.isupper() else title
    field, _, part = name.partition(".")
    field = field.strip().lower()
    if field in _NESTED or (field in FIELDS and not part):
        return Column(field, part.strip())
    return Column(name, "")


def _put(row: dict[str, Any], column: Column, cell: str, place: str) -> None:
    field, part = column
    if not part:
        row[field] = _whole_value(field, cell, place)
        return
    parts = row.setdefault(field, {})
    if field == "input":
        parts[part] = cell
    elif cell == NOT_SCORED:
        pass
    elif field == "expected":
        parts[part] = _cell_label(cell)
    elif cell:
        parts[part] = [_cell_label(text.strip()) for text in cell.split("|") if text.strip()]


def _whole_value(field: str, cell: str, place: str) -> object:
    if field in _NESTED and re.match(r'\{\s*["}]', cell):
        try:
            return plain_json.decode(cell)
        except ValueError as error:
            raise BadInput(f"{place}: `{field}` is not valid JSON: {error}") from None
    return cell or BLANK


def _cell_label(cell: str) -> str:
    return cell.lower() if cell in ("TRUE", "FALSE") else cell  # as spreadsheets save them
