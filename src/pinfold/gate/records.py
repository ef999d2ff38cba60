"""What the store keeps.

A *state* is everything known about one environment and one version of the tree: the value of each
fact, and a record for each test file. Records are stored by content, so states share them.
"""

from collections.abc import Container

import msgspec

PASSED, SKIPPED, XFAILED = "passed", "skipped", "xfailed"
FAILED, DUE = "failed", "due"
EXPOSED = "exposed"  # due because another test may leave state behind for it
SETTLED = (PASSED, SKIPPED, XFAILED)

UNSTABLE = "//"  # before a value that changed during a run; no real value starts so


def to_bytes(bits: int) -> bytes:
    return bits.to_bytes((bits.bit_length() + 7) // 8, "little")


def to_bits(packed: bytes) -> int:
    return int.from_bytes(packed, "little")


class _Record(msgspec.Struct, array_like=True, gc=False):
    pass


class Test(_Record):
    __test__ = False

    name: str  # its id, after the file's
    signature: int  # of its marks and fixtures
    outcome: str = DUE
    footprint: int = -1  # an index into the file's footprints; -1 before the first run
    seconds: float = 0.0
    always: str = ""  # why it runs every time, if it does
    why: list[str] = []  # the chain that made it due
    failing_since: int = 0  # the number of a run; see `State.runs`
    ahead_in: int = 0  # the last run in which it ran before a test that failed


class FileRecord(_Record):
    """A footprint is a bitmap over `facts`. `collection` is the one that all tests share."""

    facts: list[str] = []
    footprints: list[bytes] = []
    collection: bytes = b""
    tests: list[Test] = []
    stale: bool = True  # the file may hold other tests now
    skipped: bool = False  # as a whole, while it was collected

    def mask(self, wanted: Container[str]) -> int:
        return sum(1 << at for at, fact in enumerate(self.facts) if fact in wanted)

    def bits(self, test: Test | None = None) -> int:
        own = self.footprints[test.footprint] if test and test.footprint >= 0 else b""
        return to_bits(own) | to_bits(self.collection)

    def unpack(self, bits: int) -> list[str]:
        return [
            fact for fact, bit in zip(self.facts, f"{bits:b}"[::-1], strict=False) if bit == "1"
        ]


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
    footprint: list[str] = []  # of its import
    failed: bool = False


class Details(_Record):
    """Read only when something has changed."""

    session: list[str] = []  # the footprint that every test shares
    walk: list[str] = []  # what decided which files are collected
    modules: dict[str, Module] = {}
    readers: dict[str, list[str]] = {}  # by fact: the functions and libraries that caused it
    searched: dict[str, list[str]] = {}  # by folder: the packages that imports looked for there
    libraries: dict[str, str] = {}  # in the order of import; see the note LOADED
    ghosts: FileRecord = msgspec.field(default_factory=FileRecord)  # see `ghosts`


class Wanted(_Record):
    shape: int
    excluded: dict[str, bool] = {}  # by test name: whether a marker kept it out


class View(_Record):
    """What pytest collects for one set of arguments, while the folders' listings hold."""

    folders: dict[str, str] = {}
    files: dict[str, Wanted] = {}
    inifile: str = ""
    junit: str = ""  # the report that pytest's own settings ask for


class State(_Record):
    salt: bytes  # the key of all digests of environment values and arguments
    environment: dict[str, str]
    values: dict[str, str] = {}
    files: dict[str, FileEntry] = {}
    views: dict[str, View] = {}
    unproven: list[str] = []  # modules that have changed and have not been imported since
    details: bytes = b""
    runs: int = 0  # how many have started pytest
