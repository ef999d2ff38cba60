"""Collect each scenario of a feature file as a pytest test."""

import functools
import inspect
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from pinfold.core.errors import BadInput
from pinfold.features.discovery import StepLibrary
from pinfold.features.matching import Call, StepTable, Unmatched
from pinfold.features.parsing import Scenario, read_feature
from pinfold.features.running import ScenarioItem
from pinfold.features.settings import Settings, load_settings
from pinfold.features.tags import marker_for, needing_arguments

_STATE = pytest.StashKey[tuple[Settings, StepLibrary]]()


def collect_file(path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    config = parent.config
    if _STATE not in config.stash:
        try:
            settings = load_settings(config.rootpath)
        except BadInput as error:
            raise pytest.UsageError(str(error)) from None
        config.stash[_STATE] = settings, StepLibrary(config, settings)
    if config.stash[_STATE][0].home_of(path):
        return FeatureFile.from_parent(parent, path=path)
    return None


class FeatureFile(pytest.Module):
    """A Module, so that a fixture of module scope lasts for one feature."""

    def _getobj(self) -> ModuleType:
        module = ModuleType(self.path.stem)
        module.__file__ = str(self.path)
        return module

    def collect(self) -> list[pytest.Item | pytest.Collector]:
        settings, library = self.config.stash[_STATE]
        try:
            feature = read_feature(self.path, settings.shown(self.path))
            table, sources = library.for_feature(self)
        except BadInput as error:
            raise self.CollectError(str(error)) from None
        defined = self.session._fixturemanager.getfixturedefs
        is_fixture = functools.cache(lambda name: name == "request" or bool(defined(name, self)))
        templates = functools.cache(self._templates)
        reserved = needing_arguments(self.config)
        items: list[pytest.Item | pytest.Collector] = []
        for name, scenario in _named(feature.scenarios):
            calls, problem = _plan(feature.file, scenario, table, is_fixture)
            fixtures = tuple(dict.fromkeys(fixture for call in calls for fixture in call.fixtures))
            markers = tuple(tag for tag in scenario.tags if tag not in reserved)
            labels = [marker_for(tag, self.config) for tag in scenario.tags if tag in reserved]
            for template in templates(fixtures, markers):
                callspec = getattr(template, "callspec", None)
                item = ScenarioItem.from_parent(
                    self,
                    name=name + template.name.removeprefix("scenario"),
                    originalname=name,
                    callobj=template.obj,
                    callspec=callspec,
                    fixtureinfo=template._fixtureinfo,
                )
                item.file = feature.file
                item.scenario = scenario
                item.sources = sources
                item.calls = calls
                item.problem = problem
                item.add_labels(labels)
                items.append(item)
        return items

    def _templates(self, fixtures: tuple[str, ...], tags: tuple[str, ...]) -> list[pytest.Function]:
        """The tests that pytest makes of a function with these fixtures and markers.

        There are several when a fixture has `params`. Scenarios that agree share the work.
        """

        def scenario() -> None: ...

        function: Any = scenario
        function.__signature__ = inspect.Signature(
            [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in fixtures]
        )
        function.pytestmark = [marker_for(tag, self.config) for tag in tags]
        self.obj.scenario = function
        return list(self._genfunctions("scenario", function))


def _named(scenarios: list[Scenario]) -> Iterator[tuple[str, Scenario]]:
    """Unique names that pytest accepts as arguments, and that stay when lines move."""
    taken: set[str] = set()
    repeats = Counter[str]()
    for scenario in scenarios:
        row = "" if scenario.row is None else f"[{'-'.join(cell[:40] for cell in scenario.row)}]"
        name = plain = re.sub(r"\s", " ", re.sub("::+", ":", scenario.name[:200] + row))
        while name in taken:
            repeats[plain] += 1
            name = f"{plain} ({repeats[plain] + 1})"
        taken.add(name)
        yield name, scenario


def _plan(
    file: str, scenario: Scenario, table: StepTable, is_fixture: Callable[[str], bool]
) -> tuple[list[Call], str]:
    """The calls that run the scenario, or else why it cannot run."""
    if not scenario.steps:
        return [], f"{file}:{scenario.line}: The scenario has no steps, so it proves nothing."
    if scenario.problems:
        return [], "\n".join(f"{file}:{line}: {problem}" for line, problem in scenario.problems)
    calls = []
    problems = []
    stubs = {}
    for step in scenario.steps:
        try:
            calls.append(table.resolve(step, is_fixture))
        except Unmatched as error:
            problems.append(f"{file}:{step.line}: {step.keyword}{step.text}\n  {error}")
            if error.stub:
                stubs[error.stub] = step.kind
    if stubs:
        imports = f"from pinfold.features import {', '.join(sorted(set(stubs.values())))}"
        problems.append("\nPaste this into a step module or conftest.py:\n")
        problems.append("\n\n\n".join([imports, *stubs]))
    return ([], "\n".join(problems)) if problems else (calls, "")
