"""The hooks of a process that runs tests: hand out `golden`, and put its claims in the reports."""

from collections.abc import Generator
from typing import Self

import pytest

from pinfold.core.ci import in_ci, refusal_in_ci
from pinfold.golden.check import Golden


def updating(config: pytest.Config) -> bool:
    wanted = config.getoption("--golden-update", False) is True
    if wanted and in_ci():
        raise pytest.UsageError(refusal_in_ci("--golden-update"))
    return wanted


class PerRun:
    """A plugin that is registered at its first use in a run."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config

    @classmethod
    def of(cls, config: pytest.Config) -> Self:
        name = f"pinfold-golden-{cls.__name__.lower()}"
        plugin = config.pluginmanager.get_plugin(name)
        if not isinstance(plugin, cls):
            config.pluginmanager.register(plugin := cls(config), name)
        return plugin


class Recorder(PerRun):
    def __init__(self, config: pytest.Config) -> None:
        super().__init__(config)
        self._update = updating(config)
        self._taken: dict[str, tuple[str, str]] = {}
        self._current: Golden | None = None

    def golden_for(self, item: pytest.Item) -> Golden:
        self._current = Golden(item, self._update, self._taken)
        return self._current

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        golden = self._current
        if golden and golden._skip_reason and report.when == "call":
            reason = golden._skip_reason
            golden._skip_reason = None
            if report.passed:
                report.outcome = "skipped"
                file, line, _ = report.location
                report.longrepr = (file, (line or 0) + 1, f"Skipped: {reason}")
        if self._current and self._current._claims:
            vars(report)["pinfold_goldens"] = self._current._claims
            self._current._claims = []
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        if (output := getattr(self.config, "workeroutput", None)) is not None:
            from pinfold.golden.unused import fully_collected

            output["pinfold_collected"] = fully_collected(self.config)
