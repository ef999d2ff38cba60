"""Read CSV and TSV. No row may go missing in silence, whatever its quotes."""

import csv
import re
from collections.abc import Sequence

from pinfold.core.errors import BadInput
from pinfold.evals.columns import Columns
from pinfold.evals.tables import HEADER_SEARCH, Header, Rows, find_header, no_header

CELL_LIMIT = 32 * 2**20  # characters; the csv module takes four bytes for each
_SEPARATORS = ",;\t|"


def read_delimited(text: str, file: str, columns: Columns) -> Rows:
    if not text.strip():
        return
    csv.field_size_limit(max(csv.field_size_limit(), CELL_LIMIT))
    lines = re.findall(r".+\n?|\n", text)
    start, separator = _locate_header(lines[:HEADER_SEARCH], file, columns)
    lines = lines[start:]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = start
    try:
        titles = next(reader)
        number += 1
        header = Header(titles, f"{file}, row {number}")
        first_line = reader.line_num
        for cells in reader:
            number += 1
            place = f"{file}, row {number}"
            own_lines = lines[first_line : reader.line_num]
            first_line = reader.line_num
            if len(own_lines) > 1 and _swallows_rows(cells, own_lines, lines[0], separator):
                raise BadInput(
                    f"{place}: a quote opens here and swallows the next {len(own_lines) - 1} "
                    'row(s). Write a cell that holds a quote as "a ""quoted"" word". '
                    "If these lines are one cell, save the file as .xlsx or JSON Lines."
                )
            if "".join(cells).strip():
                yield place, header.row(cells, place)
    except csv.Error as error:
        raise BadInput(f"{file}, row {number + 1}: {error}. Check its quotes.") from None


def _locate_header(lines: Sequence[str], file: str, columns: Columns) -> tuple[int, str]:
    """The header's line, and the separator that gives it the most columns."""
    usual = "\t" if file.lower().endswith(".tsv") else ","
    found = []
    for separator in dict.fromkeys(usual + _SEPARATORS):
        rows = [
            next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            for line in lines
        ]
        index = find_header(rows, columns)
        if index is not None:
            found.append((len(rows[index]), index, separator))
    if not found:
        raise no_header(file)
    _, index, separator = max(found, key=lambda candidate: candidate[0])
    return index, separator


def _swallows_rows(
    cells: Sequence[str], lines: Sequence[str], header_line: str, separator: str
) -> bool:
    """Whether a cell of several lines is more likely rows between two stray quotes."""
    long_cells = "\n".join(cell for cell in cells if "\n" in cell)
    if separator == "\t":
        return "\t" in long_cells
    # In prose a space follows a comma. Between cells it does only if the header has one too.
    spaced = f"{separator} " in header_line
    if not (spaced or re.search(rf"{re.escape(separator)}\S", long_cells)):
        return False
    needed = header_line.rstrip().rstrip(separator).count(separator)
    return needed > 0 and all(line.count(separator) >= needed for line in lines if line.strip())
