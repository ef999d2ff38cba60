"""The scripted model inside pytest. Registered only in a run that uses it."""

import os
from collections.abc import Generator, Iterator
from functools import cached_property
from typing import Any

import pytest

from pinfold.model import environment
from pinfold.model.calls import Mode
from pinfold.model.guard import Guard
from pinfold.model.scripted import ScriptedModel, summarise

_TALLY = "pinfold_model_tally"


class ModelRun:
    def __init__(self, config: pytest.Config, mode: Mode, max_calls: int) -> None:
        if max_calls < 0:
            raise pytest.UsageError(f"--model-max-calls must be 0 or more, not {max_calls}.")
        self._config, self._mode = config, mode
        self._users: set[pytest.Item] = set()
        self._scripts: dict[str, ScriptedModel] = {}  # by scope
        self._starting: pytest.Item | None = None
        self._owed: environment.Changes = {}
        self._real: dict[str, str] = {}
        self._problems: list[str] = []
        self._in_call = False
        self._guard: Guard | None = None
        self._tally = None
        if mode != "replay":
            from pinfold.model.tally import Tally

            self._tally = Tally(max_calls, getattr(config, "workerinput", {}).get(_TALLY))
            config.add_cleanup(self._tally.close)

    def expect_users(self, users: set[pytest.Item]) -> None:
        self._users |= users
        self._arm()

    def _arm(self) -> Guard:
        if self._guard is None:
            self._guard = Guard(self._problems.append)
            self._config.add_cleanup(self._guard.close)
        return self._guard

    @cached_property
    def _root(self) -> ScriptedModel:
        """Holds the address for the whole run, and takes the calls that come between scripts."""
        root = ScriptedModel()
        root._server.top = str(self._config.rootpath)
        if self._tally:
            root._server.forward(self._mode, self._tally, self._real)
        self._config.add_cleanup(root.close)
        self._arm().own_port = root._server.port
        return root

    def _point(self, item: pytest.Item) -> environment.Changes:
        """Point the SDKs at the server, and note where they pointed before."""
        server = self._root._server
        server.test = item.nodeid
        made = environment.apply(environment.changes(server.url))
        self._real |= {name: was for name, (was, _) in made.items() if was}
        self._arm().tighten(self._real)
        return made

    def _point_until_end(self, item: pytest.Item) -> None:
        made = self._point(item)

        def restore() -> None:
            # A fixture of wider scope that has set one of them will one day put our value back.
            self._owed = {**environment.restore(made), **self._owed}

        item.addfinalizer(restore)

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self) -> None:
        # Before the test's first fixture, so that a client of wider scope gets our address.
        if item := self._starting:
            self._starting = None
            self._point_until_end(item)

    def script(self, request: pytest.FixtureRequest) -> Iterator[ScriptedModel]:
        """The body of each of the three fixtures."""
        # Again: a fixture may have set the real URL or key since, or the test is one that asks
        # for the model only as it runs.
        item, made = request._pyfuncitem, None
        if request.scope == "function" and item in self._users:
            made = self._point(item)
        else:
            self._point_until_end(item)
        model = self._scripts[request.scope] = ScriptedModel(parent=self._parent(request))
        model._near = None if request.scope == "session" else os.path.dirname(request.path)
        yield model
        model.close()
        del self._scripts[request.scope]
        self._problems += model.take_problems()
        environment.restore(made or {})

    def _parent(self, request: pytest.FixtureRequest) -> ScriptedModel:
        # Only what the test asks for: other tests' fixtures must not decide its result.
        for scope in ("module", "session"):
            if scope in self._scripts:
                name, used = f"scripted_model_{scope}", request.fixturenames
                if name in used or f"pinfold_{name}" in used:
                    return self._scripts[scope]
        return self._root

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if item in self._users:
            self._starting = item
        elif self._guard and item.get_closest_marker("live"):
            self._guard.lift()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None]:
        self._in_call = True
        try:
            return (yield)
        finally:
            self._in_call = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self) -> Generator[None]:
        try:
            return (yield)
        finally:
            if "_root" in vars(self):
                self._root._server.finish_test()
            self._owed = environment.restore(self._owed)
            if self._guard:
                self._guard.reset()
            self._real.clear()
            self._starting = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        if self._in_call or (call.when == "setup" and not call.excinfo):
            return  # a subtest's report, or a test that has yet to run
        error = call.excinfo.value if call.excinfo else None
        skipped = isinstance(error, pytest.skip.Exception)
        problems = self._take_problems(finished=not skipped and call.when != "setup")
        if not problems:
            return
        text = summarise(problems)
        if error is None or skipped:
            try:
                pytest.fail(text, pytrace=False)
            except pytest.fail.Exception:
                call.excinfo = pytest.ExceptionInfo.from_current()
        elif problems[0] not in str(error):
            error.add_note(text)
        if hasattr(item, "_testcase") or isinstance(error, pytest.fail.Exception):
            item.add_report_section(call.when, "scripted model", text)  # these hide the above

    def _take_problems(self, *, finished: bool) -> list[str]:
        problems = self._problems[:]
        del self._problems[: len(problems)]
        if "_root" in vars(self):
            self._root._server.settle()
            for model in (self._root, *self._scripts.values()):
                problems += model.take_problems(unused=False)
        if test := self._scripts.get("function"):
            unused = test.take_problems()
            problems += unused if finished else ()
        return problems

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if self._tally:
            node.workerinput[_TALLY] = self._tally.folder

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._tally:
            terminalreporter.write_sep("-", f"model mode: {self._mode}")
            terminalreporter.write_line(self._tally.summary())
