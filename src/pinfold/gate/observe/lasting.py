"""Notice what tests leave behind: in the project's globals and classes, in wide fixtures, in the
namespaces of libraries and in the process.

Looking at everything after every test would cost more than the tests. So a scope *touches* the
watches that its code names, and becomes their suspect. A watch is checked once its suspects have
earned its cost, and a difference is put down to them all. A run that leaves tests out earns far
more, so that there each test is judged alone.
"""

import gc
import sys
from collections.abc import Iterable
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from pinfold.gate import model
from pinfold.gate.model import Cell, Kind
from pinfold.gate.observe.differences import ABSENT, TABLE, Differences
from pinfold.gate.observe.fingerprints import Fingerprint
from pinfold.gate.observe.loading import namespace
from pinfold.gate.observe.nodes import READING, Node
from pinfold.gate.observe.origins import PROJECT, identity
from pinfold.gate.observe.process import GENERATORS, Process
from pinfold.gate.observe.shapes import ancestors_of, module_of, namespace_of, qualname_of
from pinfold.gate.observe.snapshot import NOT_VALUES, defaults_of
from pinfold.gate.observe.tables import hidden_in
from pinfold.gate.observe.values import LEAVES, Walker
from pinfold.gate.observe.watches import (
    WALKING,
    Bindings,
    Left,
    Probe,
    Slot,
    Space,
    Suspect,
    Value,
    Watch,
    has_moved,
    names_in,
    value_of,
)
from pinfold.gate.purity import package_of

_WRITTEN = 8  # times as much is earned for a watch that has been written before
_FILLED_ON_DEMAND = ("__slotnames__", "__annotations__", "__annotations_cache__")
_COMMON = 8  # a name in more modules than this points at none of them


class Budget(NamedTuple):
    each: int  # what one suspect earns for a watch
    at_first: int  # what the run may spend beyond that


RECORDING = Budget(each=160, at_first=1_000_000)
CLOSE_LOOK = Budget(each=4_000, at_first=8_000_000)


