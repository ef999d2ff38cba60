"""Carry records from one machine to another. An export is plain data: reading it runs no code."""

import os
import zlib
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any

import msgspec

from pinfold.core.errors import BadInput, Missing
from pinfold.core.files import write_atomically
from pinfold.gate.environment import differences, key_of
from pinfold.gate.model import INPUTS
from pinfold.gate.run.carry import Carry
from pinfold.gate.run.deciding import Deciding
from pinfold.gate.run.request import GateRequest, Setting
from pinfold.gate.store.database import Row, blobs_of, pack, unpack
from pinfold.gate.store.ledger import Ledger
from pinfold.gate.store.merging import absorb
from pinfold.gate.store.outlines import Outlines
from pinfold.gate.store.records import State
from pinfold.gate.store.upgrade import OldFile, OldState, upgraded
from pinfold.gate.world import digest_of

_MAGIC = b"pinfold record "
VERSION = 2
LARGEST = 512 * 2**20  # bytes in a file, and in all its records once unpacked
_STEP = 2**14  # compressed bytes at a time, which stand for 16 MiB at most
_ARGUMENTS = "pytest arguments"


class _Export(msgspec.Struct):
    states: list[State]
    blobs: dict[bytes, bytes]


class _OldExport(msgspec.Struct):
    states: list[OldState]
    blobs: dict[bytes, bytes]

    def upgraded(self) -> _Export:
        blobs: dict[bytes, bytes] = {}

        def put(record: object) -> bytes:
            data = pack(record)
            blobs[id := digest_of(data).encode()] = data
            return id

        def read(id: bytes) -> OldFile | None:
            return unpack(self.blobs.get(id, b""), OldFile)

        return _Export([upgraded(state, read, put) for state in self.states], blobs)


class Moved(msgspec.Struct):
    """The `data` of `pinfold store`."""

    states: int
    tests: int = 0  # that have passed
    bytes: int = 0
    differences: list[str] = []  # between the records' environments and this one


def _count(states: Iterable[State]) -> int:
    return sum(entry.passed for state in states for entry in state.files.values())


def _newest(rows: list[Row]) -> Iterator[Row]:
    """Each tier of a shard leaves a record of its own, so those count together."""
    for key in dict.fromkeys((row.salt, row.environment) for row in rows):
        own = [row for row in rows if (row.salt, row.environment) == key]
        yield from list(takewhile(lambda row: row.shard, own)) or own[:1]


def export_store(path: str) -> Moved:
    """Write this work tree's newest record of each environment and set of arguments."""
    setting = Setting(GateRequest())
    store = setting.store
    rows = store.rows()
    rows = [row for row in rows if row.worktree == setting.worktree] or rows
    states = [state for row in _newest(rows) if (state := store.state(row.id))]
    if not states:
        raise Missing("There is no record to export. Run `pinfold gate` first.", code="no_record")
    blobs = {id: data for state in states for id in blobs_of(state) if (data := store.raw(id))}
    content = b"%s%d\n" % (_MAGIC, VERSION) + zlib.compress(
        msgspec.msgpack.encode(_Export(states, blobs))
    )
    try:
        write_atomically(path, content)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None
    return Moved(len(states), _count(states), len(content))


def _measure(path: str, streams: Iterable[bytes]) -> None:
    """Before anything is unpacked: a small file can stand for gigabytes."""
    size = 0
    for data in streams:
        stream = zlib.decompressobj()
        for start in range(0, len(data), _STEP):
            if (size := size + len(stream.decompress(data[start : start + _STEP]))) > LARGEST:
                raise BadInput(f"{path} unpacks to more than the limit of {LARGEST:,} bytes.")
            if stream.unused_data:
                raise zlib.error("more follows its end. Give each export as a file of its own.")
        if not stream.eof:
            raise zlib.error("it is cut short.")


def _is_sound(state: State) -> bool:
    named = all(cell.startswith(INPUTS) for cell in state.values)
    return named and len(state.salt) <= 64 and _ARGUMENTS in state.environment


def _read(path: str) -> _Export:
    try:
        if os.path.getsize(path) > LARGEST:
            raise BadInput(f"{path} is larger than the limit of {LARGEST:,} bytes.")
        with open(path, "rb") as file:
            head, packed = file.readline(100), file.read()
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    version = head.removeprefix(_MAGIC).strip()
    if not head.startswith(_MAGIC) or not version.isdigit():
        raise BadInput(f"{path} was not written by `pinfold store export`. Is it still zipped?")
    if int(version) > VERSION:
        raise BadInput(f"A newer pinfold wrote {path}. Upgrade to import it.")
    try:
        _measure(path, [packed])
        shape = _Export if int(version) == VERSION else _OldExport
        stored: Any = msgspec.msgpack.decode(zlib.decompress(packed), type=shape)
        _measure(path, stored.blobs.values())
        export: _Export = stored.upgraded() if isinstance(stored, _OldExport) else stored
    except (zlib.error, msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
        raise BadInput(f"{path} is damaged: {error}") from None
    if not export.states or not all(map(_is_sound, export.states)):
        raise BadInput(f"{path} is damaged: it holds no record that pinfold wrote.")
    return export


def import_store(paths: list[str]) -> Moved:
    """Add the exports to the store, merging those that are of one environment, as shards are."""
    exports = [_read(path) for path in paths]
    setting = Setting(GateRequest())
    store, groups, found = setting.store, dict[object, list[State]](), set[str]()
    keep = "INSERT OR REPLACE INTO blobs VALUES (?, strftime('%s'), ?)"
    if not store.rows():  # then shards that start here share a key even where they record afresh
        store.write(("UPDATE salt SET salt = ?", [(one.salt,) for one in exports[0].states[:1]]))
    for export in exports:
        store.write((keep, export.blobs.items()))
        for state in export.states:
            differing = differences(state.environment, setting.environment(state.salt))
            found.update(set(differing) - {_ARGUMENTS})
            key = (state.salt, state.environment[_ARGUMENTS]) if differing else None
            groups.setdefault(key if set(differing) <= {_ARGUMENTS} else id(state), []).append(
                state
            )
    states = [group[0] if len(group) == 1 else _merge(setting, group) for group in groups.values()]
    for state in states:
        row = Row(0, state.salt, key_of(state.environment), setting.worktree, setting.branch, False)
        if not store.save(state, row).id or store.troubles:
            raise Missing(" ".join(store.troubles) or "The store is not being written to.")
    store.prune(age=3600)
    return Moved(len(states), _count(states), os.path.getsize(store.path), sorted(found))


def _merge(setting: Setting, states: list[State]) -> State:
    """One state, true of the tree here, with every pass that any of `states` has for it."""
    world, outlines = setting.world, Outlines(setting.store, setting.territory)
    ledgers = [Ledger(setting.store, state) for state in states]
    for ledger in ledgers:
        if changed := world.changed(ledger.state.values, ledger.state.salt):
            Carry(Deciding(ledger, world, outlines), changed).run()
    first, salt = ledgers[0], states[0].salt
    for ledger in ledgers[1:]:
        absorb(first, ledger, lambda fact: world.value(fact, salt))
    return first.state


def prune_store(keep: int) -> Moved:
    store = Setting(GateRequest()).store
    store.prune(keep, age=0)
    if store.troubles:
        raise Missing(" ".join(store.troubles))
    return Moved(len(store.rows()), bytes=os.path.getsize(store.path))
