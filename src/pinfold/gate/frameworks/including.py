"""Tables of routes that are put into others, under a prefix that they do not know.

Such a table goes by the file that made it. A request gets that word if it can have come in by one
of the prefixes, so a route like "/{id}" is not taken to answer every request.
"""

from types import FrameType
from typing import Any

from pinfold.gate import model
from pinfold.gate.frameworks import routes
from pinfold.gate.model import Cell, Kind
from pinfold.gate.observe.origins import PROJECT, identity
from pinfold.gate.observe.watchers import Watchers

_keys: dict[int, tuple[str, object]] = {}  # by identity, with the owner, so that it stays unique
_prefixes: set[tuple[str, str]] = set()  # a table's key, and a pattern that leads to it


def making(watchers: Watchers, frame: FrameType | None, given: Any, named: Any) -> None:
    """Runs before the `__init__` of a router or a blueprint."""
    owner = given[0]
    tracer = watchers.tracer
    if tracer.scope.running and not watchers.loading.depth:
        return  # a test's own, which is never split
    while frame:
        origin, path = tracer.origins.of(frame.f_code.co_filename)
        if origin is PROJECT:
            _keys[identity(owner)] = f" made in {path}", owner
            return
        frame = frame.f_back


def key_of(owner: object) -> str:
    return _keys.get(identity(owner), ("", None))[0]


def included(
    watchers: Watchers, frame: FrameType, owner: object, prefix: object, name: str
) -> None:
    """`name` tells the table from others of its file."""
    key = key_of(owner)
    pattern = routes.from_placeholders(prefix) if type(prefix) is str else ""
    _prefixes.add((key, routes.VARIABLE + pattern + routes.VARIABLE * (not pattern)))
    if watchers.tracer.scope.running and not watchers.loading.depth:
        watchers.tracer.add(Kind.COPIED.of(f"{model.word(key + name):x}"))


def entered_by(path: str) -> list[Cell]:
    return [model.asked(key) for key, prefix in list(_prefixes) if routes.can_lead_to(prefix, path)]
