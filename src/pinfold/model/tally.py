"""What the processes of one record or live run share: the count of paid calls, and a lock."""

import os
import shutil
import tempfile
from pathlib import Path

from filelock import FileLock

from pinfold.core.errors import BadInput


class Tally:
    def __init__(self, limit: int, folder: str | None = None) -> None:
        """Without a `folder` this is the run's first process, which makes and removes it."""
        if type(limit) is not int or limit < 0:
            raise BadInput(f"The cap on calls must be a whole number, 0 or more, not {limit!r}.")
        self.limit = limit
        self._owner = os.getpid() if folder is None else None
        self.folder = folder or tempfile.mkdtemp(prefix="pinfold-model-")
        self.lock = FileLock(Path(self.folder, "lock"))
        self._calls = Path(self.folder, "calls")
        self._written = Path(self.folder, "written")
        self._calls.touch()
        self._written.touch()

    def take(self) -> bool:
        """Count a call, unless the cap has been reached."""
        with self.lock, self._calls.open("ab") as file:
            return file.tell() < self.limit and bool(file.write(b"."))

    def wrote(self, path: str) -> None:
        with self.lock, self._written.open("ab") as file:
            file.write(os.fsencode(path) + b"\n")

    def summary(self) -> str:
        written = sorted(set(os.fsdecode(self._written.read_bytes()).splitlines()))
        calls = f"{self._calls.stat().st_size} of at most {self.limit} calls went to providers."
        return "\n".join([calls, *(f"Wrote {path}" for path in written)])

    def close(self) -> None:
        if self._owner == os.getpid():
            shutil.rmtree(self.folder, ignore_errors=True)
