"""A change to a tree, and how to make and unmake it without stale bytecode."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from glob import escape
from pathlib import Path

from pinfold.core.diffs import diff
from pinfold.core.errors import BadInput
from pinfold.core.settings import StrPath


@dataclass(frozen=True)
class Change:
    """`files` maps a path from the tree's root to its new content, or to None to delete it."""

    kind: str
    summary: str  # "`<` → `<=`"
    files: Mapping[str, bytes | None] = field(repr=False)
    diff: str = field(default="", repr=False)
    path: str = ""
    line: int = 0
    function: str = ""  # the qualified name of the function that holds the line, if one does

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return f"{place} {self.summary}".strip()


def file_diff(path: str, before: bytes, after: bytes) -> str:
    old, new = (one.decode(errors="replace").replace("\r\n", "\n") for one in (before, after))
    return diff(old, new, names=(f"a/{path}", f"b/{path}"))


@contextmanager
def applied(root: StrPath, files: Mapping[str, bytes | None]) -> Iterator[None]:
    """Inside, `files` are written. Afterwards content, timestamps and bytecode are as before."""
    with ExitStack() as undo:
        for name, content in files.items():
            path = inside(root, name)
            for one in (path, *_bytecode(path)):
                if one.is_file():
                    undo.callback(_put_back, one, one.read_bytes(), one.stat())
            undo.callback(write, path, None)
            write(path, content)
        yield


def inside(root: StrPath, name: str) -> Path:
    top = Path(root).resolve()
    if not (path := (top / name).resolve()).is_relative_to(top):
        raise BadInput(f"{name} leads out of the work tree, so pinfold will not change it.")
    return path


def write(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    forget_bytecode(path)


def forget_bytecode(path: Path) -> None:
    """Python and pytest trust a cached file whose source has the same size and second."""
    for stale in _bytecode(path):
        stale.unlink(missing_ok=True)


def _bytecode(path: Path) -> list[Path]:
    return list(path.parent.glob(f"__pycache__/{escape(path.stem)}.*.pyc"))


def _put_back(path: Path, content: bytes, stat: os.stat_result) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path.chmod(stat.st_mode)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
