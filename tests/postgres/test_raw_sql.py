import asyncio
import json

import psycopg
import pytest
import sqlalchemy as sa
from psycopg.types.json import Jsonb

from pinfold.core.errors import BadInput
from pinfold.postgres import assert_contains, capture_jsonb, check_containment

TEXT = '{"b":  1.10, "a": "it\'s \\\\ \\"é\\" $1::jsonb"}'


@pytest.fixture
def events(fresh_postgres):
    with fresh_postgres.connect() as connection:
        connection.execute("create table events (name text, payload jsonb)")
    return fresh_postgres


def test_the_exact_text_is_captured_however_it_is_bound(events):
    insert = "insert into events values (%s, {}) -- not %%s::jsonb".format
    with capture_jsonb(events) as capture, capture.connect() as connection:
        for cast in (
            "%s::jsonb",
            "CAST(%s AS JSONB)",
            "(%s)::jsonb",
            "%s::text :: jsonb || '{}'::jsonb",
        ):
            connection.execute(insert(cast), ["{}", TEXT])
        for placeholder in ("%t", "%b"):
            connection.execute(insert(placeholder), ["{}", Jsonb(TEXT, dumps=str)])
        psycopg.ClientCursor(connection).execute(insert("%s::jsonb"), ["{}", TEXT])
        connection.execute(f"select $x${TEXT}$x$::jsonb, '1'")
        connection.cursor().executemany(insert("%s::jsonb"), [["{}", TEXT]] * 8)  # prepared
        connection.execute(insert("%s::jsonb"), ["{}", None])
    assert capture.texts == [TEXT] * 16 + [None]
    with pytest.raises(AssertionError, match="Expected one jsonb text"):
        _ = capture.text
    assert_contains(events, "public.events.payload", TEXT)


def test_pools_async_clients_and_large_documents(events):
    large = json.dumps(["x" * 100] * 20_000)

    async def write(url):
        async with await psycopg.AsyncConnection.connect(url) as connection:
            await connection.execute("select %s::jsonb", [large])

    with capture_jsonb(events) as capture:
        engine = sa.create_engine(capture.sqlalchemy_url)
        with engine.begin() as connection:
            connection.execute(sa.text("select cast(:doc as jsonb)"), {"doc": TEXT})
        assert capture.text == TEXT
        asyncio.run(write(capture.url))
    engine.dispose()
    assert capture.texts == [TEXT, large]


def test_capturing_nothing_fails(events):
    with pytest.raises(AssertionError, match="Nothing was bound"), capture_jsonb(events) as capture:
        capture.connect().execute("select %s::text", ["{}"]).connection.close()


def test_a_near_miss_is_explained(events):
    with pytest.raises(AssertionError, match="no rows"):
        assert_contains(events, "events.payload", {"n": 1})
    with events.connect() as connection:
        connection.execute(
            """insert into events values ('', '{"n": 1, "a.b": 2, "c": {"d": 3}}')"""
        )
    assert_contains(events, "events.payload", {"n": 1, "a.b": 2})
    for fragment, near in [
        ({"n": "1"}, '{"n": 1}'),
        ({"a": {"b": 2}}, '{"a.b": 2}'),
        ({"c.d": 3}, '{"c": {"d": 3}}'),
    ]:
        with pytest.raises(AssertionError) as failure:
            assert_contains(events, "events.payload", fragment)
        assert f"A row does contain {near}." in str(failure.value)
    with pytest.raises(BadInput, match="proves nothing"):
        assert_contains(events, "events.payload", "{}")


def nested(fragment):
    ((key, value),) = fragment.items()
    for part in reversed(key.split(".")):
        value = {part: value}
    return value


@pytest.mark.parametrize(
    ("written", "asked", "problem"),
    [
        (dict, dict, None),
        (dict, nested, '{"dotted.key": "x"} does not find'),
        (dict, lambda pair: {k: str(v) for k, v in pair.items()}, '{"number": 1} does not find'),
        (dict, lambda pair: {}, '{"number": "1"} wrongly finds {"number": 1}'),
        (json.dumps, dict, "does not find"),
    ],
    ids=["right", "splits dots", "stringifies", "finds all", "encodes twice"],
)
def test_the_applications_writer_and_query_must_agree(events, written, asked, problem):
    def store(document):
        connection.execute(
            "insert into events values ('', %s::jsonb)", [json.dumps(written(document))]
        )

    def find(fragment):
        return connection.execute(
            "select 1 from events where payload @> %s::jsonb", [json.dumps(asked(fragment))]
        )

    with events.connect() as connection:
        if problem is None:
            check_containment(store, find)
            return
        with pytest.raises(AssertionError) as failure:
            check_containment(store, find)
    assert problem in str(failure.value)
