"""Today's value of each cell: digests of files, listings, variables, programs, the tree."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from hashlib import blake2b
from stat import S_ISDIR, S_ISREG

from pinfold.core.errors import PinfoldError
from pinfold.core.git import Workspace, git
from pinfold.gate import model
from pinfold.gate.model import Kind
from pinfold.gate.store.records import UNSTABLE, Distribution
from pinfold.gate.territory import Territory, is_litter, kind_of, listing_of
from pinfold.gate.volatile import is_volatile

ABSENT = "absent"
Stamps = dict[str, tuple[int, int, int, int, str]]  # times, size and inode, then the value
_CONTENT = (Kind.MODULE, Kind.READ)
_TICK, _COARSE_TICK = 50_000_000, 2_000_000_000  # nanoseconds within which stamps may not move


def digest_of(content: bytes, key: bytes = b"") -> str:
    return blake2b(content, digest_size=10, key=key).hexdigest()


def hash_file(path: str) -> str:
    hasher = blake2b(digest_size=10)
    with open(path, "rb") as file:
        while block := file.read(2**20):
            hasher.update(block)
    return hasher.hexdigest()


class World:
    def __init__(
        self,
        workspace: Workspace,
        territory: Territory,
        stamps: Stamps,
        volatile: Iterable[str] = (),
        outputs: Iterable[str] = (),
    ) -> None:
        """`volatile` adds patterns to the volatile variables. The run itself writes `outputs`."""
        self.workspace, self.territory = workspace, territory
        self.stamps, self.restamped = stamps, False
        self.on_change: Callable[[Iterable[str]], object] = lambda changed: None
        self.retimed: set[str] = set()  # files whose stamps the tests themselves move
        self.installed: Mapping[str, str] = {}  # the version of each distribution
        self.metadata: Mapping[str, str] = {}  # and its `.dist-info` folder
        self.ignored: list[str] = []  # patterns of the paths that the settings vouch for
        self.passed_over: set[str] = set()  # those of them that have changed
        self.began = time.time_ns()
        self.environ: Mapping[str, str] = dict(os.environ)
        self._volatile, self._outputs = list(volatile), set(outputs)
        self._tracked: dict[str, bool] = {}
        self._known: dict[tuple[str, bytes], str] = {}

    def changed(self, values: Mapping[str, str], salt: bytes) -> dict[str, str]:
        """Those of `values` that are different today, with today's."""
        value = self.value
        found = {cell: new for cell, old in values.items() if (new := value(cell, salt)) != old}
        if self.ignored:
            found = {cell: new for cell, new in found.items() if self._counts(cell, values[cell])}
        self.on_change(found)
        return found

    def _counts(self, cell: str, old: str) -> bool:
        """Has more changed than the settings say to ignore?"""
        name = model.subject(cell)
        if cell.startswith(Kind.LISTED):
            listings = old.removeprefix(UNSTABLE), listing_of(self.territory.path(name))
            before, after = (set(listing.split("\0")) for listing in listings)
            paths = {f"{name}/{entry}".strip("/") for entry in before ^ after if entry.strip("/")}
            paths = paths or {name}
        elif cell.startswith((*_CONTENT, Kind.PROBED)):
            paths = {name}
        else:
            return True
        if not all(map(self.is_ignored, paths)):
            return True
        self.passed_over |= paths
        return False

    def is_ignored(self, name: str) -> bool:
        patterns = self.ignored
        return any(fnmatchcase(name, glob) or fnmatchcase(name, f"{glob}/*") for glob in patterns)

    def is_tracked(self, name: str) -> bool:
        if name not in self._tracked:
            is_inside = bool(self.workspace.git_dir) and not name.startswith(("/", "@"))
            question = "--literal-pathspecs", "ls-files", "--", name
            self._tracked[name] = is_inside and bool(git(self.territory.root, *question))
        return self._tracked[name]

    def distribution(self, name: str) -> Distribution:
        from pinfold.gate.packages import distribution_at

        return distribution_at(self.metadata[name], name)

    def value(self, cell: str, salt: bytes) -> str:
        """As first seen in this run."""
        key = Kind.TREE if cell.startswith(Kind.TREE) else cell, salt
        if (found := self._known.get(key)) is None:
            found = self._known[key] = self.look(cell, salt)
        return found

    def look(self, cell: str, salt: bytes) -> str:
        kind, name = model.kind(cell), model.subject(cell)
        if kind in _CONTENT:
            return self.content(name)
        if kind == Kind.LISTED:
            return listing_of(self.territory.path(name))
        if kind == Kind.PROBED:
            return kind_of(self.territory.path(name))
        if kind == Kind.CONFIG:
            return self._stamped(cell, name, _pytest_settings, absent="")
        if kind is Kind.MARKERS:
            return self._stamped(cell, name, _markers, absent="")
        if kind is Kind.INSTALLED:
            return "\0".join(
                f"{name}={version}" for name, version in sorted(self.installed.items())
            )
        if kind is Kind.SHARED_LIBRARIES:
            return _shared_libraries(self.environ.get("LD_LIBRARY_PATH", ""))
        if kind == Kind.VARIABLE:
            return self.keyed(self.environ.get(name), salt)
        if kind in (Kind.ENVIRON, Kind.C_VARIABLES):
            names = sorted(name for name in self.environ if not self._is_volatile(name))
            pairs = (f"{name}={self.keyed(self.environ[name], salt)[:8]}" for name in names)
            return model.storable("\0".join(pairs))
        if kind is Kind.NAMES:
            return self._digest_of_files(lambda name: "")
        if kind is Kind.DATA:
            return self._digest_of_files(
                lambda name: "" if name.endswith(".py") else self.content(name)
            )
        return self._program(name) if kind is Kind.PROGRAM else self._tree()

    def can_look_quietly(self, cell: str) -> bool:
        """Does `look` do without opening a folder or a data file?"""
        if cell.startswith(Kind.READ) and not cell.endswith(".py"):
            return model.subject(cell) in self.stamps
        return not cell.startswith((Kind.LISTED, Kind.TREE, Kind.NAMES, Kind.DATA))

    def keyed(self, text: str | None, salt: bytes) -> str:
        """A digest that is the same in every checkout, and useless without the store's key."""
        if text is None:
            return ABSENT
        return digest_of(os.fsencode(text.replace(self.territory.root, "\0")), salt)

    def _is_volatile(self, name: str) -> bool:
        return is_volatile(name) or any(fnmatchcase(name, one) for one in self._volatile)

    def content(self, name: str) -> str:
        return self._stamped(name, name, hash_file)

    def _stamped(
        self, key: str, name: str, read: Callable[[str], str], absent: str = ABSENT
    ) -> str:
        path = self.territory.path(name)
        try:
            status = os.stat(path)
            stamp = status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino % 2**63
            if (known := self.stamps.get(key)) and known[:4] == stamp:
                return known[4]
            if not S_ISREG(status.st_mode):
                return "folder" if S_ISDIR(status.st_mode) else "special"
            now, value = time.time_ns(), read(path)
        except (FileNotFoundError, NotADirectoryError):
            return absent
        except (OSError, ValueError):
            return "unreadable"
        # As in git's index: a second edit within the same tick would leave the stamp as it is.
        if status.st_ctime_ns + (_TICK if status.st_ctime_ns % 10**9 else _COARSE_TICK) < now:
            self.stamps[key], self.restamped = (*stamp, value), True
        return value

    def edited_since_start(self, cell: str) -> bool:
        """Even an edit that was undone again may have been seen by a test."""
        if cell.startswith((Kind.TREE, Kind.DATA)):
            return any(self.edited_since_start(Kind.READ.of(name)) for name in self.files)
        if not cell.startswith((*_CONTENT, Kind.CONFIG)) or model.subject(cell) in self.retimed:
            return False
        try:
            status = os.stat(self.territory.path(model.subject(cell)))
        except (OSError, ValueError):
            return False
        slack = 0 if status.st_ctime_ns % 10**9 else _COARSE_TICK
        return S_ISREG(status.st_mode) and status.st_ctime_ns + slack >= self.began

    def _program(self, command: str) -> str:
        import shutil

        path = shutil.which(command, path=self.environ.get("PATH"))
        if path and path.startswith(sys.prefix + os.sep) and sys.prefix != sys.base_prefix:
            return "installed"  # its text holds this machine's paths; see `model.ANY_PACKAGE`
        return self.content(os.path.abspath(path)) if path else ABSENT

    @cached_property
    def files(self) -> list[str]:
        return self._list_files()

    def _list_files(self) -> list[str]:
        """The tree: what git does not ignore, and ignored files outside ignored folders."""
        from pinfold.gate.imports.tree import list_files, walk

        root = self.territory.root
        try:
            names = set(list_files(self.workspace))
            if self.workspace.git_dir:
                ignored = git(root, "ls-files", "-z", "-oi", "--exclude-standard", "--directory")
                names.update(one for one in ignored.split("\0") if one and one[-1] != "/")
        except PinfoldError:  # no git, or one that distrusts the repository's owner
            names = set(walk(root))
        names -= self._outputs
        return sorted(name for name in names if not (is_litter(name) or self.is_ignored(name)))

    def _digest_of_files(self, content: Callable[[str], str]) -> str:
        path = self.territory.path
        lines = [f"{name} {kind_of(path(name))} {content(name)}" for name in self._list_files()]
        return digest_of(os.fsencode("\0".join(lines)))

    def _tree(self) -> str:
        lines = [self._digest_of_files(self.content)]
        for question in (("ls-files", "--stage"), ("rev-parse", "HEAD", "--abbrev-ref", "HEAD")):
            try:
                lines.append(git(self.territory.root, *question) if self.workspace.git_dir else "")
            except PinfoldError as error:  # such as a repository with no commit
                lines.append(error.code)
        return digest_of(os.fsencode("\0".join(lines)))


def _shared_libraries(search_path: str) -> str:
    """Python's own folder has nothing that Python would not have loaded anyway."""
    found: dict[str, int] = {}
    for folder in filter(None, search_path.split(os.pathsep)):
        if os.path.realpath(folder) != os.path.realpath(f"{sys.base_prefix}/lib"):
            with suppress(OSError), os.scandir(folder) as entries:
                files = [entry for entry in entries if ".so" in entry.name and entry.is_file()]
                found = {entry.name: entry.stat().st_size for entry in files} | found
    return model.storable("\0".join(f"{name}={size}" for name, size in sorted(found.items())))


def _pytest_settings(path: str) -> str:
    from pinfold.gate.pytest_settings import parts_of

    settings = parts_of(path).settings
    return digest_of(settings) if settings is not None else ""


def _markers(path: str) -> str:
    from pinfold.gate.pytest_settings import parts_of

    markers = parts_of(path).markers
    return digest_of(markers) if markers else ""
