"""Recorded durations: they give the estimate, and tell whether workers would pay."""

import json
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from pinfold.core.files import write_atomically
from pinfold.core.git import Workspace
from pinfold.core.settings import StrPath

_UNTIMED = 0.25  # seconds assumed for a test while nothing is known
_WORKER = 1.0  # the least work, in seconds, that is worth a worker
_MOST_TESTS = 200_000


class TierTiming(NamedTuple):
    """What a whole run of a tier took."""

    seconds: float
    work: float  # the sum of its tests' seconds
    tests: int


class Timings:
    """A cache: of two runs that save at once one wins, and a damaged file counts as empty."""

    def __init__(self, workspace: Workspace, stored: dict[str, Any]) -> None:
        self.workspace = workspace
        self.tests: dict[str, float] = stored.get("tests", {})
        self.tiers = {
            command: TierTiming(*timing) for command, timing in stored.get("tiers", {}).items()
        }
        self.startup: float = stored.get("startup", 0.0)  # seconds until the first test

    @classmethod
    def load(cls, root: StrPath) -> "Timings":
        workspace = Workspace(root)
        with (
            suppress(OSError, ValueError, TypeError, AttributeError),
            open(_path(workspace), "rb") as file,
        ):
            stored = json.load(file)
            if isinstance(stored, dict) and stored.get("version") == 1:
                return cls(workspace, stored)
        return cls(workspace, {})

    def save(self) -> None:
        tests = self.tests
        if len(tests) > _MOST_TESTS:  # tests that are long gone come first
            tests = dict(list(tests.items())[-_MOST_TESTS // 2 :])
        stored = {"version": 1, "tiers": self.tiers, "startup": self.startup, "tests": tests}
        with suppress(OSError):
            self.workspace.make_state_dir()
            write_atomically(_path(self.workspace), json.dumps(stored))

    def work(self, tests: Iterable[str]) -> float:
        """The seconds that `tests` take one after another. A new test counts as an average one."""
        times = [self.tests.get(test) for test in tests]
        known = [seconds for seconds in times if seconds is not None]
        usual = sum(known) / len(known) if len(known) * 2 > len(times) else _UNTIMED
        return sum(known) + usual * (len(times) - len(known))

    def workers(self, tests: Collection[str], cores: int) -> int:
        return self.worth(self.work(tests), len(tests), cores)

    def worth(self, work: float, tests: int, cores: int) -> int:
        """How many workers pay: each must get more work than its start and collection cost."""
        return max(1, min(cores, tests, int(work / max(_WORKER, self.startup))))


def _path(workspace: Workspace) -> str:
    return os.path.join(workspace.state_dir, "timings.json")
