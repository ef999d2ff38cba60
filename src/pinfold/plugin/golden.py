"""The `golden` fixture, `--golden-update` and the `decision` marker. PYTEST_DONT_REWRITE"""

import os
import time
from pathlib import Path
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
        self.began_ns = time.time_ns()
        self.touched: set[str] = set()  # paths in golden folders that anything has read
        self._watching = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> None:
        """pytest asks this about a golden folder before it imports the tests beside it."""
        # Under the gate no golden is judged unused.
        if (
            collection_path.name == "golden"
            and not self._watching
            and "PINFOLD_TRACE" not in os.environ
        ):
            from pinfold.golden.readers import watch

            self._watching = True
            watch(self.config, self.touched)

    def pytest_sessionfinish(self) -> None:
        if hasattr(self.config, "workeroutput"):
            self.config.workeroutput["pinfold_touched"] = list(map(os.fsencode, self.touched))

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
        output = getattr(node, "workeroutput", {})
        self.touched.update(map(os.fsdecode, output.get("pinfold_touched", ())))
        if collected := output.get("pinfold_collected"):
            from pinfold.golden.tally import Tally

            Tally.of(self.config).collected = collected


@pytest.fixture
def pinfold_golden(request: pytest.FixtureRequest) -> "Golden":
    """Compares with `golden/` beside the test: `.json(name, value)`, `.text(name, text)`."""
    from pinfold.core.real_files import real_files

    with real_files():  # or what is imported here would keep the fake `os`
        from pinfold.golden.recorder import Recorder

        return Recorder.of(request.config).golden_for(request.node)
