"""Check that `@>` finds what was stored."""

import json
import os
from collections.abc import Callable, Iterator
from typing import Any

from pinfold.core.errors import BadInput
from pinfold.postgres.database import Database

_TEXT = 'é "日本" \\ it\'s 100%'

# What is stored under a key, and the look-alikes that must not find it.
_VALUES: dict[str, tuple[object, list[object]]] = {
    "number": (1, ["1", True]),
    "digits": ("1", [1]),
    "flag": (True, ["true", "True"]),
    "text": (_TEXT, ["other"]),
    "dotted.key": ("x", ["other"]),
}


def check_containment(
    store: Callable[[dict[str, Any]], object], find: Callable[[dict[str, Any]], object]
) -> None:
    """Drive the application's own writer and query with the documents that trip them.

    `store(document)` writes one row. `find({key: value})` returns the rows that hold that pair.
    """
    __tracebackhide__ = True
    tag = f"pinfold_{os.urandom(4).hex()}_"  # so that no other row matches
    problems = []

    def trial(document: dict[str, Any], expectations: list[tuple[dict[str, Any], bool]]) -> None:
        store(dict(document))
        for fragment, expected in expectations:
            rows = find(dict(fragment))
            if bool(list(rows) if isinstance(rows, Iterator) else rows) != expected:
                verb = "does not find" if expected else "wrongly finds"
                problems.append(f"{_text(fragment)} {verb} {_text(document)}".replace(tag, ""))

    for name, (value, others) in _VALUES.items():
        key = tag + name
        trial({key: value}, [({key: value}, True), *(({key: other}, False) for other in others)])
    trial({f"{tag}outer": {"inner": "x"}}, [({f"{tag}outer.inner": "x"}, False)])
    if problems:
        raise AssertionError("\n".join(["The query and the writer disagree:", *problems]))


def assert_contains(database: Database, column: str, fragment: object) -> None:
    """Some row of `column` (`table.column`) contains `fragment`; a str is JSON text."""
    from psycopg.sql import SQL, Identifier

    __tracebackhide__ = True
    *table, name = column.split(".")
    if not table:
        raise BadInput(f"Name the column as `table.column`, not `{column}`.")
    text = fragment if isinstance(fragment, str) else _text(fragment)
    try:
        wanted = json.loads(text)
    except ValueError as error:
        raise BadInput(f"The fragment is not JSON text ({error}): {text!r:.80}") from None
    if wanted in ({}, []):
        raise BadInput(f"Every document contains {text}, so finding it proves nothing.")
    names = {"column": Identifier(name), "table": Identifier(*table)}
    with database.connect() as connection:

        def found(candidate: str) -> bool:
            query = SQL("SELECT FROM {table} WHERE {column} @> %s::jsonb LIMIT 1").format(**names)
            return connection.execute(query, [candidate]).rowcount > 0

        if found(text):
            return
        near = [
            f"A row does contain {similar}."
            for similar in map(_text, _near(wanted))
            if found(similar)
        ]
        query = SQL("SELECT left({column}::text, 300) FROM {table} LIMIT 3").format(**names)
        rows = [f"  {row or 'SQL NULL'}" for (row,) in connection.execute(query)]
    held = ["Its first rows:", *rows] if rows else ["It has no rows. Did the writer commit?"]
    raise AssertionError("\n".join([f"No row of {column} contains {text}.", *near, *held]))


def _near(value: Any) -> Iterator[object]:
    """The fragment with one usual mistake undone: a type, or a dot for a level of nesting."""
    if isinstance(value, dict):
        for key, inner in list(value.items())[:20]:
            rest = {other: value[other] for other in value if other != key}
            for member in _near_members(key, inner):
                yield rest | member
    elif isinstance(value, str):
        if value in ("true", "false") or (value.isascii() and value.isdigit()):
            yield int(value) if value.isdigit() else value == "true"
    elif not isinstance(value, list):
        yield json.dumps(value)


def _near_members(key: str, value: Any) -> Iterator[dict[str, Any]]:
    """What may have been meant in place of one member of an object."""
    for near in _near(value):
        yield {key: near}
    if "." in key:
        for part in reversed(key.split(".")):
            value = {part: value}
        yield value
    elif isinstance(value, dict) and value:
        yield {f"{key}.{part}": deeper for part, deeper in value.items()}


def _text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
