"""Django's cache in memory, by key. What a test leaves there reaches those that ask for the key."""

from types import FrameType
from typing import Any

from pinfold.gate import frameworks, model
from pinfold.gate.frameworks.tapping import argument, before
from pinfold.gate.model import Cell, Piece
from pinfold.gate.observe.origins import identity
from pinfold.gate.observe.watchers import Watchers


def adapt(module: Any) -> None:
    def read(digest: object) -> dict[Cell, dict[str, object]]:
        found: dict[Cell, dict[str, object]] = {}
        for name, entries in list(module._caches.items()):
            for key, pickled in list(entries.items()):
                found.setdefault(_cell(key), {})[name] = pickled
        return found

    cache = module.LocMemCache
    cache.validate_key = cache.validate_key  # its own, so that other backends are left alone
    before(cache, "validate_key", _asking)
    frameworks.probes.append(read)
    frameworks.hidden[identity(cache)] = ("_cache", "_expire_info")


def _asking(watchers: Watchers, frame: FrameType, given: Any, named: Any) -> None:
    watchers.tracer.add(_cell(argument(given, named, 1, "key")))


def _cell(key: object) -> Cell:
    return Piece.CACHED.of(f"{model.word(str(key)):x}")
