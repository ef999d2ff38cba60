"""A scratch project, the processes started in it, and how they are killed."""

import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from pinfold.core import processes

SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
_MARK = "STRESS_PLACE"  # inherited by whatever we start, so nothing else is ever signalled


class Broken(AssertionError):
    """A promise did not hold. The message begins with which."""


def require(holds: object, promise: str, detail: object) -> None:
    if not holds:
        raise Broken(f"{promise}: {detail}")


class Blow(NamedTuple):
    number: signal.Signals
    group: bool


class Run:
    def __init__(self, place: "Place", command: tuple[str, ...]) -> None:
        # Files, since a pipe would stay open for as long as a stray process lives.
        self._out, self._err = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        self.command, self.patience = command, place.patience
        self.stdout = self.output = ""
        self.process = subprocess.Popen(
            command,
            cwd=place.root,
            env=place.env,
            stdin=subprocess.DEVNULL,
            stdout=self._out,
            stderr=self._err,
            start_new_session=True,
        )

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    @property
    def code(self) -> int:
        return self.process.returncode

    def said(self) -> str:
        return os.pread(self._out.fileno(), 2**24, 0).decode(errors="replace")

    def strike(self, blow: Blow) -> bool:
        """False if it had ended. Until it is reaped, its id cannot be another process's."""
        if hit := self.running:
            (os.killpg if blow.group else os.kill)(self.process.pid, blow.number)
        return hit

    def wait(self) -> "Run":
        with self._out, self._err:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(4 * self.patience)
            hangs = self.strike(Blow(signal.SIGKILL, group=True))
            self.process.wait()
            self.stdout = self.said()
            self._err.seek(0)
            self.output = self.stdout + self._err.read().decode(errors="replace")
        require(not hangs, "hang", f"{' '.join(self.command)}\n{self.output[-2000:]}")
        return self


class Place:
    patience = 15.0  # seconds that a process may take to go

    def __init__(self, home: Path, name: str = "project") -> None:
        self.home, self.root = home, home / name
        self.root.mkdir(parents=True, exist_ok=True)
        (home / "tmp").mkdir(exist_ok=True)
        # Built from nothing: no key or provider's address of the caller's can reach a run.
        self.env = {
            _MARK: str(home),
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_PLUGINS": "pinfold.plugin",
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def write(self, name: str, text: str) -> None:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))

    def start(self, *command: str) -> Run:
        return Run(self, command)

    def run(self, *command: str) -> Run:
        return self.start(*command).wait()

    def git(self, *arguments: str) -> None:
        identity = ("-c", "user.name=stress", "-c", "user.email=stress@example.invalid")
        done = self.run("git", *identity, *arguments)
        require(not done.code, "git", done.output)

    def commit(self) -> None:
        self.write(".gitignore", "__pycache__/\n.pytest_cache/\n")
        for arguments in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "start")):
            self.git(*arguments)

    def ours(self) -> list[psutil.Process]:
        return processes.marked(_MARK, str(self.home))

    def check_no_strays(self, but: frozenset[int] = frozenset()) -> None:
        deadline = time.monotonic() + self.patience
        while (left := [one for one in self.ours() if one.pid not in but]) and (
            time.monotonic() < deadline
        ):
            time.sleep(0.05)
        names = [one.as_dict(["cmdline"])["cmdline"] for one in left if one.is_running()]
        processes.end(left, grace=0)
        require(not left, "stray process", names)

    def check_no_drafts(self) -> None:
        drafts = [one.name for one in self.root.rglob(".*.tmp") if ".git" not in one.parts]
        require(not drafts, "damaged file", f"half-written files outlast a finished run: {drafts}")

    def close(self) -> None:
        processes.end(self.ours(), grace=0)


def stamp(folder: Path) -> object:
    """Changes when a file in `folder` is made, replaced or written to."""
    with suppress(OSError):
        return {one.name: one.stat().st_mtime_ns for one in os.scandir(folder)}
    return None
