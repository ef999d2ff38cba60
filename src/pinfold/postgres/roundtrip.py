"""Send a value through one column's type: to text and back, or to PostgreSQL and back."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.dialects.postgresql.base import PGDialect

SQL_NULL = '"<SQL NULL>"'

# What no Python dict can show: how jsonb treats text from other writers.
_AWKWARD = '{"long key": 1.10, "b": 1e3, "a": "first", "a": "last", "null": null}'

_TYPE = sa.text("""
    WITH RECURSIVE kinds AS (
        SELECT atttypid AS oid, 0 AS depth FROM pg_attribute
        WHERE attrelid = to_regclass(:table) AND attname = :column AND NOT attisdropped
        UNION ALL  -- what an array or a domain is made of
        SELECT coalesce(nullif(typbasetype, 0), typelem), depth + 1
        FROM pg_type JOIN kinds USING (oid) WHERE typbasetype <> 0 OR typelem <> 0
    ) SELECT format_type(oid, NULL) FROM kinds ORDER BY depth
""")


class Codec:
    """A column's own serializer. With no driver in the dialect, what it binds is the text."""

    def __init__(self, column: sa.Column[Any], options: Mapping[str, Any]) -> None:
        dialect = PGDialect(**options)  # type: ignore[no-untyped-call]
        kind = column.type.dialect_impl(dialect)
        self.write: Any = kind.bind_processor(dialect) or (lambda value: value)
        self.read: Any = kind.result_processor(dialect, None) or (lambda value: value)


def as_text(bound: Any) -> str:
    if isinstance(bound, list):  # an array of jsonb
        return f"[{','.join(map(as_text, bound))}]"
    if bound is None:
        return SQL_NULL
    return bound.decode() if isinstance(bound, bytes) else str(bound)


class ScratchCopy:
    """A temporary table with the real column's type, so that no other column needs a value."""

    def __init__(self, connection: sa.Connection, column: sa.Column[Any]) -> None:
        self._connection = connection
        self._table = sa.table("pinfold_scratch", sa.column("value", column.type), schema="pg_temp")

    def write(self, value: object) -> tuple[str, Any]:
        """The text that PostgreSQL then holds, and the value that the column reads from it."""
        self._connection.execute(self._table.delete())
        self._connection.execute(
            self._table.insert().values(value=sa.bindparam("new", type_=self._table.c.value.type)),
            {"new": value},
        )
        text = sa.literal_column("to_jsonb(value)::text", sa.Text)
        stored, back = self._connection.execute(sa.select(text, self._table.c.value)).one()
        return as_text(stored), back

    def same(self, first: str, second: str) -> bool:
        """As jsonb sees it: 1.10 is 1.1, and a lost digit is a difference."""
        query = sa.text("SELECT CAST(:first AS jsonb) = CAST(:second AS jsonb)")
        return bool(self._connection.scalar(query, {"first": first, "second": second}))

    def none_becomes(self) -> str:
        try:
            with self._connection.begin_nested():
                stored, _ = self.write(None)
        except Exception as error:  # a type that was never meant to take None
            return _refusal(error)
        return {SQL_NULL: "SQL NULL", "null": "JSON null"}.get(stored, stored)

    def normalisation(self) -> dict[str, str]:
        """With the engine's codec, since a column's type may take only its own model."""
        document = sa.cast(sa.literal(_AWKWARD, sa.Text), JSONB)
        stored, back = self._connection.execute(sa.select(document.cast(sa.Text), document)).one()
        try:
            with self._connection.begin_nested():
                rewritten = self._connection.scalar(
                    sa.select(sa.cast(sa.cast(back, JSONB), sa.Text))
                )
        except Exception as error:  # a serializer that takes only the application's documents
            rewritten = json.dumps(_refusal(error))
        return {"written": _AWKWARD, "stored": stored, "rewritten": str(rewritten)}


def _refusal(error: Exception) -> str:
    return f"nothing: raises {type(getattr(error, 'orig', error)).__name__}"


@contextmanager
def scratch_copy(connection: sa.Connection, column: sa.Column[Any]) -> Iterator[ScratchCopy]:
    names = connection.dialect.identifier_preparer
    # The preparer doubles each % for the driver, which undoes that in statements but not in values.
    table = names.format_table(column.table)
    where = {"table": table.replace("%%", "%"), "column": column.name}
    kinds = connection.scalars(_TYPE, where).all()
    if not kinds:
        raise AssertionError(
            "The database has no such column. Does pytest_pinfold_migrate make it?"
        )
    if kinds[-1] != "jsonb":
        raise AssertionError(f"The column is {kinds[0]} in the database, not jsonb.")
    savepoint = connection.begin_nested()
    try:
        source = f"SELECT {names.quote(column.name)} AS value FROM {table}"
        connection.exec_driver_sql(f"CREATE TEMP TABLE pinfold_scratch AS {source} WITH NO DATA")
        yield ScratchCopy(connection, column)
    finally:
        savepoint.rollback()
