"""What the store keeps.

A *state* is everything known about one environment and one version of the tree: the value of each
input, and a record for each test file. Records are stored by content, so states share them.
"""

import struct
from collections.abc import Container, Iterable
from enum import IntEnum
from itertools import starmap
from typing import NamedTuple

import msgspec

from pinfold.gate.model import Address, Cell

PASSED, SKIPPED, XFAILED = "passed", "skipped", "xfailed"
FAILED, DUE = "failed", "due"
EXPOSED = "exposed"  # due because another test leaves something else behind for it
SETTLED = (PASSED, SKIPPED, XFAILED)

UNSTABLE = "//"  # before a value that changed during a run; no real value starts so

Chain = list[str]  # a reason, from the edit to its reader


def to_bytes(bits: int) -> bytes:
    return bits.to_bytes((bits.bit_length() + 7) // 8, "little")


def to_bits(packed: bytes) -> int:
    return int.from_bytes(packed, "little")


class _Record(msgspec.Struct, array_like=True, gc=False):
    pass


class Test(_Record):
    __test__ = False

    name: str  # its id, after the file's
    signature: int  # of the names of its marks, fixtures and hooks
    outcome: str = DUE
    footprint: int = -1  # an index into the file's footprints; -1 before the first run
    seconds: float = 0.0
    always: str = ""  # why it runs every time, if it does
    why: Chain = []  # what made it due
    values: str = ""  # a digest of its function, its parameters and its marks' arguments


class FileRecord(_Record):
    """A footprint is a bitmap over `cells`. `collection` is the one that all tests share."""

    cells: list[Cell] = []
    footprints: list[bytes] = []
    collection: bytes = b""
    tests: list[Test] = []
    stale: bool = True  # the file may hold other tests now
    skipped: bool = False  # as a whole, while it was collected

    def mask(self, wanted: Container[Cell]) -> int:
        return sum(1 << at for at, cell in enumerate(self.cells) if cell in wanted)

    def bits(self, test: Test | None = None) -> int:
        own = self.footprints[test.footprint] if test and test.footprint >= 0 else b""
        return to_bits(own) | to_bits(self.collection)

    def unpack(self, bits: int) -> list[Cell]:
        digits = f"{bits:b}"[::-1]
        return [cell for cell, bit in zip(self.cells, digits, strict=False) if bit == "1"]


class FileEntry(_Record):
    """Enough of a file's record to leave the file out without reading it."""

    blob: bytes
    shape: int  # a digest of the tests' names and signatures
    passed: int
    skipped: int
    seconds: float
    pending: bool  # it is stale, or one of its tests must run


class Module(_Record):
    names: list[str] = []
    footprint: list[Cell] = []  # of its import
    failed: bool = False


class SessionFixture(_Record):
    """The code that it ran. Its users hold the fixture's cell, and the inputs that it read."""

    setup: list[Cell] = []
    teardown: list[Cell] = []
    is_first: bool = False  # it is set up before any test has run


class Distribution(_Record):
    packages: list[str] = []  # that can be imported from it
    reaches_all: bool = True  # it is a part of pytest, a plugin, or starts with Python
    has_entry_points: bool = False  # besides commands


class Details(_Record):
    """Read only when something has changed. The tables are made of `observe.tracer.Note`s."""

    shared: list[Cell] = []  # every test depends on these
    hooks: list[Cell] = []  # the footprint of pytest's hooks, outside tests and collectors
    walk: list[Cell] = []  # what decided which files are collected
    plugins: list[str] = []  # the project's modules that have hooks
    modules: dict[str, Module] = {}
    callers: dict[Cell, list[Cell]] = {}
    unseen: list[Cell] = []
    registries: list[str] = []
    kept: dict[str, list[str]] = {}
    used_by: dict[str, list[str]] = {}
    loads: dict[Cell, list[str]] = {}
    searched: dict[str, list[str]] = {}
    libraries: dict[str, str] = {}  # in the order of import
    binaries: dict[str, str] = {}  # each file of compiled code that was loaded, with its package
    reached: list[Cell] = []  # what the changes led to, until no test is due for them any more
    fixtures: dict[Cell, SessionFixture] = {}
    copiers: list[str] = []  # libraries that copy the environment as they are imported
    distributions: dict[str, Distribution] = {}


class Holdings(_Record):
    """What a module's values lead to."""

    holds: dict[Cell, list[Cell]] = {}  # for each of its cells
    unseen: list[Cell] = []  # those whose digest does not show all of their value
    libraries: dict[str, str] = {}  # by global: the dotted name of what it is, if a library's
    makers: dict[str, list[str]] = {}  # by class: the library code that makes it, or a cell
    tables: list[Cell] = []  # the globals that have a table of routes, split into cells


class Links(_Record):
    """How one cell leads to another, as the walks of values found it."""

    modules: dict[str, Holdings] = {}
    later: dict[Cell, list[Cell]] = {}  # what fixtures hold, and what tests have put into a cell
    sharing: list[tuple[Cell, Cell]] = []  # these hold a mutable object in common
    open_classes: list[Cell] = []  # a library may ask these for any member
    asked: list[str] = []  # names that `isinstance` looks for on any object
    vocabulary: dict[str, str] = {}  # by library: the names in its code that ran
    models: list[Cell] = []  # classes of which a library may ask for any member but `plain` ones
    plain: list[Cell] = []  # their methods and properties that override nothing of the library's


class Snapshot(_Record):
    """The project's values, once all tests are imported."""

    modules: list[str] = []  # in the order in which their imports ended
    values: dict[Cell, str] = {}
    test_prefixes: list[str] = []  # pytest's `python_functions`
    late: dict[str, dict[Cell, str]] = {}  # by path: the values of a module that a test imports


class Baseline(_Record):
    """A snapshot, with the test files whose passes were last known to hold beside it.

    After a change that may alter a value it is *in doubt*, until a new snapshot has been compared.
    """

    snapshot: bytes
    files: list[str]
    modules: list[str]
    edited: dict[str, str] = {}  # by path: the source's digest before its top level changed
    disturbed: dict[str, Chain] = {}  # by path: what else its import read; HOOKS for pytest's
    late: list[str] = []  # the paths in the snapshot's `late` whose values still hold

    @property
    def in_doubt(self) -> bool:
        return bool(self.edited or self.disturbed)


HOOKS = ""  # in place of a path
LISTINGS = "/"  # likewise: a file has come or gone that pytest may import


class Way(IntEnum):
    """How a place in a value came to differ."""

    SET = 0  # it was given a value
    STEP = 1  # it moved on from what was there: a counter, a list's end, a random generator
    UNSEEN = 2  # it was given something that cannot be compared
    MEMO = 3  # `functools.lru_cache` has stored a result that nobody can alter


class Change(NamedTuple):
    """Of one place in a cell's value. All are keyed digests, with 0 for nothing."""

    place: int
    group: int  # the table or list that the place is in, or else the place
    old: int
    new: int
    step: int
    way: int
    is_foreign: bool = False  # the place lies within an object of a library that is not pure


_CHANGE = struct.Struct("<5qb?")


class Write(_Record):
    """What one scope left in one cell."""

    cell: Cell
    changes: bytes  # see `packed`
    library: str = ""  # set if the changes lie within this library's own objects
    is_blurred: bool = False  # other scopes were suspects too
    resets: bool = False  # what was there before is of no consequence afterwards


def packed(changes: Iterable[Change]) -> bytes:
    return b"".join(starmap(_CHANGE.pack, changes))


def changes_of(write: Write) -> list[Change]:
    return list(starmap(Change, _CHANGE.iter_unpack(write.changes)))


class Writer(_Record):
    """A test, a wide fixture's set-up or teardown, a late import, or the collection hooks."""

    position: Address  # the test during which it ran
    writes: list[Write] = []


class Lasting(_Record):
    writers: dict[str, Writer] = {}  # by a test's id, or by a cell for any other scope
    shuffled: bool = False  # the tests do not run in the order of their files and lines


class Wanted(_Record):
    shape: int
    excluded: dict[str, bool] = {}  # by test name: whether a marker kept it out


class View(_Record):
    """What pytest collects for one set of arguments, while the folders' listings hold."""

    folders: dict[str, str] = {}
    files: dict[str, Wanted] = {}
    inifile: str = ""
    junit: str = ""  # the report that pytest's own settings ask for


class State(_Record, tag=2):
    salt: bytes  # the key of all digests of values and arguments
    environment: dict[str, str]
    values: dict[Cell, str] = {}  # of the inputs
    files: dict[str, FileEntry] = {}
    views: dict[str, View] = {}
    baselines: list[Baseline] = []
    details: bytes = b""  # these three name blobs
    links: bytes = b""
    lasting: bytes = b""
    upgraded: bool = False  # it came from an older format, whose passes are not trusted
