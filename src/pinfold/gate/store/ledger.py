"""A state that is being worked on. Its records load when asked for, and are saved when changed."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TypeVar
from zlib import crc32

from msgspec.structs import replace

from pinfold.gate.model import Address, Cell
from pinfold.gate.store.database import Store
from pinfold.gate.store.held import take
from pinfold.gate.store.records import (
    DUE,
    PASSED,
    SETTLED,
    Baseline,
    Chain,
    Details,
    FileEntry,
    FileRecord,
    Lasting,
    Links,
    Snapshot,
    State,
    Test,
    to_bits,
    to_bytes,
)

T = TypeVar("T")

FAILED_AS_A_WHOLE = "the last run failed as a whole"


class Draft:
    """Adds footprints to a file's record."""

    def __init__(self, record: FileRecord) -> None:
        self.record = record
        self._places = {cell: at for at, cell in enumerate(record.cells)}
        self._footprints = {bits: at for at, bits in enumerate(record.footprints)}

    def bits(self, found: Iterable[str]) -> int:
        places, bits = self._places, 0
        for cell in found:
            if cell not in places:
                places[cell] = len(places)
                self.record.cells.append(cell)
            bits |= 1 << places[cell]
        return bits

    def give(self, test: Test, bits: int) -> None:
        if (packed := to_bytes(bits)) not in self._footprints:
            self._footprints[packed] = len(self.record.footprints)
            self.record.footprints.append(packed)
        test.footprint = self._footprints[packed]


def shape_of(record: FileRecord) -> int:
    return crc32("\0".join(sorted(f"{t.name}\0{t.signature}" for t in record.tests)).encode())


