"""The PostgreSQL fixtures and the migration hook. PYTEST_DONT_REWRITE"""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pinfold.postgres import Database
    from pinfold.postgres.databases import Databases
    from pinfold.postgres.server import Invocation

_RUN = pytest.StashKey["Invocation"]()


class _Hooks:
    @pytest.hookspec
    def pytest_pinfold_migrate(self, url: str, database: "Database") -> object:
        """Prepare the template that `postgres` and each `fresh_postgres` are cloned from."""


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(_Hooks)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    if node.gateway.spec.popen:  # an xdist worker on another machine needs a server of its own
        node.workerinput["pinfold_postgres"] = _run(node.config)


def _run(config: pytest.Config) -> "Invocation":
    """What makes all processes of this invocation find the same server. Nothing starts yet."""
    if inherited := getattr(config, "workerinput", {}).get("pinfold_postgres"):
        config.stash[_RUN] = inherited
    elif _RUN not in config.stash:
        name = f"pinfold_{os.urandom(6).hex()}"
        run: Invocation = {
            "name": name,
            "folder": os.path.join(_temporary_folder(), name),
            "password": os.urandom(16).hex(),
            "owner": os.getpid(),
        }
        config.stash[_RUN] = run
        config.add_cleanup(lambda: _stop(run))
    return config.stash[_RUN]


def _temporary_folder() -> str:
    import tempfile
    from pathlib import Path

    folder = Path(tempfile.gettempdir()).resolve()
    # Root runs the server under another account, which has to get there.
    as_root = os.name == "posix" and os.geteuid() == 0
    closed = as_root and not all(
        ancestor.stat().st_mode & 1 for ancestor in (folder, *folder.parents)
    )
    return "/tmp" if closed else str(folder)


def _stop(run: "Invocation") -> None:
    if os.path.isdir(run["folder"]):
        from pinfold.postgres.server import stop

        stop(run["folder"])


@pytest.fixture(scope="session")
def _pinfold_databases(pytestconfig: pytest.Config) -> Iterator["Databases"]:
    from pinfold.core.real_files import real_files

    __tracebackhide__ = True
    with real_files():
        from pinfold.postgres.fixtures import open_databases

        databases = open_databases(pytestconfig, _run(pytestconfig))
    yield databases
    databases.close()


@pytest.fixture(scope="session")
def pinfold_postgres(_pinfold_databases: "Databases") -> "Database":
    """The migrated PostgreSQL database that the whole run shares: `.url`, `.connect()`."""
    return _pinfold_databases.shared()


@pytest.fixture
def pinfold_fresh_postgres(_pinfold_databases: "Databases") -> Iterator["Database"]:
    """A migrated PostgreSQL database for this test alone: `.url`, `.connect()`."""
    database = _pinfold_databases.fresh()
    yield database
    _pinfold_databases.drop(database)
