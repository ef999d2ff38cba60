"""Inside pytest: keep the tests that some arguments select, and drop those that others do.

It is how the gate runs "the tests in no tier", and "this tier's tests among those asked for".
pytest's own parser and matchers read the arguments, so nothing is guessed.
"""

import os
import shlex
from collections.abc import Sequence
from copy import copy
from fnmatch import fnmatch
from glob import glob
from pathlib import Path
from types import SimpleNamespace

import pytest
from _pytest.mark import deselect_by_keyword, deselect_by_mark

from pinfold.tiers.plugins.bounds import Bound


class Selection:
    """The tests that pytest would take from its usual ones, given `arguments`."""

    def __init__(self, config: pytest.Config, arguments: Sequence[str]) -> None:
        options = config._parser.parse_known_args(list(arguments))
        base = config.invocation_params.dir
        usual = [
            path
            for pattern in config.getini("testpaths")
            for path in glob(pattern, root_dir=base, recursive=True)
        ]
        self.usual = [_absolute(base, path) for path in usual or ["."]]
        given = [word.partition("::") for word in options.file_or_dir]
        self.given = [(_absolute(base, path), test) for path, _, test in given]
        self.ignored = [_absolute(base, path) for path in options.ignore or ()]
        self.globs = [str(_absolute(base, pattern)) for pattern in options.ignore_glob or ()]
        self.deselected = tuple(options.deselect or ())
        self.marker = options.markexpr
        self.keyword = options.keyword
        # For pytest's own -k and -m: these options, and no report of what they drop.
        self._config = copy(config)
        silent = SimpleNamespace(pytest_deselected=lambda items: None)
        vars(self._config).update(option=options, hook=silent)
        self.paths = self.given or [(path, "") for path in self.usual]

    @property
    def whole_files(self) -> bool:
        return not (self.marker or self.keyword or self.deselected or any(t for _, t in self.paths))

    @property
    def is_everything(self) -> bool:
        return self.whole_files and all(map(self.has_file, self.usual))

    def has_file(self, file: Path) -> bool:
        return bool(self._naming(file))

    def among(self, items: Sequence[pytest.Item]) -> set[pytest.Item]:
        paths = {file: self._naming(file) for file in {item.path for item in items}}
        return self.matching([item for item in items if self._named(item, paths[item.path])])

    def matching(self, items: Sequence[pytest.Item]) -> set[pytest.Item]:
        """By -k and -m alone."""
        kept = list(items)
        deselect_by_keyword(kept, self._config)
        deselect_by_mark(kept, self._config)
        return set(kept)

    def _naming(self, file: Path) -> list[str]:
        """The tests of `file` that are asked for; "" stands for all."""
        return [test for path, test in self.paths if self._reaches(path, file)]

    def _named(self, item: pytest.Item, tests: list[str]) -> bool:
        name = item.nodeid.partition("::")[2]
        return not item.nodeid.startswith(self.deselected) and any(
            test in ("", name) or name.startswith((f"{test}::", f"{test}[")) for test in tests
        )

    def _reaches(self, path: Path, file: Path) -> bool:
        if not file.is_relative_to(path):
            return False
        # Only what lies beneath a given path can be ignored.
        steps = [file, *file.parents][: len(file.parts) - len(path.parts)]
        return not any(
            step in self.ignored or any(fnmatch(str(step), pattern) for pattern in self.globs)
            for step in steps
        )


class Partition:
    def __init__(self, config: pytest.Config) -> None:
        def selections(bound: Bound) -> list[Selection]:
            return [Selection(config, shlex.split(text)) for text in config.getoption(bound.value)]

        self.within = selections(Bound.WITHIN)
        self.asked = [asked for asked in selections(Bound.ASKED) if asked.given]
        # A tier that reruns the whole suite another way (live models) takes no test from the gate.
        excluded = [tier for tier in selections(Bound.LEFT_OUT) if not tier.is_everything]
        self.outside = selections(Bound.OUTSIDE) + excluded
        self.rivals = selections(Bound.RIVAL)
        self.usual = Selection(config, config.getini("addopts"))

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Another tier's files are not even imported."""
        theirs = any(tier.whole_files and tier.has_file(collection_path) for tier in self.outside)
        return (theirs and collection_path.is_file()) or None

    @pytest.hookimpl(trylast=True)  # after a conftest.py has added its markers
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        kept = set(items).intersection(
            *(selection.among(items) for selection in (*self.within, *self.asked))
        )
        kept.difference_update(*(tier.among(items) for tier in self.outside))
        if self.rivals:
            # What only the gate's `marker_expression` lets in belongs to the tier that asks for it.
            let_in = list(kept - self.usual.matching(items))
            kept.difference_update(*(rival.among(let_in) for rival in self.rivals))
        config.hook.pytest_deselected(items=[item for item in items if item not in kept])
        items[:] = [item for item in items if item in kept]


def _absolute(base: Path, path: str) -> Path:
    return Path(os.path.abspath(base / path))
