"""What goes into a decision, and what comes out."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from pinfold.gate.model import Address, Cell
from pinfold.gate.source.outline import Outline
from pinfold.gate.store.records import Chain, Details, FileRecord, Holdings, Links, Snapshot


class TookTooLong(Exception):
    """Deciding has cost more than it could save."""


@dataclass
class Record:
    """What is known of the tests. The costly parts are asked for only when they are needed."""

    files: dict[str, FileRecord]
    details: Details
    outline: Callable[[str], Outline]  # today's, by path
    links: Callable[[], Links] = Links
    data_naming: Callable[[str], list[Cell]] = lambda name: []  # the data files that hold a name
    is_late: Callable[[], bool] = lambda: False  # if so, `decide` raises TookTooLong


@dataclass
class Edits:
    """Cells that differ on the face of it, each with a reason."""

    cells: dict[Cell, str]
    in_tests: dict[Cell, str] = field(default_factory=dict)  # what only a test can make anything of


@dataclass
class Comparison:
    """Two snapshots, with what is known to have happened between them."""

    files: Collection[str]  # the test files to judge
    before: Snapshot
    today: Snapshot
    edited: dict[str, Outline] = field(default_factory=dict)  # as they were; empty for a new one
    disturbed: dict[str, Chain] = field(default_factory=dict)
    held_before: dict[str, Holdings] = field(default_factory=dict)  # by the edited modules
    is_whole: bool = True  # today's run has imported for all the files that the earlier one did
    awaitable: Collection[str] = ()  # modules that a test imports, which can be compared after it
    may_wait: bool = False  # a further wave can follow
    only_late: bool = False  # the snapshots are of modules that tests import; these are the rest:
    early: Collection[str] = ()
    passed: Collection[Address] = ()  # on today's code


@dataclass(frozen=True)
class Leftover:
    cell: Cell
    position: Address  # the test after which it differs
    writer: str
    readers: tuple[Address, ...] | None = None  # where they were observed, and need no working out


@dataclass
class Leftovers:
    found: list[Leftover]
    shuffled: bool = False  # any test may come later
    ran: dict[Address, int] = field(default_factory=dict)  # in this order, in one process


Evidence = Edits | Comparison | Leftovers


@dataclass
class Probe:
    """Any one of these tests will show it."""

    tests: list[Address]
    reason: Chain
    must_pass: bool = False  # if it fails, the waiting tests would too


@dataclass
class Decision:
    everything: Chain | None = None  # why every test is due, if it is
    due: dict[Address, Chain] = field(default_factory=dict)
    stale: set[str] = field(default_factory=set)  # files that pytest must collect again
    refixtured: set[str] = field(default_factory=set)  # those of them whose fixtures may differ
    disturbed: dict[str, Chain] = field(default_factory=dict)  # imports by path, and HOOKS
    differing: list[Cell] = field(default_factory=list)  # between two snapshots, noise included
    reached: set[Cell] = field(default_factory=set)  # the code and inputs that the change led to
    # These tests are due unless running the probes shows that they need not be.
    waiting: dict[Address, Chain] = field(default_factory=dict)
    awaited: dict[str, Chain] = field(default_factory=dict)  # modules to compare once imported
    probes: list[Probe] = field(default_factory=list)
