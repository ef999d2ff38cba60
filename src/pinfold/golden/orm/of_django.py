"""A Django model, as its fields describe it. It is built unsaved, and needs no database."""

import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from pinfold.golden.fields import Field
from pinfold.golden.orm.hints import JSON_OBJECT, limited, one_of, optional

# By the name of a field's class, or of the nearest of its bases.
_TYPES: dict[str, Any] = {
    **dict.fromkeys(("CharField", "TextField", "FileField", "FilePathField"), str),
    **dict.fromkeys(("EmailField", "URLField", "SlugField", "GenericIPAddressField"), str),
    "BinaryField": bytes,
    "BooleanField": bool,
    "DateField": date,
    "DateTimeField": datetime,
    "DecimalField": Decimal,
    "DurationField": timedelta,
    "FloatField": float,
    "HStoreField": dict[str, str],
    "IntegerField": int,
    "JSONField": JSON_OBJECT,
    "TimeField": time,
    "UUIDField": UUID,
}
_PATTERNS = {
    "EmailField": r"^[a-z]{4}[0-9]{4}@example\.com$",
    "URLField": r"^https://example\.com/[a-z]{4}[0-9]{4}$",
    "SlugField": r"^[-a-zA-Z0-9_]+$",
    "GenericIPAddressField": r"^192\.0\.2\.1[0-9]{2}$",
}
_BY_VALIDATOR_CODE = {
    "min_value": "ge",
    "max_value": "le",
    "min_length": "min_length",
    "max_length": "max_length",
}


def fields_of(cls: Any) -> list[Field]:
    """Many-to-many and reverse relations are left out: only a saved row can have them."""
    fields = []
    for field in cls._meta.concrete_fields:
        if getattr(field, "generated", False):
            continue
        if not field.is_relation:
            hint = optional(_hint(field), field.null)
            fields.append(Field(field.name, hint, (field.name,), field.default))
        elif not field.remote_field.parent_link:  # which saving fills in
            target = field.related_model
            key = field.attname
            hint = optional(target, field.null)
            fields.append(
                Field(field.name, hint, (field.name,), related=target, foreign_keys=(key,))
            )
            fields.append(Field(key, Any, (key,), derived=True))
    return fields


def _hint(field: Any) -> Any:
    if field.choices:
        return one_of([value for value, _ in field.flatchoices if value not in (None, "")])
    if hasattr(field, "base_field"):  # an ArrayField
        return list[_hint(field.base_field)]  # type: ignore[misc]
    kind = next((base.__name__ for base in type(field).__mro__ if base.__name__ in _TYPES), None)
    if kind is None:
        return type(field)  # it cannot be built, and the error names it
    return limited(_TYPES[kind], **_limits(field, kind))


def _limits(field: Any, kind: str) -> dict[str, Any]:
    limits = {
        "pattern": _PATTERNS.get(kind),
        "max_length": field.max_length,
        "max_digits": getattr(field, "max_digits", None),
        "decimal_places": getattr(field, "decimal_places", None),
        "tz": sys.modules["django.conf"].settings.USE_TZ,
    }
    if getattr(field, "protocol", "").lower() == "ipv6":
        limits["pattern"] = r"^2001:db8::[1-9][0-9a-f]{3}$"
    for validator in field.validators:
        if name := _BY_VALIDATOR_CODE.get(getattr(validator, "code", "")):
            limit = validator.limit_value
            limits[name] = limit() if callable(limit) else limit
        elif hasattr(validator, "regex") and not (validator.inverse_match or kind in _PATTERNS):
            limits["pattern"] = validator.regex.pattern
    return limits
