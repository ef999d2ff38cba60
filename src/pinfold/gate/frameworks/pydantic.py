"""A model's schema is most of its bulk, and follows from its fields, decorators and settings."""

import re
import sys
from collections.abc import Iterable
from types import CodeType

_DERIVED = frozenset(("__pydantic_core_schema__", "__signature__"))
_KNOWN = (
    "2.11.",
    "2.12.",
    "2.13.",
    "2.14.",
)  # these resolve a field's annotation before its schema
REFERENCES = frozenset(("ref", "schema_ref", "cls_ref"))  # keys and attributes that name a class
_IDENTITY = re.compile(r"(?<=[\w\]]):\d{14,15}\b")


def without_identities(value: object) -> object:
    """A reference has the class's `id()` after its name."""
    return _IDENTITY.sub("", value) if type(value) is str else value


def derived_members(own_code: Iterable[CodeType]) -> frozenset[str]:
    """The members of a model that need no walk. `own_code` is the project's that has run: if any
    of it builds schemas, they follow from more than the walk would see."""
    version = getattr(sys.modules.get("pydantic.version"), "VERSION", "")
    names = (name for code in own_code for name in (code.co_name, *code.co_names))
    if not version.startswith(_KNOWN) or any(_builds_schemas(name) for name in names):
        return frozenset()
    return _DERIVED


def _builds_schemas(name: str) -> bool:
    return "core_schema" in name or name in ("GetPydanticSchema", "__get_validators__")
