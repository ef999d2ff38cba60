"""What runs have left for `pinfold review`: one small file per golden, in pinfold's own folder."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

import msgspec

from pinfold.core.errors import BadInput
from pinfold.core.files import write_atomically
from pinfold.core.git import Workspace
from pinfold.core.settings import StrPath
from pinfold.golden import files
from pinfold.golden.sources import Sources

VERSION = 2


class Pending(msgspec.Struct):
    path: str  # this and `folder` are relative to the work tree
    folder: str
    found: str  # the digest of the golden that the run saw
    text: str | None  # what the test gave; None for a golden that no test uses
    test: str | None
    sources: str = ""  # the digest of the tree that ran; version 1 has none, and so is stale
    version: int = VERSION

    @property
    def status(self) -> str:
        if self.text is None:
            return "unused"
        return "changed" if self.found else "new"


class Queue:
    """`began_ns` is when the run that fills it started."""

    def __init__(self, start: StrPath, began_ns: int | None = None) -> None:
        self._began_ns = began_ns
        self._workspace = Workspace(start)
        self.root = self._workspace.root
        # Worktrees share the state folder, and must not see each other's diffs.
        own = self._workspace.git_dir
        state = os.path.join(own, "pinfold") if own else self._workspace.state_dir
        self._folder = os.path.join(state, "pending-goldens")

    def put(self, path: str, folder: str, found: str, text: str | None, test: str | None) -> None:
        self._workspace.make_state_dir()
        entry = Pending(
            self._relative(path), self._relative(folder), found, text, test, self._digest
        )
        write_atomically(self._file(entry.path), msgspec.json.encode(entry))

    def discard(self, path: str) -> None:
        if self._has_any:
            with suppress(FileNotFoundError):
                os.unlink(self._file(self._relative(path)))

    def mark_used(self, paths: Iterable[str]) -> None:
        """An earlier run may have taken these for unused."""
        if not self._has_any:
            return
        for path in paths:
            file = self._file(self._relative(path))
            if os.path.exists(file) and self._load(file).text is None:
                self.discard(path)

    def entries(self) -> list[Pending]:
        """Those whose golden is still as the run saw it."""
        if not self._has_any:
            return []
        entries = []
        for name in os.listdir(self._folder):
            if name.endswith(".json"):
                entry = self._load(os.path.join(self._folder, name))
                if files.digest(files.read(self.locate(entry.path))) == entry.found:
                    entries.append(entry)
        return sorted(entries, key=lambda entry: entry.path)

    def is_stale(self, entry: Pending) -> bool:
        """Whether it came from other code than the work tree now holds."""
        return entry.sources != self._digest

    def accept(self, entry: Pending) -> None:
        """Write the golden, or delete it if it is unused."""
        path = self.locate(entry.path)
        folder = self.locate(entry.folder)
        if files.digest(files.read(path)) != entry.found:
            raise BadInput(f"{entry.path} has changed since its test ran. Run the test again.")
        if entry.text is None:
            files.delete(folder, path)
        else:
            files.write(folder, path, entry.text)
        self.discard(path)

    def locate(self, relative: str) -> str:
        return os.path.normpath(os.path.join(self.root, relative))

    @cached_property
    def sources(self) -> Sources:
        return Sources(self._workspace)

    def look_again(self) -> None:
        """The tree may have changed while the user read a diff."""
        vars(self).pop("sources", None)
        vars(self).pop("_digest", None)

    @cached_property
    def _digest(self) -> str:
        if self._began_ns is not None and self.sources.edited_since(self._began_ns):
            return ""  # nobody knows which version ran
        return self.sources.digest()

    @cached_property
    def _has_any(self) -> bool:
        return os.path.isdir(self._folder) and bool(os.listdir(self._folder))

    def _relative(self, path: str) -> str:
        return files.shown(os.path.realpath(path), self.root)

    def _file(self, relative: str) -> str:
        return os.path.join(self._folder, files.digest(os.fsencode(relative)) + ".json")

    def _load(self, file: str) -> Pending:
        with open(file, "rb") as source, suppress(msgspec.DecodeError):
            entry = msgspec.json.decode(source.read(), type=Pending)
            if entry.version <= VERSION:
                return entry
        raise BadInput(f"{file} is damaged or from a later pinfold. Delete it and run the tests.")
