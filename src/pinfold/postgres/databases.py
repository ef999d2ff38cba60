"""Create, clone and drop the run's databases. Every name starts with the run's random name."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.sql import SQL, Identifier

from pinfold.core.errors import Missing
from pinfold.postgres.database import Database


class Databases:
    def __init__(self, run: str, parameters: dict[str, str], **options: str) -> None:
        self._run = run
        self._parameters = parameters
        self._template = f"{run}_template"
        login: dict[str, Any] = {"connect_timeout": "30"} | parameters | options
        try:
            self._admin = psycopg.connect(**login, autocommit=True)
        except psycopg.Error as error:
            raise Missing(f"Cannot connect to PostgreSQL: {error}") from None

    def prepare(self, migrate: Callable[[Database], None], *, own: bool = False) -> None:
        """Make the template, unless another worker has. With `own`, make one regardless."""
        if own:
            self._template = self._new_name()
        with self._only_worker():
            if self._exists(self._template):
                return
            # A template is whole or absent: the draft takes its name only once it is migrated.
            draft = self._create(self._new_name(), "template0")
            migrate(draft)
            self._execute("ALTER DATABASE {} ALLOW_CONNECTIONS false", draft.name)
            self._admin.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                " WHERE datname = %s AND backend_type = 'client backend'",
                [draft.name],
            )
            self._execute("ALTER DATABASE {} RENAME TO {}", draft.name, self._template)

    def shared(self) -> Database:
        name = f"{self._run}_shared"
        with self._only_worker():
            return Database(name, self._parameters) if self._exists(name) else self._clone(name)

    def fresh(self) -> Database:
        return self._clone(self._new_name())

    def drop(self, database: Database) -> None:
        self._execute("DROP DATABASE IF EXISTS {} WITH (FORCE)", database.name)

    def drop_all(self) -> None:
        ours = "SELECT datname FROM pg_database WHERE starts_with(datname, %s)"
        for (name,) in self._admin.execute(ours, [f"{self._run}_"]).fetchall():
            self.drop(Database(name, self._parameters))

    def close(self) -> None:
        self._admin.close()

    def _clone(self, name: str) -> Database:
        database = self._create(name, self._template)
        # CREATE DATABASE leaves out what a migration set with ALTER DATABASE, such as search_path.
        settings = self._admin.execute(
            "SELECT unnest(setconfig) FROM pg_db_role_setting JOIN pg_database d"
            " ON d.oid = setdatabase WHERE datname = %s AND setrole = 0",
            [self._template],
        )
        for (setting,) in settings.fetchall():
            key, _, value = setting.partition("=")
            with self._admin.transaction():
                self._admin.execute("SELECT set_config(%s, %s, true)", [key, value])
                self._execute("ALTER DATABASE {} SET {} FROM CURRENT", name, key)
        return database

    def _create(self, name: str, template: str) -> Database:
        try:
            self._execute("CREATE DATABASE {} TEMPLATE {}", name, template)
        except psycopg.errors.InsufficientPrivilege:
            user = self._admin.info.user
            message = f'{user} may not create databases. Allow it: ALTER ROLE "{user}" CREATEDB'
            raise Missing(message) from None
        return Database(name, self._parameters)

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
