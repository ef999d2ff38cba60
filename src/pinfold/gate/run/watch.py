"""Run the gate on each save."""

import json
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from pinfold.core import processes
from pinfold.core.errors import PinfoldError, missing_extra
from pinfold.core.guard import guard
from pinfold.gate.run.plan import Plan
from pinfold.gate.run.request import GateRequest, Setting
from pinfold.gate.territory import is_litter

_QUIET = 100  # milliseconds without a further change that end a burst


def _own_command() -> list[str]:
    """Started as we were, the gate shares its record and warm parent with one that is typed."""
    return [sys.executable, *sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]]


class _Run:
    """One `pinfold gate`. Its output is held back, so that failures can be shown first."""

    def __init__(self, arguments: list[str]) -> None:
        self.during: set[str] = set()  # files that changed meanwhile
        self._answer, self._output = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        colour = ["--color=yes"] if sys.stdout.isatty() else []
        self._held = ExitStack()
        watch = self._held.enter_context(guard())
        self.process = processes.start(
            [*_own_command(), "--json", "gate", *colour, *arguments],
            stdout=self._answer,
            stderr=self._output,
        )
        watch(self.process.pid)  # in a session of its own, no signal that ends us reaches it

    def abandon(self) -> None:
        """What has passed so far stays on record."""
        with self._held, self._answer, self._output:
            known = processes.tree(self.process.pid)
            self.process.send_signal(signal.SIGTERM)
            processes.wait(self.process, 2 * processes.GRACE)
            processes.end(known, grace=0)
            self.process.wait()

    def report(self) -> Iterator[str]:
        with self._held, self._answer, self._output:
            self._answer.seek(0)
            self._output.seek(0)
            answer, output = self._answer.read(), self._output.read().decode(errors="replace")
        data = json.loads(answer).get("data", {}) if answer else {}
        for failure in data.get("failures", ()):
            yield f"FAILED {failure['id']}: {next(iter(failure['message'].splitlines()), '')}"
        green = self.process.returncode == 0
        yield from (line for line in output.splitlines() if not green or line.startswith("pinfold"))
        yield "pinfold: Green." if green else "pinfold: Red."


def watch_tree(arguments: list[str]) -> None:
    """Until Ctrl-C."""
    try:
        import watchfiles
    except ImportError:
        raise missing_extra("`pinfold watch`", "watchfiles", "watch") from None
    setting = Setting(GateRequest(dry_run=True))
    territory, ignores = setting.territory, watchfiles.DefaultFilter()

    def wanted(change: watchfiles.Change, path: str) -> bool:
        name = territory.name(path)
        return name is not None and not is_litter(name) and ignores(change, path)

    bursts = watchfiles.watch(
        *territory.roots,
        watch_filter=wanted,
        step=_QUIET,
        rust_timeout=_QUIET,
        yield_on_timeout=True,
    )
    next(bursts)  # from here on no edit is lost
    session = _Session(arguments)
    try:
        for burst in bursts:
            session.hear(
                {territory.name(path) or "" for _, path in burst if not os.path.isdir(path)}
            )
    finally:
        if session.run:
            session.run.abandon()


class _Session:
    def __init__(self, arguments: list[str]) -> None:
        self.arguments = arguments
        self.run: _Run | None = None
        self._ended: _Run | None = None  # and reported, but events may still be on their way
        self._written: set[str] = set()  # by the run before, presumably
        self._start("Starting")

    def _start(self, why: str) -> None:
        print(f"\npinfold: {why}.", flush=True)
        try:
            world = Setting(GateRequest(dry_run=True)).world
            self._sources = {one: world.content(one) for one in world.files if one.endswith(".py")}
            self._content = world.content
        except PinfoldError:  # settings that are half typed; the gate will say so
            self._sources = {}
        self.run, self._ended = _Run(self.arguments), None

    def hear(self, names: set[str]) -> None:
        run = self.run or self._ended
        edits = {
            one for one in names & self._sources.keys() if self._content(one) != self._sources[one]
        }
        if names and (edits or not run):
            if self.run:
                self.run.abandon()
                print("pinfold: That run is out of date.", flush=True)
            self._start(f"Saved {', '.join(sorted(edits or names)[:3])}")
        elif run and names:
            run.during |= names
        elif self._ended:
            during, self._written = self._ended.during - self._written, self._ended.during
            self._ended = None
            if inputs := self._inputs_among(during):
                self._start(f"Saved {', '.join(inputs[:3])}")
            else:
                print("pinfold: Waiting for a change.", flush=True)
        if self.run and self.run.process.poll() is not None:
            print("\n".join(self.run.report()), flush=True)
            self.run, self._ended = None, self.run

    def _inputs_among(self, names: set[str]) -> list[str]:
        """Of the files that changed during a run, tests wrote some. Those count that make a test
        due, and new Python files that are still there."""
        with suppress(PinfoldError):
            words = [one for one in self.arguments if one not in ("--warm", "--cold")]
            plan = Plan(Setting(GateRequest(arguments=words, dry_run=True))) if names else None
            records = plan.ledger.records() if plan else ()
            causes = {one for _, record in records for test in record.tests for one in test.why[:1]}
            for baseline in plan.state.baselines if plan else ():
                causes.update(chain[0] for chain in baseline.disturbed.values())
            present = (
                one for one in names if one.endswith(".py") and self._content(one) != "absent"
            )
            return sorted((names & causes).union(present))
        return sorted(names)
