"""`--pinfold-check-leaks`: name the test that left the environment or the directory changed.

A fixture of a wider scope rightly keeps its changes from test to test. So what changes during its
set-up and teardown is put down to it, and it is judged when it ends.
"""

import os
from collections.abc import Generator
from typing import Any

import pytest

from pinfold.core.secrets import peek_environment
from pinfold.harness.environ import assign

__tracebackhide__ = True

State = dict[str, str | None]
_DIRECTORY = "="  # a key that no variable can have
_RUNNERS_OWN = ("PYTEST_CURRENT_TEST", "PINFOLD_TRACE", "COV_CORE_")


class LeakCheck:
    def __init__(self) -> None:
        self._baselines: dict[object, State] = {}  # of the test and the fixtures now at work
        self._originals: dict[object, State] = {}  # what each live fixture changed, as it was
        self._problems: list[str] = []

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        self._baselines = {item: _state()}
        yield

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any]
    ) -> Generator[None, object, object]:
        if fixturedef.scope == "function":
            return (yield)

        def begin() -> None:
            self._baselines[fixturedef] = _state()

        begin()
        try:
            return (yield)
        finally:
            self._originals[fixturedef] = self._end(fixturedef)
            fixturedef.addfinalizer(begin)  # added last, so it runs before the fixture's teardown

    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        if fixturedef in self._baselines and fixturedef in self._originals:
            original = self._originals.pop(fixturedef)
            if fixturedef.scope != "session":  # nothing comes after the session
                original = _differing(self._baselines[fixturedef]) | original
                self._judge(f"The fixture `{fixturedef.argname}`", original)
            self._end(fixturedef)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        try:
            yield
        finally:
            if item in self._baselines:
                self._judge(item.nodeid, _differing(self._baselines.pop(item)))
            problems = self._problems
            self._problems = []
        if problems:
            advice = "It has been put back. Use `pinfold.harness.environment` or `monkeypatch`."
            pytest.fail("\n".join([*problems, advice]), pytrace=False)

    def _end(self, fixture: object) -> State:
        """What `fixture` has changed, as it was. Nobody else is blamed for those changes."""
        original = _differing(self._baselines.pop(fixture))
        now = _state()
        for baseline in self._baselines.values():
            baseline.update({name: now.get(name) for name in original})
        return original

    def _judge(self, who: str, original: State) -> None:
        now = _state()
        for name, value in sorted(original.items()):
            if now.get(name) == value:
                continue
            if name == _DIRECTORY:
                self._problems.append(f"{who} left the working directory changed.")
                if value and os.path.isdir(value):
                    os.chdir(value)
            else:
                verb = "changed"
                if value is None:
                    verb = "set"
                elif name not in now:
                    verb = "unset"
                self._problems.append(f"{who} left the variable {name} {verb}.")
                assign(name, value)


def _state() -> State:
    variables = peek_environment()
    state: State = {
        name: value for name, value in variables.items() if not name.startswith(_RUNNERS_OWN)
    }
    try:
        return state | {_DIRECTORY: os.getcwd()}
    except FileNotFoundError:
        return state


def _differing(before: State) -> State:
    now = _state()
    return {name: before.get(name) for name in before | now if before.get(name) != now.get(name)}
