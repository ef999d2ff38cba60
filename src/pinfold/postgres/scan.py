"""Find the JSON columns of SQLAlchemy models."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql.base import PGDialect

from pinfold.core.errors import BadInput


def json_columns(models: Any) -> dict[str, sa.Column[Any]]:
    """By `table.column`, or `schema.table.column`."""
    dialect = PGDialect()  # type: ignore[no-untyped-call]
    return {
        name_of(column): column
        for table in sorted(_tables(models), key=lambda table: table.fullname)
        for column in table.columns
        if _holds_json(column.type, dialect)
    }


def name_of(column: Any) -> str:
    """Also of a model's attribute, such as `Order.payload`."""
    if isinstance(column, str):
        return column
    column = getattr(getattr(column, "property", None), "columns", [column])[0]
    if not isinstance(column, sa.Column):
        raise BadInput(f"{column!r} is no column. Name one as 'table.column' or Model.attribute.")
    return f"{column.table.fullname}.{column.name}"


def _tables(models: Any) -> Iterator[sa.Table]:
    if isinstance(models, list | tuple | set):
        for model in models:
            yield from _tables(model)
    elif isinstance(table := getattr(models, "__table__", models), sa.Table):
        yield table
    elif isinstance(metadata := getattr(models, "metadata", models), sa.MetaData):
        yield from metadata.tables.values()
    else:
        raise BadInput(
            f"{models!r} is no declarative base, MetaData, model, Table or list of them."
        )


def _holds_json(kind: Any, dialect: sa.Dialect) -> bool:
    inner: Any
    for variant in (kind, kind.dialect_impl(dialect)):  # the second is its variant for PostgreSQL
        if isinstance(variant, sa.JSON):
            return True
        if isinstance(variant, sa.TypeDecorator):
            inner = variant.impl_instance
        else:  # an array or a domain
            inner = getattr(variant, "item_type", getattr(variant, "data_type", None))
        if inner is not None and _holds_json(inner, dialect):
            return True
    return False
