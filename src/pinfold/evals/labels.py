"""Labels are text, so that a sheet's cell and a Python value can mean the same.

Two labels match when their keys are equal. `exact_key` forgives only spellings of one value.
`critical_key` forgives more, because a critical label that slips through is a false green.
"""

import datetime
import enum
import json
import numbers
import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from uuid import UUID

from pinfold.core.errors import Misuse

# `007` and `12e4` are codes, not numbers. Spreadsheets and Python sign their exponents.
_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][+-][0-9]{1,3})?")
_AMOUNT = re.compile(r"[$€£¥]? ?(-?[0-9]{1,3}(,[0-9]{3})+(\.[0-9]+)?|[-0-9.]+) ?[$€£¥]?")
_WRAPPING = " \"'`*_()[]{}<>«»\u2018\u2019“”„¡¿"
_ENDINGS = ".,;:!?。"
_FLOAT_DIGITS = 15  # past these, a float holds only the error of its arithmetic


def label(value: object) -> str:
    """A string, trimmed, an enum as its value, and anything else as JSON: `true`, `3`, `["a"]`."""
    if type(value) is str and value.isascii():  # the usual case, and the quick one
        return value.strip()
    if isinstance(value, Decimal):
        return format(value, "f")  # every digit, which a float would round
    plain = _plain(value)
    if isinstance(plain, str):
        return unicodedata.normalize("NFC", str(plain).strip())
    return json.dumps(plain, sort_keys=True, ensure_ascii=False)


def _plain(value: object) -> object:
    if isinstance(value, enum.Enum):
        return _plain(value.value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real | Decimal):
        return _plain_number(float(value))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, dict):
        return {label(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=label)
    raise Misuse(f"A label is text, a number, a boolean or a list of them, not {value!r}.")


def _plain_number(number: float) -> int | float:
    if not number.is_integer():
        number = float(f"{number:.{_FLOAT_DIGITS}g}")
    return int(Decimal(repr(number))) if number.is_integer() else number


@lru_cache(4096)
def exact_key(text: str) -> str:
    """The same for `10.50` and `10.5`, `TRUE` and `true`, or JSON with other spacing."""
    if _NUMBER.fullmatch(text):
        return _shortest(text)
    if text.lower() in ("true", "false"):
        return text.lower()
    if text.startswith(("[", "{")):
        try:
            return label(json.loads(text))
        except (ValueError, RecursionError):
            pass  # text that merely opens with a bracket
    return " ".join(text.split())


@lru_cache(4096)
def critical_key(text: str) -> str:
    """Also the same for `Refund.` and `refund`, `pay_out` and `pay out`, `$1,000` and `1000`."""
    folded = " ".join(unicodedata.normalize("NFKC", exact_key(text)).casefold().split())
    bare = folded.lstrip(_WRAPPING).rstrip(_WRAPPING + _ENDINGS) or folded
    if amount := _AMOUNT.fullmatch(bare):
        return exact_key(amount[1].replace(",", ""))
    return exact_key(re.sub(r"(?<=\w)[ _-]+(?=\w)", " ", bare))


def _shortest(number: str) -> str:
    digits = format(Decimal(number), "f")  # unlike normalize(), this rounds nothing
    if "." in digits:
        digits = digits.rstrip("0").removesuffix(".")
    return "0" if digits == "-0" else digits
