"""The value of a scalar field: a function of its path and its constraints, and of nothing else.

Users' goldens hold these values, so a change here turns their tests red.
"""

import ipaddress
import math
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from hashlib import sha256
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pinfold.golden.patterns import example

Limits = dict[str, Any]

# annotated-types, pydantic and msgspec all use these names for the same things.
_LIMITS = (
    *("gt", "ge", "lt", "le", "multiple_of", "max_digits", "decimal_places"),
    *("min_length", "max_length", "pattern", "tz", "uuid_version", "allowed_schemes", "options"),
)
_PYDANTIC_TIMES: dict[str, tuple[type, Limits]] = {
    "AwareDatetime": (datetime, {}),
    "NaiveDatetime": (datetime, {"tz": False}),
    "PastDatetime": (datetime, {}),
    "FutureDatetime": (datetime, {"ge": datetime(2200, 1, 1, tzinfo=UTC)}),
    "PastDate": (date, {}),
    "FutureDate": (date, {"ge": date(2200, 1, 1)}),
}


class Unbuildable(Exception):
    """Its message is the reason; the builder adds the field."""


def limits_in(metadata: Iterable[Any]) -> Limits:
    found: Limits = {}
    for note in metadata:
        if isinstance(inner := getattr(note, "metadata", None), list):  # pydantic's Field
            found |= limits_in(inner)
        elif isinstance(note, dict):
            found |= note
        else:
            if type(note).__name__ == "Timezone" and note.tz is None:
                found["tz"] = False
            found |= {
                key: getattr(note, key) for key in _LIMITS if getattr(note, key, None) is not None
            }
    return found


def scalar(kind: type, path: str, limits: Limits) -> object:
    digest = sha256(path.encode()).digest()
    seed = int.from_bytes(digest[:6])
    if kind.__module__.startswith("pydantic"):
        return _of_pydantic(kind, path, limits)
    if issubclass(kind, str | PurePath):
        return kind(_text(path, seed, limits))
    if issubclass(kind, bytes | bytearray):
        return kind(_text(path, seed, limits).encode())
    if issubclass(kind, int | float | Decimal):
        return _number(kind, seed, limits)
    if issubclass(kind, date | time | timedelta):
        return _moment(kind, seed, limits)
    if issubclass(kind, UUID):
        version = limits.get("uuid_version", 4)
        return kind(int=UUID(bytes=digest[:16], version=4).int & ~(15 << 76) | version << 76)
    if kind is ipaddress.IPv4Address:
        return kind(f"192.0.2.{seed % 254 + 1}")
    if kind is ipaddress.IPv6Address:
        return kind(f"2001:db8::{seed % 65535 + 1:x}")
    raise Unbuildable(f"pinfold does not know how to make a {kind.__qualname__}")


def _of_pydantic(kind: type, path: str, limits: Limits) -> object:
    name = kind.__name__
    slug = re.sub(r"[\W_]+", "-", path, flags=re.ASCII).strip("-").lower()
    if name in _PYDANTIC_TIMES:
        plain, implied = _PYDANTIC_TIMES[name]
        return scalar(plain, path, implied | limits)
    if name in ("SecretStr", "SecretBytes"):
        return kind(scalar(str if name == "SecretStr" else bytes, path, limits))
    if name == "EmailStr":
        return f"{slug[-60:].strip('-') or 'user'}@example.com"
    if name.endswith(("Url", "Dsn")):
        schemes = (limits_in([getattr(kind, "_constraints", None)]) | limits).get("allowed_schemes")
        scheme = "https" if not schemes or "https" in schemes else schemes[0]
        return kind(f"{scheme}://example.com/{slug}")
    raise Unbuildable(f"pinfold does not know how to make a {name}")


