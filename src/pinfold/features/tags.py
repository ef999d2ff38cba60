"""Turn a scenario's tags into pytest markers."""

import re
from typing import SupportsIndex

import pytest

_DESCRIPTION = "a tag in a feature file"
# A marker's line in `pytest --markers`, if its first parameter has no default.
_NEEDS_ARGUMENT = re.compile(r"(\w+)\(\s*\w+\s*(?::[^=,)]*)?[,)]")
_FINE_WITHOUT = {"skip", "xfail"}  # whatever their lines say


class _MarkerLine(str):
    """pytest cuts a marker's name off at the first colon, though `-m` takes `team:billing`."""

    def split(self, sep: str | None = None, maxsplit: SupportsIndex = -1) -> list[str]:
        if sep == ":":
            return list(self.rpartition(":")[::2])
        return super().split(sep, maxsplit)


def marker_for(tag: str, config: pytest.Config) -> pytest.Mark:
    line = _MarkerLine(f"{tag}: {_DESCRIPTION}")
    if line not in config.getini("markers"):
        config.addinivalue_line("markers", line)
    # Built directly, since `pytest.mark` refuses some of the names that Gherkin allows.
    return pytest.Mark(tag, (), {}, _ispytest=True)


def needing_arguments(config: pytest.Config) -> set[str]:
    """Markers such as `timeout` and `skipif`. A tag has no arguments, so it cannot mean them."""
    lines = [line for line in config.getini("markers") if not isinstance(line, _MarkerLine)]
    return {found[1] for found in map(_NEEDS_ARGUMENT.match, lines) if found} - _FINE_WITHOUT
