"""Where the pytest plugin and `evaluate` meet, so that neither has to import the other."""

from collections.abc import Callable, Mapping
from typing import Any


class EvalSession:
    """What one pytest run tells its evals, and the failed evals that it has yet to report."""

    def __init__(self, root: str, *, resume: bool, update_baselines: bool) -> None:
        self.root = root
        self.resume = resume
        self.update_baselines = update_baselines
        # From before any fixture pointed the SDKs elsewhere, or set a port of its own.
        self.environment: Mapping[str, str] | None = None
        # Gives the running test's scripted models. None between tests.
        self.find_models: Callable[[], list[Any]] | None = None
        self.failed: list[object] = []

    def withdraw(self, report: object) -> None:
        """The test has dealt with this report itself."""
        self.failed = [failed for failed in self.failed if failed is not report]


sessions: list[EvalSession] = []  # a test may run pytest inside pytest


def current() -> EvalSession | None:
    return sessions[-1] if sessions else None
