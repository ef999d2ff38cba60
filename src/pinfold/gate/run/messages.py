"""What passes between the gate and pytest: orders one way, batches of news the other."""

import msgspec

from pinfold.gate.model import Address, Cell, storable
from pinfold.gate.store.records import Links, SessionFixture, Snapshot, Writer

# Test names by file. A name also stands for what lies within it, and "" for the whole file.
Names = dict[str, list[str]]


class Orders(msgspec.Struct, kw_only=True):
    skip_folders: set[str] = set()
    skip_files: set[str] = set()
    known_folders: set[str] = set()  # these hold no test outside `skip_*` and `visit`
    visit: set[str] = set()
    imports_all: bool = False  # `skip_files` are imported, and collected only if the answer says
    collect_at_once: set[str] = set()  # even so: collecting these runs the project's code
    compares: bool = False  # send a snapshot, and wait for the answer
    based: set[str] = set()  # the files that have a baseline; for any other, send a snapshot
    linked: set[str] = set()  # the modules of which it is known what their values hold
    resurveyed: set[str] = set()  # even so, send their values if a test imports them
    registries: list[str] = []
    leaves_out: bool = False  # so look closely at what the others leave behind
    salt: bytes = b""
    values: dict[str, dict[str, str]] = {}  # as `valid`, in the files where these may differ
    valid: dict[str, dict[str, int]] = {}  # the signature of each test that may be left out
    only: Names | None = None  # when set, nothing else is collected
    added: Names = {}
    force_added: bool = True  # even where the project's own `-m` leaves them out
    first: list[str] = []  # files to run before the others
    seconds: dict[str, dict[str, float]] = {}
    shard: tuple[int, int] | None = None
    inifile: str | None = None  # the skips hold only if pytest settles on this file
    marker_expression: str | None = None
    dry_run: bool = False
    foreign: tuple[str, ...] = ()  # the labels of other checkouts, whose modules end the run


class Answer(msgspec.Struct):
    """To a snapshot. `valid` and `values` take the place of those in the orders."""

    skip_files: set[str] = set()
    valid: dict[str, dict[str, int]] = {}
    values: dict[str, dict[str, str]] = {}
    leaves_out: bool = True


class _News(msgspec.Struct, array_like=True, gc=False):
    pass


class Item(_News):
    name: str
    signature: int
    fate: str  # one of those below
    values: str = ""  # if they were looked at


RUN, LEFT_OUT, BY_MARKER, UNWANTED, OTHER_SHARD = "run", "left out", "marker", "unwanted", "shard"


class Collected(_News):
    path: str
    cells: set[Cell]
    items: list[Item]
    outcome: str  # of collecting it
    complete: bool  # `items` are all that the file holds


class Collection(_News):
    files: list[Collected]
    passed_over: list[str]  # the files and folders that were skipped as ordered
    folders: list[str]  # those that pytest walked
    walk: set[str]
    inifile: str
    junit: str
    repeatable: bool  # the same arguments would collect the same tests
    plugins: list[str]  # the project's that have hooks
    is_shuffled: bool  # the tests do not run in the order of their files and lines
    is_parallel: bool


class Ran(_News):
    path: str
    name: str
    outcome: str
    seconds: float
    cells: set[Cell]
    fixtures: list[str]
    always: str
    skip_reason: str


class SharedRun(_News):
    """Of a scope that leaves things behind but is no test."""

    position: Address
    cells: set[Cell]


class Failure(msgspec.Struct):
    id: str
    message: str


class Batch(msgspec.Struct, omit_defaults=True):
    notes: list[tuple[int, str, str]] = []
    shared: set[Cell] = set()
    hooks: set[Cell] = set()
    snapshot: Snapshot | None = None
    present: list[str] = []  # the test files that were imported for it
    asks: bool = False  # pytest waits for an answer
    probed: bool = False  # it has only compared, since xdist's workers cannot ask
    links: list[Links] = []
    late_values: dict[str, dict[Cell, str]] = {}  # of the modules that a test has imported
    writers: dict[str, Writer] = {}
    shared_runs: dict[str, SharedRun] = {}
    is_watched: bool = False  # all that the tests have left so far has been reported
    binaries: dict[str, str] = {}
    imports: list[tuple[str, set[str], bool]] = []
    collection: Collection | None = None
    fixtures: dict[str, set[str]] = {}  # additions to their footprints
    session_fixtures: dict[Cell, SessionFixture] = {}  # likewise, of the code that they ran
    ran: list[Ran] = []
    torn_down: list[str] = []
    started: tuple[str, str] | None = None
    failures: list[tuple[str, str, Failure]] = []
    digests: dict[str, str] = {}  # of the files that a worker in another folder used
    unrecorded: bool = False  # the run talks to a live model, so it proves nothing about replays
    interrupted: bool = False
    exit_code: int | None = None


def names_match(wanted: list[str], name: str) -> bool:
    return any(not one or name == one or name.startswith((f"{one}[", f"{one}::")) for one in wanted)


def failure(id: str, message: str) -> Failure:
    return Failure(storable(id), storable(message[:2000]))


encode = msgspec.msgpack.Encoder().encode
decode_batch = msgspec.msgpack.Decoder(Batch).decode
