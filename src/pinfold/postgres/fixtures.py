"""What the fixtures do at first use: get the server, connect, and call the migration hook."""

import inspect
import os
from typing import TYPE_CHECKING

import pytest

from pinfold.core.errors import PinfoldError
from pinfold.postgres import server
from pinfold.postgres.database import Database
from pinfold.postgres.sources import find_source, named_server

if TYPE_CHECKING:
    from pinfold.postgres.databases import Databases


def open_databases(config: pytest.Config, run: server.Invocation) -> "Databases":
    __tracebackhide__ = True  # `run` holds the password
    try:
        databases = _connect(config, run)
        try:
            # The gate learns what a test depends on from what its own worker ran. A worker that
            # took another's template would let a changed migration go unnoticed.
            recording = "PINFOLD_TRACE" in os.environ
            databases.prepare(lambda draft: _migrate(config, draft), own=recording)
        except BaseException:
            databases.close()
            raise
    except PinfoldError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    return databases


def _connect(config: pytest.Config, run: server.Invocation) -> "Databases":
    __tracebackhide__ = True
    source = find_source(config.rootpath)
    named = named_server() if source.kind == "url" else None
    server.start(run, source)
    from pinfold.postgres.databases import Databases  # psycopg loads while initdb works
    from pinfold.postgres.launch import own_server

    port = server.wait(run)
    if named is not None:
        return Databases(run["name"], named)
    # An image has a locale of its own, mostly en_US, in which text sorts otherwise.
    locale = "C.UTF-8" if source.kind == "container" else None
    return Databases(run["name"], own_server(port, run["password"]), throwaway=True, locale=locale)


class _Unprinted(str):
    """pytest prints the arguments of a hook that fails, and a URL holds a password."""

    def __repr__(self) -> str:
        return "<the URL of the template>"


def _migrate(config: pytest.Config, database: Database) -> None:
    """Call each hook in the order of loading, so that an inner conftest builds on an outer one."""
    offered = {"url": _Unprinted(database.url), "database": database}
    for hook in config.hook.pytest_pinfold_migrate.get_hookimpls():
        result = hook.function(*(offered[name] for name in hook.argnames))
        if inspect.iscoroutine(result):
            import asyncio
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(1) as thread:  # this thread may be running a loop already
                thread.submit(asyncio.run, result).result()
