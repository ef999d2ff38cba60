"""The run as a whole: pytest's options, failures, and how it ends."""

import sys
from collections.abc import Generator

import pytest
from msgspec.structs import replace

from pinfold.gate import model
from pinfold.gate.observe import garbage, hooks
from pinfold.gate.run.messages import failure
from pinfold.gate.run.session.leaving import Leaving
from pinfold.gate.run.session.link import Link
from pinfold.gate.run.session.picking import Picking
from pinfold.gate.run.session.private import RewritingLoader
from pinfold.gate.run.session.running import Running
from pinfold.gate.run.session.workers import Controller, Worker


def follow_rewriting() -> None:
    """pytest has a loader of its own, for tests and plugins."""
    hooks.follow_loader(RewritingLoader)


def register(config: pytest.Config, link: Link) -> "Reporting":
    follow_rewriting()
    config.pluginmanager.register(reporting := Reporting(config, link))
    return reporting


class Reporting:
    def __init__(self, config: pytest.Config, link: Link) -> None:
        self.config, self.link = config, link
        self.worker = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        """xdist's workers cannot wait for an answer. So this run only compares, without them."""
        option, orders = config.option, self.link.orders
        has_workers = getattr(option, "numprocesses", None) or getattr(option, "tx", None)
        if orders.compares and has_workers:
            option.numprocesses, option.tx, option.dist = 0, [], "no"
            self.link.batch.probed = not orders.dry_run
            self.link.orders = replace(orders, dry_run=True)
        return (yield)

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        link, plugins = self.link, config.pluginmanager
        self.worker = hasattr(config, "workerinput")
        if self.worker:
            plugins.register(Worker(config, link))
        elif plugins.has_plugin("dsession"):
            plugins.register(Controller(link))
        # Registered late, so that their wrappers enclose those of other plugins.
        if config.getoption("model_mode", "replay") != "replay":
            link.orders.valid, link.orders.inifile, link.orders.compares = {}, None, False
            link.batch.unrecorded = True
        plugins.register(leaving := Leaving(config, link))
        plugins.register(Picking(config, link, leaving))
        plugins.register(Running(link, leaving))
        if not plugins.has_plugin("pinfold.plugin.gate"):  # autoloading is off
            config.addinivalue_line("markers", "pinfold_always")
        # One broken file must not hide what else the change breaks.
        config.option.continue_on_collection_errors = True
        if link.orders.marker_expression is not None:
            config.option.markexpr = link.orders.marker_expression
        valid = any(link.orders.valid.values())
        partial = valid or link.orders.skip_files or link.orders.only is not None
        coverage = getattr(plugins.get_plugin("_cov"), "options", None)
        if coverage and (partial or link.orders.shard or link.orders.dry_run):
            coverage.cov_fail_under = 0  # it is a verdict on the whole suite

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        if self.link.collector_paused:
            given = self.config.getoption("pythonwarnings", None) or []
            filters = [*self.config.getini("filterwarnings"), *given, *sys.warnoptions]
            garbage.resume(strict=any(one.strip().startswith("e") for one in filters))
        try:
            return (yield)
        finally:
            self.link.flush()

    def pytest_runtest_logreport(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        if report.failed and not self.worker:
            path, _, name = report.nodeid.partition("::")
            crash = getattr(getattr(report.longrepr, "reprcrash", None), "message", None)
            lines = [one[1:].strip() for one in report.longreprtext.splitlines() if one[:2] == "E "]
            said = failure(report.nodeid, crash or "\n".join(lines) or report.longreprtext)
            address = self.link.name(self.config.rootpath / path), model.storable(name)
            self.link.batch.failures.append((*address, said))
            self.link.flush()

    pytest_collectreport = pytest_runtest_logreport

    def conftest_failed(self, error: Exception) -> None:
        path = self.link.name(getattr(error, "path", "conftest.py"))
        self.link.batch.failures.append((path, "", failure(path, str(error))))

    @pytest.hookimpl(tryfirst=True)  # before the terminal, which takes its time over the traceback
    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # `pytest.exit` and `-x` under xdist end up here too.
        self.link.batch.interrupted = excinfo.type is KeyboardInterrupt
        self.link.flush()
