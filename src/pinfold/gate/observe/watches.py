"""The things that `lasting` watches, and the scopes that may have changed them."""

import gc
from collections.abc import Callable
from types import CodeType
from typing import Any, NamedTuple

from pinfold.gate.model import Address, Cell
from pinfold.gate.observe.differences import ABSENT
from pinfold.gate.observe.fingerprints import Fingerprint
from pinfold.gate.observe.nodes import Node
from pinfold.gate.observe.origins import identity
from pinfold.gate.observe.process import Readings
from pinfold.gate.store.records import Change

# Costs are counted in identities compared, some 50 ns each.
WALKING = 60  # one object


class Suspect:
    """One stretch of a scope. `writer` is its key in the record."""

    def __init__(self, writer: str, position: Address, codes: list[CodeType]) -> None:
        self.writer = writer
        self.position = position
        self.codes = codes
        self._names: set[str] | None = None

    @property
    def names(self) -> set[str]:
        if self._names is None:
            self._names = set().union(*map(names_in, self.codes))
        return self._names


class Left(NamedTuple):
    """What a scope has left in a cell."""

    suspect: Suspect
    cell: Cell
    library: str
    changes: list[Change]
    is_blurred: bool


class Watch:
    def __init__(self, cost: int) -> None:
        self.cost = cost
        self.suspects: list[Suspect] = []
        self.was_written = False


class Slot:
    """A name whose value can change within. Names of one object share a `Value`."""

    def __init__(self, space: dict[str, Any], name: str, cell: Cell) -> None:
        self.space = space
        self.name = name
        self.cell = cell
        self.watch: Value | None = None


class Value(Watch):
    def __init__(self, address: int, seen: Node, size: int) -> None:
        super().__init__(WALKING * max(size, 1))
        self.identity = address
        self.seen = seen
        self.slots: list[Slot] = []
        self.fingerprint: Fingerprint | None = None


class Space:
    """The names of a module or a class."""

    def __init__(self, space: dict[str, Any], prefix: str, library: str = "") -> None:
        self.space = space
        self.prefix = prefix  # of its cells
        self.library = library
        self.bound = dict(space)  # but for what has a slot, which must not be kept alive
        self.slots: dict[str, Slot] = {}
        self.hidden: tuple[str, ...] = ()  # names that a framework binds anew before each use


class Bindings(Watch):
    """The spaces of one module."""

    def __init__(self, spaces: list[Space]) -> None:
        self.spaces = spaces
        self.dicts = [space.space for space in spaces]
        self.identities = self.read()
        self.watch = self
        super().__init__(len(self.identities) + WALKING)

    def read(self) -> list[int]:
        return list(map(identity, gc.get_referents(*self.dicts)))


class Probe(Watch):
    def __init__(self, read: Callable[[], Readings], cost: int) -> None:
        super().__init__(cost)
        self.read = read
        self.last = read()


def has_moved(watch: Watch) -> bool:
    if isinstance(watch, Bindings):
        return watch.read() != watch.identities
    assert isinstance(watch, Value)
    if watch.fingerprint and watch.fingerprint.matches(value_of(watch)):
        watch.cost = watch.fingerprint.cost
        return False
    return True


def value_of(watch: Value) -> object:
    for slot in watch.slots:
        value = slot.space.get(slot.name)
        if identity(value) == watch.identity:
            return value
    return ABSENT


def names_in(code: CodeType) -> set[str]:
    """With its own, and those at the end of strings, as in `patch("app.rates.rate")`."""
    strings = (text for text in code.co_consts if type(text) is str and len(text) < 200)
    return {code.co_name, *code.co_names, *(text.rpartition(".")[2] for text in strings)}