def _text(path: str, seed: int, limits: Limits) -> str:
    least, most = limits.get("min_length", 0), limits.get("max_length", math.inf)
    pattern: Any = getattr(limits.get("pattern"), "pattern", limits.get("pattern"))

    def candidates() -> Iterator[str]:
        yield path.ljust(least, "x")
        if len(path) > most:  # a cut path could be the same for two fields
            yield (sha256(path.encode()).hexdigest()[:4] + path[len(path) - most + 4 :])[:most]
        if pattern:
            for repeats in (4, *range(1, 65), least, 0):
                yield example(pattern, seed, repeats)

    try:
        for text in candidates():
            whole = re.fullmatch if limits.get("whole") else re.search
            if least <= len(text) <= most and (not pattern or whole(pattern, text)):
                return text
    except re.error as error:
        raise Unbuildable(f"Python cannot read its pattern ({error})") from None
    raise Unbuildable(f"pinfold found no text that meets {limits}")


def _number(kind: type, seed: int, limits: Limits) -> object:
    whole = issubclass(kind, int)
    digits = limits.get("max_digits")
    places = 0 if whole else min(limits.get("decimal_places", 2), 2, digits or 2)
    bounds = _number_bounds(limits, places)
    if "multiple_of" in limits:
        steps = [Decimal(str(limits["multiple_of"]))]
    else:  # finer steps only for a range too narrow for the first
        finest = 0 if whole else limits.get("decimal_places", 15)
        steps = [Decimal(10) ** -scale for scale in range(places, finest + 1)]
    for step in steps:
        count = _pick(seed, {key: at / Fraction(step) for key, at in bounds.items()}, 9000)
        if count is None:
            continue
        if issubclass(kind, Decimal) and not limits and count % 10:
            count -= count % 10  # a last zero shows whether the scale survives
        return kind(count * step)
    raise Unbuildable(f"pinfold found no number that meets {limits}")


def _number_bounds(limits: Limits, places: int) -> Limits:
    """The finite bounds as exact fractions, narrowed to what `max_digits` can hold."""
    bounds: Limits = {
        key: Fraction(str(limits[key]))
        for key in ("gt", "ge", "lt", "le")
        if key in limits and math.isfinite(limits[key])
    }
    if digits := limits.get("max_digits"):
        top = Fraction(10 ** (digits - limits.get("decimal_places", places)))
        bounds |= {"lt": min(top, bounds.get("lt", top)), "gt": max(-top, bounds.get("gt", -top))}
    return bounds


def _moment(kind: type, seed: int, limits: Limits) -> object:
    zone = None if limits.get("tz") is False else UTC
    bounds: Limits = {key: limits[key] for key in ("gt", "ge", "lt", "le") if key in limits}
    fraction = timedelta(microseconds=0 if bounds else seed % 999_999 + 1)
    step = timedelta(seconds=1)
    choices = 365 * 86400
    origin: Any = timedelta(0)
    if issubclass(kind, datetime):
        zone = next((bound.tzinfo for bound in bounds.values()), zone)
        origin = datetime(2020, 1, 1, tzinfo=zone)
    elif issubclass(kind, date):
        origin = date(2010, 1, 1)
        step = timedelta(days=1)
        choices = 3000
        fraction = timedelta(0)
    else:
        choices = 80000
    if issubclass(kind, time):
        origin = datetime(2020, 1, 1)
        day = {"ge": time.min, "le": time.max} | bounds
        bounds = {key: datetime.combine(origin, bound, None) for key, bound in day.items()}
    count = _pick(seed, {key: (at - origin) / step for key, at in bounds.items()}, choices)
    if count is None:
        raise Unbuildable(f"pinfold found no {kind.__name__} that meets {limits}")
    moment = origin + count * step + fraction
    return moment.time() if issubclass(kind, time) else moment


def _pick(seed: int, bounds: Limits, choices: int) -> int | None:
    """A whole number in `bounds`: from 1,000 up if there is room, else positive if allowed."""
    lows = [math.floor(bounds["gt"]) + 1] if "gt" in bounds else []
    lows += [math.ceil(bounds["ge"])] if "ge" in bounds else []
    highs = [math.ceil(bounds["lt"]) - 1] if "lt" in bounds else []
    highs += [math.floor(bounds["le"])] if "le" in bounds else []
    top = min(highs, default=math.inf)
    if top > 1000 + choices:
        preferred_low: float = 1000
    elif top > 0:
        preferred_low = 1
    else:
        preferred_low = top - choices + 1
    low = max([*lows, preferred_low])
    high = min(top, low + choices - 1)
    return int(low + seed % (high - low + 1)) if low <= high else None
