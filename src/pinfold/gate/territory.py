"""Which files are the project's, and what a record calls them.

Runs inside tests, so it binds what it needs of `os` before a test can patch it.
"""

import sys
from os import X_OK, access, getcwd, lstat, scandir, sep, stat
from os.path import isabs, normpath
from stat import S_ISDIR, S_ISLNK, S_ISREG
from time import time_ns

from pinfold.gate.model import LITTER, storable

_INSTALLED = frozenset(("site-packages", "dist-packages"))
_PREFIXES = (sys.prefix, sys.base_prefix, sys.exec_prefix)
_NO_INPUTS = ("/proc/", "/sys/", "/dev/", "/run/", *(prefix + sep for prefix in _PREFIXES))


class Territory:
    """`roots` maps each folder of the project to its label: "" for the work tree, or `@name/`."""

    def __init__(self, roots: dict[str, str]) -> None:
        self.roots = roots
        self.began = time_ns()  # of the run: what a test has made since is no input
        self.folders = {label: folder for folder, label in reversed(roots.items())}
        self.root = self.folders[""]
        # Innermost first: a virtual environment may lie in the tree, and the tree in a prefix.
        places: dict[str, str | None] = {**dict.fromkeys(_PREFIXES), **roots}
        self._places = sorted(
            ((folder.rstrip(sep) + sep, label) for folder, label in places.items()),
            key=lambda place: -len(place[0]),
        )

    def name(self, path: str) -> str | None:
        """The record's name for `path`, or None if it is not the project's."""
        full = absolute(path) + sep
        for folder, label in self._places:
            if full.startswith(folder):
                parts = full[len(folder) : -1].split(sep)
                if label is None or not _INSTALLED.isdisjoint(parts):
                    return None
                return label + "/".join(parts)
        return None

    def outside_input(self, path: str) -> str | None:
        """The record's name for a file elsewhere that is an input like the project's own: it was
        there before the run, and is no part of Python, an installed package or the system."""
        full = absolute(path)
        if full.startswith(_NO_INPUTS) or "-packages" in full or full != storable(full):
            return None
        try:
            status = stat(full)
        except (OSError, ValueError):
            return None
        return full if S_ISREG(status.st_mode) and status.st_ctime_ns < self.began else None

    def path(self, name: str) -> str:
        if name.startswith("@"):
            label, _, rest = name.partition("/")
            if folder := self.folders.get(f"{label}/"):
                return f"{folder}{sep}{rest}"
        return name if isabs(name) else f"{self.root}{sep}{name}"


def absolute(path: str) -> str:
    return normpath(path if isabs(path) else f"{getcwd()}{sep}{path}")


def is_litter(name: str) -> bool:
    parts = name.split("/")
    ours = ".git/pinfold/" in f"{name}/"
    return ours or not LITTER.isdisjoint(parts) or parts[-1].startswith(_LITTER_PREFIXES)


_LITTER_PREFIXES = (".coverage.", "pytest-cache-files-", ".testmondata")


def kind_of(path: str) -> str:
    """What probing `path` can tell."""
    link = ""
    try:
        mode = lstat(path).st_mode
        if S_ISLNK(mode):
            link = " link"
            mode = stat(path).st_mode
    except (OSError, ValueError):
        return f"absent{link}"
    return ("folder" if S_ISDIR(mode) else "program" if access(path, X_OK) else "file") + link


def listing_of(path: str) -> str:
    """The names in a folder, sorted and joined by NUL. Those of folders end in a slash."""
    try:
        with scandir(path) as entries:
            names = [
                f"{entry.name}/" if entry.is_dir() else entry.name
                for entry in entries
                if entry.name[0] not in "._p" or not (is_litter(entry.name) or entry.name == ".git")
            ]
    except (OSError, ValueError):
        return "/"
    return storable("\0".join(sorted(names)))
