"""Read a case file of any format into rows, each with its place in the file."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pinfold.core import plain_json
from pinfold.core.errors import BadInput
from pinfold.core.files import read_text
from pinfold.core.settings import parse_toml
from pinfold.evals.columns import Columns
from pinfold.evals.delimited import read_delimited
from pinfold.evals.tables import Rows

SIZE_LIMIT = 256 * 2**20


def read_rows(path: Path, columns: Columns) -> Rows:
    suffix = path.suffix.lower()
    try:
        if suffix == ".xlsx":
            from pinfold.evals.workbooks import read_workbook

            yield from read_workbook(path, columns, limit=SIZE_LIMIT)
        elif suffix in _DOCUMENTS:
            yield from _DOCUMENTS[suffix](read_text(path, limit=SIZE_LIMIT), str(path))
        else:
            yield from read_delimited(read_text(path, limit=SIZE_LIMIT), str(path), columns)
    except RecursionError:
        raise BadInput(f"{path} is nested too deeply.") from None
    except (ValueError, csv.Error) as error:
        raise BadInput(f"{path}: {error}") from None


def _listed(document: Any, file: str) -> Rows:
    """One case, a list of them, or a table whose `cases` is that list."""
    if isinstance(document, dict) and "id" not in document:
        document = next((document[key] for key in ("cases", "case") if key in document), document)
    for number, row in enumerate(document if isinstance(document, list) else [document], 1):
        yield f"{file}, row {number}", row


def _json(text: str, file: str) -> Rows:
    return _listed(plain_json.decode(text) if text.strip() else [], file)


def _json_lines(text: str, file: str) -> Rows:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                yield f"{file}, row {number}", plain_json.decode(line)
            except ValueError as error:
                problem = str(error).replace("line 1 column", "column")
                raise BadInput(f"{file}, row {number}: {problem}") from None


def _toml(text: str, file: str) -> Rows:
    return _listed(parse_toml(text, file) or [], file)


def _yaml(text: str, file: str) -> Rows:
    from pinfold.core.plain_yaml import load_documents

    documents = load_documents(text, file, limit=SIZE_LIMIT)
    return _listed([row for document in documents for _, row in _listed(document, file)], file)


_DOCUMENTS: dict[str, Callable[[str, str], Rows]] = {
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".yaml": _yaml,
    ".yml": _yaml,
    ".toml": _toml,
}
SUFFIXES = (*_DOCUMENTS, ".csv", ".tsv", ".xlsx")
