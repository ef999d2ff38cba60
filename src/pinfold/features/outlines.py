"""Find what would make an outline run as literal text, or not at all."""

import re
from collections.abc import Iterator
from typing import Any

from pinfold.core.errors import suggest

Problem = tuple[int, str]  # a line, and what is wrong there

# Not `a < b > c`, `</p>`, `<br />`, `<a href="x">`, `<ann@example.com>` or `<https://...>`.
_PLACEHOLDER = re.compile(r"""<([^\s<>/!?="'@][^<>\n="'@/]{0,200})(?<!\s)>""")
_UNCLOSED_HTML = {"br", "hr"}


def lacks_rows(outline: Any) -> bool:
    """Gherkin makes no scenario of such an outline, so its steps would vanish."""
    tables = outline.get("examples")
    return bool(tables and outline["steps"]) and not any(table["tableBody"] for table in tables)


def without_examples(outline: Any) -> Problem:
    message = f"`{outline['name']}` has no example rows to run. Add an Examples table with rows."
    return outline["location"]["line"], message


def unfilled(steps: list[Any], background: list[Any], table: Any) -> Iterator[Problem]:
    """The placeholders that the rows of `table` would leave as they are."""
    columns = [cell["value"] for cell in table["tableHeader"]["cells"]]
    for column in sorted({column for column in columns if columns.count(column) > 1}):
        line = table["tableHeader"]["location"]["line"]
        yield line, f"Two columns are called `{column}`, and the second would be ignored."
    for step in steps:
        for line, text in _texts(step):
            for found in _PLACEHOLDER.finditer(text):
                name = found[1]
                is_markup = name in _UNCLOSED_HTML or f"</{name}>" in text
                if name not in columns and not is_markup:
                    yield (
                        line + text.count("\n", 0, found.start()),
                        f"`<{name}>` is no column of the examples. {suggest(name, columns)} "
                        "To mean these very characters, put them in a cell.",
                    )
    yield from _in_background(background, columns)


def _in_background(background: list[Any], columns: list[str]) -> Iterator[Problem]:
    for step in background:
        for line, text in _texts(step):
            for column in columns:
                if f"<{column}>" in text and f"</{column}>" not in text:
                    yield line, f"`<{column}>` is never filled in a background. Move the step."


def _texts(step: Any) -> Iterator[tuple[int, str]]:
    """Each text in which placeholders are filled, with its first line."""
    yield step["location"]["line"], step["text"]
    for row in step.get("dataTable", {}).get("rows", ()):
        for cell in row["cells"]:
            yield row["location"]["line"], cell["value"].replace("\n", " ")
    if docstring := step.get("docString"):
        yield docstring["location"]["line"], docstring.get("mediaType", "")
        yield docstring["location"]["line"] + 1, docstring["content"]
