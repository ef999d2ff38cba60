"""The fields of SQLAlchemy and Django models. Each library is imported only for its own models."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pinfold.golden.fields import Construct, Field


class Model(NamedTuple):
    fields: list[Field]
    construct: Construct


def model_of(cls: Any, names: Mapping[str, Any]) -> Model | None:
    """None for other classes. SQLModel's tables are built as the pydantic models that they are."""
    if hasattr(cls, "__mapper__") and not hasattr(cls, "__pydantic_complete__"):
        from pinfold.golden.orm import of_sqlalchemy

        return Model(of_sqlalchemy.fields_of(cls, names), of_sqlalchemy.construct)
    if hasattr(getattr(cls, "_meta", None), "concrete_fields"):
        from pinfold.golden import fields
        from pinfold.golden.orm import of_django

        return Model(of_django.fields_of(cls), fields.construct)
    return None
