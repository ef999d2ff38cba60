"""Read a sheet of an .xlsx workbook."""

import datetime
import warnings
import zipfile
from pathlib import Path
from typing import Any

from pinfold.core.errors import BadInput, missing_extra, suggest
from pinfold.evals.columns import Columns
from pinfold.evals.labels import label
from pinfold.evals.tables import HEADER_SEARCH, Header, Rows, find_header, no_header


def read_workbook(path: Path, columns: Columns, *, limit: int) -> Rows:
    values = _open(path, limit, computed=True)
    name = _choose_sheet(values, path, columns.sheet)
    formulas = _open(path, limit, computed=False)[name]
    file = f"{path}, sheet {name}"
    table = [
        [_text(cell, formulas.cell(cell.row, cell.column), file) for cell in row]
        for row in values[name].iter_rows()
    ]
    start = find_header(table[:HEADER_SEARCH], columns)
    if start is None:
        raise no_header(file)
    header = Header(table[start], f"{file}, row {start + 1}")
    for number, cells in enumerate(table[start + 1 :], start + 2):
        if "".join(cells).strip():
            place = f"{file}, row {number}"
            yield place, header.row(cells, place)


def _open(path: Path, limit: int, *, computed: bool) -> Any:
    try:
        import openpyxl  # type: ignore[import-untyped,unused-ignore]
    except ImportError:
        raise missing_extra(f"Reading {path}", "openpyxl", "xlsx") from None
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size <= limit:
            with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
                return openpyxl.load_workbook(path, data_only=computed)
    except Exception as error:  # a damaged workbook raises errors of many kinds
        raise BadInput(f"{path} cannot be read as an .xlsx workbook: {error}") from None
    raise BadInput(f"{path}, unpacked, is larger than the limit of {limit:,} bytes.")


def _choose_sheet(workbook: Any, path: Path, wanted: str | None) -> str:
    filled: list[str] = [
        sheet.title
        for sheet in workbook.worksheets
        if any(value is not None for row in sheet.values for value in row)
    ]
    if wanted is not None:
        if wanted not in filled:
            raise BadInput(f"{path} has no filled sheet `{wanted}`. {suggest(wanted, filled)}")
        return wanted
    if not filled:
        raise BadInput(f"No cases in {path}. An empty eval proves nothing.")
    if len(filled) > 1:
        raise BadInput(
            f"{path} has the sheets {', '.join(filled)}. "
            f'Choose, as in load_cases(..., sheet="{filled[0]}").'
        )
    return filled[0]


def _text(cell: Any, formula: Any, file: str) -> str:
    value = cell.value
    if cell.data_type == "e":
        raise BadInput(f"{file}, cell {cell.coordinate} holds the error {value}.")
    if value is None:
        # A formula whose result is empty text has no value either, but has the type of text.
        if formula.data_type == "f" and cell.data_type == "n":
            raise BadInput(
                f"{file}, cell {cell.coordinate} holds a formula that was never computed. "
                "Open the workbook in a spreadsheet program, and save it."
            )
        return ""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()  # a workbook keeps a date as its midnight
    if isinstance(value, str | datetime.timedelta):
        return str(value)
    if type(value) is int and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))  # a code that is shown as 007
    return label(value)
