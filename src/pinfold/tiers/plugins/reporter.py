"""The pytest plugin inside a tier: it writes what happens, a line of JSON at a time, as it happens.

An exit code alone cannot tell a finished run from a test that called `os._exit(0)`.
PYTEST_DONT_REWRITE
"""

import argparse
import json
import os
import time
from collections.abc import Generator, Sequence
from typing import Any, BinaryIO

import pytest

from pinfold.tiers.plugins.bounds import Bound
from pinfold.tiers.plugins.events import EVENTS, PROBE, opened


def pytest_addoption(parser: pytest.Parser) -> None:
    for bound in Bound:
        parser.addoption(bound.value, action="append", default=[], help=argparse.SUPPRESS)


def pytest_configure(config: pytest.Config) -> None:
    if any(config.getoption(bound.value) for bound in Bound):
        from pinfold.tiers.plugins.partition import Partition

        config.pluginmanager.register(Partition(config))
    # Taken out of the environment: workers, and any pytest that a test starts, must not report.
    if opened:
        config.pluginmanager.register(Reporter(opened.pop(), 0))
    elif path := os.environ.pop(EVENTS, None):
        file = open(path, "ab", buffering=0)  # noqa: SIM115
        config.pluginmanager.register(Reporter(file, int(os.environ.pop(PROBE, 0))))


class Reporter:
    def __init__(self, file: BinaryIO, probe: int) -> None:
        self.file = file
        self.probe = probe
        self.seconds: dict[str, float] = {}
        self.outcomes: dict[str, tuple[str, str]] = {}
        # Bound now, since a test may patch `json` or freeze the clock.
        self.encode = json.JSONEncoder(default=str).encode
        self.pid = os.getpid()

    def send(self, *event: object) -> None:
        self.file.write(self.encode(event).encode() + b"\n")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        if session.items:  # xdist's controller collects nothing
            tests = [item.nodeid for item in session.items]
            if self.probe and not session.testsfailed:
                from pinfold.tiers.running.timings import Timings

                if (workers := Timings.load(".").workers(tests, self.probe)) > 1:
                    self.send("workers", workers)
                    pytest.exit(f"starting again with {workers} workers", returncode=2)
            self.send("collected", tests, time.time())
        return (yield)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self.send("collected", list(ids), time.time())

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.send("problem", report.nodeid or "collection", "error", *_failure(report))
        elif report.skipped:
            self.send("done", report.nodeid, "skipped", 0, _reason(report), [])

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.send("start", nodeid)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        test = report.nodeid
        self.seconds[test] = self.seconds.get(test, 0) + report.duration
        if report.failed:
            outcome = "error" if report.when in ("setup", "teardown") else "failed"
            self.send("problem", test, outcome, *_failure(report))
            self.outcomes[test] = outcome, ""
        elif report.skipped:
            outcome = "xfailed" if hasattr(report, "wasxfail") else "skipped"
            self.outcomes[test] = outcome, _reason(report)
        elif report.passed and report.when == "call":
            self.outcomes[test] = "passed", ""
        if report.when == "teardown" and test in self.outcomes:
            outcome, reason = self.outcomes.pop(test)
            seconds = round(self.seconds.pop(test), 4)
            self.send("done", test, outcome, seconds, reason, report.user_properties)

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        if os.getpid() == self.pid:  # not a test's forked child
            self.send("finished")
        self.file.close()


def _failure(report: pytest.TestReport | pytest.CollectReport) -> tuple[str, str]:
    text = report.longreprtext
    crash: Any = getattr(report.longrepr, "reprcrash", None)
    lines = crash.message.splitlines() if crash else text.splitlines()[-1:]
    return (lines[0].removeprefix("E   ")[:500] if lines else ""), text[-100_000:]


def _reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    return str(getattr(report, "wasxfail", ""))
