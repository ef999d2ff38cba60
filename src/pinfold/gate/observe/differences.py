"""Where two walks of one cell differ, as places and digests."""

from collections.abc import Container
from typing import Any

from pinfold.gate.observe.chance import without_chance
from pinfold.gate.observe.nodes import READING, Node
from pinfold.gate.observe.origins import identity
from pinfold.gate.observe.shapes import Content
from pinfold.gate.observe.values import Walker
from pinfold.gate.purity import is_pure
from pinfold.gate.store.records import Change, Way

ABSENT: Any = Node("absent")
_MOST_CHANGES = 256  # in one write; beyond them, the rest count as one
_MOST_VISITS = 50_000
TABLE = "table"  # the label of a node that stands for no object
_CLASS = "class "
_NUMBERS = (int, float)
_HANDED_ON = ("sqlite3.Connection", "random.Random")  # whoever holds them: their state is the point


class _Spot:
    """A place within a value, on the way down."""

    __slots__ = ("group", "owner", "path", "private", "way")

    def __init__(self, path: str, group: str, owner: str, private: str, way: Way) -> None:
        self.path = path
        self.group = group  # the path of the table or list in which something came or went
        self.owner = owner  # the library whose object this lies within
        self.private = private  # that library, if this is its own business
        self.way = way


