"""Create, clone and drop the run's databases. Every name starts with the run's random name."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.sql import SQL, Composed, Identifier

from pinfold.core.errors import Missing
from pinfold.postgres.database import Database
from pinfold.postgres.properties import Properties

_OLDEST_VERSION = 13  # for DROP DATABASE ... WITH (FORCE)


class Databases:
    """`throwaway` says that the server is the run's own. `locale` replaces the server's."""

    def __init__(
        self,
        run: str,
        parameters: dict[str, str],
        *,
        throwaway: bool = False,
        locale: str | None = None,
    ) -> None:
        self._run = run
        self._parameters = parameters
        self._template = f"{run}_template"
        self._spare: str | None = None
        login: dict[str, Any] = {"connect_timeout": "30", **parameters, "application_name": run}
        try:
            self._admin = psycopg.connect(**login, autocommit=True)
            self._cloner = psycopg.connect(**login, autocommit=True)
        except psycopg.Error as error:
            raise Missing(f"Cannot connect to PostgreSQL: {error}") from None
        version = self._admin.info.server_version // 10000
        if version < _OLDEST_VERSION:
            self.close()
            raise Missing(
                f"This is PostgreSQL {version}; pinfold needs {_OLDEST_VERSION} or later."
            )
        # Copying files is quicker, but forces checkpoints, which somebody else's server would feel.
        self._strategy = " STRATEGY FILE_COPY" if throwaway and version >= 15 else ""
        self._locale = ""
        if locale:
            provider = " LOCALE_PROVIDER libc" if version >= 15 else ""
            self._locale = f" ENCODING 'UTF8' LOCALE '{locale}'{provider}"

    def prepare(self, migrate: Callable[[Database], None], *, own: bool = False) -> None:
        """Make the template, unless another worker has. With `own`, make one regardless."""
        if own:
            self._template = self._new_name()
        with self._only_worker():
            if not self._exists(self._template):
                self._make_template(migrate)
        self._properties = Properties.of(self._admin, self._template)

    def shared(self) -> Database:
        name = f"{self._run}_shared"
        with self._only_worker():
            if not self._exists(name):
                self._create(name, self._template)
                self._complete(name)
        return Database(name, self._parameters)

    def fresh(self) -> Database:
        """The server clones the next test's database while this test runs."""
        if not (name := self._take_spare()):
            self._create(name := self._new_name(), self._template)
        self._complete(name)
        self._spare = self._new_name()
        creation = self._creation(self._spare, self._template)
        self._cloner.pgconn.send_query(creation.as_bytes(self._cloner))
        return Database(name, self._parameters)

    def drop(self, database: Database) -> None:
        self._disconnect("datname", database.name)
        self._execute("DROP DATABASE IF EXISTS {} WITH (FORCE)", database.name)

    def drop_all(self) -> None:
        # The server carries on with a killed run's CREATE DATABASE, so stop that first.
        self._disconnect("application_name", self._run)
        ours = "SELECT datname FROM pg_database WHERE starts_with(datname, %s)"
        for (name,) in self._admin.execute(ours, [f"{self._run}_"]).fetchall():
            self.drop(Database(name, self._parameters))

    def close(self) -> None:
        self._admin.close()
        self._cloner.close()

    def _make_template(self, migrate: Callable[[Database], None]) -> None:
        # A template is whole or absent: the draft takes its name only once it is migrated.
        self._create(draft := self._new_name(), "template0")
        migrate(Database(draft, self._parameters))
        self._execute("ALTER DATABASE {} ALLOW_CONNECTIONS false", draft)
        self._disconnect("datname", draft)
        self._execute("ALTER DATABASE {} RENAME TO {}", draft, self._template)

    def _disconnect(self, column: str, value: str) -> None:
        """Also waits: if it finds a session still closing, the server sleeps for 100 ms."""
        statement = SQL(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {} = %s"
            " AND pid <> pg_backend_pid() AND backend_type = 'client backend'"
        ).format(Identifier(column))
        deadline = time.monotonic() + 5
        while self._admin.execute(statement, [value]).rowcount and time.monotonic() < deadline:
            time.sleep(0.0005)

    def _take_spare(self) -> str | None:
        """None if there is none, or if cloning failed; doing it again then raises the reason."""
        name = self._spare
        self._spare = None
        results = list(iter(self._cloner.pgconn.get_result, None))
        made = results and all(
            result.status == psycopg.pq.ExecStatus.COMMAND_OK for result in results
        )
        return name if made else None

    def _complete(self, clone: str) -> None:
        if statements := self._properties.statements(clone):
            self._admin.execute(SQL("; ").join(statements))

    def _create(self, name: str, template: str) -> None:
        try:
            self._admin.execute(self._creation(name, template))
        except psycopg.errors.InsufficientPrivilege:
            user = self._admin.info.user
            message = f'{user} may not create databases. Allow it: ALTER ROLE "{user}" CREATEDB'
            raise Missing(message) from None

    def _creation(self, name: str, template: str) -> Composed:
        locale = self._locale if template == "template0" else ""  # a clone has its template's
        statement = SQL("CREATE DATABASE {} TEMPLATE {}" + self._strategy + locale)
        return statement.format(Identifier(name), Identifier(template))

    def _new_name(self) -> str:
        return f"{self._run}_{os.urandom(6).hex()}"

    def _exists(self, name: str) -> bool:
        found = self._admin.execute("SELECT FROM pg_database WHERE datname = %s", [name])
        return found.rowcount > 0

    def _execute(self, statement: str, *names: str) -> None:
        self._admin.execute(SQL(statement).format(*map(Identifier, names)))

    @contextmanager
    def _only_worker(self) -> Iterator[None]:
        self._admin.execute("SELECT pg_advisory_lock(hashtext(%s))", [self._run])
        try:
            yield
        finally:
            self._admin.execute("SELECT pg_advisory_unlock(hashtext(%s))", [self._run])
