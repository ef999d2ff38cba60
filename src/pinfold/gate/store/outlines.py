"""Outlines by the digest of their source, from the store or made anew."""

from pinfold.gate.source.outline import Outline
from pinfold.gate.store.database import Store, outline_id
from pinfold.gate.store.held import take
from pinfold.gate.territory import Territory
from pinfold.gate.world import digest_of

_LARGEST = 20 * 2**20  # bytes of source; any change to a larger module reaches all its importers


class Outlines:
    def __init__(self, store: Store, territory: Territory) -> None:
        self.store, self.territory = store, territory
        self._known: dict[str, Outline] = {}

    def source(self, path: str) -> bytes | None:
        try:
            with open(self.territory.path(path), "rb") as file:
                return file.read()
        except OSError:
            return None

    def get(self, path: str, digest: str, like: Outline | None = None) -> Outline:
        """The outline of `path` when it had this digest. One that cannot be had is unparsed."""
        if digest not in self._known:
            found = take(self.store, [outline_id(digest)], Outline)[0]
            if found is None:
                from pinfold.gate.source.build import outline_of

                source = self.source(path)
                if source is None or len(source) > _LARGEST or digest_of(source) != digest:
                    return Outline()
                self.store.put(found := outline_of(source, like), outline_id(digest))
            self._known[digest] = found
        return self._known[digest]
