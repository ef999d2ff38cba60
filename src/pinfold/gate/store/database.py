"""One SQLite file that all worktrees share. Trouble with it costs time, never a verdict."""

import os
import sqlite3
import sys
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import blake2b
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec

from pinfold.core.git import Workspace
from pinfold.gate.model import Kind
from pinfold.gate.store.records import State

T = TypeVar("T")

FORMAT = 2
KEPT_STATES, KEPT_BRANCHES = 16, 16  # the newest states, and the newest of the latest branches
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS salt (only INTEGER PRIMARY KEY, salt BLOB);
    INSERT OR IGNORE INTO salt VALUES (1, randomblob(16));
    CREATE TABLE IF NOT EXISTS blobs (id BLOB PRIMARY KEY, made REAL, data BLOB);
    CREATE TABLE IF NOT EXISTS states (
        id INTEGER PRIMARY KEY AUTOINCREMENT, salt BLOB, environment TEXT, worktree TEXT,
        branch TEXT, shard INTEGER, used REAL, data BLOB);
    CREATE TABLE IF NOT EXISTS stamps (worktree TEXT PRIMARY KEY, data BLOB);
    CREATE TABLE IF NOT EXISTS owed (environment TEXT, test TEXT, PRIMARY KEY (environment, test));
    CREATE TABLE IF NOT EXISTS added (branch TEXT, test TEXT, PRIMARY KEY (branch, test));
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
_DAMAGE = (
    "SQLITE_CORRUPT",
    "SQLITE_NOTADB",
    "SQLITE_ERROR",
)  # the last: a table is not as we made it

Salt = Annotated[bytes, msgspec.Meta(max_length=64)]  # a key for BLAKE2


class Row(NamedTuple):
    id: int
    salt: bytes
    environment: str
    worktree: str
    branch: str
    shard: bool


def pack(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value), 1)  # its checksum exposes damage


def unpack(data: bytes, shape: type[T]) -> T | None:
    try:
        return msgspec.msgpack.decode(zlib.decompress(data), type=shape)
    except (zlib.error, msgspec.MsgspecError, TypeError):
        return None


def outline_id(digest: str) -> bytes:
    from pinfold.gate.source.outline import VERSION

    return f"outline {VERSION} {sys.version_info[1]} {digest}".encode()