class Ledger:
    def __init__(self, store: Store, state: State) -> None:
        self.store, self.state = store, state
        self.dirty: set[str] = set()
        # Settled tests that wait for what this run will show; see `run.waiting`. They are saved as
        # due, so that a run which ends early leaves no pass that was never confirmed.
        self.waiting: dict[Address, Chain] = {}
        self.has_lost_a_part = False  # without which no change can be judged
        self._records: dict[str, FileRecord] = {}
        self._own_id = os.urandom(11)  # of the large parts, which each save then writes over
        self._edited: set[str] = set()  # of `links` and `lasting`

    def _part(self, id: bytes, shape: type[T]) -> T:
        found = take(self.store, [id], shape)[0] if id else shape()
        self.has_lost_a_part |= found is None
        return shape() if found is None else found

    @cached_property
    def links(self) -> Links:
        return self._part(self.state.links, Links)

    @cached_property
    def lasting(self) -> Lasting:
        return self._part(self.state.lasting, Lasting)

    def snapshot(self, baseline: Baseline) -> Snapshot:
        return self._part(baseline.snapshot, Snapshot)

    def edit_links(self) -> Links:
        self._edited.add("links")
        return self.links

    def edit_lasting(self) -> Lasting:
        self._edited.add("lasting")
        return self.lasting

    def rebase(self, files: set[str], snapshot: Snapshot) -> None:
        """From now on, the passes of these files hold beside this snapshot."""
        former = [old for old in self.state.baselines if not files.isdisjoint(old.files)]
        if len(former) == 1 and former[0].late:
            values = self.late_values(former[0])
            snapshot.late = {path: values[path] for path in values.keys() - snapshot.modules}
        for baseline in self.state.baselines:
            baseline.files = [path for path in baseline.files if path not in files]
        kept = [baseline for baseline in self.state.baselines if baseline.files]
        new = Baseline(self.store.put(snapshot), sorted(files), snapshot.modules)
        new.late = sorted(snapshot.late)
        self.state.baselines = [*kept, new]

    def late_values(self, baseline: Baseline) -> dict[str, dict[Cell, str]]:
        values = self.snapshot(baseline).late if baseline.late else {}
        return {path: values[path] for path in baseline.late if path in values}

    def add_late_values(self, baseline: Baseline, values: dict[str, dict[Cell, str]]) -> None:
        snapshot = self.snapshot(baseline)
        if not self.has_lost_a_part:
            late = self.late_values(baseline) | values
            baseline.snapshot = self.store.put(replace(snapshot, late=late))
            baseline.late = sorted(late)

    def peek(self, path: str) -> FileRecord:
        """As `record`, for one that may no longer exist."""
        known = path in self.state.files or path in self._records
        return self.record(path) if known else FileRecord()

    @cached_property
    def details(self) -> Details:
        found = take(self.store, [self.state.details], Details)[0] if self.state.details else None
        if found is None and self.state.details:  # without it, no record can be judged
            self.forget()
        return found or Details()

    def forget(self) -> None:
        self.state.files, self.state.views, self._records = {}, {}, {}
        self.state.baselines = []

    def record(self, path: str) -> FileRecord:
        """A file that we know nothing of gets an empty record, which is stale."""
        if path not in self._records:
            entry = self.state.files.get(path)
            found = take(self.store, [entry.blob], FileRecord)[0] if entry else FileRecord()
            self._loaded(path, found)
        return self._records[path]

    def records(self) -> Iterator[tuple[str, FileRecord]]:
        files = self.state.files
        if missing := [path for path in files if path not in self._records]:
            found = take(self.store, [files[path].blob for path in missing], FileRecord)
            for path, one in zip(missing, found, strict=True):
                self._loaded(path, one)
        return iter([(path, self._records[path]) for path in files])

    def _loaded(self, path: str, record: FileRecord | None) -> None:
        self._records[path] = record or FileRecord()
        if record is None:  # lost or damaged: the file's entry must stop vouching for its tests
            self.dirty.add(path)

    def put(self, path: str, record: FileRecord) -> None:
        self._records[path] = record
        self.dirty.add(path)

    def drop(self, path: str) -> None:
        self.state.files.pop(path, None)
        self._records.pop(path, None)
        self.dirty.discard(path)
        for baseline in self.state.baselines:
            if path in baseline.files:
                baseline.files.remove(path)

    def flush(self) -> None:
        self.flush_files()
        if "details" in vars(self):
            self.state.details = self.store.put(self.details, self._own_id + b"d")
        if "links" in self._edited:
            self.state.links = self.store.put(self.links, self._own_id + b"k")
        if "lasting" in self._edited:
            self.state.lasting = self.store.put(self.lasting, self._own_id + b"t")
        self._edited.clear()

    def flush_files(self) -> None:
        """Bring the state's entries up to date with the records that changed."""
        for path in self.dirty:
            record = self._as_saved(path)
            passed = sum(test.outcome == PASSED for test in record.tests)
            self.state.files[path] = FileEntry(
                self.store.put(record),
                shape_of(record),
                passed,
                len(record.tests) - passed + record.skipped,
                sum(test.seconds for test in record.tests),
                record.stale or any(t.always or t.outcome not in SETTLED for t in record.tests),
            )
        self.dirty.clear()

    def _as_saved(self, path: str) -> FileRecord:
        record = _compact(self._records[path])
        if not self.waiting:
            return record
        tests = []
        for test in record.tests:
            why = self.waiting.get((path, test.name))
            waits = why and test.outcome in SETTLED
            tests.append(replace(test, outcome=DUE, why=why) if waits else test)
        return replace(record, tests=tests)


def _compact(record: FileRecord) -> FileRecord:
    """Without the footprints and cells that no test has any more."""
    used = {test.footprint for test in record.tests} - {-1}
    if len(used) == len(record.footprints):
        return record
    fresh = FileRecord(stale=record.stale, skipped=record.skipped)
    draft = Draft(fresh)
    fresh.collection = to_bytes(draft.bits(record.unpack(record.bits())))
    own = {at: to_bits(record.footprints[at]) for at in sorted(used)}
    moved = {at: draft.bits(record.unpack(bits)) for at, bits in own.items()}
    for test in record.tests:
        fresh.tests.append(copy := replace(test))
        if test.footprint >= 0:
            draft.give(copy, moved[test.footprint])
    return fresh
