"""The gate's option and marker. PYTEST_DONT_REWRITE"""

from collections.abc import Generator

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("pinfold").addoption(
        "--pinfold-gate", action="store_true", help="run only the tests that a change can reach"
    )


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    options = early_config.known_args_namespace
    if not options.pinfold_gate or options.help or options.version:
        return (yield)
    from pinfold.gate.run.session import attach

    return (yield from attach(early_config))


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "pinfold_always: the gate runs this test every time")
