"""Read pytest's part of a settings file without importing pytest."""

import os
from typing import Any, NamedTuple

from pinfold.core.errors import BadInput
from pinfold.core.settings import parse_toml

SHARED = ("pyproject.toml", "tox.ini", "setup.cfg")  # with other tools


class Parts(NamedTuple):
    settings: bytes | None  # None if the file has nothing for pytest
    markers: bytes


def parts_of(path: str) -> Parts:
    """What pytest reads in the file, in a form that its layout does not alter."""
    with open(path, "rb") as file:
        content = file.read()
    try:
        sections = pytest_sections(path, content.decode())
        tables = [*sections.values(), *(part.get("ini_options", {}) for part in sections.values())]
        markers = [table.pop("markers") for table in tables if "markers" in table]
    except Exception:  # whatever is wrong with it is pytest's to report
        return Parts(content, b"")
    if not sections:
        return Parts(None if os.path.basename(path) in SHARED else content, b"")
    return Parts(repr(sections).encode(), repr(markers).encode() if markers else b"")


def pytest_sections(path: str, text: str) -> dict[str, Any]:
    """By heading: `pytest`, or `tool:pytest` as setup.cfg has it."""
    if path.endswith(".toml"):
        table = parse_toml(text, path)
        table = table.get("tool", {}) if path.endswith("pyproject.toml") else table
        return {"pytest": table["pytest"]} if "pytest" in table else {}
    import iniconfig  # pytest's own reader

    try:
        sections = iniconfig.IniConfig(path, text).sections
    except iniconfig.ParseError as error:
        raise BadInput(str(error), code="bad_settings") from None
    return {one: dict(sections[one]) for one in ("pytest", "tool:pytest") if one in sections}
