"""Tell at the speed of C that nothing within a value has been touched.

A fingerprint has the identity of everything that the garbage collector sees beneath an object,
level by level. It holds no object but plain values, whose identities could otherwise be reused.
"""

from collections.abc import Callable
from gc import get_referents
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from pinfold.gate.observe.origins import identity
from pinfold.gate.observe.shapes import Unreadable, quick_reading
from pinfold.gate.observe.values import LEAVES, MOST_OBJECTS, Walker

_NEVER_ENTERED = (type, ModuleType, CodeType)
_OVERHEAD = 40  # of one level, counted in identities
Reader = Callable[[Any], object]


class _Level(NamedTuple):
    readings: list[tuple[int, Reader, object]]  # of C state, by position among the level's objects
    identities: list[int]  # of all that those objects refer to
    entered: list[int]  # the positions, among these, of the next level's objects


class Fingerprint:
    """Make it within `walker.walking()`. `cost` is about the number of identities."""

    def __init__(self, thing: object, walker: Walker) -> None:
        self._levels: list[_Level] = []
        self._kept: list[object] = []
        self._is_whole = True
        self.cost = 0
        objects, met = [thing], {identity(thing)}
        while objects and self._is_whole:
            readings = self._readings(objects, walker)
            found = get_referents(*objects)
            entered = []
            for position, inner in enumerate(found):
                if type(inner) in LEAVES:
                    self._kept.append(inner)
                elif identity(inner) not in met and _is_entered(inner, walker):
                    met.add(identity(inner))
                    entered.append(position)
            self._levels.append(_Level(readings, list(map(identity, found)), entered))
            self.cost += len(found) + _OVERHEAD * (1 + len(readings))
            self._is_whole &= len(met) <= MOST_OBJECTS
            objects = [found[position] for position in entered]

    def _readings(self, objects: list[Any], walker: Walker) -> list[tuple[int, Reader, object]]:
        readings = []
        for position, thing in enumerate(objects):
            cls = type(thing)
            shape = None if cls in (dict, list, tuple, FunctionType) else walker.shape_of(cls)
            if shape and shape.name == "_contextvars.ContextVar":
                self._is_whole = False  # its value is not among what it refers to
            elif shape and (read := quick_reading(shape)) and not _is_constant(cls):
                try:
                    reading = read(thing)
                except Unreadable:
                    continue
                if reading is not None:
                    readings.append((position, read, reading))
        return readings

    def matches(self, thing: object) -> bool:
        objects = [thing]
        for readings, identities, entered in self._levels:
            for position, read, reading in readings:
                try:
                    if read(objects[position]) != reading:
                        return False
                except Exception:  # such as another object that has taken its address
                    return False
            found = get_referents(*objects)
            if list(map(identity, found)) != identities:
                return False
            objects = list(map(found.__getitem__, entered))
        return self._is_whole


def _is_entered(thing: Any, walker: Walker) -> bool:
    cls = type(thing)
    if cls is dict:
        return not ("__spec__" in thing and "__name__" in thing)  # a module's globals
    if cls in (list, tuple, set, FunctionType):
        return True
    if issubclass(cls, _NEVER_ENTERED) or cls is BuiltinFunctionType:
        return False
    return walker.shape_of(cls) is not None


def _is_constant(cls: Any) -> bool:
    """What is hashed by its value does not change, such as a date."""
    return cls.__hash__ is not None and cls.__hash__ is not object.__hash__
