"""The tables of routes that the walk of values meets. See `frameworks.routes`.

A table that a module's import has made is *split*: each route gets cells of its own, and the walk
of the table's owner leaves the routes out for as long as they stay what they were.
"""

from typing import TYPE_CHECKING, Any

from pinfold.gate import frameworks
from pinfold.gate.model import Cell
from pinfold.gate.observe.origins import identity
from pinfold.gate.observe.shapes import Shape, ancestors_of, module_of

if TYPE_CHECKING:
    from pinfold.gate.frameworks.routes import Table


def adapt(shape: Shape, cls: type) -> None:
    """Tell the shape what the adapters know of its class."""
    for base in reversed(ancestors_of(cls)):
        shape.table = frameworks.object_tables.get(identity(base), shape.table)
    shape.hidden = hidden_in(cls)


def hidden_in(cls: type) -> tuple[str, ...]:
    """The attributes of a class or its instances that no test can hand on to another."""
    names: tuple[str, ...] = ()
    for base in ancestors_of(cls):
        names += frameworks.hidden.get(identity(base), ())
        if module_of(base) == "http.cookiejar":
            names += ("_now",)  # every client notes the time here before it looks at it
    return names


class Tables:
    def __init__(self) -> None:
        self.defining = ""  # the cell that is being walked, if its module has just been imported
        self.fresh: list[tuple[Cell, Table]] = []  # with the cell of each; the reader empties it
        self._split: dict[int, tuple[object, Table]] = {}  # by identity, with the owner
        self._endpoints: set[int] = set()  # of their routes

    def attributes_of(self, owner: object, shape: Shape) -> dict[str, Any]:
        """Without what has cells of its own."""
        parts = shape.parts(owner)
        for name in shape.hidden:
            parts.pop(name, None)
        if shape.table and (table := shape.table(owner)):
            self._leave_out(owner, table, parts)
        return parts

    def _leave_out(self, owner: object, table: "Table", parts: dict[str, Any]) -> None:
        known = self._split.get(identity(owner))
        if known and not _are_the_same(known[1].parts, table.parts):
            return  # a test has altered it
        parts.update(table.rest)
        if known:
            return
        if self.defining:
            self._split[identity(owner)] = owner, table
            self._endpoints.update(identity(route.endpoint) for route in table.routes)
            self._endpoints.discard(identity(None))
            self.fresh.append((self.defining, table))
        else:  # a factory has made it, mostly of copies
            parts["its routes"] = [
                route.pattern if identity(route.endpoint) in self._endpoints else route.target
                for route in table.routes
            ]


def _are_the_same(first: list[object], second: list[object]) -> bool:
    return list(map(identity, first)) == list(map(identity, second))
