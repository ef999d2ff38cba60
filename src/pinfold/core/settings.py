"""Read `[tool.pinfold]`. Each part declares its own section as a msgspec type."""

import os
import re
from typing import Any, TypeVar

from pinfold.core.errors import BadInput, Invalid, suggest

T = TypeVar("T")
StrPath = str | os.PathLike[str]

SECTIONS = ("features", "gate", "model", "mutants", "postgres", "profiles", "tiers")
# tomllib takes time and memory in the square of their number.
_LONG_KEY = r"(?m)^[ \t\[]*+(?:[\w-]++\.){100}"


def find_settings(start: StrPath) -> tuple[str | None, dict[str, Any]]:
    """The nearest `pyproject.toml` that has pinfold settings, up to the work tree's top."""
    folder = os.path.abspath(start)
    while True:
        path = os.path.join(folder, "pyproject.toml")
        if os.path.isfile(path) and (table := _table(path)) is not None:
            return path, table
        parent = os.path.dirname(folder)
        if parent == folder or os.path.exists(os.path.join(folder, ".git")):
            return None, {}
        folder = parent


def section(start: StrPath, name: str, shape: type[T]) -> T | None:
    """`[tool.pinfold.<name>]` as `shape`, or None. Give structs `forbid_unknown_fields=True`."""
    path, table = find_settings(start)
    if name not in table:
        return None
    return convert(table[name], shape, f"{path}: tool.pinfold.{name}")


def convert(value: object, shape: type[T], place: str) -> T:
    """Check parsed data against `shape`. A mistake is reported with `place` and the key's path."""
    import msgspec

    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        problem, _, at = str(error).partition(" - at `$")
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem):
            problem = f"unknown key `{unknown[1]}`. {suggest(unknown[1], _keys(shape, at))}"
        raise BadInput(f"{place}{at.rstrip('`')}: {problem}", code="bad_settings") from None


def parse_toml(text: str, place: StrPath) -> dict[str, Any]:
    import tomllib

    try:
        if re.search(_LONG_KEY, text):
            raise Invalid("a key has more than the limit of 100 parts")
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{place}: not valid TOML: {error}", code="bad_settings") from None


def _keys(shape: object, at: str) -> list[str]:
    """The field names of the struct that msgspec's error path `at` leads to."""
    from msgspec import inspect

    def members(types: list[Any]) -> list[Any]:
        plain = [getattr(kind, "type", kind) for kind in types]  # Annotated wraps its type
        return [member for kind in plain for member in getattr(kind, "types", [kind])]

    found = members([inspect.type_info(shape)])
    for key in re.findall(r"\.([^.\[`]+)|\[[^\]]*\]", at):
        fields = [field for kind in found for field in getattr(kind, "fields", ())]
        items = [getattr(kind, "item_type", getattr(kind, "value_type", None)) for kind in found]
        found = members([f.type for f in fields if f.encode_name == key] if key else items)
    return [field.encode_name for kind in found for field in getattr(kind, "fields", ())]


def _table(path: str) -> dict[str, Any] | None:
    with open(path, "rb") as file:
        raw = file.read()
    if b"pinfold" not in raw.lower():  # most projects need no settings: spare them the parser
        return None
    try:
        tools = parse_toml(raw.decode("utf-8-sig"), path).get("tool", {})
    except UnicodeDecodeError as error:
        raise BadInput(f"{path}: not valid UTF-8 TOML: {error}", code="bad_settings") from None
    if not isinstance(tools, dict):
        raise BadInput(f"{path}: tool must be a table.", code="bad_settings")
    for name in tools:
        if name != "pinfold" and name.lower() == "pinfold":
            raise BadInput(f"{path}: write `tool.{name}` in lower case.", code="bad_settings")
    table = tools.get("pinfold")
    if table is None:
        return None
    if not isinstance(table, dict):
        raise BadInput(f"{path}: tool.pinfold must be a table.", code="bad_settings")
    for key in table.keys() - SECTIONS:
        message = f"{path}: tool.pinfold: unknown key `{key}`. {suggest(key, SECTIONS)}"
        raise BadInput(message, code="bad_settings")
    return table
