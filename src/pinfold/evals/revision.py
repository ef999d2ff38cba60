"""The state of a project's files: its commit, and a digest of what differs from it."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pinfold.core.errors import PinfoldError
from pinfold.core.git import Workspace, git
from pinfold.core.walking import walk_visible

_FILE_LIMIT = 20_000
_STATUS = "--no-optional-locks status --porcelain=v2 -buall -z --no-renames --ignored=matching"
_SOURCES = (".py", ".j2", ".jinja", ".jinja2", ".md", ".txt", ".csv", ".tsv", ".xlsx")
_SETTINGS = (".toml", ".yaml", ".yml", ".json", ".jsonl", ".ini", ".cfg", ".env")


@dataclass
class Revision:
    commit: str | None = None
    changed: list[Path] = field(default_factory=list)
    ignored: list[Path] = field(default_factory=list)  # such as .env
    known: bool = True  # False where there are too many files to tell

    @property
    def dirty(self) -> bool:
        return bool(self.commit and self.changed)

    def digest(self) -> str:
        digest = hashlib.sha256(str(self.commit).encode())
        for path in sorted(self.changed + self.ignored):
            digest.update(os.fsencode(path))
            with suppress(OSError):
                if path.is_file():  # a secrets manager's .env may be a pipe, which would hang
                    with path.open("rb") as file:
                        digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()


def read_revision(workspace: Workspace, written: Sequence[Path]) -> Revision:
    """`written` are the folders that evals themselves write to."""
    revision = _from_git(workspace) or _from_folder(workspace.root)

    def others(paths: list[Path]) -> list[Path]:
        return [path for path in paths if not any(map(path.is_relative_to, written))]

    revision.changed = others(revision.changed)
    revision.ignored = others(revision.ignored)
    return revision


def _from_git(workspace: Workspace) -> Revision | None:
    if not workspace.git_dir:
        return None
    try:
        status = git(workspace.root, *_STATUS.split())
    except PinfoldError:
        return None
    root = Path(workspace.root)
    revision = Revision()
    for entry in status.split("\0"):
        kind, _, rest = entry.partition(" ")
        if entry.startswith("# branch.oid ") and "(" not in entry:
            revision.commit = entry.split()[2]
        elif kind == "1":
            revision.changed.append(root / rest.split(" ", 7)[-1])
        elif kind == "u":
            revision.changed.append(root / rest.split(" ", 9)[-1])
        elif kind == "?" and _is_source(rest):
            revision.changed.append(root / rest)
        elif kind == "!" and _is_source(rest):
            revision.ignored.append(root / rest)
    return revision


def _from_folder(root: str) -> Revision:
    files = list(_walk(root))
    if len(files) > _FILE_LIMIT:
        return Revision(known=False)
    return Revision(changed=[Path(file) for file in files if _is_source(file[len(root) :])])


def _is_source(name: str) -> bool:
    """Other untracked files may be the run's own logs, which would bar every resumption."""
    if "__pycache__" in name:
        return False
    is_settings = name.endswith(_SETTINGS) or os.path.basename(name).startswith(".env")
    return is_settings or name.endswith(_SOURCES) or "prompt" in name.lower()


def _walk(root: str) -> Iterator[str]:
    seen = 0
    for folder, names in walk_visible(root):
        yield from (os.path.join(folder, name) for name in names)
        seen += len(names)
        if seen > _FILE_LIMIT:
            return
