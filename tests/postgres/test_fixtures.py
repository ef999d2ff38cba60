import os
import sys
from contextlib import closing

import psycopg
import pytest

from pinfold.postgres import Database, availability, sources

XDIST = ("-p", "xdist.plugin", "-n", "2")

MIGRATION = """
    def pytest_pinfold_migrate(database):
        with open("migrations", "a") as log:
            print(database.port, file=log)
        global left_open
        left_open = database.connect(autocommit=True)
        left_open.execute('create schema "My App"; create table "My App".notes (text text)')
        left_open.execute(f'alter database {database.name} set search_path = "My App", public')
"""


@pytest.fixture
def inner(lean_pytester, postgres, monkeypatch):
    """Inner runs that use this run's server, as they would one that the user named."""
    monkeypatch.setenv("PINFOLD_POSTGRES_URL", postgres.sqlalchemy_url)
    monkeypatch.setenv("PYTEST_ADDOPTS", "--assert=plain")
    return lean_pytester


def test_workers_share_one_server_one_migration_and_one_database(project):
    project.write({"conftest.py": MIGRATION})
    for suite in "ab":
        project.write(
            {
                f"{suite}/test_{suite}.py": """
                    import pytest
                    @pytest.mark.parametrize("n", range(2))
                    def test_it(postgres, fresh_postgres, worker_id, n):
                        with fresh_postgres.connect() as own, postgres.connect() as shared:
                            own.execute("insert into notes values ('x')")
                            assert own.execute("select from notes").rowcount == 1
                            assert shared.execute("select from notes").rowcount == 0
                        with open("seen", "a") as log:
                            print(worker_id, postgres.port, postgres.name, file=log)
                """
            }
        )
    done = project.pytest(*XDIST)
    assert done.returncode == 0, done.stdout
    seen = [line.split() for line in (project.root / "seen").read_text().splitlines()]
    assert [len(set(column)) for column in zip(*seen, strict=True)] == [2, 1, 1]
    assert (project.root / "migrations").read_text().split() == [seen[0][1]]


def test_on_a_named_server_only_its_own_databases_are_touched(inner, postgres):
    inner.makeconftest(MIGRATION)
    inner.makepyfile(
        f"""
        def test_it(postgres, fresh_postgres):
            assert {postgres.name!r} not in postgres.url + fresh_postgres.url
            global left_open
            left_open = fresh_postgres.connect()
            left_open.execute("select from notes")
            open("prefix", "w").write(postgres.name.removesuffix("shared"))
        """
    )
    inner.runpytest().assert_outcomes(passed=1)
    with postgres.connect() as connection:
        names = [name for (name,) in connection.execute("select datname from pg_database")]
        assert connection.execute("select from pg_namespace where nspname = 'My App'").rowcount == 0
    assert postgres.name in names
    assert not [name for name in names if name.startswith((inner.path / "prefix").read_text())]


def test_an_ordinary_role_is_enough_if_it_may_create_databases(inner, postgres, monkeypatch):
    role = f"{postgres.name}_role"
    inner.makeconftest(MIGRATION)
    inner.makepyfile(
        """
        import pytest
        @pytest.mark.parametrize("n", range(3))
        def test_it(fresh_postgres, n):
            with fresh_postgres.connect() as connection:
                connection.execute("insert into notes values ('x')")
                assert connection.execute("select from notes").rowcount == 1
        """
    )
    login = {"host": postgres.host, "port": str(postgres.port), "user": role, "password": "p"}
    monkeypatch.setenv("PINFOLD_POSTGRES_URL", Database(postgres.name, login).url)
    with postgres.connect(autocommit=True) as admin:
        admin.execute(f"create role {role} login password 'p'")
        inner.runpytest().stdout.fnmatch_lines([f'*ALTER ROLE "{role}" CREATEDB', "*3 errors*"])
        admin.execute(f"alter role {role} createdb")
        inner.runpytest().assert_outcomes(passed=3)
        admin.execute(f"drop role {role}")  # fails if it still owns a database


