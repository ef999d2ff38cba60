"""What a walk over a value has seen of one object. See `values`."""

import sys
from typing import Any

from pinfold.gate.model import Cell, Kind
from pinfold.gate.observe.origins import identity
from pinfold.gate.observe.shapes import Content
from pinfold.gate.purity import package_of

_NOTHING: frozenset[Cell] = frozenset()


class Node:
    """One object. `parts` has a node or a plain value for each attribute and each item."""

    __slots__ = (
        *("content", "digest", "holds", "is_mutable", "is_unseen", "label", "library"),
        *("has_library", "low", "owner", "parts", "private_keys", "hides", "is_now"),
    )

    def __init__(self, label: str, holds: frozenset[Cell] = _NOTHING) -> None:
        self.label = self.digest = label
        self.holds = holds
        self.parts: dict[object, Any] = {}
        self.content = Content.NONE
        self.library = ""  # the installed package that the object's class is from
        self.has_library = False  # there is such an object at or beneath it
        self.private_keys: set[object] | None = None  # the keys of which that is true
        self.is_mutable = False  # it, or something beneath
        self.hides = False  # the object itself has state that cannot be seen
        self.is_unseen = False  # it hides, or something beneath does
        self.is_now = False  # it is a time within this run
        self.owner = ""  # the cell in which it was first met
        self.low = sys.maxsize  # the earliest node that it leads back to, while that is unfinished

    def __repr__(self) -> str:
        return self.digest


READING = ".<state>"  # the key in `parts` of what C code keeps
UNSEEN = Node("unseen")
UNSEEN.is_unseen = UNSEEN.hides = True


def absorb(node: Node, inner: list[Node]) -> None:
    holdings = {}
    for part in inner:
        if part.holds:
            holdings[identity(part.holds)] = part.holds
        node.is_mutable |= part.is_mutable
        node.is_unseen |= part.is_unseen
        node.has_library |= part.has_library
        if part.low < node.low:
            node.low = part.low
    if len(holdings) == 1 and not node.holds:
        (node.holds,) = holdings.values()
    elif holdings:
        node.holds = node.holds.union(*holdings.values())


def of_library(name: str, more: list[Cell] | None = None) -> Node:
    package = package_of(name)
    cells = [] if package == "builtins" else [Kind.LIBRARY.of(package)]
    node = Node(name, frozenset([*cells, *(more or ())]))
    node.library = name.partition(".")[0]
    return node
