"""Fixtures that run programs and servers, and the guards' options. PYTEST_DONT_REWRITE"""

import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pinfold.harness import Cli, Service

# A Cli or a Service may be made anywhere, with no fixture. Until then this module is not loaded.
_REPORTS = "pinfold.harness.reports"


def pytest_addoption(parser: pytest.Parser) -> None:
    purpose = "Fail a test that leaves the environment or the working directory changed."
    parser.getgroup("pinfold").addoption("--pinfold-check-leaks", action="store_true", help=purpose)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "pinfold_no_files(allow=[]): fail the test if it touches the file system"
    )
    if config.getoption("--pinfold-check-leaks"):
        from pinfold.harness.leaks import LeakCheck

        config.pluginmanager.register(LeakCheck())


def pytest_collection_finish(session: pytest.Session) -> None:
    if any(item.get_closest_marker("pinfold_no_files") for item in session.items):
        from pinfold.harness.fileguard import MarkedTests

        if not session.config.pluginmanager.has_plugin("pinfold-no-files"):
            session.config.pluginmanager.register(MarkedTests(), "pinfold-no-files")


def pytest_runtest_logstart() -> None:
    if reports := sys.modules.get(_REPORTS):
        reports.begin_test()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and (reports := sys.modules.get(_REPORTS)):
        report.sections += reports.sections(report.when)
    return report


@pytest.fixture
def pinfold_cli_harness(request: pytest.FixtureRequest) -> Iterator[Callable[..., "Cli"]]:
    """`cli_harness(command, schema=…)` runs a program in a project folder and HOME of its own."""
    from pinfold.harness import Cli

    yield from _factory(Cli, request)


@pytest.fixture
def pinfold_service_process(request: pytest.FixtureRequest) -> Iterator[Callable[..., "Service"]]:
    """`service_process(command, ready=…)` starts a server on a free port, for this test."""
    from pinfold.harness import Service

    yield from _factory(Service, request)


def _factory(kind: Any, request: pytest.FixtureRequest) -> Iterator[Callable[..., Any]]:
    folders: pytest.TempPathFactory = request.getfixturevalue("tmp_path_factory")

    def make(command: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        options.setdefault("python_path", request.config.getini("pythonpath"))
        if "root" not in options:
            options["root"] = folders.mktemp(kind.__name__.lower())
        return made.enter_context(kind(command, **options))

    with ExitStack() as made:
        yield make
