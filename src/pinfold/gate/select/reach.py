"""The answer of a selection: which footprints a change has spoiled, and why."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from pinfold.gate import facts


class Cause(NamedTuple):
    """A link in the chain that leads back to an edit."""

    label: str
    parent: "Cause | None" = None
    leak: bool = False  # the tests affected may fail only after another test has run
    late: bool = False  # it happens while tests run, too late to matter to an import

    def then(self, label: str) -> "Cause":
        return self if label == self.label else self._replace(label=label, parent=self)

    def chain(self) -> list[str]:
        labels, link = [self.label], self.parent
        while link:
            labels.append(link.label)
            link = link.parent
        return labels[::-1]


class Condition(NamedTuple):
    """Spoils a footprint that has one of `facts`, and either one of `beside` or none of `unless`.

    An empty `unless` leaves only `beside`.
    """

    facts: frozenset[str]
    beside: frozenset[str]
    unless: frozenset[str]
    cause: Cause


class Reach:
    """`imports` holds the footprint of each module's import."""

    def __init__(self, imports: Mapping[str, Iterable[str]]) -> None:
        self.imports = imports
        self._reaching: dict[frozenset[str], frozenset[str]] = {}
        self.hits: dict[str, Cause] = {}
        self.conditions: list[Condition] = []
        self.touched: set[str] = set()  # modules whose import may now go differently

    @cached_property
    def _importers(self) -> dict[str, list[str]]:
        importers: dict[str, list[str]] = {}
        for path, footprint in self.imports.items():
            for fact in footprint:
                if fact.startswith(facts.MODULE):
                    importers.setdefault(fact, []).append(facts.MODULE + path)
        return importers

    def reaching(self, paths: Iterable[str]) -> frozenset[str]:
        """The MODULE facts that lead, through imports, to one of `paths`."""
        if (key := frozenset(paths)) in self._reaching:
            return self._reaching[key]
        queue = [facts.MODULE + path for path in key]
        found = set(queue)
        for fact in queue:
            fresh = [one for one in self._importers.get(fact, ()) if one not in found]
            found.update(fresh)
            queue += fresh
        return self._reaching.setdefault(key, frozenset(found))

    def reached(self, footprint: Iterable[str]) -> set[str]:
        """The paths of the modules that `footprint` imports, however indirectly."""
        found: set[str] = set()
        queue = list(footprint)
        for fact in queue:
            if fact.startswith(facts.MODULE) and (path := facts.subject(fact)) not in found:
                found.add(path)
                queue += self.imports.get(path, ())
        return found

    def hit_importers(self, path: str, cause: Cause) -> None:
        if facts.MODULE + path not in self.hits:
            cause = cause.then(f"importing {path}")
            for fact in self.reaching([path]):
                self.hits.setdefault(fact, cause)
