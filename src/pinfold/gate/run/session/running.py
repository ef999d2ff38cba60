"""A scope for each test, and for each fixture that outlives one."""

import inspect
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import count
from typing import Any

import pytest

from pinfold.gate import model
from pinfold.gate.model import Cell, Kind
from pinfold.gate.observe.tracer import Scope
from pinfold.gate.run.messages import Ran
from pinfold.gate.run.session import private
from pinfold.gate.run.session.leaving import Leaving
from pinfold.gate.run.session.link import Link
from pinfold.gate.run.session.picking import ADDRESS, ALWAYS, HOLDS
from pinfold.gate.store import records

_CODE = (Kind.RAN, Kind.NAME, Kind.THROUGH)


class _Shared:
    """A set-up that later tests use without running it."""

    def __init__(self, id: str, cell: Cell, scope: Scope) -> None:
        self.cell = cell
        self.id, self.scope = id, scope
        self.sent: set[str] = set()
        self.failed = True
        self.fetched: list[object] = []  # the fixtures that it may have asked for by name
        self.teardown: Scope | None = None
        # The code of a session's fixture is recorded once, and not with each of its users.
        self.code: records.SessionFixture | None = None


class Running:
    def __init__(self, link: Link, leaving: Leaving) -> None:
        self.leaving = leaving
        self.link, self.tracer = link, link.tracer
        self.children = link.recorder.watchers.children
        self._ids = map(f"{os.urandom(4).hex()}-{{}}".format, count())
        self._shared: dict[object, _Shared] = {}  # by fixture definition or collector
        self._used: list[_Shared] = []
        self._ended: list[_Shared] = []
        self._reports: list[pytest.TestReport] = []
        self._is_first_test = True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if ADDRESS not in item.stash:  # a plugin made it up; nothing of it is remembered
            return (yield)
        link, tracer = self.link, self.tracer
        link.batch.started = path, name = item.stash[ADDRESS]
        link.flush()
        if link.strayed:
            item.session.shouldfail = "pinfold: the code under test is another checkout's"
            return (yield)
        self._used, self._ended, self._reports = [], [], []
        scope = tracer.enter(running=True)
        self.leaving.test_begins((path, name), scope)
        try:
            result = yield
        finally:
            self.children.collect()  # also after Ctrl-C, or every test would inherit their facts
            found = tracer.leave(scope)
            self.leaving.test_ended([shared.cell for shared in self._used])
        for one in self._ended:
            self.children.disown(one.scope)
        found.update(item.stash.get(HOLDS, ()), self._spelled(item, path))
        outcome, reason = _outcome(self._reports)
        if outcome == records.SKIPPED:  # a fixture that skipped once skips again without running
            self._used += [one for one in self._shared.values() if one.failed]
        for shared in (*self._used, *self._ended):
            self._send(shared)
        self._is_first_test = False
        seconds = sum(report.duration for report in self._reports)
        used = [one.id for one in self._used]
        link.batch.ran.append(
            Ran(path, name, outcome, seconds, found, used, item.stash[ALWAYS], reason)
        )
        if not any(report.failed and report.when == "teardown" for report in self._reports):
            link.batch.torn_down += [one.id for one in self._ended]
        return result

    def _send(self, shared: _Shared) -> None:
        if len(shared.scope.cells) == len(shared.sent):
            return
        fresh = shared.scope.cells - shared.sent
        shared.sent = set(shared.scope.cells)
        if shared.code:
            code = {cell for cell in fresh if cell.startswith(_CODE)}
            fresh -= code
            # With the requests and settings, since a step may need these and its code together.
            shared.code.setup = sorted({*shared.code.setup, *code, *fresh} - {shared.cell})
            self.link.batch.session_fixtures[shared.cell] = shared.code
        self.link.batch.fixtures[shared.id] = fresh

    def _spelled(self, item: pytest.Item, path: str) -> Iterator[Cell]:
        """What a test depends on even if it is skipped before it starts."""
        if not isinstance(item, pytest.Function):
            yield Kind.READ.of(path)
            return
        function = private.function_of(item)
        if code := getattr(function and inspect.unwrap(function), "__code__", None):
            yield from self.tracer.origins.cells_of(code)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        declared = private.declared_fixtures(item)
        active = private.active_fixtures(item)
        every = {*active.values(), *(one for group in declared.values() for one in group)}
        wide = [*every, *item.listchain()]
        wide += [far for one in wide if one in self._shared for far in self._shared[one].fetched]
        self._used += [self._shared[one] for one in dict.fromkeys(wide) if one in self._shared]
        if not active.keys() <= declared.keys():
            self.tracer.add(model.LATE_FIXTURE)
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(
        self, fixturedef: Any, request: Any
    ) -> Generator[None, object, object]:
        if isinstance(request.node, pytest.Item):  # as is that of a class, outside any class
            return (yield)
        earlier = self._live()
        shared = self._begin(fixturedef, request.node.nodeid, fixturedef.argname)
        if isinstance(request.node, pytest.Session) and not hasattr(request, "param"):
            is_first = self._is_first_test and not self._reports
            shared.code = records.SessionFixture(setup=earlier, is_first=is_first)
        value = None
        try:
            value = yield
            shared.failed = False
            return value
        finally:
            self._end(shared)
            is_ours = any(cell.startswith(Kind.RAN) for cell in shared.scope.cells)
            self.leaving.fixture_made(shared.cell, value, is_ours=is_ours)
            if "request" in fixturedef.argnames:
                self._fetches(shared, private.fixtures_behind(request).values())
            fixturedef.addfinalizer(lambda: self._tear_down(shared))

    def _fetches(self, shared: _Shared, fixturedefs: Iterable[object]) -> None:
        """Their footprints may yet grow, by a child process or a teardown."""
        for one in fixturedefs:
            if other := self._shared.get(one):
                shared.scope.cells.update(other.scope.cells)
                shared.fetched = list({*shared.fetched, one, *other.fetched})

    def _begin(self, key: object, node: str, name: str) -> _Shared:
        cell = Kind.FIXTURE.of(model.storable(node), model.storable(name))
        self.leaving.before_inner(self._live())
        shared = self._shared[key] = _Shared(next(self._ids), cell, self.tracer.enter(running=True))
        self.leaving.inner_begins(cell, shared.scope)
        return shared

    def _end(self, shared: _Shared) -> None:
        self.children.collect(shared.scope)
        self.tracer.leave(shared.scope).add(shared.cell)
        self.leaving.inner_ended(shared.scope, self._live(), set())

    def _live(self) -> list[Cell]:
        return [shared.cell for shared in self._shared.values()]

    def pytest_fixture_post_finalizer(self, fixturedef: object) -> None:
        if shared := self._shared.pop(fixturedef, None):
            if shared.teardown:
                found = self.tracer.leave(shared.teardown)
                if shared.code:
                    if any(cell.startswith(Kind.RAN) for cell in found):
                        self.tracer.add(model.ENDS_THE_SESSION)
                    self._send(shared)
                    shared.code.teardown = sorted({*found, shared.cell, *shared.code.setup})
                    self.link.batch.session_fixtures[shared.cell] = shared.code
                    shared.sent.update(cell for cell in found if cell.startswith(_CODE))
                shared.scope.cells |= found
                self.leaving.inner_ended(shared.teardown, self._live(), shared.scope.cells)
                if shared.code:  # no test comes after it, wherever this run happens to end
                    self.link.batch.shared_runs.pop(_teardown_of(shared), None)
            self._ended.append(shared)

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        """A package's `setup_module`, or a plugin's collector, sets up once for many tests."""
        if type(collector).setup is not pytest.Collector.setup:
            collector.setup = self._once(collector, collector.setup)  # type: ignore[method-assign]

    def _once(self, collector: pytest.Collector, setup: Callable[[], None]) -> Callable[[], None]:
        def traced() -> None:
            __tracebackhide__ = True
            shared = self._begin(collector, collector.nodeid, "setup")
            collector.addfinalizer(lambda: self.pytest_fixture_post_finalizer(collector))
            try:
                setup()
                shared.failed = False
            finally:
                self._end(shared)
                collector.addfinalizer(lambda: self._tear_down(shared))

        return traced

    def _tear_down(self, shared: _Shared) -> None:
        self.leaving.fixture_ends(shared.cell)
        self.leaving.before_inner(self._live())
        shared.teardown = self.tracer.enter(running=True)
        self.leaving.inner_begins(_teardown_of(shared), shared.teardown)


def _teardown_of(shared: _Shared) -> str:
    return f"{shared.cell} (its teardown)"


def _outcome(reports: list[pytest.TestReport]) -> tuple[str, str]:
    """With the reason, for a skip. A test that was never called, or not torn down, is still due."""
    if any(report.failed for report in reports):
        return records.FAILED, ""
    own = [report for report in reports if not hasattr(report, "context")]  # not of subtests
    if not own or own[-1].when != "teardown":
        return records.DUE, ""
    if any(hasattr(report, "wasxfail") for report in own):
        return records.XFAILED, ""
    if skipped := next((report for report in own if report.skipped), None):
        said = skipped.longrepr[2] if isinstance(skipped.longrepr, tuple) else ""
        return records.SKIPPED, model.storable(said)
    called = any(report.when == "call" and report.passed for report in own)
    return (records.PASSED if called else records.DUE), ""
