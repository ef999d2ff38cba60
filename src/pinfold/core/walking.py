"""Walk a project's own files, without what tools have put among them."""

import os
from collections.abc import Iterator

CACHES = frozenset(
    ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".pinfold")
)
TOOL_FOLDERS = CACHES | {".git", ".hg", ".tox", ".nox", "node_modules"}
ENVIRONMENT_SIGNS = ("pyvenv.cfg", "conda-meta")


def is_environment(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, sign)) for sign in ENVIRONMENT_SIGNS)


def walk_visible(top: str | os.PathLike[str]) -> Iterator[tuple[str, list[str]]]:
    """Each folder with the names of its files. Skips hidden folders, caches and environments."""
    for folder, subfolders, names in os.walk(top):
        if any(sign in names or sign in subfolders for sign in ENVIRONMENT_SIGNS):
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if name[0] != "." and name not in TOOL_FOLDERS]
        yield folder, names
