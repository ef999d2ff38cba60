"""Find the goldens that no test uses.

Only the tests beside a golden folder can use it. So a folder is judged when the run is known to
have collected every one of those tests, and each of them ran to its end and passed.
"""

import os
from collections import defaultdict
from collections.abc import Container
from pathlib import Path
from typing import Any

import pytest

from pinfold.golden import files

Roster = dict[str, list[str]]  # a folder of tests -> the ids of all tests in it

_NARROWING_OPTIONS = ("keyword", "deselect", "lf", "stepwise")


def roster(config: pytest.Config) -> Roster:
    """The folders that this process collected in full."""
    if "PINFOLD_TRACE" in os.environ:  # to the gate, every test would depend on our listings
        return {}
    start = config.invocation_params.dir
    if any(config.getoption(name, None) for name in _NARROWING_OPTIONS):
        return {}
    if not all((start / argument).is_dir() for argument in config.args):
        return {}
    seen: Any = config.pluginmanager.get_plugin("pinfold-golden-trigger")
    tests = defaultdict(list)
    for item in seen.items:
        tests[item.path].append(item.nodeid)
    whole = {config.rootpath / report.nodeid for report in seen.collectors} | tests.keys()
    whole -= {
        config.rootpath / report.nodeid.partition("::")[0]
        for report in seen.collectors
        if not report.passed
    }
    folders: dict[Path, list[str]] = defaultdict(list)
    for path, ids in tests.items():
        folders[path.parent] += ids
    patterns = [*config.getini("python_files"), "*.feature"]
    return {
        str(folder): ids
        for folder, ids in folders.items()
        if (folder / files.FOLDER).is_dir()
        and all(path in whole for path in folder.iterdir() if any(map(path.match, patterns)))
    }


def find(complete: Roster, passed: set[str], used: Container[str]) -> dict[str, list[str]]:
    """For each golden folder that can be judged, its unused files."""
    found = {}
    for parent, tests in complete.items():
        if passed.issuperset(tests):
            folder = os.path.join(parent, files.FOLDER)
            found[folder] = sorted(path for path in _goldens(folder) if path not in used)
    return found


def _goldens(folder: str) -> list[str]:
    paths = []
    for parent, _, names in os.walk(folder):
        if any(name.endswith(".py") for name in names):
            return []  # a folder of tests that happens to be called golden
        paths += [parent + os.sep + name for name in names if name.endswith(files.SUFFIXES)]
    return paths
