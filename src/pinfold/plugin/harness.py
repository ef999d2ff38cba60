"""Fixtures that run programs and servers. PYTEST_DONT_REWRITE"""

import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pinfold.harness import Service

# A Service may be made anywhere, with no fixture. Until one is, this module is not loaded.
_SERVICES = "pinfold.harness.service"


@pytest.fixture
def pinfold_service_process(
    tmp_path_factory: pytest.TempPathFactory, pytestconfig: pytest.Config
) -> Iterator[Callable[..., "Service"]]:
    """`service_process(command, ready=…)` starts a server on a free port, for this test."""
    from pinfold.harness import Service

    def start(command: Any, **options: Any) -> Service:
        __tracebackhide__ = True
        options = _defaults("service", tmp_path_factory, pytestconfig) | options
        return started.enter_context(Service(command, **options))

    with ExitStack() as started:
        yield start


def _defaults(name: str, folders: pytest.TempPathFactory, config: pytest.Config) -> dict[str, Any]:
    return {"root": folders.mktemp(name), "python_path": config.getini("pythonpath")}


def pytest_runtest_logstart() -> None:
    if services := sys.modules.get(_SERVICES):
        services.begin_test()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and (services := sys.modules.get(_SERVICES)):
        report.sections += services.log_sections()
    return report