class Watching:
    """`left` gathers what was found, and `holds` what the changed cells now lead to."""

    def __init__(self, walker: Walker, process: Process) -> None:
        self.left: list[Left] = []
        self.holds: dict[Cell, frozenset[Cell]] = {}
        self._walker = walker
        self._process = process
        self._each = self._spare = 0
        self._modules: dict[str, Bindings] = {}  # by path
        self._libraries: dict[int, Bindings] = {}
        self._values: dict[int, Value] = {}  # by identity
        self._fixtures: dict[Cell, Slot] = {}
        self._slots: dict[str, list[Slot]] = {}  # by name
        self._homes: dict[str, list[Bindings]] = {}  # by the names in them
        self._touched: dict[int, frozenset[Slot | Bindings]] = {}  # by the identity of code
        self._waiting: set[Watch] = set()  # those that have suspects
        self._everything = Watch(0)  # all bindings, for names that no code spells
        self._probes = [Probe(read, cost) for read, cost in process.probes()]
        self._is_seeded = False

    def allow(self, budget: Budget) -> None:
        self._each = budget.each
        self._spare = budget.at_first

    @property
    def is_up_to_date(self) -> bool:
        return not self._waiting

    def add_modules(self, modules: dict[str, ModuleType]) -> None:
        """Call it within `walker.walking()`."""
        for path, module in modules.items():
            spaces = [Space(namespace(module), Kind.GLOBAL.of(path, ""))]
            for space in spaces:
                for name, value in list(space.bound.items()):
                    if type(value) not in LEAVES and type(name) is str and name not in NOT_VALUES:
                        spaces += self._consider(path, space, name, value)
            self._modules[path] = self._bindings(spaces)
        self._walker.tables.fresh.clear()  # their cells are on record already
        self._touched.clear()

    def _bindings(self, spaces: list[Space]) -> Bindings:
        bindings = Bindings(spaces)
        self._everything.cost += bindings.cost
        for name in set().union(*bindings.dicts):
            self._homes.setdefault(name, []).append(bindings)
        return bindings

    def _consider(self, path: str, space: Space, name: str, value: Any) -> list[Space]:
        """Watch the value, if it can change. Returns the space of a class that is defined here."""
        cls = type(value)
        is_member = space.prefix.startswith(Kind.MEMBER)
        if issubclass(cls, type | ModuleType):
            label = self._walker.look(value).label
            qualname = f"{model.place(space.prefix)[1]}{name}"
            if label == Kind.CLASS.of(path, qualname):
                inner = Space(_real_dict(value), Kind.MEMBER.of(path, f"{qualname}."))
                inner.hidden = hidden_in(value)
                return [inner]
            self._consider_library(value)
            if not label.startswith("class "):  # else a function has made it
                return []
        if cls is FunctionType:
            self._consider_defaults(value)
            code = value.__code__
            names_itself = code.co_name in code.co_names and not is_member
            has_variables = code.co_freevars not in ((), ("__class__",))
            if not (has_variables or names_itself or vars(value).keys() - {"pytestmark"}):
                return []
        elif is_member and ((name.startswith("__") and name.endswith("__")) or _describes(cls)):
            return []
        seen = self._walker.look_for_changes(value, space.prefix + name)
        if name != "pytestmark" and (seen.is_mutable or cls is FunctionType):
            self._fill(self._slot(space, name), value, seen)
            del space.bound[name]
        return []

    def _consider_defaults(self, function: Any) -> None:
        defaults = defaults_of(function)
        if not LEAVES.issuperset(map(type, defaults)) and self._walker.look(defaults).is_mutable:
            for ran in self._walker.origins.cells_of(function.__code__)[:1]:
                name = function.__code__.co_name
                slot = Slot({name: defaults}, name, Kind.DEFAULTS.of(model.subject(ran)))
                self._slots.setdefault(name, []).append(slot)
                self._fill(slot, defaults, self._walker.look(defaults))

    def _consider_library(self, thing: Any) -> None:
        """A test may patch a library's module or class, and forget to undo it."""
        if identity(thing) in self._libraries or not (library := self._walker.look(thing).library):
            return
        is_module = issubclass(type(thing), ModuleType)
        own = namespace(thing) if is_module else _real_dict(thing)
        name = own.get("__name__") if is_module else f"{module_of(thing)}.{qualname_of(thing)}"
        space = Space(own, str(name), package_of(library))
        self._libraries[identity(thing)] = self._bindings([space])

    def _slot(self, space: Space, name: str) -> Slot:
        if name not in space.slots:
            space.slots[name] = slot = Slot(space.space, name, space.prefix + model.storable(name))
            self._slots.setdefault(name, []).append(slot)
            self._touched.clear()
        return space.slots[name]

    def _fill(self, slot: Slot, value: object, seen: Node) -> None:
        watch = self._values.get(identity(value))
        if watch is None or not any(other.space.get(other.name) is value for other in watch.slots):
            watch = self._values[identity(value)] = Value(identity(value), seen, self._walker.size)
        watch.slots.append(slot)
        slot.watch = watch

    def _empty(self, slot: Slot) -> None:
        if watch := slot.watch:
            slot.watch = None
            watch.slots.remove(slot)
            if not watch.slots and self._values.get(watch.identity) is watch:
                del self._values[watch.identity]

    def add_fixture(self, cell: Cell, value: object, *, is_ours: bool) -> None:
        """A plugin's fixture does not make each test that has it a user of the plugin's library."""
        with self._walker.walking():
            seen = self._walker.look_for_changes(value)
            if type(seen) is Node:
                own = (held for held in seen.holds if is_ours or not held.startswith(Kind.LIBRARY))
                self.holds[cell] = frozenset(own)
                if seen.is_mutable:
                    self._fixtures[cell] = slot = Slot({"": value}, "", cell)
                    self._fill(slot, value, seen)

    def drop_fixture(self, cell: Cell, user: Suspect) -> None:
        """Just before its teardown, which comes within the last test to use it."""
        if slot := self._fixtures.pop(cell, None):
            if slot.watch:
                slot.watch.suspects.append(user)
                self._check([slot.watch])
            self._empty(slot)

    def after(self, suspect: Suspect, fixtures: Iterable[Cell] = (), *, brief: bool) -> None:
        """A stretch of a scope has ended. A `brief` one lies within a test, whose own patches are
        still in place, so it is never left to be judged with later tests."""
        touched = set().union(*map(self._touched_by, suspect.codes))
        touched.update(filter(None, map(self._fixtures.get, fixtures)))
        watches: list[Watch] = [part.watch for part in touched if part.watch]
        watches = [*dict.fromkeys(watches), *self._probes]
        if not brief:
            watches.append(self._everything)
        due = []
        for watch in watches:
            watch.suspects.append(suspect)
            earned = self._each * len(watch.suspects)
            if watch.cost <= (earned * _WRITTEN if watch.was_written or brief else earned):
                due.append(watch)
            elif watch.cost <= self._spare:
                self._spare -= watch.cost
                due.append(watch)
        self._waiting.update(watches)
        self._check(due)

    def flush(self) -> None:
        self._check(list(self._waiting))

    def _touched_by(self, code: CodeType) -> frozenset[Slot | Bindings]:
        try:
            return self._touched[identity(code)]
        except KeyError:
            return self._touched.setdefault(identity(code), self._named_by(code))

    def _named_by(self, code: CodeType) -> frozenset[Slot | Bindings]:
        origin, path = self._walker.origins.of(code.co_filename)
        if origin is not PROJECT:
            return frozenset()
        if "seed" in code.co_names:
            self.seeded()
        home = self._modules.get(path)
        own = home.spaces[0].slots if home else {}
        found: set[Slot | Bindings] = {home} if home else set()
        for name in names_in(code):
            found.update([own[name]] if name in own else self._slots.get(name, ()))
            if len(homes := self._homes.get(name, ())) <= _COMMON:
                found.update(homes)
        return frozenset(found)

    def seeded(self) -> None:
        """The project's code speaks of a seed, so its random numbers may be relied on."""
        if not self._is_seeded:
            self._is_seeded = True
            self._probes.append(Probe(self._process.generators, 200))

    def _check(self, watches: list[Watch]) -> None:
        moved: list[Watch] = []
        for watch in watches:
            if watch is self._everything:
                every = [*self._modules.values(), *self._libraries.values()]
                moved += [bindings for bindings in every if has_moved(bindings)]
            elif isinstance(watch, Probe):
                self._check_probe(watch)
            elif has_moved(watch):
                moved.append(watch)
        if moved:
            with self._walker.walking():
                for watch in dict.fromkeys(moved):
                    if isinstance(watch, Bindings):
                        self._check_bindings(watch)
                for watch in moved:
                    if isinstance(watch, Value):
                        self._check_value(watch)
        if self._everything in watches:  # which has checked these too
            watches = [*watches, *(watch for watch in self._waiting if type(watch) is Bindings)]
        for watch in watches:
            watch.suspects = []
        self._waiting.difference_update(watches)

    def _check_bindings(self, bindings: Bindings) -> None:
        bindings.identities = bindings.read()
        for space in bindings.spaces:
            now = dict(space.space)
            for name in [*now, *((space.bound.keys() | space.slots.keys()) - now.keys())]:
                value = now.get(name, ABSENT)
                watch = space.slots[name].watch if name in space.slots else None
                is_same = (
                    watch.identity == identity(value)
                    if watch
                    else space.bound.get(name, ABSENT) is value
                )
                if not is_same and type(name) is str and name not in space.hidden:
                    self._rebound(bindings, space, name, value)

    def _rebound(self, bindings: Bindings, space: Space, name: str, value: object) -> None:
        slot = space.slots.get(name)
        before = space.bound.pop(name, ABSENT)
        if value is not ABSENT:
            space.bound[name] = value
        every = dict.fromkeys([*bindings.suspects, *self._everything.suspects])
        naming = [suspect for suspect in every if name in suspect.names]
        is_import = before is ABSENT and issubclass(type(value), ModuleType)
        if is_import or name in NOT_VALUES or name in _FILLED_ON_DEMAND:
            return
        if space.library:  # it sets its own names as it pleases
            is_captured = space.prefix == "sys" and name.startswith(("std", "last_"))  # by pytest
            if naming and before is not ABSENT and not is_captured:
                place = f"{space.prefix}.{name}"
                sides = [_table({place: self._name_only(side)}) for side in (before, value)]
                self._report(bindings, Kind.LIBRARY.of(space.library), naming, *sides)
            return
        old = slot.watch.seen if slot and slot.watch else self._look(before)
        new = self._look(value)
        if old is ABSENT and not naming and type(new) is Node and not (new.parts or new.holds):
            old = new  # an empty table for a framework's own use, as unittest gives each class
        if slot:
            self._empty(slot)
        if type(new) is Node and new.is_mutable:
            self._fill(self._slot(space, name), value, new)
            del space.bound[name]
        cell = space.prefix + model.storable(name)
        self._report(bindings, cell, naming or bindings.suspects or list(every), old, new)

    def _look(self, value: object) -> object:
        return value if value is ABSENT else self._walker.look_for_changes(value)

    def _name_only(self, value: object) -> object:
        """What a library keeps in its own objects is not watched; that it is another, is."""
        seen = self._look(value)
        return (seen.label, sorted(seen.holds)) if type(seen) is Node else seen

    def _check_value(self, watch: Value) -> None:
        value = value_of(watch)
        if value is ABSENT:
            return  # its names have other values now, as their bindings will show
        old, watch.seen = watch.seen, self._walker.look_for_changes(value)
        size = self._walker.size
        changed = self._report(watch, watch.slots[0].cell, watch.suspects, old, watch.seen)
        is_first = watch.fingerprint is None
        watch.fingerprint = Fingerprint(value, self._walker)
        watch.cost = watch.fingerprint.cost
        if changed or not is_first:  # and so it may well be again
            watch.cost += WALKING * max(size, watch.cost // 8)

    def _check_probe(self, probe: Probe) -> None:
        before, probe.last = probe.last, probe.read()
        if before == probe.last:
            return
        for cell in before.keys() | probe.last.keys():
            old, new = (_table(side.get(cell, {})) for side in (before, probe.last))
            if cell in GENERATORS and cell in before:
                old, new = (_table({READING: repr(side.parts)}) for side in (old, new))
            self._report(probe, cell, probe.suspects, old, new)

    def _report(
        self, watch: Watch, cell: Cell, suspects: list[Suspect], old: object, new: object
    ) -> bool:
        if type(old) is Node and type(new) is Node and old.digest == new.digest:
            return False
        by_an_import = all(suspect.writer.startswith(Kind.MODULE) for suspect in suspects)
        differences = Differences(self._walker, _NamedBy(suspects), by_an_import=by_an_import)
        found = differences.between(old, new)
        is_blurred = len({suspect.writer for suspect in suspects}) > 1
        for library, changes in found.items():
            self.left += [Left(suspect, cell, library, changes, is_blurred) for suspect in suspects]
        if type(new) is Node and new.holds and (type(old) is not Node or new.holds != old.holds):
            gained = new.holds - old.holds if type(old) is Node else new.holds
            self.holds[cell] = gained | self.holds.get(cell, frozenset())
        watch.was_written |= bool(found)
        return bool(found)

    def files_left(self, suspect: Suspect, contents: dict[str, str]) -> None:
        """`contents` has a digest of each file that the scope has made in the project."""
        for name, digest in contents.items():
            folder = name.rpartition("/")[0]
            found = {
                Kind.READ.of(name): digest,
                Kind.PROBED.of(name): "",
                Kind.LISTED.of(folder): "",
            }
            for cell, value in found.items():
                self._report(Watch(0), cell, [suspect], _table({}), _table({name: value}))


class _NamedBy:
    def __init__(self, suspects: list[Suspect]) -> None:
        self._suspects = suspects

    def __contains__(self, name: object) -> bool:
        return any(name in suspect.names for suspect in self._suspects)


def _table(entries: dict[str, Any]) -> Node:
    node = Node(TABLE)
    node.parts = {place: value for place, value in entries.items()}  # noqa: C416
    node.digest = repr(entries)
    return node


def _real_dict(cls: type) -> dict[str, Any]:
    """The one that a class's `__dict__` gives a view of."""
    space: dict[str, Any] = gc.get_referents(namespace_of(cls))[0]
    return space


def _describes(cls: type) -> bool:
    """Is this a library's descriptor, such as a column? It is part of its class's definition."""
    is_library = module_of(cls) not in ("builtins", "functools")
    bases = [base for base in ancestors_of(cls) if "__get__" in namespace_of(base)]
    return is_library and any("-packages" in _file_of(base) for base in bases)


def _file_of(cls: type) -> str:
    return str(namespace(sys.modules.get(module_of(cls))).get("__file__"))
