"""What pytest has made of a test: its marks, fixtures and hooks, and the values with it."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from zlib import crc32

import pytest

from pinfold.gate.imports.tree import within
from pinfold.gate.model import Cell
from pinfold.gate.observe.origins import PROJECT
from pinfold.gate.observe.values import Walker
from pinfold.gate.run.session import private
from pinfold.gate.run.session.plugins import Hook

_NOT_ITS_OWN = ("parametrize", "xdist_group")  # a test has its own row, and any worker will do


class _Fixture(NamedTuple):
    name: str
    key: str
    function: object
    is_ours: bool
    asks_for: tuple[str, ...]


class Describing:
    """Use it within `walker.walking()`."""

    def __init__(self, walker: Walker, inifile: str, hooks: list[Hook]) -> None:
        self._walker = walker
        self._inifile = inifile
        self._hooks = hooks
        self._fixtures: dict[object, _Fixture] = {}
        self._files: dict[str, list[str]] = {}

    def signature(self, item: pytest.Item, path: str, marks: list[pytest.Mark]) -> int:
        """It is made of names alone, and so is the same however much has been imported."""
        if path not in self._files:
            hooks = (hook.name for hook in self._hooks if within(path, hook.folder))
            self._files[path] = [self._inifile, *hooks]
        names = sorted({mark.name for mark in marks} - {"xdist_group"})
        fixtures = [fixture.key for fixture in self._fixtures_of(item)]
        asked = sorted(getattr(item, "fixturenames", ()))
        return crc32(ascii([self._files[path], names, fixtures, asked]).encode())

    def values(self, item: pytest.Item, marks: list[pytest.Mark]) -> tuple[str, frozenset[Cell]]:
        """A digest, and the cells that the values lead to."""
        function = private.function_of(item)
        parts = [getattr(function, "__func__", function), getattr(item, "cls", None)]
        parts += [mark for mark in marks if mark.name not in _NOT_ITS_OWN]
        fixtures = list(self._fixtures_of(item))
        # What a plugin sets up by itself does not make each test a user of that plugin's library.
        asked = {name for mark in marks if mark.name == "usefixtures" for name in mark.args}
        asked.update(private.arguments_of(item))
        asked.update(name for fixture in fixtures if fixture.is_ours for name in fixture.asks_for)
        parts += [
            fixture.function for fixture in fixtures if fixture.is_ours or fixture.name in asked
        ]
        parts += getattr(getattr(item, "callspec", None), "params", {}).values()
        seen = self._walker.look(parts)
        return seen.digest, seen.holds

    def _fixtures_of(self, item: pytest.Item) -> Iterator[_Fixture]:
        """Which definition each of the item's fixtures has. An override changes this."""
        for name, definitions in sorted(private.declared_fixtures(item).items()):
            for definition in definitions:
                if definition not in self._fixtures:
                    self._fixtures[definition] = self._fixture(name, definition)
                yield self._fixtures[definition]

    def _fixture(self, name: str, definition: Any) -> _Fixture:
        function = getattr(definition.func, "__func__", definition.func)
        code = getattr(function, "__code__", None)
        origin, home = self._walker.origins.of(code.co_filename) if code else (None, "")
        key = f"{name} {home} {code and code.co_qualname} {definition.scope}"
        return _Fixture(name, key, function, origin is PROJECT, definition.argnames)
