"""Show how an application's encoder writes the values on which encoders disagree."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from pinfold.core.errors import BadInput
from pinfold.golden.jsontext import pretty


class Colour(Enum):
    DARK_RED = "dark-red"


@dataclass
class Optionals:
    present: int | None = None
    absent: int | None = None


def _awkward() -> dict[str, object]:
    """Users' goldens hold these, so a change here turns their tests red."""
    return {
        "datetime": datetime(2024, 2, 29, 13, 5, 9, 123450, timezone(timedelta(minutes=330))),
        "datetime in UTC": datetime(2024, 2, 29, 13, 5, 9, tzinfo=UTC),
        "datetime without zone": datetime(2024, 2, 29, 13, 5, 9, 120000),
        "date": date(2024, 2, 29),
        "time": time(13, 5, 9, 123450),
        "duration": timedelta(days=1, seconds=3723, microseconds=500000),
        "decimal scale": Decimal("1.10"),
        "decimal exponent": Decimal("1E+3"),
        "optional": Optionals(present=1),
        "enum": Colour.DARK_RED,
        "bytes": b"pin?>>~",  # its base64 differs between the standard and the URL alphabet
        "bytes that are no text": b"\x00\xfb\xff",
        "uuid": UUID("0f8fad5b-d9cb-469f-a165-70867728950e"),
        "map order": {"b": 1, "aa": 2, "a": 3},
        "map with integer keys": {2: "b", 1: "a"},
        "null": None,
        "non-ASCII text": "é 日本 😀 \u2028",
        "markup": '</a> & "b"',
        "large integer": 2**53 + 1,
        "integer past 64 bits": 2**64 + 1,
        "floats": [1.0, 1e16, 1e-7, -0.0],
        "not a number": float("nan"),
    }


def serializer_probe(encode: Callable[[Any], object]) -> str:
    """JSON text, for `golden.json`, of what `encode({"value": x})` gives for each awkward x.

    A refusal is behaviour too, and is recorded by the exception's type.
    """
    members = []
    refusals = []
    for name, value in _awkward().items():
        try:
            written = encode({"value": value})
            if isinstance(written, dict):  # an encoder that leaves the last step to json
                written = json.dumps(written, ensure_ascii=False)
        except Exception as error:
            refusals.append(error)
            text = json.dumps(f"raises {type(error).__name__}")
        else:
            try:
                text = pretty(written if isinstance(written, str | bytes) else "")
            except BadInput:
                text = json.dumps(f"writes what is not JSON: {written!r}")
        members.append((name, text))
    if all(text.startswith(('"raises ', '"writes what')) for _, text in members):
        raise BadInput(
            "The encoder wrote no JSON for any value, so there is nothing to pin. It must take a "
            "dict and return JSON text."
        ) from next(iter(refusals), None)
    return pretty("{" + ",".join(f'"{name}":{text}' for name, text in members) + "}")
