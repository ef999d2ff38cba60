"""What a test run was a run of: the work tree's content, apart from its goldens.

That is each file that git tracks, and untracked code. Other untracked files are mostly logs and
reports, which change with every run.
"""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import suppress

from pinfold.core.errors import PinfoldError
from pinfold.core.git import Workspace, git
from pinfold.core.walking import walk_visible
from pinfold.golden import endings, files

_CODE = (".py", ".feature")
_LARGEST = 2**22  # bytes of a file that is searched for a golden's name


class Sources:
    def __init__(self, workspace: Workspace) -> None:
        self._root = workspace.root
        self._tracked: dict[str, str] = {}  # each with git's hash of what is staged
        self._unstaged: set[str] = set()
        try:
            self._ask_git()
        except PinfoldError:  # no repository, or no git
            self._unstaged = set(self._walk())

    def digest(self) -> str:
        """Equal for equal content, whether or not it has been committed since."""
        hashes = self._tracked | {name: self._hash(name) for name in self._unstaged}
        present = sorted(pair for pair in hashes.items() if pair[1])
        return files.digest(ascii(present).encode())

    def edited_since(self, moment_ns: int) -> bool:
        """Whether tracked code was written after that moment, and not merely dated ahead."""
        for name in self._tracked:
            if name.endswith(_CODE):
                with suppress(OSError):
                    if moment_ns < os.stat(self._path(name)).st_mtime_ns <= time.time_ns():
                        return True
        return False

    def mentioned(self, words: set[str]) -> set[str]:
        """Those of `words` that some file holds."""
        found: set[str] = set()
        for name in self._tracked.keys() | self._unstaged:
            with suppress(OSError):
                if os.path.isfile(path := self._path(name)) and os.path.getsize(path) <= _LARGEST:
                    with open(path, "rb") as file:
                        content = file.read()
                    found.update(word for word in words - found if os.fsencode(word) in content)
        return found

    def _ask_git(self) -> None:
        def listing(*options: str) -> list[str]:
            return git(self._root, "ls-files", "-z", *options).split("\0")[:-1]

        for entry in listing("--stage"):
            details, _, name = entry.partition("\t")
            if not _is_golden(name):
                self._tracked[name] = details.split()[1]
        self._unstaged = self._tracked.keys() & listing("--modified")
        untracked = listing("--others", "--exclude-standard")
        self._unstaged.update(name for name in untracked if name.endswith(_CODE))

    def _walk(self) -> Iterator[str]:
        for folder, names in walk_visible(self._root):
            for name in names:
                if name.endswith(_CODE):
                    yield os.path.relpath(os.path.join(folder, name), self._root)

    def _hash(self, name: str) -> str:
        """As git would hash it; empty if it is gone."""
        try:
            with open(self._path(name), "rb") as file:
                header = b"blob %d\0" % os.fstat(file.fileno()).st_size
                start = hashlib.sha1(header, usedforsecurity=False)
                return hashlib.file_digest(file, lambda: start).hexdigest()
        except OSError:
            return ""

    def _path(self, name: str) -> str:
        return os.path.join(self._root, name)


def _is_golden(name: str) -> bool:
    """Accepting one diff must not make the others stale."""
    in_folder = files.FOLDER in name.split("/")[:-1]
    return in_folder and name.endswith((*files.SUFFIXES, endings.FILE))
