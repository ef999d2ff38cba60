"""A clone equals its template, whatever the migration or the shell has set."""

import asyncio
import os
from contextlib import closing

import asyncpg
import psycopg
import pytest
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import create_async_engine

from pinfold.postgres import Database, capture_jsonb
from pinfold.postgres.databases import Databases
from pinfold.postgres.launch import own_server

MIGRATION = """
    create schema "My App";
    create text search configuration "My App".words (copy = english);
    alter database {name} set default_text_search_config = '"My App".words';
    alter database {name} set search_path = "My App", "a"", b", '$user', public;
    alter database {name} set app.greeting = 'it''s 100%, "ok"';
    alter database {name} set temp_tablespaces = '';
    alter role {name}_app in database {name} set statement_timeout = '7s';
    alter role {name}_app in database {name} set search_path = '';
    alter database {name} connection limit 9;
    comment on database {name} is 'the shop';
    alter database {name} owner to {name}_owner;
    revoke all on database {name} from public;
    grant connect on database {name} to {name}_app with grant option;
"""
DESCRIPTION = """
    select datdba, datconnlimit, datcollate, shobj_description(oid, 'pg_database'),
        array(select unnest(datacl)::text order by 1),
        array(select (setrole, setconfig)::text from pg_db_role_setting
            where setdatabase = d.oid order by 1),
        current_setting('default_text_search_config')::regconfig::text
    from pg_database d where datname = current_database()
"""


@pytest.fixture
def open_databases(postgres):
    """As a second run would on this server."""
    run = f"pinfold_{os.urandom(6).hex()}"
    parameters = psycopg.conninfo.conninfo_to_dict(postgres.url)
    yield lambda **options: closing(Databases(run, parameters, **options))
    with closing(Databases(run, parameters)) as databases:
        databases.drop_all()
    with postgres.connect(autocommit=True) as admin:
        for (role,) in admin.execute(
            "select rolname from pg_roles where starts_with(rolname, %s)", [run]
        ).fetchall():
            admin.execute(f"drop role {role}")


def describe(database):
    with database.connect() as connection:
        return connection.execute(DESCRIPTION).fetchone()


def test_a_clone_has_all_that_the_migration_gave_its_database(open_databases):
    migrated = []

    def migrate(database):
        with database.connect() as connection:
            connection.execute(
                f"create role {database.name}_app; create role {database.name}_owner"
            )
            connection.execute(MIGRATION.format(name=database.name))
        migrated.append(describe(database))

    with open_databases() as databases:
        databases.prepare(migrate)
        clones = [databases.shared(), databases.fresh(), databases.fresh()]
        assert [describe(clone) for clone in clones] == migrated * 3


@pytest.mark.parametrize(
    "shell",
    [
        {"PGSSLMODE": "require"},
        {"PGSSLROOTCERT": "system", "PGSSLNEGOTIATION": "direct", "PGSSLCERTMODE": "require"},
        {
            "PGCHANNELBINDING": "require",
            "PGGSSENCMODE": "require",
            "PGREQUIREAUTH": "scram-sha-256",
        },
        {"PGTARGETSESSIONATTRS": "standby", "PGHOSTADDR": "not an address"},
    ],
    ids=lambda shell: next(iter(shell)),
)
@pytest.mark.skipif("PINFOLD_POSTGRES_URL" in os.environ, reason="it is about pinfold's own server")
def test_what_the_shell_sets_for_another_server_does_not_apply(postgres, monkeypatch, shell):
    for name, value in shell.items():
        monkeypatch.setenv(name, value)
    plain = f"postgresql://postgres:{postgres.password}@127.0.0.1:{postgres.port}/postgres"
    with pytest.raises(psycopg.OperationalError):
        psycopg.connect(plain)
    database = Database(postgres.name, own_server(postgres.port, postgres.password))
    with capture_jsonb(database) as capture, capture.connect() as connection:
        connection.execute("select %s::jsonb", ["[1]"])
    assert capture.texts == ["[1]"]


@pytest.mark.parametrize("sslmode", [{}, {"sslmode": "disable"}])
def test_asyncpg_connects_alone_and_through_sqlalchemy(postgres, monkeypatch, sslmode):
    parameters = psycopg.conninfo.conninfo_to_dict(postgres.url) | sslmode
    database = Database(postgres.name, parameters)
    if sslmode:
        monkeypatch.setenv("PGSSLMODE", "require")

    async def names():
        query = "select current_database()"
        direct = await asyncpg.connect(database.url)
        first = await direct.fetchval(query)
        await direct.close()
        async with create_async_engine(
            database.asyncpg_url, poolclass=sa.NullPool
        ).connect() as connection:
            return [first, await connection.scalar(sa.text(query))]

    assert asyncio.run(names()) == [postgres.name] * 2