class Store:
    """`troubles` are lines for the user. With `writable` off, nothing reaches the disk."""

    def __init__(self, workspace: Workspace, *, writable: bool = True) -> None:
        self.workspace, self.writable = workspace, writable
        self.path = os.path.join(os.environ.get("PINFOLD_STORE") or workspace.state_dir, "gate.db")
        self.troubles: list[str] = []
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None  # of the file that was opened
        self._unsaved: dict[bytes, bytes] = {}

    def _connect(self) -> sqlite3.Connection:
        try:
            try:
                return self._open(self.path)
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                self._discard_if_damaged(error)
                return self._open(self.path)
        except (OSError, sqlite3.Error) as error:
            self._complain(f"Cannot use the store ({error}), so nothing is remembered")
            self.close()
            return self._open(":memory:")

    def _open(self, path: str) -> sqlite3.Connection:
        if path == self.path and "PINFOLD_STORE" in os.environ:
            os.makedirs(os.path.dirname(path), exist_ok=True)
        elif path == self.path:
            self.workspace.make_state_dir()
        before = _inode_of(path)
        connection = self._connection = sqlite3.connect(path, timeout=30, isolation_level=None)
        self._inode = before or _inode_of(path)
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT:
            raise sqlite3.NotSupportedError("a newer pinfold wrote it; upgrade to use it")
        connection.execute("PRAGMA synchronous = OFF")  # a power cut costs one full run at worst
        if version < FORMAT and (self.writable or not version):  # the tables are the same
            connection.execute("PRAGMA auto_vacuum = FULL")
            connection.executescript(_SCHEMA)
        return connection

    def _discard_if_damaged(self, error: Exception) -> None:
        garbled = isinstance(error, sqlite3.DataError | UnicodeDecodeError) or "UTF-8" in str(error)
        if not garbled and not getattr(error, "sqlite_errorname", "").startswith(_DAMAGE):
            raise error
        from filelock import FileLock

        self._complain(f"The store was damaged ({error}) and starts afresh")
        with FileLock(f"{self.path}.lock", timeout=30):
            # Another gate may have started the new one. While ours is open, its number is taken.
            ours = _inode_of(self.path) == self._inode
            self.close()
            for suffix in ("-journal", "") if ours else ():
                with suppress(FileNotFoundError):
                    os.unlink(self.path + suffix)

    def _complain(self, trouble: str) -> None:
        if (line := f"{trouble}: {self.path}") not in self.troubles:
            self.troubles.append(line)

    def _survive(self, error: Exception, doing: str) -> None:
        try:
            self._discard_if_damaged(error)
        except (OSError, sqlite3.Error):
            self._complain(f"Cannot {doing} the store ({error}), so more tests run than need to")

    def close(self) -> None:
        """It opens again when needed. A connection must not cross a fork."""
        if self._connection:
            self._connection.close()
        self._connection = None

    def query(self, sql: str, *parameters: object, shape: Any = None) -> list[Any]:
        """SQLite has no checksums and takes any type in any column: `shape` is that of a row."""
        self._connection = self._connection or self._connect()
        try:
            rows = self._connection.execute(sql, parameters).fetchall()
            return msgspec.convert(rows, list[shape], builtin_types=[bytes]) if shape else rows
        except msgspec.ValidationError as error:
            self._survive(sqlite3.DataError(error), "read")
        except (sqlite3.Error, UnicodeDecodeError) as error:
            self._survive(error, "read")
        return []

    def write(self, *statements: tuple[str, Iterable[Sequence[object]]]) -> int | None:
        """Run each statement for each of its rows, and save new blobs, all or nothing. Returns
        the id of the last row inserted, or None on failure."""
        if not self.writable:
            return None
        connection = self._connection = self._connection or self._connect()
        blobs = [(id, time.time(), data) for id, data in self._unsaved.items()]
        keep = "INSERT INTO blobs VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET made = ?2, data = ?3"
        try:
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                for sql, rows in ((keep, blobs), *statements):
                    connection.executemany(sql, rows)
                last: int = connection.execute("SELECT last_insert_rowid()").fetchone()[0]
        except (sqlite3.Error, UnicodeDecodeError) as error:
            self._survive(error, "write to")
            return None
        self._unsaved.clear()
        return last

    @property
    def salt(self) -> bytes:
        for _ in range(2):  # the first time may find damage, and start afresh
            for (salt,) in self.query("SELECT salt FROM salt", shape=tuple[Salt]):
                return bytes(salt)
            self.write(("INSERT OR IGNORE INTO salt VALUES (1, ?)", [(os.urandom(16),)]))
        return os.urandom(16)

    def put(self, value: object, id: bytes | None = None) -> bytes:
        """Keep `value` with the next write. Returns its id, by default its content's."""
        data = pack(value)
        id = id or blake2b(data, digest_size=12).digest()
        self._unsaved[id] = data
        return id

    def raw(self, id: bytes) -> bytes | None:
        if id in self._unsaved:
            return self._unsaved[id]
        rows = self.query("SELECT data FROM blobs WHERE id = ?", id, shape=tuple[bytes])
        return rows[0][0] if rows else None

    def get_all(self, ids: Sequence[bytes], shape: type[T]) -> list[T | None]:
        found = {id: self._unsaved[id] for id in ids if id in self._unsaved}
        for start in range(0, len(ids), 500):
            some = ids[start : start + 500]
            marks = ",".join("?" * len(some))
            found.update(self.query(f"SELECT id, data FROM blobs WHERE id IN ({marks})", *some))
        return [self._checked(found.get(id), shape) for id in ids]

    def _checked(self, data: bytes | None, shape: type[T]) -> T | None:
        found = unpack(data, shape) if data else None
        if data and found is None:
            self._complain("A record in the store is damaged, so its tests run")
        return found

    def rows(self) -> list[Row]:
        """The states, newest first."""
        sql = "SELECT id, salt, environment, worktree, branch, shard FROM states ORDER BY used DESC"
        rows = self.query(sql, shape=tuple[int, Salt, str, str, str, int])
        return [Row(*row) for row in rows]

    def state(self, id: int) -> State | None:
        rows = self.query("SELECT data FROM states WHERE id = ?", id)
        data = rows[0][0] if rows else None
        if data and (state := unpack(data, State) or self._upgraded(data)):
            return state
        return self._checked(data, State)

    def _upgraded(self, data: bytes) -> State | None:
        from pinfold.gate.store.upgrade import OldFile, OldState, upgraded

        old = unpack(data, OldState)
        if old is None:
            return None
        return upgraded(old, lambda id: self.get_all([id], OldFile)[0], self.put)

    def save(self, state: State, row: Row, *more: tuple[str, Iterable[Sequence[object]]]) -> Row:
        """Write `state` in place of `row`, which has the id 0 if it is new."""
        columns = (row.id or None, *row[1:], time.time(), pack(state))
        insert = "INSERT OR REPLACE INTO states VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        return row._replace(id=self.write(*more, (insert, [columns])) or row.id)

    def prune(self, keep: int | None = None, *, age: float) -> int:
        """Drop older states, then the blobs over `age` seconds old that no state needs. Without
        `keep`, each work tree keeps its newest, however busy the others are."""
        rows = self.rows()
        states, branches = (KEPT_STATES, KEPT_BRANCHES) if keep is None else (keep, keep)
        newest = {(row.branch, row.environment): row.id for row in reversed(rows)}
        heads = [row.id for row in rows if newest[row.branch, row.environment] == row.id]
        kept = {*heads[:branches], *(row.id for row in rows[:states])}
        own = {row.worktree: row.id for row in reversed(rows)} if keep is None else {}
        kept.update(id for worktree, id in own.items() if os.path.isdir(worktree))
        needed = {id for one in kept if (state := self.state(one)) for id in blobs_of(state)}
        old = self.query("SELECT id FROM blobs WHERE made < ?", time.time() - age)
        trees = self.query("SELECT worktree FROM stamps", shape=tuple[str])
        self.write(
            ("DELETE FROM states WHERE id = ?", [(row.id,) for row in rows if row.id not in kept]),
            ("DELETE FROM blobs WHERE id = ?", [row for row in old if row[0] not in needed]),
            (
                "DELETE FROM stamps WHERE worktree = ?",
                [t for t in trees if not os.path.isdir(t[0])],
            ),
        )
        return len(rows) - len(kept)


def _inode_of(path: str) -> int | None:
    with suppress(OSError):
        return os.stat(path).st_ino
    return None


def blobs_of(state: State) -> Iterator[bytes]:
    yield from (state.details, state.links, state.lasting)
    yield from (entry.blob for entry in state.files.values())
    for baseline in state.baselines:
        yield baseline.snapshot
        yield from map(outline_id, baseline.edited.values())
    for cell, digest in state.values.items():
        if cell.startswith(Kind.MODULE):
            yield outline_id(digest)
