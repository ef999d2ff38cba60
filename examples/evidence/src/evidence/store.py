"""Questions in PostgreSQL. Each stage's result is saved before the next stage begins."""

from typing import Any

import psycopg
from psycopg import sql
from psycopg.rows import dict_row
from psycopg.types.json import Jsonb

Row = dict[str, Any]
_SCHEMA = """
create table if not exists questions (
    id bigint generated always as identity primary key,
    text text not null,
    doi text not null,
    status text not null default 'running',
    error text,
    source jsonb,
    plan jsonb,
    claims jsonb,
    verdicts jsonb not null default '[]',
    tokens jsonb not null default '{"input": 0, "output": 0}',
    approved_by text
)
"""


class Store:
    def __init__(self, url: str) -> None:
        self._db = psycopg.connect(url, autocommit=True, row_factory=dict_row)
        self._db.execute(_SCHEMA)

    def add(self, text: str, doi: str) -> int:
        query = "insert into questions (text, doi) values (%s, %s) returning id"
        return self._db.execute(query, [text, doi]).fetchone()["id"]

    def get(self, id: int) -> Row | None:
        return self._db.execute("select * from questions where id = %s", [id]).fetchone()

    def unfinished(self) -> list[int]:
        rows = self._db.execute("select id from questions where status = 'running'")
        return [row["id"] for row in rows]

    def save(self, id: int, **columns: object) -> None:
        settings = sql.SQL(", ").join(sql.SQL("{} = %s").format(sql.Identifier(c)) for c in columns)
        values = [Jsonb(one) if isinstance(one, dict | list) else one for one in columns.values()]
        query = sql.SQL("update questions set {} where id = %s").format(settings)
        self._db.execute(query, [*values, id])
