"""The changes that no import index can bound, and that therefore need the full suite."""

import re
from collections.abc import Collection, Sequence

from pinfold.gate.imports.layout import SuiteLayout
from pinfold.gate.imports.modules import Modules
from pinfold.gate.imports.tree import folder_of, folders_above, within
from pinfold.gate.model import SETTINGS_FILES

TEST_FOLDER = re.compile(r"tests?|testing|(\w+_)tests?|tests?_\w+")
_SUPPORT_FOLDERS = ("fixtures", "factories", "testdata", "test_data", "cassettes")
_LOCK_FILE = re.compile(
    r"(.*/)?((uv|poetry|pdm|pixi|Pipfile)\.lock|pylock(\.[^/]+)?\.toml|conda-lock\.ya?ml"
    r"|[^/]*(requirements|constraints)[^/]*\.(txt|lock)|requirements/[^/]+\.txt)"
)


class Escalation:
    """`tests` holds every path that is named as a test file, deleted ones included."""

    def __init__(
        self,
        modules: Modules,
        tests: Collection[str],
        layout: SuiteLayout,
        always: Sequence[str],
        patterns: Sequence[str],
    ) -> None:
        self._modules, self._tests, self._always = modules, tests, always
        self._extra = None
        if patterns:
            from pathspec import GitIgnoreSpec

            self._extra = GitIgnoreSpec.from_lines(patterns)
        homes = {folder_of(path) for path in tests}
        holding = homes.union(*map(folders_above, homes))
        # `shop/testing` with no test in it is source, and so is a test path that holds a package.
        named = {one for one in holding if TEST_FOLDER.fullmatch(one.rpartition("/")[2])}
        self._sources = {one for one in modules.packages - named if folder_of(one) in modules.roots}
        self._test_folders = named | {
            one
            for one in layout.folders
            if one not in modules.roots
            and not any(within(source, one) or within(one, source) for source in self._sources)
        }

    def cause(self, path: str) -> str | None:
        """What `path` is, if a change to it needs the full suite."""
        folder, _, name = path.rpartition("/")
        if self._extra and self._extra.match_file(path):
            return "listed in the settings"
        if any(within(path, one) for one in self._always):
            return None
        if name == "conftest.py":
            return "a conftest.py"
        if name in SETTINGS_FILES:
            return "a settings file"
        if _LOCK_FILE.fullmatch(path):
            return "a lock file"
        if name == "__init__.py" and folder in self._sources:
            return "the root package's __init__.py"
        if path not in self._tests and self._supports_tests(path):
            return "a test helper" if name.endswith(".py") else "test data"
        return None

    def _supports_tests(self, path: str) -> bool:
        if path.endswith(".feature") or not self._test_folders.isdisjoint(folders_above(path)):
            return True
        return any(
            one.rpartition("/")[2] in _SUPPORT_FOLDERS
            and folder_of(one) in self._modules.roots
            and folder_of(one).rpartition("/")[2] not in ("src", "lib")
            for one in folders_above(path)
        )
