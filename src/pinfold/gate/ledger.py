"""A state that is being worked on. Its records load when asked for, and are saved when changed."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from zlib import crc32

from msgspec.structs import replace

from pinfold.gate.held import take
from pinfold.gate.records import (
    DUE,
    FAILED,
    PASSED,
    SETTLED,
    Details,
    FileEntry,
    FileRecord,
    Module,
    State,
    Test,
    to_bits,
    to_bytes,
)
from pinfold.gate.store import Store

FAILED_AS_A_WHOLE = "the last run failed as a whole"


class Draft:
    """Adds footprints to a file's record."""

    def __init__(self, record: FileRecord) -> None:
        self.record = record
        self._places = {fact: at for at, fact in enumerate(record.facts)}
        self._footprints = {bits: at for at, bits in enumerate(record.footprints)}

    def bits(self, found: Iterable[str]) -> int:
        places, bits = self._places, 0
        for fact in found:
            if fact not in places:
                places[fact] = len(places)
                self.record.facts.append(fact)
            bits |= 1 << places[fact]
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
        self._records: dict[str, FileRecord] = {}

    @cached_property
    def details(self) -> Details:
        found = take(self.store, [self.state.details], Details)[0] if self.state.details else None
        if found is None and self.state.details:  # without it, no record can be judged
            self.forget()
        return found or Details()

    def forget(self) -> None:
        self.state.files, self.state.views, self._records = {}, {}, {}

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

    def flush(self) -> None:
        """Bring the state's entries up to date with the records that changed."""
        for path in self.dirty:
            record = _compact(self._records[path])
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
        if "details" in vars(self):
            self.state.details = self.store.put(self.details)

    def absorb(self, other: "Ledger", value_of: Callable[[str], str]) -> None:
        """Take the passes that `other` has and we lack. Both must be true of the same tree."""
        took = False
        for path in other.state.files:
            if path not in self.state.files or self.state.files[path].pending:
                took |= self._absorb_file(path, other.record(path))
        if not took:
            return
        ours, theirs = self.details, other.details
        ours.session = sorted({*ours.session, *theirs.session})
        ours.walk = sorted({*ours.walk, *theirs.walk})
        ours.libraries = theirs.libraries | ours.libraries
        proven = set(theirs.modules) - set(other.state.unproven)
        fresh = (one for one in other.state.unproven if one not in ours.modules)
        self.state.unproven = sorted({*self.state.unproven, *fresh} - proven)
        for path, module in theirs.modules.items():
            own = ours.modules.setdefault(path, Module(failed=module.failed))
            own.names = sorted({*own.names, *module.names})
            own.footprint = sorted({*own.footprint, *module.footprint})
        for table, more in ((ours.readers, theirs.readers), (ours.searched, theirs.searched)):
            table.update(
                {key: sorted({*table.get(key, ()), *found}) for key, found in more.items()}
            )
        self.state.values |= {fact: value_of(fact) for fact in other.state.values}
        if other.state.salt == self.state.salt:
            self.state.views = other.state.views | self.state.views
        self.flush()

    def _absorb_file(self, path: str, theirs: FileRecord) -> bool:
        ours = self.record(path)
        draft, took = Draft(ours), False
        known = {test.name: test for test in ours.tests}
        if ours.stale and not theirs.stale:
            ours.tests = [
                known.get(one.name) or Test(one.name, one.signature) for one in theirs.tests
            ]
            known = {test.name: test for test in ours.tests}
            ours.stale, ours.skipped, took = False, theirs.skipped, True
            for one in theirs.tests:
                if known[one.name].signature != one.signature:
                    known[one.name].signature, known[one.name].outcome = one.signature, DUE
        for one in theirs.tests:
            test = known.get(one.name)
            # A failure on this very tree outweighs an older pass.
            if not test or test.outcome in SETTLED or (test.outcome == FAILED and not test.why):
                continue
            if test.why == [FAILED_AS_A_WHOLE]:
                continue
            if one.outcome in SETTLED and (ours.stale or one.signature == test.signature):
                draft.give(test, draft.bits(theirs.unpack(theirs.bits(one))))
                test.outcome, test.signature, test.why = one.outcome, one.signature, []
                test.seconds, test.always, took = one.seconds, one.always, True
        if took:
            ours.collection = to_bytes(ours.bits() | draft.bits(theirs.unpack(theirs.bits())))
            self.dirty.add(path)
        return took


def _compact(record: FileRecord) -> FileRecord:
    """Without the footprints and facts that no test has any more."""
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
