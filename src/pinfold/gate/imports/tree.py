"""List a work tree's files, as paths from its root with forward slashes."""

import os
from collections.abc import Iterator

from pinfold.core.git import Workspace, git

CACHES = frozenset(
    ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".pinfold")
)
_FOREIGN = CACHES | {".git", ".hg", ".tox", ".nox", "node_modules"}


def list_files(workspace: Workspace) -> dict[str, str]:
    """Each file that git does not ignore, with its `git ls-files -v` tag (`?` is untracked)."""
    root = workspace.root
    if not workspace.git_dir:
        return dict.fromkeys(walk(root), "?")
    listed = git(root, "ls-files", "-z", "-v", "--cached", "--others", "--exclude-standard")
    tags = {entry[2:]: entry[0] for entry in listed.split("\0") if entry}
    venvs = tuple(folder_of(name) + "/" for name in tags if name.endswith("/pyvenv.cfg"))
    has_submodules = os.path.exists(f"{root}/.gitmodules")
    files = {}
    for name, tag in tags.items():
        if tag == "?" and (name.startswith(venvs) or not _FOREIGN.isdisjoint(name.split("/"))):
            continue
        if (has_submodules or name[-1] == "/") and os.path.exists(f"{root}/{name}/.git"):
            files.update(dict.fromkeys(walk(root, name.rstrip("/")), tag))
        else:
            files[name] = tag
    return files


def walk(root: str, folder: str = "") -> Iterator[str]:
    """The files and links under `folder`, without caches and virtual environments."""
    try:
        entries = list(os.scandir(os.path.join(root, folder)))
    except OSError:
        return
    for entry in entries:
        name = join(folder, entry.name)
        if entry.name in _FOREIGN:
            continue
        if not entry.is_dir(follow_symlinks=False):
            yield name
        elif not is_environment(entry.path):
            yield from walk(root, name)


def is_environment(folder: str) -> bool:
    return any(os.path.exists(f"{folder}/{sign}") for sign in ("pyvenv.cfg", "conda-meta"))


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder and name else folder or name


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def folders_above(path: str) -> Iterator[str]:
    """From the nearest to the root, which is ``""``."""
    while path:
        path = folder_of(path)
        yield path


def within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(folder + "/")
