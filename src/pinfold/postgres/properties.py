"""What `CREATE DATABASE ... TEMPLATE` does not copy, and the statements that give it to a clone.

That is all that the server keeps about a database outside it: the owner, the privileges, the
settings for everyone and for single roles, the connection limit and the comment.
"""

import re
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg.sql import SQL, Composable, Composed, Identifier, Literal

# The server quotes each item of these itself, so they must be given item by item, as pg_dump does.
_LISTS = {
    *("search_path", "temp_tablespaces", "oauth_validator_libraries", "unix_socket_directories"),
    *("local_preload_libraries", "session_preload_libraries", "shared_preload_libraries"),
}
_ITEM = re.compile(r'"((?:[^"]|"")*)"|([^,\s]+)')

_DATABASE = """
    SELECT oid, pg_get_userbyid(datdba), pg_get_userbyid(datdba) = current_user, datconnlimit,
        shobj_description(oid, 'pg_database'), datacl IS NOT NULL
    FROM pg_database WHERE datname = %s
"""
_SETTINGS = """
    SELECT pg_get_userbyid(nullif(setrole, 0)), unnest(setconfig)
    FROM pg_db_role_setting WHERE setdatabase = %s
"""
_GRANTS = """
    SELECT pg_get_userbyid(nullif(grantee, 0)), privilege_type, is_grantable
    FROM pg_database, aclexplode(datacl) WHERE oid = %s
"""


@dataclass(frozen=True)
class Properties:
    owner: str
    is_ours: bool  # then a clone has the right owner already
    connection_limit: int
    comment: str | None
    settings: list[tuple[str | None, str]]  # a role or None for all, and `name=value`
    grants: list[tuple[str | None, str, bool]] | None  # None for the server's defaults

    @classmethod
    def of(cls, connection: "psycopg.Connection[Any]", name: str) -> "Properties":
        [(oid, owner, is_ours, limit, comment, has_grants)] = connection.execute(_DATABASE, [name])
        settings = connection.execute(_SETTINGS, [oid]).fetchall()
        grants = connection.execute(_GRANTS, [oid]).fetchall() if has_grants else None
        return cls(owner, is_ours, limit, comment, settings, grants)

    def statements(self, name: str) -> list[Composed]:
        clone = Identifier(name)
        statements = [_setting(clone, role, setting) for role, setting in self.settings]
        if self.connection_limit != -1:
            statement = SQL("ALTER DATABASE {} CONNECTION LIMIT {}")
            statements.append(statement.format(clone, self.connection_limit))
        if self.comment is not None:
            statements.append(SQL("COMMENT ON DATABASE {} IS {}").format(clone, self.comment))
        owner = Identifier(self.owner)
        if not self.is_ours:
            statements.append(SQL("ALTER DATABASE {} OWNER TO {}").format(clone, owner))
        if self.grants is not None:
            statements.append(SQL("REVOKE ALL ON DATABASE {} FROM PUBLIC, {}").format(clone, owner))
            statements += [_grant(clone, *grant) for grant in self.grants]
        return statements


def _setting(clone: Identifier, role: str | None, setting: str) -> Composed:
    name, _, text = setting.partition("=")
    value: Composable = Literal(text)
    if name in _LISTS and (items := _ITEM.findall(text)):
        value = SQL(", ").join(
            Literal(plain or quoted.replace('""', '"')) for quoted, plain in items
        )
    if role is None:
        return SQL("ALTER DATABASE {} SET {} TO {}").format(clone, Identifier(name), value)
    statement = SQL("ALTER ROLE {} IN DATABASE {} SET {} TO {}")
    return statement.format(Identifier(role), clone, Identifier(name), value)


def _grant(clone: Identifier, role: str | None, privilege: str, may_pass_on: bool) -> Composed:
    grantee = SQL("PUBLIC") if role is None else Identifier(role)
    option = SQL(" WITH GRANT OPTION" if may_pass_on else "")
    return SQL("GRANT {} ON DATABASE {} TO {}{}").format(SQL(privilege), clone, grantee, option)
