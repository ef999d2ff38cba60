"""Find the Python files that no record knows yet but that a change may bring into play."""

import os
from collections.abc import Iterable, Iterator

from pinfold.gate.imports.tree import folder_of, is_environment, join
from pinfold.gate.outline.model import Outline, decode_body
from pinfold.gate.records import UNSTABLE
from pinfold.gate.territory import Territory, listing_of

_NEVER_COLLECTED = ("node_modules/", "build/", "dist/", "venv/", "site-packages/")


def entries_of(listing: str) -> set[str]:
    return set(listing.removeprefix(UNSTABLE).split("\0")) - {"", "/"}


def new_sources(territory: Territory, folder: str, entries: Iterable[str]) -> Iterator[str]:
    """The Python files among, and beneath, the entries that have appeared in `folder`."""
    for entry in entries:
        name = join(folder.rstrip("/"), entry.rstrip("/"))
        if entry.endswith(".py"):
            yield name
        elif entry.endswith("/") and entry[0] != "." and entry not in _NEVER_COLLECTED:
            path = territory.path(name)
            if not is_environment(path) and not os.path.islink(path):
                yield from new_sources(territory, name, entries_of(listing_of(path)))


def imports_of(outline: Outline) -> set[str]:
    return {chain for code in decode_body(outline).codes() for chain in code.imports}


def imported_files(
    territory: Territory, path: str, chains: Iterable[str], tops: Iterable[str]
) -> Iterator[tuple[str, str]]:
    """The files that these imports in `path` lead through, each with its module name, which is
    empty for a relative import. `tops` are the folders that hold top-level modules."""
    for chain in chains:
        names = [name for name in chain.lstrip("@").split(".") if name]
        dots, start = len(chain) - len(chain.lstrip("@.")) - 1, path
        for _ in range(dots):
            start = folder_of(start)
        for location in [start] if dots else tops:
            for depth, name in enumerate(names, 1):
                location = join(location.rstrip("/"), name)
                for file in (f"{location}/__init__.py", f"{location}.py"):
                    if os.path.isfile(territory.path(file)):
                        yield file, "" if dots else ".".join(names[:depth])
                if not os.path.isdir(territory.path(location)):
                    break
