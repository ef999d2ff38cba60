"""The scripted model inside pytest. Registered only in a run that uses it."""

import inspect
import os
import re
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

import msgspec
import pytest

from pinfold.core import connections, settings
from pinfold.core.errors import BadInput
from pinfold.core.secrets import peek_environment
from pinfold.model.calls import Mode
from pinfold.model.environment import AWS_KEYS, KEYS, Redirect, read_dotenv
from pinfold.model.guard import Guard
from pinfold.model.scripted import ScriptedModel, summarise

if TYPE_CHECKING:
    from pinfold.model.tally import Tally

_TALLY = "pinfold_model_tally"


class _Settings(msgspec.Struct, forbid_unknown_fields=True):
    guard: bool | None = None


def guard_setting(config: pytest.Config) -> bool | None:
    try:
        section = settings.section(config.rootpath, "model", _Settings)
    except BadInput as error:
        raise pytest.UsageError(str(error)) from None
    return section.guard if section else None


class ModelRun:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._mode: Mode = "replay"
        self._users: set[pytest.Item] = set()
        self._root: ScriptedModel | None = None  # keeps the address, takes calls between tests
        self._scripts: dict[str, ScriptedModel] = {}  # by scope
        self._redirect = Redirect(read_dotenv(str(config.rootpath)))
        self._guard: Guard | None = None
        self._problems: list[str] = []
        self._starting: pytest.Item | None = None
        self._in_call = False
        self._keep_redirect = False  # for the next test, which uses the model too
        self._tally: Tally | None = None
        self._live_test = ExitStack()
        self._variables_at_start = peek_environment()
        self._handed_down_at_start = connections.handed_down[:]
        config.add_cleanup(self._restore_variables)

    def guard_whole_run(self) -> None:
        """Point the environment at the server until collection ends, and arm the guard."""
        self._redirect.point(self._start().url)

    def forward(self, mode: Mode, max_calls: int) -> None:
        from pinfold.model.tally import Tally

        if max_calls < 0:
            raise pytest.UsageError(f"--model-max-calls must be 0 or more, not {max_calls}.")
        self._mode = mode
        self._tally = Tally(max_calls, getattr(self._config, "workerinput", {}).get(_TALLY))
        self._config.add_cleanup(self._tally.close)
        if self._root:
            self._root._server.forward(mode, self._tally, self._redirect.real)

    def expect_users(self, users: set[pytest.Item]) -> None:
        self._users |= users
        if "pyfakefs" in sys.modules:  # a module imported under its fake disk would stay on it
            import_module("pinfold.model.upstream")
        self._start()

    def _arm(self) -> Guard:
        if self._guard is None:
            self._guard = Guard(self._problems.append)
            self._guard.also_watch(self._redirect.dotenv)
            self._config.add_cleanup(self._guard.close)
        return self._guard

    def _start(self) -> ScriptedModel:
        if self._root is None:
            self._root = ScriptedModel()
            self._config.add_cleanup(self._root.close)
            server = self._root._server
            server.top = str(self._config.rootpath)
            server.real = self._redirect.real
            server.judge = self._arm().judge
            self._arm().own_port = server.port
            os.environ[connections.GUARD_VARIABLE] = str(server.port)
            connections.handed_down[:] = [connections.GUARD_VARIABLE]
            if self._tally:
                server.forward(self._mode, self._tally, self._redirect.real)
        return self._root

    def _restore_variables(self) -> None:
        self._live_test.close()
        self._redirect.restore()
        connections.handed_down[:] = self._handed_down_at_start
        for name in (connections.GUARD_VARIABLE, *KEYS, *AWS_KEYS):
            if name in self._variables_at_start:
                os.environ[name] = self._variables_at_start[name]
            else:
                os.environ.pop(name, None)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        self._restore_variables()  # each worker must see the real ones, and has its own server

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self) -> None:
        self._redirect.keep_dummies(self._keys_set_at_import())
        self._redirect.restore()
        if self._guard:
            self._guard.also_watch(peek_environment())  # an import may have set an address

    def _keys_set_at_import(self) -> list[str]:
        """`load_dotenv()` and a conftest's `setdefault` did nothing while our dummy was there."""
        sources = ""
        for conftest in self._config.pluginmanager._conftest_plugins:
            with suppress(OSError, TypeError):
                sources += inspect.getsource(conftest)
        defaulted = re.findall(r"""setdefault\(\s*["'](\w+)""", sources)
        set_at_import = {*defaulted, *self._redirect.dotenv}
        return [name for name in (*KEYS, *AWS_KEYS) if name in set_at_import]

    def _enter(self, item: pytest.Item) -> None:
        server = self._start()._server
        server.test = item.nodeid
        self._arm().tighten(self._redirect.real)
        item.addfinalizer(self._leave)  # after the test's fixtures, before those of wider scope
        self._point(item)

    def _point(self, item: pytest.Item) -> None:
        if self._redirect.point(self._start().url):
            item.addfinalizer(self._redirect.lift)

    def _leave(self) -> None:
        if not self._keep_redirect:
            self._redirect.restore()

    def script(self, request: pytest.FixtureRequest) -> Iterator[ScriptedModel]:
        """The body of each of the three fixtures."""
        scope = request.scope
        item = request._pyfuncitem
        root = self._start()
        if scope in self._scripts:  # asked for under both of its names
            yield self._scripts[scope]
            return
        if item not in self._users:  # it asks for the model only as it runs
            self._enter(item)
        # Again, since another fixture may have set the real URL or key in the meantime.
        self._point(item)
        model = self._scripts[scope] = ScriptedModel(parent=self._inherited(request) or root)
        model._near = None if scope == "session" else os.path.dirname(item.path)
        yield model
        model.close()
        del self._scripts[scope]
        self._problems += model.take_problems()

    def _inherited(self, request: pytest.FixtureRequest) -> ScriptedModel | None:
        # Only what the test asks for: other tests' fixtures must not decide its result.
        for scope in ("module", "session"):
            if scope in self._scripts:
                name = f"scripted_model_{scope}"
                used = request.fixturenames
                if name in used or f"pinfold_{name}" in used:
                    return self._scripts[scope]
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._starting = item if item in self._users else None
        if self._guard and not self._starting and item.get_closest_marker("live"):
            self._guard.lift()
            self._live_test.enter_context(self._redirect.for_live_test())
            self._live_test.enter_context(self._start()._server.passing_through())

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self) -> None:
        # Before the test's first fixture, so that a client of wider scope gets our address.
        if item := self._starting:
            self._starting = None
            self._enter(item)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None]:
        self.pytest_fixture_setup()  # in case every fixture of the test was cached
        self._in_call = True
        try:
            return (yield)
        finally:
            self._in_call = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None]:
        # Between two neighbours that both use the model, nobody would see the environment restored.
        self._keep_redirect = (
            nextitem is not None and nextitem in self._users and nextitem.parent is item.parent
        )
        self._starting = None
        try:
            return (yield)
        finally:
            self._live_test.close()
            if self._root:
                self._root._server.finish_test()
            if self._guard:
                self._guard.reset()
            self._leave()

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
        if self._root:
            self._root._server.settle()
            for model in (self._root, *self._scripts.values()):
                problems += model.take_problems(unused=False)
        if test := self._scripts.get("function"):
            unused = test.take_problems()
            if finished:
                problems += unused
        return problems

    def pytest_keyboard_interrupt(self) -> None:
        if self._root and self._root._server.upstream:
            self._root._server.upstream.abandon()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if self._tally:
            node.workerinput[_TALLY] = self._tally.folder

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._tally:
            terminalreporter.write_sep("-", f"model mode: {self._mode}")
            terminalreporter.write_line(self._tally.summary())
