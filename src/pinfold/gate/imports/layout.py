"""Tell test files from others as pytest would, without importing it."""

import os
import re
import shlex
from collections.abc import Iterable
from fnmatch import fnmatchcase, translate
from itertools import pairwise
from typing import Any, NamedTuple

from pinfold.core.files import read_text
from pinfold.core.git import Workspace
from pinfold.core.settings import parse_toml
from pinfold.gate.imports.tree import folder_of, folders_above, join, within
from pinfold.gate.model import SETTINGS_FILES
from pinfold.gate.pytest_settings import pytest_sections

_SKIPPED = ("*.egg", ".*", "_darcs", "build", "CVS", "dist", "node_modules", "venv", "{arch}")


class SuiteLayout(NamedTuple):
    """pytest's `python_files`, `testpaths` (from the work tree's root) and `norecursedirs`.

    `plugins` are modules that every test loads, and `doctests` makes every module a test file.
    """

    patterns: tuple[str, ...] = ("test_*.py", "*_test.py")
    folders: tuple[str, ...] = ()
    skipped: tuple[str, ...] = _SKIPPED
    plugins: tuple[str, ...] = ()
    doctests: bool = False

    @classmethod
    def configured(cls, workspace: Workspace, start: str = ".") -> "SuiteLayout":
        """By the pytest settings nearest to the folder `start`."""
        from glob import glob

        here = os.path.relpath(os.path.realpath(start), workspace.root).replace(os.sep, "/")
        home, settings = _settings(workspace.root, "" if here.startswith("..") else here)

        def words(key: str, default: tuple[str, ...] = ()) -> tuple[str, ...]:
            value = settings.get(key, default)
            return tuple(shlex.split(value) if isinstance(value, str) else value)

        top = os.path.join(workspace.root, home)
        found = (path for one in words("testpaths") for path in glob(one, root_dir=top))
        folders = [os.path.relpath(os.path.join(top, path), workspace.root) for path in found]
        options = words("addopts")
        plugins = [value for option, value in pairwise(options) if option == "-p"]
        plugins += [option[2:] for option in options if option.startswith("-p") and option[2:]]
        return cls(
            words("python_files", cls().patterns),
            tuple("" if one == "." else one.replace(os.sep, "/") for one in folders or [home]),
            words("norecursedirs", _SKIPPED),
            (*plugins, *_entry_points(top)),
            "--doctest-modules" in options,
        )

    def named_as_tests(self, paths: Iterable[str]) -> set[str]:
        patterns = (one if "/" not in one else f"*/{one}" for one in self.patterns)
        matches = re.compile("|".join(map(translate, patterns))).match
        by_path = any("/" in one for one in self.patterns)
        return {
            path
            for path in paths
            if path.endswith(".py")
            and (matches(path.rpartition("/")[2]) or (by_path and matches(f"/{path}")))
            and not path.endswith("conftest.py")
        }

    def collected(self, paths: Iterable[str]) -> set[str]:
        """Those of `paths` that lie where pytest looks."""
        paths = set(paths)
        entered = {one for one in {folder_of(path) for path in paths} if self._entered(one)}
        return {path for path in paths if folder_of(path) in entered or path in self.folders}

    def _entered(self, folder: str) -> bool:
        for top in self.folders or ("",):
            parts = folder[len(top) :].split("/")
            skipped = (fnmatchcase(part, one) for part in parts if part for one in self.skipped)
            if within(folder, top) and not any(skipped):
                return True
        return False


def _settings(root: str, start: str) -> tuple[str, dict[str, Any]]:
    for folder in folders_above(join("" if start == "." else start, "file")):
        for name in SETTINGS_FILES:
            path = os.path.join(root, folder, name)
            if os.path.isfile(path) and (found := _pytest_section(path, name)) is not None:
                return folder, found
    return "", {}


def _pytest_section(path: str, name: str) -> dict[str, Any] | None:
    text = read_text(path)
    empty: dict[str, Any] | None = {} if "pytest" in name else None
    if "pytest" not in text:
        return empty
    found = pytest_sections(path, text).get("tool:pytest" if name == "setup.cfg" else "pytest")
    return empty if found is None else dict(found.get("ini_options", found))


def _entry_points(folder: str) -> list[str]:
    path = os.path.join(folder, "pyproject.toml")
    if not os.path.isfile(path) or "pytest11" not in (text := read_text(path)):
        return []
    declared = parse_toml(text, path).get("project", {}).get("entry-points", {}).get("pytest11", {})
    return [value.partition(":")[0] for value in declared.values()]
