"""The pytest plugin that lists the tests which no tier holds. `untiered` starts it.

PYTEST_DONT_REWRITE
"""

import json
import shlex
from collections.abc import Generator
from pathlib import Path

import pytest

from pinfold.core.files import write_atomically
from pinfold.tiers.plugins.partition import Selection


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--pinfold-census", help="the file for the answer")
    parser.addoption("--pinfold-tier", action="append", default=[], help="a tier's arguments")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(UntieredTests(config))


class UntieredTests:
    def __init__(self, config: pytest.Config) -> None:
        self._answer = config.getoption("--pinfold-census")
        self._collected: list[pytest.Item] = []  # before any deselection
        self._broken: list[str] = []
        # A tier runs under the project's `addopts`, whose `-m` may leave a test to no tier.
        usual = config.getini("addopts")
        self._tiers = [
            Selection(config, [*usual, *shlex.split(arguments)])
            for arguments in config.getoption("--pinfold-tier")
        ]

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """A file that a tier holds whole is not even imported."""
        held = any(tier.whole_files and tier.has_file(collection_path) for tier in self._tiers)
        return (held and collection_path.is_file()) or None

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected.append(item)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._broken.append(report.nodeid)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, config: pytest.Config) -> Generator[None]:
        yield  # a conftest.py may add markers
        held = set[pytest.Item]().union(*(tier.among(self._collected) for tier in self._tiers))
        untiered = [item.nodeid for item in self._collected if item not in held]
        for name in self._broken:
            path = config.rootpath / name.partition("::")[0]
            if not any(tier.has_file(path) for tier in self._tiers):
                untiered.append(f"{name} (cannot be collected)")
        write_atomically(self._answer, json.dumps(untiered))
