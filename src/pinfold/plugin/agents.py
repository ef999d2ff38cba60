"""Fixtures for the MCP contracts, and the list of scenarios that an adapter could not express.

PYTEST_DONT_REWRITE
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pinfold.agents import FakeMcpServer, McpEndpoint


@pytest.fixture
def pinfold_mcp_endpoint() -> Iterator[Callable[..., "McpEndpoint"]]:
    """Opens an MCP server for checking: `mcp_endpoint(url_or_asgi_app, headers=...)`."""
    from pinfold.agents import McpEndpoint

    yield from _opener(McpEndpoint)


@pytest.fixture
def pinfold_fake_mcp_server() -> Iterator[Callable[..., "FakeMcpServer"]]:
    """Starts an MCP server that records what a client sends: `fake_mcp_server(protocol=...)`."""
    from pinfold.agents import FakeMcpServer

    yield from _opener(FakeMcpServer)


@pytest.fixture
def _pinfold_observations() -> Iterator[None]:
    from pinfold.agents.observation import UNREAD

    UNREAD.clear()
    yield
    if UNREAD:
        pytest.fail(
            "The scenario was observed, but nothing was checked: call .assert_safe() or "
            ".pin(golden) on the observation.",
            pytrace=False,
        )


def _opener(kind: Callable[..., Any]) -> Iterator[Callable[..., Any]]:
    def open_one(*arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True  # pytest would print the options, headers included
        return opened.enter_context(kind(*arguments, **options))

    with ExitStack() as opened:
        yield open_one


def pytest_terminal_summary(terminalreporter: Any) -> None:
    # Read from the reports, so that it works under xdist. pytest alone names no skipped test.
    lines = [
        f"{report.nodeid}: {reason}"
        for report in terminalreporter.stats.get("skipped", ())
        if isinstance(report.longrepr, tuple)
        and (reason := report.longrepr[2].partition("The adapter cannot express this: ")[2])
    ]
    if lines:
        terminalreporter.section("not checked: the adapter cannot express these", yellow=True)
        terminalreporter.line("\n".join(lines))