class Differences:
    """A change within a library's object is that library's own business, and kept apart, if it is
    a memo: an attribute that nobody named, an entry filed under another of its objects, or one more
    of its objects. `named` are the names in the code that may have made the change."""

    def __init__(self, walker: Walker, named: Container[str], *, by_an_import: bool) -> None:
        self._by_an_import = by_an_import  # whose calls of a library are followed by their names
        self._walker = walker
        self._named = named
        self._visited: set[tuple[int, int]] = set()
        self._found: dict[str, list[tuple[_Spot, object, object]]] = {}

    def between(self, old: object, new: object) -> dict[str, list[Change]]:
        """By the library whose business they are, with "" for the project's."""
        way = Way.STEP if type(old) in _NUMBERS and type(new) in _NUMBERS else Way.SET
        queue = [(_Spot("", "", "", "", way), old, new)]
        for spot, before, after in queue:
            queue += self._visit(spot, before, after)
            if len(queue) > _MOST_VISITS:
                self._note(_Spot("...", "...", "", spot.private, Way.SET), old, new)
                break
        return {library: self._changes(found) for library, found in self._found.items()}

    def _visit(self, spot: _Spot, old: Any, new: Any) -> list[tuple[_Spot, Any, Any]]:
        old_node = old if type(old) is Node else ABSENT
        new_node = new if type(new) is Node else ABSENT
        if type(old) is type(new) and (old.digest == new.digest if old is old_node else old == new):
            return []
        if new_node.is_now or (_is_whole(old) and _is_whole(new)):
            self._note(spot, _label(old), _label(new), unless_equal=True)
            return []
        if old_node is not ABSENT or new_node is not ABSENT:
            if (pair := (identity(old_node), identity(new_node))) in self._visited:
                self._note(spot, _label(old), _label(new), unless_equal=True)
                return []
            self._visited.add(pair)
        stays = old_node is not ABSENT and old_node.label == new_node.label
        if not stays:
            self._note(spot, _label(old), _label(new))
            if new_node.hides:
                self._note(
                    _Spot(f"{spot.path}?", spot.group, spot.owner, spot.private, Way.UNSEEN), 0, 1
                )
        inner = []
        for key in {**old_node.parts, **new_node.parts}:
            before = old_node.parts.get(key, ABSENT)
            after = new_node.parts.get(key, ABSENT)
            if before is not after:
                parent = new_node if after is not ABSENT else old_node
                below = self._below(spot, parent, key, before, after, stays=stays)
                inner.append((below, before, after))
        return inner

    def _below(
        self, spot: _Spot, parent: Node, key: object, old: Any, new: Any, *, stays: bool
    ) -> _Spot:
        path = f"{spot.path}/{key!r}"
        if not stays:  # all that lies within something that came or went shares its lot
            group = spot.group or spot.path
            return _Spot(path, group, parent.library or spot.owner, spot.private, spot.way)
        is_attribute = type(key) is str and key.startswith(".")
        owner = parent.library or spot.owner
        private = spot.private
        came_or_went = old is ABSENT or new is ABSENT
        if owner and not private:
            is_filed = key in (parent.private_keys or ())
            libraries = {_library(old), _library(new)} - {""}
            is_unnamed = parent.library and is_attribute and str(key)[1:] not in self._named
            is_its_own = _label(old) != _label(new) and (
                owner in libraries or (is_unnamed and libraries)
            )
            # As pytest-django counts the times that a test has unblocked the database.
            is_a_plugins = is_unnamed and owner.startswith("pytest_") and str(key)[1:2] == "_"
            is_memo = is_unnamed and came_or_went
            private = owner if is_memo or is_filed or is_its_own or is_a_plugins else ""
        if self._by_an_import and owner and not is_pure(owner):
            private = owner
        way = spot.way
        if key == READING:
            way = Way.STEP
            if parent.label in _HANDED_ON:
                private = owner = ""
        elif parent.content is Content.MEMO and not is_attribute and came_or_went:
            way = Way.SET if type(new) is Node and new.is_mutable else Way.MEMO
        elif (parent.content is Content.SEQUENCE and old is ABSENT) or _are_numbers(old, new):
            way = Way.STEP
        in_table = parent.content is not Content.NONE and not is_attribute
        return _Spot(path, spot.path if in_table else path, owner, private, way)

    def _note(self, spot: _Spot, old: object, new: object, *, unless_equal: bool = False) -> None:
        if not (unless_equal and old == new):
            self._found.setdefault(spot.private, []).append((spot, old, new))

    def _changes(self, found: list[tuple[_Spot, object, object]]) -> list[Change]:
        changes = [self._change(*entry) for entry in found[:_MOST_CHANGES]]
        if rest := found[_MOST_CHANGES:]:
            first = rest[0][0]
            way = Way.UNSEEN if any(spot.way is Way.UNSEEN for spot, _, _ in rest) else first.way
            if first.private:
                return changes  # too many memos to tell apart
            is_foreign = all(_is_foreign(spot) for spot, _, _ in rest)
            spot = _Spot(
                f"{first.path}...", first.group, first.owner if is_foreign else "", "", way
            )
            sides = [[(entry[0].path, entry[side]) for entry in rest] for side in (1, 2)]
            old, new = (side if any(v is not ABSENT for _, v in side) else ABSENT for side in sides)
            if way is Way.STEP:
                new = [value for _, _, value in rest]
            changes.append(self._change(spot, old, new))
        return changes

    def _change(self, spot: _Spot, old: Any, new: Any) -> Change:
        step = 0
        if spot.way is Way.STEP:
            is_count = type(old) in _NUMBERS and type(new) in _NUMBERS
            step = self.number(new - old if is_count else (old, new))
        place, group = self.number(spot.path), self.number(spot.group)
        sides = self.number(old), self.number(new)
        return Change(place, group, *sides, step, spot.way, _is_foreign(spot))

    def number(self, seen: object) -> int:
        return 0 if seen is ABSENT else int(self._walker.digest(without_chance(seen))[:15], 16)


def _is_foreign(spot: _Spot) -> bool:
    """A pure library's object holds only what it was given, as a dict does."""
    return bool(spot.owner) and not is_pure(spot.owner)


def _label(seen: Any) -> object:
    """A node counts for what it is. What it holds has places of its own."""
    if type(seen) is not Node or seen is ABSENT:
        return seen
    if seen.is_now:
        return "now"
    is_class = seen.label.startswith(_CLASS)
    return ("object", seen.digest if _is_whole(seen) and not is_class else seen.label)


def _is_whole(seen: Any) -> bool:
    """Nothing within it can change by itself. A class that a test has made goes by its name."""
    if type(seen) is not Node or seen.label.startswith(_CLASS):
        return True
    return not (seen.is_mutable or seen.is_unseen or seen.label == TABLE)


def _library(seen: Any) -> str:
    return seen.library if type(seen) is Node and seen.parts else ""


def _are_numbers(old: object, new: object) -> bool:
    return type(old) in _NUMBERS and type(without_chance(new)) in _NUMBERS
