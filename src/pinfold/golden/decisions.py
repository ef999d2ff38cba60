"""The `decision` marker: a red test that a migration was expected to cause is listed apart."""

from collections.abc import Generator

import pytest

from pinfold.golden.recorder import PerRun


class Decisions(PerRun):
    def __init__(self, config: pytest.Config) -> None:
        super().__init__(config)
        self._due: dict[str, str] = {}

    def add(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._due[report.nodeid] = vars(report)["pinfold_decision"]

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if item.get_closest_marker("decision") and not _reason(item):
            example = '@pytest.mark.decision("why this may change")'
            pytest.fail(f"The decision marker needs one reason: {example}", pytrace=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        # A fixture that breaks is an error to fix, not a behaviour to decide on.
        if report.when == "call" and report.failed and (reason := _reason(item)):
            vars(report)["pinfold_decision"] = reason
            item.user_properties.append(("decision", reason))  # for JUnit XML
        return report

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._due:
            terminalreporter.section("decisions to make", yellow=True)
            for test, reason in sorted(self._due.items()):
                terminalreporter.line(f"{test}: {reason}")


def _reason(item: pytest.Item) -> str | None:
    marker = item.get_closest_marker("decision")
    given = [*marker.args, *marker.kwargs.values()] if marker else []
    return given[0].strip() if len(given) == 1 and isinstance(given[0], str) else None
