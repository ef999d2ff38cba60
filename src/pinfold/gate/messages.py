"""What passes between the gate and pytest: orders one way, batches of news the other."""

import msgspec

from pinfold.gate.facts import storable

# Test names by file. A name also stands for what lies within it, and "" for the whole file.
Names = dict[str, list[str]]


class Orders(msgspec.Struct, kw_only=True):
    skip_folders: set[str] = set()
    skip_files: set[str] = set()
    known_folders: set[str] = set()  # these hold no test outside `skip_*` and `visit`
    visit: set[str] = set()
    standby: set[str] = set()  # skipped too, unless a module in `unproven` fails to import
    unproven: set[str] = set()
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


class _News(msgspec.Struct, array_like=True, gc=False):
    pass


class Item(_News):
    name: str
    signature: int
    fate: str  # one of those below


RUN, LEFT_OUT, BY_MARKER, UNWANTED, OTHER_SHARD = "run", "left out", "marker", "unwanted", "shard"


class Collected(_News):
    path: str
    facts: set[str]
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


class Ran(_News):
    path: str
    name: str
    outcome: str
    seconds: float
    facts: set[str]
    fixtures: list[str]
    always: str
    skip_reason: str


class Failure(msgspec.Struct):
    id: str
    message: str


class Batch(msgspec.Struct, omit_defaults=True):
    notes: list[tuple[str, str, str]] = []
    session: set[str] = set()
    imports: list[tuple[str, set[str], bool]] = []
    collection: Collection | None = None
    fixtures: dict[str, set[str]] = {}  # additions to their footprints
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
