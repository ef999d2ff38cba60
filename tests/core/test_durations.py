import pytest

from pinfold.core.durations import format_duration, parse_duration
from pinfold.core.errors import BadInput


@pytest.mark.parametrize(
    ("text", "seconds"),
    {
        "9m": 540,
        "90": 90,
        "0.5s": 0.5,
        "250ms": 0.25,
        "1h30m": 5400,
        " 1H 30M ": 5400,
        "2 minutes": 120,
    }.items(),
)
def test_reads_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "0", "0m", "-5s", "soon", "9x", "1m30", "1,5m", "inf", "nan"])
def test_refuses_anything_else(text):
    with pytest.raises(BadInput, match="like 90s, 9m"):
        parse_duration(text)


@pytest.mark.parametrize("text", ["0.4s", "12s", "3m05s", "1h02m"])
def test_what_is_written_reads_back(text):
    assert format_duration(parse_duration(text)) == text
