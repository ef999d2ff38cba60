"""One copy of the tree, and the ways to run a tier's tests in it."""

import json
import os
import signal
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from pinfold.core import processes
from pinfold.core.errors import Missing
from pinfold.core.files import write_atomically
from pinfold.core.shell import strict_command
from pinfold.gate import Scratch
from pinfold.safeguards.mutants.runs import RunResult
from pinfold.safeguards.mutants.verdicts import Mutant
from pinfold.tiers import Tier

_WATCHER = ("-p", "pinfold.safeguards.mutants.watcher")
_FOOTPRINTS = "pinfold.safeguards.mutants.footprints"
_PYTHON = (sys.executable, "-P", "-m")
_ORDERS = "PINFOLD_MUTANT_ORDERS"
_IMPORT = "import importlib, sys; sys.path[:0] = sys.argv[2:]; importlib.import_module(sys.argv[1])"


class _WarmPytest(NamedTuple):
    """A pytest that has collected a tier's tests, and forks on request. See `forking`."""

    process: processes.Child
    channel: Connection


class Lab:
    """`home` leads from the tree's root to the settings. `targets` are the files to be mutated."""

    def __init__(
        self, scratch: Scratch, home: str, targets: Sequence[str], env: Mapping[str, str]
    ) -> None:
        self.scratch = scratch
        self.home = home
        self._targets = targets
        self._env = env
        self._events = scratch.aside / "events"
        self._callers: dict[str, dict[tuple[str, str], list[str]]] = {}
        self.killers: dict[tuple[str, ...], list[str]] = {}  # by tier, file and function
        self._warm: dict[str, _WarmPytest | None] = {}  # None for a tier that cannot fork

    def arguments(self, tier: Tier) -> list[str]:
        return [self.scratch.translate(word) for word in tier.pytest or ()]

    def environment(self, tier: Tier) -> dict[str, str]:
        own = {name: self.scratch.translate(value) for name, value in tier.env.items()}
        if "PYTHONPATH" in own and "PYTHONPATH" in self.scratch.env:  # ours leads to the copy
            own["PYTHONPATH"] += os.pathsep + self.scratch.env["PYTHONPATH"]
        return {**own, **self._env, "PINFOLD_NO_RECORD": "1"}

    def run(
        self,
        tier: Tier,
        tests: list[str] | None,
        timeout: float | None,
        mutant: Mutant | None = None,
        *,
        without: Sequence[str] = (),
    ) -> RunResult:
        """In a new process, up to the first failure. `tests` of None is the whole tier."""
        if tier.run is not None:
            return self._command(tier, timeout)
        mutated = [str(self.scratch.root / name) for name in mutant.files] if mutant else []
        orders = self._order(
            tests=tests, mutated=mutated, declared=mutant and mutant.declared, without=without
        )
        command = [*_PYTHON, "pytest", *_WATCHER, *self.arguments(tier), "-x"]
        return self._watch(command, self.environment(tier) | orders, timeout)

    def gate(
        self, tier: Tier, store: Path, timeout: float | None, *, record: bool
    ) -> tuple[RunResult, list[str] | None]:
        """Record the tier's footprints, or name the tests that the copy's changes reach."""
        answer = self.scratch.aside / "selected.json"
        answer.unlink(missing_ok=True)
        env = self.environment(tier) | self._order() | {"PINFOLD_STORE": str(store)}
        env["PINFOLD_NO_RECORD"] = "" if record else "1"
        command = [*_PYTHON, _FOOTPRINTS, "record" if record else "select", str(answer)]
        run = self._watch([*command, *_WATCHER, *self.arguments(tier)], env, timeout)
        return run, json.loads(answer.read_bytes()) if answer.exists() else None

    def _watch(self, command: list[str], env: dict[str, str], timeout: float | None) -> RunResult:
        done = self.scratch.run(command, cwd=self.home, env=env, timeout=timeout)
        return self._read(
            RunResult(done.returncode, done.timed_out, done.stdout.decode(errors="replace"))
        )

    def _command(self, tier: Tier, timeout: float | None) -> RunResult:
        if isinstance(tier.run, str):
            words = strict_command(tier.run)
        else:
            words = [self.scratch.translate(word) for word in tier.run or ()]
        try:
            done = self.scratch.run(
                words, cwd=self.home, env=self.environment(tier), timeout=timeout
            )
        except OSError as error:
            raise Missing(f"Cannot start the tier `{tier.name}`: {error}") from None
        output = done.stdout.decode(errors="replace")
        name = tier.command
        run = RunResult(done.returncode, done.timed_out, output, done.returncode >= 0, [name])
        if done.ok:
            run.passed[name] = done.seconds
        elif run.finished and not done.timed_out:
            run.failed[name] = run.last_words
        return run

    def import_error(self, name: str, tier: Tier, timeout: float) -> str | None:
        """Tests cannot tell us this where it is a server or other child that imports the file."""
        path = self.scratch.root / name
        if path.suffix != ".py" or path.name == "__main__.py":
            return None
        base = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
        parts = path.relative_to(base).with_suffix("").parts
        module = ".".join(part for part in parts if part != "__init__")
        command = [sys.executable, "-c", _IMPORT, module, str(base)]
        done = self.scratch.run(command, cwd=self.home, env=self.environment(tier), timeout=timeout)
        output = done.stdout.decode(errors="replace")
        return None if done.ok else RunResult(done.returncode, done.timed_out, output).last_words

    def warm_up(self, tier: Tier, timeout: float) -> None:
        """Call this while the copy is unmutated."""
        if tier.name in self._warm:
            return
        self._warm[tier.name] = None
        # On macOS, system libraries may crash in a child that forked without exec.
        if tier.run is not None or sys.platform != "linux":
            return
        ours, theirs = socket.socketpair()
        targets = [str(self.scratch.root / name) for name in self._targets]
        env = self.scratch.env | self.environment(tier)
        env |= self._order(channel=theirs.fileno(), targets=targets)
        brief = ["--tb=no", f"--basetemp={self.scratch.aside / 'tmp'}"]
        with theirs:
            process = processes.start(
                [*_PYTHON, "pytest", *_WATCHER, *self.arguments(tier), *brief],
                cwd=self.scratch.root / self.home,
                env=env,
                pass_fds=[theirs.fileno()],
            )
        channel = Connection(ours.detach())
        self._warm[tier.name] = _WarmPytest(process, channel)
        with suppress(EOFError, OSError):
            if channel.poll(timeout) and channel.recv():
                survey = self.run_forked(tier, None, timeout, survey=True)
                self.scratch.reset()
                if survey and survey.green:
                    self._callers[tier.name] = survey.callers
                    return
        self.cool_down(tier.name)

    def callers(self, tier: Tier, mutant: Mutant) -> list[str] | None:
        """The tests seen to call the function: likely killers, but not all. None if not warm."""
        if not self._warm.get(tier.name):
            return None
        path = str(self.scratch.root / next(iter(mutant.files)))
        return self._callers[tier.name].get((path, mutant.function), [])

    def run_forked(
        self,
        tier: Tier,
        tests: list[str] | None,
        timeout: float,
        mutant: Mutant | None = None,
        *,
        first: Sequence[str] = (),
        survey: bool = False,
    ) -> RunResult | None:
        """`run`, in a fork of the warm pytest. None if that would not be the same.

        `first` are those of `tests` that go ahead of the others.
        """
        if not (warm := self._warm.get(tier.name)):
            return None
        channel = warm.channel
        self._events.write_bytes(b"")
        try:
            path = str(self.scratch.root / next(iter(mutant.files))) if mutant else None
            channel.send((path, tests, first, survey))
            if not (child := channel.recv()):
                return None
            if timed_out := not channel.poll(timeout):
                processes.end_tree(child, grace=0)
            exit_code = channel.recv()
        except (EOFError, OSError):
            self.cool_down(tier.name)
            return None
        with suppress(OSError):  # whatever its tests left running
            os.killpg(child, signal.SIGKILL)
        return self._read(RunResult(exit_code, timed_out))

    def cool_down(self, name: str) -> None:
        if warm := self._warm.get(name):
            self._warm[name] = None
            warm.channel.close()
            processes.wait(warm.process, processes.GRACE)
            processes.end_tree(warm.process.pid, grace=0)
            warm.process.wait()

    def close(self) -> None:
        for name in self._warm:
            self.cool_down(name)
        self.scratch.close()

    def _order(self, **orders: Any) -> dict[str, str]:
        self._events.write_bytes(b"")
        originals = [str(self.scratch.original / name) for name in self._targets]
        usual = {
            "tests": None,
            "mutated": [],
            "declared": False,
            "without": [],
            "originals": originals,
        }
        file = Path(self.scratch.aside, "orders.json")
        write_atomically(file, json.dumps(usual | orders | {"events": str(self._events)}))
        # The same in every copy, or the gate would take it for a change.
        return {_ORDERS: os.path.relpath(file, self.scratch.root / self.home)}

    def _read(self, run: RunResult) -> RunResult:
        return run.read(self._events.read_bytes().splitlines())
