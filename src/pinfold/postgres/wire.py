"""Read the jsonb texts out of what a client sends (PostgreSQL's protocol 3). No I/O."""

import re
from io import BytesIO

_JSONB_OID = 3802
_CAST = r"""
    (?: \s*::\s* (?:text|varchar|json)\b )* \s*\)?      # on the way there
    (?: \s*::\s* | \s+AS\s+ ) (?:pg_catalog\.)? jsonb\b (?!\s*\[)
"""
_TOKEN = re.compile(
    rf"""
    --[^\n]* | /\*.*?\*/ | "[^"]*"                       # comments and quoted names
    | (?: \$(?P<number>\d+)
        | (?P<tag>\$\w*\$) (?P<dollar>.*?) (?P=tag)
        | \bE'(?P<escaped>(?:[^'\\]+|\\.|'')*+)'
        | '(?P<plain>(?:[^']+|'')*+)'
      ) (?P<cast>{_CAST})?
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


class Reader:
    """One connection's messages, in order."""

    def __init__(self) -> None:
        self._statements: dict[bytes, tuple[str, set[int]]] = {}

    def texts(self, kind: bytes, body: bytes) -> list[str | None]:
        """What this message binds as jsonb; None for SQL NULL."""
        if kind == b"Q":
            return _texts(_decoded(body[:-1]), [], set())
        if kind == b"P":
            name, query, rest = body.split(b"\0", 2)
            oids = [int.from_bytes(rest[at : at + 4]) for at in range(2, len(rest), 4)]
            typed = {number for number, oid in enumerate(oids, 1) if oid == _JSONB_OID}
            self._statements[name] = _decoded(query), typed
        if kind == b"B":
            _, name, rest = body.split(b"\0", 2)
            if name in self._statements:
                sql, typed = self._statements[name]
                return _texts(sql, _parameters(BytesIO(rest)), typed)
        return []


def _parameters(message: BytesIO) -> list[bytes | None]:
    def number(size: int) -> int:
        return int.from_bytes(message.read(size), signed=size == 4)

    message.read(2 * number(2))  # their formats
    return [None if (size := number(4)) < 0 else message.read(size) for _ in range(number(2))]


def _texts(sql: str, parameters: list[bytes | None], typed: set[int]) -> list[str | None]:
    found: list[str | None] = []
    seen = set()
    for token in _TOKEN.finditer(sql):
        if token["number"]:
            number = int(token["number"])
            if (
                (token["cast"] or number in typed)
                and number not in seen
                and 0 < number <= len(parameters)
            ):
                seen.add(number)
                value = parameters[number - 1]
                # Binary jsonb is a version byte and then the text; no JSON text starts with it.
                found.append(None if value is None else _decoded(value.removeprefix(b"\1")))
        elif parameters:
            continue  # beside real parameters, a literal is a constant of the query
        elif token["cast"] and token["tag"]:
            found.append(token["dollar"])
        elif token["cast"] and token["plain"] is not None:  # psycopg2 binds on the client's side
            found.append(token["plain"].replace("''", "'"))
        elif token["cast"]:
            found.append(re.sub(r"\\([\\'])|'(')", r"\1\2", token["escaped"]))
    return found


def _decoded(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")
