"""A scope for each test, and for each fixture that outlives one."""

import inspect
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import count
from typing import Any

import pytest

from pinfold.gate import facts, records
from pinfold.gate.messages import Ran
from pinfold.gate.record.tracer import READER, Scope
from pinfold.gate.session.link import Link
from pinfold.gate.session.picking import ADDRESS, ALWAYS


class _Shared:
    """A set-up that later tests use without running it."""

    def __init__(self, id: str, scope: Scope) -> None:
        self.id, self.scope = id, scope
        self.sent: set[str] = set()
        self.failed = True
        self.fetched: list[object] = []  # the fixtures that it may have asked for by name
        self.teardown: Scope | None = None


class Running:
    def __init__(self, link: Link) -> None:
        self.link, self.tracer = link, link.tracer
        self.children = link.recorder.watchers.children
        self._ids = map(f"{os.urandom(4).hex()}-{{}}".format, count())
        self._shared: dict[object, _Shared] = {}  # by fixture definition or collector
        self._used: list[_Shared] = []
        self._ended: list[_Shared] = []
        self._reports: list[pytest.TestReport] = []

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
        try:
            result = yield
        finally:
            self.children.collect()  # also after Ctrl-C, or every test would inherit their facts
            found = tracer.leave(scope)
        for one in self._ended:
            self.children.disown(one.scope)
        found.update(tracer.firsts.end_test(found), self._spelled(item, path, name))
        outcome, reason = _outcome(self._reports)
        if outcome == records.SKIPPED:  # a fixture that skipped once skips again without running
            self._used += [one for one in self._shared.values() if one.failed]
        for one in (*self._used, *self._ended):
            if len(one.scope.facts) > len(one.sent):
                link.batch.fixtures[one.id] = one.scope.facts - one.sent
                one.sent = set(one.scope.facts)
        seconds = sum(report.duration for report in self._reports)
        used = [one.id for one in self._used]
        link.batch.ran.append(
            Ran(path, name, outcome, seconds, found, used, item.stash[ALWAYS], reason)
        )
        if not any(report.failed and report.when == "teardown" for report in self._reports):
            link.batch.torn_down += [one.id for one in self._ended]
        return result

    def _spelled(self, item: pytest.Item, path: str, name: str) -> Iterator[str]:
        """What a test depends on even if it is skipped before it starts."""
        if not isinstance(item, pytest.Function):
            yield facts.READ + path
            return
        yield f"{facts.SYMBOL}{path}::{name.partition('[')[0].partition('::')[0]}"
        function = getattr(item, "_obj", None)
        if code := getattr(function and inspect.unwrap(function), "__code__", None):
            yield from self.tracer.origins.facts_of(code)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        info = getattr(item, "_fixtureinfo", None)
        declared = info.name2fixturedefs if info else {}
        active = getattr(getattr(item, "_request", None), "_fixture_defs", {})
        every = {*active.values(), *(one for group in declared.values() for one in group)}
        wide = [*every, *item.listchain()]
        wide += [far for one in wide if one in self._shared for far in self._shared[one].fetched]
        self._used += [self._shared[one] for one in dict.fromkeys(wide) if one in self._shared]
        if not active.keys() <= declared.keys():
            self.tracer.add(facts.LATE_FIXTURE)
        for one in every:  # made by a factory, so that no function bears its name
            if getattr(one.func, "__name__", one.argname) != one.argname:
                self.tracer.add(facts.NAME + facts.storable(one.argname))
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(
        self, fixturedef: Any, request: Any
    ) -> Generator[None, object, object]:
        if request.scope == "function":
            return (yield)
        shared = self._begin(fixturedef)
        try:
            value = yield
            shared.failed = False
            return value
        finally:
            self._end(shared, f"{request.node.nodeid}::{fixturedef.argname}")
            if "request" in fixturedef.argnames:
                self._fetches(shared, request._fixture_defs.values())
            fixturedef.addfinalizer(lambda: self._tear_down(shared))

    def _fetches(self, shared: _Shared, fixturedefs: Iterable[object]) -> None:
        """Their footprints may yet grow, by a child process or a teardown."""
        for one in fixturedefs:
            if other := self._shared.get(one):
                shared.scope.facts.update(other.scope.facts)
                shared.fetched = list({*shared.fetched, one, *other.fetched})

    def _begin(self, key: object) -> _Shared:
        self._shared[key] = _Shared(next(self._ids), self.tracer.enter(running=True))
        return self._shared[key]

    def _end(self, shared: _Shared, name: str) -> None:
        self.children.collect(shared.scope)
        found = self.tracer.leave(shared.scope)
        for fact in [one for one in found if one.startswith(facts.RAN)]:
            self.tracer.note(READER, held := facts.HELD + facts.storable(name), fact)
            found.add(held)

    def pytest_fixture_post_finalizer(self, fixturedef: object) -> None:
        if shared := self._shared.pop(fixturedef, None):
            if shared.teardown:
                shared.scope.facts |= self.tracer.leave(shared.teardown)
            self._ended.append(shared)

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        """A package's `setup_module`, or a plugin's collector, sets up once for many tests."""
        if type(collector).setup is not pytest.Collector.setup:
            collector.setup = self._once(collector, collector.setup)  # type: ignore[method-assign]

    def _once(self, collector: pytest.Collector, setup: Callable[[], None]) -> Callable[[], None]:
        def traced() -> None:
            __tracebackhide__ = True
            shared = self._begin(collector)
            collector.addfinalizer(lambda: self.pytest_fixture_post_finalizer(collector))
            try:
                setup()
                shared.failed = False
            finally:
                self._end(shared, collector.nodeid)
                collector.addfinalizer(lambda: self._tear_down(shared))

        return traced

    def _tear_down(self, shared: _Shared) -> None:
        shared.teardown = self.tracer.enter(running=True)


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
        return records.SKIPPED, facts.storable(said)
    called = any(report.when == "call" and report.passed for report in own)
    return (records.PASSED if called else records.DUE), ""
