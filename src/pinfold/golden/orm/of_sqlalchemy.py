"""A mapped class of SQLAlchemy 2, as its columns and relationships describe it."""

import inspect
import sys
from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any, get_args, get_origin

import sqlalchemy as sa
from sqlalchemy import orm

from pinfold.golden.fields import Field
from pinfold.golden.orm.hints import JSON_OBJECT, UUID_PATTERN, limited, one_of, optional


def fields_of(cls: Any, names: Mapping[str, Any]) -> list[Field]:
    mapper = sa.inspect(cls)
    relations = [_relation(mapper, relation) for relation in _relationships(mapper)]
    derived = {name for relation in relations for name in relation.foreign_keys}
    columns = []
    for attribute in mapper.column_attrs:
        column = attribute.columns[0]
        if not isinstance(column, sa.Column) or column.computed is not None:
            continue  # the database works it out
        if mapper.polymorphic_identity is not None and mapper.polymorphic_on in set(
            attribute.columns
        ):
            hint = one_of([mapper.polymorphic_identity])
        else:
            hint = _hint(column.type, _annotation(cls, attribute.key, names))
            hint = optional(hint, bool(column.nullable))
        default = column.default.arg if isinstance(column.default, sa.ColumnDefault) else None
        plain_default = None if isinstance(default, sa.ClauseElement) else default
        name = attribute.key
        columns.append(Field(name, hint, (name,), plain_default, derived=name in derived))
    return columns + relations


def construct(cls: Any, values: list[tuple[Field, object]]) -> object:
    """As SQLAlchemy makes a row that it loads: without `__init__`, which may take anything."""
    mapper = sa.inspect(cls)
    record = mapper.class_manager.new_instance()
    for field, value in values:
        setattr(record, field.name, value)
    given = {field.name for field, _ in values}
    for relation in _relationships(mapper):
        if relation.key in given and relation.secondary is None:
            related = getattr(record, relation.key)
            others = related if relation.uselist else filter(None, [related])
            for other in others:
                _copy_keys(relation, record, other)
    return record


def _copy_keys(relation: Any, record: object, other: object) -> None:
    """What a flush would do, so that the foreign keys are right without a session."""
    parent, child = (other, record) if relation.direction is orm.MANYTOONE else (record, other)
    for source, target in relation.synchronize_pairs:
        value = getattr(parent, orm.object_mapper(parent).get_property_by_column(source).key)
        setattr(child, orm.object_mapper(child).get_property_by_column(target).key, value)


def _relationships(mapper: Any) -> list[Any]:
    """Those that can be set like a plain attribute."""
    return [
        relation
        for relation in mapper.relationships
        if not relation.viewonly
        and relation.lazy not in ("dynamic", "write_only")
        and relation.collection_class in (None, list, set)
    ]


def _relation(mapper: Any, relation: Any) -> Field:
    target = relation.mapper.class_
    keys = []
    if relation.direction is orm.MANYTOONE:
        keys = [column for _, column in relation.synchronize_pairs]
    if relation.uselist:
        hint = (relation.collection_class or list)[target]
    else:
        hint = optional(target, all(column.nullable for column in keys))
    foreign_keys = tuple(mapper.get_property_by_column(column).key for column in keys)
    pairs = set(relation.synchronize_pairs)
    reverse = (
        other.key
        for other in relation.mapper.relationships
        if other.direction is not relation.direction and set(other.synchronize_pairs) == pairs
    )
    return Field(
        relation.key,
        hint,
        (relation.key,),
        related=target,
        foreign_keys=foreign_keys,
        way_back=next(reverse, None),
    )


def _hint(kind: Any, annotation: Any = None) -> Any:
    """`annotation` is what `Mapped[...]` says. It counts where the column's type cannot tell."""
    if isinstance(kind, sa.Interval):  # a TypeDecorator of SQLAlchemy's own
        return kind.python_type
    if isinstance(kind, sa.TypeDecorator):
        underlying = _hint(kind.impl_instance)
        is_same = annotation is None or annotation in get_args(underlying)[:1]
        return underlying if is_same else annotation
    if isinstance(kind, sa.JSON):
        return annotation or JSON_OBJECT
    if isinstance(kind, sa.Enum):
        return kind.enum_class or one_of(kind.enums)
    if isinstance(kind, sa.ARRAY):
        return list[_hint(kind.item_type)]  # type: ignore[misc]
    if isinstance(kind, sa.Uuid) and not kind.as_uuid:
        return limited(str, pattern=UUID_PATTERN)
    return _hint_by_python_type(kind, annotation)


def _hint_by_python_type(kind: Any, annotation: Any) -> Any:
    try:
        plain = kind.python_type
    except NotImplementedError:
        plain = object
    if plain is object:
        return annotation or type(kind)  # the latter cannot be built, and the error names it
    if plain is datetime:
        return limited(datetime, tz=bool(kind.timezone))
    if plain is Decimal and kind.precision and not isinstance(kind, sa.Float):
        return limited(Decimal, max_digits=kind.precision, decimal_places=kind.scale or 0)
    return limited(plain, max_length=getattr(kind, "length", None))


def _annotation(cls: type, name: str, names: Mapping[str, Any]) -> Any:
    """The X of `name: Mapped[X]` or `Mapped[X | None]`; None if there is no such thing.

    One at a time, since the annotations of relationships often name classes that are not imported.
    """
    for base in cls.__mro__:
        written = inspect.get_annotations(base).get(name)
        if written is None:
            continue
        if isinstance(written, str):
            try:
                written = eval(written, {**names, **vars(sys.modules[base.__module__])})
            except NameError:
                return None
        origin: object = get_origin(written)
        if origin is not orm.Mapped:
            return None
        [inner] = get_args(written)
        members = [member for member in get_args(inner) if member is not type(None)]
        is_optional = type(None) in get_args(inner) and len(members) == 1
        return members[0] if is_optional and get_origin(inner) not in (list, set) else inner
    return None