def test_a_failed_migration_errors_every_test_and_prints_no_password(inner, postgres):
    inner.makeconftest("async def pytest_pinfold_migrate(url): raise KeyError('no such revision')")
    inner.makepyfile("def test_a(postgres): pass\ndef test_b(fresh_postgres): pass")
    result = inner.runpytest()
    result.assert_outcomes(errors=2)
    assert "no such revision" in result.stdout.str()
    assert postgres.password not in result.stdout.str()


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("postgresql://postgres:hunter2@{place}/postgres", "Cannot connect*authentication failed"),
        ("postgresql://postgres:hunter2%zz@{place}/postgres", "PINFOLD_POSTGRES_URL is not a URL"),
    ],
    ids=["wrong password", "malformed"],
)
def test_a_bad_url_is_an_error_that_keeps_the_password(inner, postgres, monkeypatch, url, message):
    monkeypatch.setenv("PINFOLD_POSTGRES_URL", url.format(place=f"{postgres.host}:{postgres.port}"))
    inner.makepyfile("def test_a(postgres): pass")
    result = inner.runpytest("--showlocals")
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines([f"*{message}*"])
    assert "hunter2" not in result.stdout.str()


@pytest.fixture
def bare_machine(monkeypatch, tmp_path):
    monkeypatch.delenv("PINFOLD_POSTGRES_URL", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sources, "USUAL_PLACES", ())
    monkeypatch.setattr(os, "geteuid", lambda: 1000)


def test_with_no_server_tests_error_with_the_install_command(lean_pytester, bare_machine):
    lean_pytester.makepyfile("def test_a(postgres): pass\ndef test_b(fresh_postgres): pass")
    result = lean_pytester.runpytest()
    result.assert_outcomes(errors=2)
    result.stdout.fnmatch_lines(["No PostgreSQL server can be had. Run `* install postgresql*`*"])
    assert not availability(lean_pytester.path)


def test_the_newest_complete_install_in_the_usual_places_is_found(
    bare_machine, tmp_path, monkeypatch
):
    for program in ("9.6/initdb", "9.6/postgres", "16/initdb", "16/postgres", "17/initdb"):
        (tmp_path / program).parent.mkdir(exist_ok=True)
        (tmp_path / program).touch(0o755)
    monkeypatch.setattr(sources, "USUAL_PLACES", (f"{tmp_path}/*",))
    assert availability(tmp_path) == (True, f"the binaries in {tmp_path.resolve()}/16")


def test_an_engine_that_does_not_answer_is_no_server(bare_machine, tmp_path):
    (tmp_path / "podman").write_text(f"#!{sys.executable}\nraise SystemExit(1)")
    (tmp_path / "podman").chmod(0o755)
    ok, detail = availability(tmp_path)
    assert not ok and "podman is installed, but its engine does not answer" in detail


@pytest.mark.parametrize(
    ("setting", "message"),
    [('imgae = "x"', "Did you mean `image`"), ('image = "--rm"', "not the name")],
)
def test_bad_settings_are_named(bare_machine, tmp_path, setting, message):
    (tmp_path / "pyproject.toml").write_text(f"[tool.pinfold.postgres]\n{setting}")
    assert message in availability(tmp_path).detail


@pytest.mark.parametrize(
    "parameters",
    [
        {"host": "db.example.com", "port": "6543", "user": "a@b", "password": "p/:@ ?%é"},
        {"host": "::1", "user": "me", "sslmode": "require", "options": "-c a=b"},
        {"host": "/run/postgresql", "port": "5433"},
        {"host": "one,two", "port": "1,2"},
    ],
)
def test_the_url_keeps_every_parameter_but_the_database(parameters):
    database = Database("ours", parameters | {"dbname": "theirs"})
    assert psycopg.conninfo.conninfo_to_dict(database.url) == parameters | {"dbname": "ours"}


def test_the_server_wants_its_password(postgres):
    with pytest.raises(psycopg.OperationalError, match="password") as refusal:
        postgres.connect(password="guess")
    assert postgres.password not in repr(postgres) + str(refusal.getrepr(funcargs=True))


def test_text_is_unicode_and_time_is_utc(fresh_postgres):
    with closing(fresh_postgres.connect()) as connection:
        assert connection.execute("select lower('É'), current_setting('timezone')").fetchone() == (
            "é",
            "UTC",
        )
