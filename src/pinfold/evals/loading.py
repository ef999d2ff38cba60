"""`load_cases`: from files and folders to checked cases."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pinfold.core.errors import BadInput
from pinfold.core.settings import StrPath
from pinfold.evals.cases import NO_CATEGORY, Case, check_cases, digest_of
from pinfold.evals.columns import Columns, Layout
from pinfold.evals.formats import SUFFIXES, read_rows
from pinfold.evals.labels import label
from pinfold.evals.tables import BLANK, NOT_SCORED

_UNREADABLE = (".xls", ".xlsm", ".ods", ".numbers", ".jsonc", ".json5")


def load_cases(
    *paths: StrPath,
    input: str | Sequence[str] | None = None,
    expected: str | Mapping[str, str] | None = None,
    id: str | None = None,
    category: str | None = None,
    sheet: str | None = None,
) -> list[Case]:
    """The cases in these files, and in the case files under these folders.

    The keywords name a file's own columns. Several `input` columns make a dict. `expected` is the
    column of the right answer, or a column of labels for each stage.
    """
    columns = Columns(id, category, input, expected, sheet)
    builder = _Builder(columns)
    cases = [
        builder.build(row, place)
        for path in paths
        for file in _files(Path(path))
        for place, row in read_rows(file, columns)
    ]
    if not cases:
        raise BadInput(f"No cases in {', '.join(map(str, paths))}. An empty eval proves nothing.")
    check_cases(cases)
    return cases


def _files(path: Path) -> list[Path]:
    kinds = ", ".join(SUFFIXES)
    if not path.exists():
        raise BadInput(f"{path} does not exist (in {Path.cwd()}).")
    if not path.is_dir():
        if path.suffix.lower() not in SUFFIXES:
            raise BadInput(f"{path} is not a case file. Its name must end in one of {kinds}.")
        return [path]
    found = [
        file
        for file in sorted(path.rglob("*"))
        if not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
    ]
    for file in found:
        if file.suffix.lower() in _UNREADABLE:
            raise BadInput(f"Cases in {file} would be left out. Save it as one of {kinds}.")
    return [file for file in found if file.suffix.lower() in SUFFIXES and file.is_file()]


class _Builder:
    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._layouts: dict[tuple[str, ...], Layout] = {}  # most rows have the same keys
        self._made_ids: Counter[str] = Counter()

    def build(self, row: object, place: str) -> Case:
        if not isinstance(row, dict):
            raise BadInput(f"{place}: a case is an object, with keys such as input and expected.")
        layout = self._layouts.get(tuple(row))
        if layout is None:
            row = {str(key): value for key, value in row.items()}  # YAML's keys may be numbers
            layout = self._layouts[tuple(row)] = self._columns.lay_out(list(row), place)

        given = _input(row, layout)
        case_id = _name(row[layout.id], "id", place) if layout.id else self._make_id(given, place)
        category = NO_CATEGORY
        if layout.category and row[layout.category] not in (BLANK, None, ""):
            category = _name(row[layout.category], "category", place)
        expected, reference = _expected(row, layout)
        return Case(
            case_id,
            category,
            given,
            expected,
            _other_labels(row, "acceptable", place),
            _other_labels(row, "critical", place),
            {key: row[key] for key in layout.metadata if row[key] is not BLANK},
            place,
            reference=reference,
        )

    def _make_id(self, given: object, place: str) -> str:
        """From the input, not the row's number: sorting a sheet must not upset its baseline."""
        if given is None:
            raise BadInput(f"{place}: the case has neither an input nor an id.")
        made = digest_of(given)[:10]
        self._made_ids[made] += 1
        count = self._made_ids[made]
        return made if count == 1 else f"{made}-{count}"


def _name(value: object, part: str, place: str) -> str:
    if type(value) not in (str, int) or not str(value).strip():
        raise BadInput(f"{place}: the case needs its `{part}`, as one piece of text.")
    return label(str(value))  # so that two spellings of é make one category


def _input(row: dict[str, Any], layout: Layout) -> Any:
    if layout.input is None:
        return None
    if isinstance(layout.input, str):
        return None if row[layout.input] is BLANK else row[layout.input]
    return {part: "" if row[key] is BLANK else row[key] for part, key in layout.input.items()}


def _expected(row: dict[str, Any], layout: Layout) -> tuple[dict[str, Any], Any]:
    """The labels by stage, and the reference answer."""
    if layout.expected is None:
        return {}, None
    if not isinstance(layout.expected, str):
        cells = {stage: row[key] for stage, key in layout.expected.items()}
        scored = {stage: cell for stage, cell in cells.items() if cell != NOT_SCORED}
        return {stage: None if cell is BLANK else cell for stage, cell in scored.items()}, None
    value = row[layout.expected]
    if layout.expected == "expected" and isinstance(value, dict):
        return value, None
    return {}, None if value is BLANK else value


def _other_labels(row: dict[str, Any], key: str, place: str) -> dict[str, list[Any]]:
    by_stage = row.get(key)
    if by_stage is None or by_stage is BLANK:
        return {}
    if not isinstance(by_stage, dict):
        raise BadInput(f'{place}: `{key}` must name its stages, as in {{"verdict": ...}}.')
    return {
        stage: labels if isinstance(labels, list) else [labels]
        for stage, labels in by_stage.items()
        if labels is not None
    }
