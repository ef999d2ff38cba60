"""Read and write spans of time, such as `9m` and `1h30m`."""

import re

from pinfold.core.errors import BadInput

_NUMBER = r"([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+)"
_SPAN = (
    rf"(?:{_NUMBER} ?h(?:ours?|rs?)? ?)?"
    rf"(?:{_NUMBER} ?m(?:inutes?|ins?)? ?)?"
    rf"(?:{_NUMBER} ?s(?:econds?|ecs?)? ?)?"
    rf"(?:{_NUMBER} ?ms)?"
)
_UNITS = (3600, 60, 1, 0.001)


def parse_duration(text: str) -> float:
    """The seconds in `90s`, `9m`, `1.5h` or `1h30m`. A bare number is seconds."""
    plain = " ".join(text.lower().split())
    found = re.fullmatch(_SPAN, f"{plain}s" if re.fullmatch(_NUMBER, plain) else plain)
    parts = zip(found.groups(), _UNITS, strict=True) if found else ()
    seconds = sum(float(number) * unit for number, unit in parts if number)
    if not seconds:
        raise BadInput(
            f"`{text}` is not a duration above zero. Write it like 90s, 9m or 1h30m.",
            code="bad_duration",
        )
    return seconds


def format_duration(seconds: float) -> str:
    """`0.4s`, `12s`, `3m05s` or `1h02m`."""
    if seconds < 9.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"
    return f"{minutes // 60}h{minutes % 60:02}m"
