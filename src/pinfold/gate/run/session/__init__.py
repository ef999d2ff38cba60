"""The gate inside pytest. PYTEST_DONT_REWRITE

This module is the plugin that `pinfold gate` passes to pytest, and so to xdist's workers.
"""

import os
from collections.abc import Callable, Generator

import pytest

from pinfold.gate.run.session.link import LINK, Link

pending: list[Callable[[], Link]] = []  # left by the command, for the pytest that it starts


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    return (yield from attach(early_config))


def attach(config: pytest.Config) -> Generator[None]:
    """Wraps the loading of the first conftest files, which is the first project code to run."""
    if LINK in config.stash:
        return (yield)
    if pending:
        link = pending.pop()()
    elif "PYTEST_XDIST_WORKER" in os.environ and "PYTEST_CURRENT_TEST" not in os.environ:
        from pinfold.gate.run.session.workers import worker_link

        link = worker_link()
    else:
        from pinfold.gate.run.session.inline import inline_link

        link = inline_link(config)
    from pinfold.gate.run.session.reporting import register

    config.stash[LINK] = link
    reporting = register(config, link)
    try:
        return (yield)
    except pytest.UsageError:
        raise
    except Exception as error:
        reporting.conftest_failed(error)
        raise
