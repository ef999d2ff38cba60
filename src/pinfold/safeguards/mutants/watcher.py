"""The pytest plugin in a mutant's run: it narrows the tests, and writes down what they did.

PYTEST_DONT_REWRITE
"""

import json
import os
import sys
import traceback
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

ORDERS = "PINFOLD_MUTANT_ORDERS"
_TEXT_RULES = ("pinfold.rules.ratchet", "pinfold.rules.sizes")  # the modules that raise for them

# Taken out of the environment: a pytest that a test starts must not report.
_file = os.environ.pop(ORDERS, None)
_orders: dict[str, Any] = json.loads(Path(_file).read_bytes()) if _file else {}
if "channel" in _orders:
    from pinfold.safeguards.mutants.forking import Forker

    _forker = Forker(_orders["channel"])  # now, to see what conftest files run as they load


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    if _orders:
        _orders["markers"] = config.option.markexpr
        # Mutants are what runs in parallel. And what a mutant did to the cache must not matter.
        calm = {"numprocesses": 0, "dist": "no", "no_cov": True, "randomly_seed": 1}
        calm |= dict.fromkeys(("lf", "failedfirst", "newfirst", "stepwise", "usepdb"), False)
        vars(config.option).update({k: v for k, v in calm.items() if hasattr(config.option, k)})
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    if _orders:
        config.pluginmanager.register(watcher := Watcher(_orders))
        if "channel" in _orders:
            _forker.watcher = watcher
            config.pluginmanager.register(_forker)


class Watcher:
    def __init__(self, orders: dict[str, Any]) -> None:
        self.orders = orders
        self.failed = False
        self._wanted = None if orders["tests"] is None else set(orders["tests"])
        self._files = {test.partition("::")[0] for test in self._wanted or ()}
        self._encode = json.JSONEncoder().encode  # bound now, since a test may patch `json`
        self._events = os.open(orders["events"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._pid = os.getpid()

    def send(self, *event: object) -> None:
        os.write(self._events, self._encode(event).encode() + b"\n")

    def pytest_ignore_collect(self, collection_path: Path, config: pytest.Config) -> bool | None:
        if self._wanted is None or collection_path.suffix not in (".py", ".feature"):
            return None
        name = Path(os.path.relpath(collection_path, config.rootpath)).as_posix()
        return None if name in self._files or name.startswith("..") else True

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        # The tier's own -m, where the gate has put its `marker_expression`.
        session.config.option.markexpr = self.orders["markers"]

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self._wanted is not None:
            items[:] = [item for item in items if item.nodeid in self._wanted]
        items[:] = [item for item in items if item.nodeid not in self.orders["without"]]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.send("broken", f"{report.nodeid} cannot be collected: {_last_line(report)}")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.send("start", nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        if call.excinfo is None:
            return
        if flaw := self._flaw(call.excinfo.value):
            self.send("broken", flaw)
        frames = [frame for frame, _ in traceback.walk_tb(call.excinfo.tb)]
        if frames[-1].f_globals.get("__name__") in _TEXT_RULES:
            self.send("rule", item.nodeid)

    def _flaw(self, error: BaseException | None) -> str | None:
        """A test that fails because the mutant cannot even load has noticed no safeguard."""
        seen = set()
        while error and id(error) not in seen:
            seen.add(id(error))
            codes = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
            ours = [code for code in codes if code.co_filename in self.orders["mutated"]]
            if any(code.co_name == "<module>" for code in ours):
                return f"It does not import: {error!r}"
            mistyped = isinstance(error, NameError | ImportError) and codes[-1:] == ours[-1:]
            if ours and mistyped and self.orders["declared"]:
                return f"It crashes, and so disables nothing: {error!r}"
            error = error.__cause__ or error.__context__
        return None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self.failed = True
            self.send("failed", report.nodeid, _last_line(report))
        elif report.passed and report.when == "call":
            self.send("passed", report.nodeid, report.duration)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        if os.getpid() == self._pid:  # not a test's forked child
            self._report_imported_originals()
            self.send("finished")

    def _report_imported_originals(self) -> None:
        originals = set(self.orders["originals"])
        if not originals:
            return
        for module in list(sys.modules.values()):
            file = type(module) is type(sys) and vars(module).get("__file__")
            if isinstance(file, str) and os.path.realpath(file) in originals:
                self.send("original", file)


def _last_line(report: pytest.TestReport | pytest.CollectReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    lines = crash.message.splitlines()[:1] if crash else report.longreprtext.splitlines()[-1:]
    return "".join(lines).removeprefix("E   ")[:300]
