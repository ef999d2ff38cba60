"""Find the project, and its files by pattern.

Folders are listed here rather than by git, so that the gate sees which ones a rule depends on.
"""

import functools
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING

from pinfold.core.git import Workspace, git
from pinfold.core.real_files import with_real_files
from pinfold.core.settings import StrPath
from pinfold.core.walking import ENVIRONMENT_SIGNS, TOOL_FOLDERS, is_environment

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

__tracebackhide__ = True

Patterns = StrPath | Iterable[StrPath]
_Verdict = Callable[[str], bool | None]  # ignored, taken back with `!`, or not mentioned
_Ignores = tuple[tuple[str, _Verdict], ...]  # each with its folder, the nearest first

_PROJECT_SIGNS = ("pyproject.toml", "setup.py", "setup.cfg", ".git")
_WILDCARDS = {"**/": "(?:[^/]+/)*", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@with_real_files
def find_files(
    *patterns: StrPath, exclude: Patterns = (), root: StrPath | None = None
) -> list[Path]:
    """The files that git does not ignore and that match. A pattern that matches none fails.

    A pattern is a file, a folder (its Python files), or a glob such as `docs/**/*.md`.
    """
    tree = Tree(root)
    return [Path(tree.root, name) for name in tree.require(patterns, exclude)]


class Tree:
    """A project's files, named from `root` with forward slashes."""

    def __init__(self, root: StrPath | None, *, ignoring: bool = True) -> None:
        self.root = os.path.realpath(root if root is not None else _callers_project())
        self.workspace = Workspace(self.root)
        self._ignoring = ignoring

    def path(self, name: StrPath) -> str:
        return os.path.join(self.root, name)

    def name(self, path: StrPath) -> str:
        text = os.fspath(path)
        if os.path.isabs(text) and not text.startswith(self.root + os.sep):
            text = os.path.realpath(text)
        text = os.path.relpath(text, self.root) if os.path.isabs(text) else os.path.normpath(text)
        return text.replace(os.sep, "/")

    def read(self, name: str) -> bytes:
        with open(f"{self.root}/{name}", "rb", buffering=0) as file:
            return file.read()

    def require(self, patterns: Patterns, exclude: Patterns = (), suffix: str = ".py") -> list[str]:
        found: set[str] = set()
        for pattern in listed(patterns) or ["."]:
            if not (names := self.without(self.match(pattern, suffix), exclude)):
                where = f"{self.root}{', after exclusions' if exclude else ''}"
                raise AssertionError(
                    f"`{pattern}` matches no files in {where}: nothing was checked."
                )
            found.update(names)
        return sorted(found)

    def match(self, pattern: StrPath, suffix: str = "") -> list[str]:
        """`suffix` narrows what a folder stands for."""
        if os.path.isfile(self.path(name := self.name(pattern))):
            return [name]
        if os.path.isdir(self.path(name)):
            names = [file for file in self.walk(name) if file.endswith(suffix)]
        else:
            start = re.split(r"[*?]", name)[0].rpartition("/")[0]
            whole = re.compile(_regex(name))
            inside = re.compile(_regex(name) + "/")
            names = [
                file
                for file in self.walk(start)
                if whole.fullmatch(file) or (file.endswith(suffix) and inside.match(file))
            ]
        return [file for file in names if os.path.isfile(f"{self.root}/{file}")]

    def without(self, names: list[str], exclude: Patterns) -> list[str]:
        if not (patterns := [_regex(self.name(pattern)) for pattern in listed(exclude)]):
            return names
        excluded = re.compile(rf"(?:{'|'.join(patterns)})(?:/|\Z)")
        return [name for name in names if not excluded.match(name)]

    def walk(self, folder: str = "") -> Iterator[str]:
        """Files and links, without caches, virtual environments and what git ignores."""
        start = os.path.normpath(self.path(folder))
        if not os.path.isdir(start):
            return
        ignores = self._ignores_above(start)
        stack = [(start, "" if start == self.root else self.name(start) + "/", ignores)]
        while stack:
            path, prefix, ignores = stack.pop()
            with os.scandir(path) as listing:
                entries = {entry.name: entry for entry in listing if entry.name not in TOOL_FOLDERS}
            if path != start and not entries.keys().isdisjoint(ENVIRONMENT_SIGNS):
                continue
            if ".gitignore" in entries:
                ignores = self._with_ignores(path, ignores)
            for name, entry in entries.items():
                slash = "/" if entry.is_dir(follow_symlinks=False) else ""
                if _is_ignored(entry.path + slash, ignores):
                    yield from self._tracked(prefix + name)
                elif slash:
                    stack.append((entry.path, f"{prefix}{name}/", ignores))
                else:
                    yield prefix + name

    def _ignores_above(self, start: str) -> _Ignores:
        ignores: _Ignores = ()
        for above in reversed(Path(start).parents):
            if above.is_relative_to(self.workspace.root):
                ignores = self._with_ignores(str(above), ignores)
        if _is_ignored(start + "/", ignores):
            return ()  # asked for by name, or the whole project lies in an ignored folder
        return ignores

    def _with_ignores(self, folder: str, ignores: _Ignores) -> _Ignores:
        if not self._ignoring or not os.path.isfile(path := os.path.join(folder, ".gitignore")):
            return ignores
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            return ((os.path.join(folder, ""), _gitignore(file.read())), *ignores)

    def _tracked(self, ignored: str) -> list[str]:
        """Git still counts a file that was added in spite of an ignore pattern."""
        if is_environment(self.path(ignored)) or ignored.endswith((".egg-info", ".DS_Store")):
            return []  # common and never added: not worth a child process
        return self._added_anyway.get(ignored, [])

    @functools.cached_property
    def _added_anyway(self) -> dict[str, list[str]]:
        under: dict[str, list[str]] = {}
        if self.workspace.git_dir:
            listing = git(
                self.root, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard"
            )
            for name in filter(None, listing.split("\0")):
                for place in (name, *(above.as_posix() for above in Path(name).parents)):
                    under.setdefault(place, []).append(name)
        return under


def listed(patterns: Patterns) -> list[str]:
    several = [patterns] if isinstance(patterns, str | os.PathLike) else patterns
    return [os.fspath(path) for path in several]


def _is_ignored(path: str, ignores: _Ignores) -> bool:
    for folder, judge in ignores:
        if (verdict := judge(path[len(folder) :])) is not None:
            return verdict
    return False


@functools.lru_cache(maxsize=256)
def _gitignore(text: str) -> _Verdict:
    """pathspec tries each pattern on each path, but most paths lack the text that any needs."""
    patterns = [line for line in text.splitlines() if line.strip() and line[0] != "#"]
    possible = re.compile("|".join(map(_needed, patterns)))

    @functools.cache
    def spec() -> "GitIgnoreSpec":
        from pathspec import GitIgnoreSpec

        return GitIgnoreSpec.from_lines(text.splitlines())

    return lambda path: spec().check_file(path).include if possible.search(path) else None


def _needed(pattern: str) -> str:
    """A regex that is found in every path which matches `pattern`: its longest fixed stretch."""
    plain = re.split(r"(?!\[[\w$]+\])[\[\\]", pattern.removeprefix("!"))[0]
    stretch = max(re.split(r"[*?/\s]", plain), key=len)
    return "[^/]".join(map(re.escape, re.split(r"\[[\w$]+\]", stretch)))


def _regex(glob: str) -> str:
    pieces = re.split(r"(\*\*/|\*\*|\*|\?)", glob)
    return "".join(_WILDCARDS.get(piece) or re.escape(piece) for piece in pieces)


def _callers_project() -> Path:
    """The project that holds the calling test, wherever pytest was started."""
    frame: FrameType | None = sys._getframe()
    while frame and str(frame.f_globals.get("__name__")).startswith("pinfold."):
        frame = frame.f_back
    caller = Path(frame.f_globals.get("__file__", "-") if frame else "-").absolute()
    if "site-packages" in caller.parts:  # rules that several projects share
        caller = Path.cwd() / "-"
    signed = (up for up in caller.parents if any((up / sign).exists() for sign in _PROJECT_SIGNS))
    return next(signed, Path.cwd())
