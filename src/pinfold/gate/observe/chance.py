"""Values that are new in every run: random UUIDs, the time, and pytest's numbered folder.

No later test can count on one of these, so a test that leaves another has left the same.
"""

import re
import time
import uuid
from datetime import datetime
from functools import wraps

_BEGAN = time.time()
_MOST = 1_000_000
_drawn: set[int] = set()  # as `uuid4` gave them
_UUID = re.compile(r"[0-9a-f]{8}-?[0-9a-f]{4}-?4[0-9a-f]{3}-?[89ab][0-9a-f]{3}-?[0-9a-f]{12}")
_FOLDER = re.compile(r"(pytest-of-[^/\\]+[/\\]+pytest-)\d+")


def follow_uuids() -> None:
    """A UUID that the project's source spells out looks the same, and must still count."""
    real = uuid.uuid4
    if hasattr(real, "__wrapped__"):
        return

    @wraps(real)
    def uuid4() -> uuid.UUID:
        drawn = real()
        if len(_drawn) < _MOST:
            _drawn.add(drawn.int)
        return drawn

    uuid.uuid4 = uuid4


def without_chance(value: object) -> object:
    if type(value) is str:
        return _FOLDER.sub(r"\1", _UUID.sub(_unless_drawn, value)) if len(value) > 20 else value
    if type(value) is int and value in _drawn:
        return "a UUID"
    if type(value) is float and _BEGAN <= value <= _clock():
        return "now"
    return value


def is_now(moment: datetime) -> bool:
    """Only a clock gives microseconds that lie within this run."""
    is_plain = moment.tzinfo is None or type(moment.tzinfo).__module__ in ("datetime", "zoneinfo")
    is_recent = is_plain and moment.microsecond and moment.year > 2000
    return bool(is_recent and _BEGAN <= moment.timestamp() <= _clock())


def _unless_drawn(found: re.Match[str]) -> str:
    return "a UUID" if int(found[0].replace("-", ""), 16) in _drawn else found[0]


_clock = time.time  # a test may patch `time`
