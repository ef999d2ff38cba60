"""The `golden` fixture, `--golden-update` and the `decision` marker. PYTEST_DONT_REWRITE"""

from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pinfold.golden import Golden

OPTIONS = {
    "--golden-update": {
        "action": "store_true",
        "dest": "pinfold_golden_update",
        "help": "Write the goldens that differ or are missing.",
    }
}


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "decision(reason): a migration may turn this test red; it is then listed apart"
    )
    if config.getoption("pinfold_golden_update", False):
        from pinfold.golden.recorder import updating

        updating(config)  # refuses before any test runs
    config.pluginmanager.register(_Trigger(config), "pinfold-golden-trigger")


class _Trigger:
    """Notes what was collected, and loads the real hooks when a test turns out to need them."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.items: list[pytest.Item] = []  # as they were before any deselection
        self.collectors: list[pytest.CollectReport] = []

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.items.append(item)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.collectors.append(report)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if any(item.get_closest_marker("decision") for item in session.items):
            from pinfold.golden.decisions import Decisions

            Decisions.of(self.config)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Through reports, since under xdist the controller runs no test and no fixture.
        if hasattr(report, "pinfold_goldens"):
            from pinfold.golden.tally import Tally

            Tally.of(self.config).add(report)
        if hasattr(report, "pinfold_decision"):
            from pinfold.golden.decisions import Decisions

            Decisions.of(self.config).add(report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if roster := getattr(node, "workeroutput", {}).get("pinfold_roster"):
            from pinfold.golden.tally import Tally

            Tally.of(self.config).roster = roster


@pytest.fixture
def pinfold_golden(request: pytest.FixtureRequest) -> "Golden":
    """Compares with `golden/` beside the test: `.json(name, value)`, `.text(name, text)`."""
    from pinfold.golden.recorder import Recorder

    return Recorder.of(request.config).golden_for(request.node)
