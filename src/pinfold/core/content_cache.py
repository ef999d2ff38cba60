"""Remember what was worked out from a file's content. The file itself is always read."""

import os
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha1
from itertools import islice
from typing import Any, Generic, Self, TypeVar

import msgspec

from pinfold.core.files import write_atomically
from pinfold.core.git import Workspace

T = TypeVar("T")
_SPARE = 20_000  # entries kept beyond those in use, for other callers, branches and worktrees


class ContentCache(Generic[T]):
    """It only saves time, so a file that cannot be read or written is passed over.

    Put a version in `name`, and change it whenever the same content would give another answer.
    """

    def __init__(self, workspace: Workspace, name: str, shape: Any, spare: int = _SPARE) -> None:
        self._workspace = workspace
        self._spare = spare
        self._path = os.path.join(workspace.state_dir, f"{name}.json")
        self._known: dict[str, T] = {}
        self._used: dict[str, T] = {}
        self._stored_type = dict[str, shape]

    def __enter__(self) -> Self:
        with suppress(OSError, ValueError, msgspec.DecodeError), open(self._path, "rb") as file:
            self._known = msgspec.json.decode(file.read(), type=self._stored_type)
        return self

    def __exit__(self, *error: object) -> None:
        if self._used.keys() - self._known.keys():
            others = (item for item in self._known.items() if item[0] not in self._used)
            entries = self._used | dict(islice(others, self._spare))
            with suppress(OSError):
                self._workspace.make_state_dir()
                write_atomically(self._path, msgspec.json.encode(entries))

    def get(self, content: bytes, work: Callable[[], T]) -> T:
        key = sha1(content, usedforsecurity=False).hexdigest()
        if key not in self._used:
            self._used[key] = self._known[key] if key in self._known else work()
        return self._used[key]
