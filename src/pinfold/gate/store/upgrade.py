"""Read a state of format 1. Its durations and failures are kept, but none of its passes."""

from collections.abc import Callable
from typing import Any

import msgspec

from pinfold.gate.store.records import DUE, FAILED, FileEntry, FileRecord, State, Test

WHY = "the record is from pinfold 0.1.0, whose passes include false ones"


class _Old(msgspec.Struct, array_like=True):
    """Fields that follow the ones named here are ignored."""


class OldTest(_Old):
    name: str
    signature: int
    outcome: str
    footprint: int
    seconds: float


class OldFile(_Old):
    facts: Any
    footprints: Any
    collection: Any
    tests: list[OldTest]


class _OldEntry(_Old):
    blob: bytes


class OldState(_Old):
    salt: bytes
    environment: dict[str, str]
    values: dict[str, str]
    files: dict[str, _OldEntry]
    views: Any
    unproven: list[str]
    details: bytes
    runs: int = 0


def upgraded(
    old: OldState, read: Callable[[bytes], OldFile | None], put: Callable[[object], bytes]
) -> State:
    state = State(old.salt, old.environment, upgraded=True)
    for path, entry in old.files.items():
        file = read(entry.blob)
        tests = [_test(test) for test in file.tests] if file else []
        seconds = sum(test.seconds for test in tests)
        state.files[path] = FileEntry(put(FileRecord(tests=tests)), 0, 0, 0, seconds, True)
    return state


def _test(old: OldTest) -> Test:
    outcome = FAILED if old.outcome == FAILED else DUE
    return Test(old.name, old.signature, outcome, seconds=old.seconds)
