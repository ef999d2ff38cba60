"""Find the goldens that no test uses.

Only the tests beside a golden folder can use it. So a folder is judged when the run is known to
have collected every one of those tests, and each of them ran to its end and passed. Any test
may read a file there by other means, so a file is spared on any sign that something does.
"""

import os
import re
from collections import defaultdict
from collections.abc import Container, Set
from pathlib import Path
from typing import Any

import pytest

from pinfold.golden import files
from pinfold.golden.sources import Sources

TestsByFolder = dict[str, list[str]]  # a folder of tests -> the ids of all tests in it

_NARROWING_OPTIONS = ("keyword", "deselect", "lf", "stepwise")


def fully_collected(config: pytest.Config) -> TestsByFolder:
    """The folders that this process collected in full."""
    # To the gate, every test would depend on the listings below.
    if "PINFOLD_TRACE" in os.environ or _is_narrowed(config):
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


def _is_narrowed(config: pytest.Config) -> bool:
    if any(config.getoption(name, None) for name in _NARROWING_OPTIONS):
        return True
    start = config.invocation_params.dir
    return not all((start / argument).is_dir() for argument in config.args)


def find(complete: TestsByFolder, passed: set[str], used: Container[str]) -> dict[str, list[str]]:
    """For each golden folder that can be judged, its unused files."""
    found = {}
    for parent, tests in complete.items():
        if passed.issuperset(tests):
            folder = os.path.join(parent, files.FOLDER)
            found[folder] = sorted(path for path in _goldens(folder) if path not in used)
    return found


def without_those_read(
    found: dict[str, list[str]], touched: Set[str], sources: Sources, root: str
) -> dict[str, list[str]]:
    """`touched` is what the run opened or handed to a child. A mention of the file's name covers
    what the run could not see: a child's own reads, and the tests of other runs."""
    real = {os.path.realpath(path) for path in touched}
    mentioned = sources.mentioned(
        {os.path.basename(path) for paths in found.values() for path in paths}
    )

    def is_read(path: str) -> bool:
        place = Path(path).resolve()
        inside = [place, *(parent for parent in place.parents if files.FOLDER in parent.parts)]
        return os.path.basename(path) in mentioned or not real.isdisjoint(map(str, inside))

    return {
        folder: [path for path in paths if not is_read(path)]
        for folder, paths in found.items()
        if not _conftest_names(Path(folder), Path(root))
    }


def _conftest_names(folder: Path, root: Path) -> bool:
    """A conftest.py loads before anything watches, so it may have read the whole folder."""
    conftests = [parent / "conftest.py" for parent in folder.parents if parent.is_relative_to(root)]
    named = re.compile(rb"""["'/]golden["'/]""")
    return any(path.is_file() and named.search(path.read_bytes()) for path in conftests)


def _goldens(folder: str) -> list[str]:
    paths = []
    for parent, _, names in os.walk(folder):
        if any(name.endswith(".py") for name in names):
            return []  # a folder of tests that happens to be called golden
        paths += [parent + os.sep + name for name in names if name.endswith(files.SUFFIXES)]
    return paths
