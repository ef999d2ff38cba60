"""The hooks of the process that gets every report: settle the claims, write, and sum up.

Files are written once, at the end, when it is known that no two tests disagree about them.
"""

from typing import Any

import pytest

from pinfold.core.errors import BadInput
from pinfold.core.real_files import real_files
from pinfold.core.recording import bookkeeping
from pinfold.golden import files, unused
from pinfold.golden.check import Claim
from pinfold.golden.messages import conflict
from pinfold.golden.pending import Queue
from pinfold.golden.recorder import PerRun, updating


class Tally(PerRun):
    def __init__(self, config: pytest.Config) -> None:
        super().__init__(config)
        self.collected: unused.TestsByFolder | None = None  # from an xdist worker
        self._in_worker = hasattr(config, "workerinput")
        self._update = updating(config)
        self._claims: dict[str, tuple[Claim, str]] = {}
        self._contested: set[str] = set()
        self._failed: set[str] = set()
        self._matched: set[str] = set()
        self._lines: list[str] = []

    def add(self, report: pytest.TestReport) -> None:
        if self._in_worker:
            return
        claims: list[Claim] = vars(report).pop("pinfold_goldens")
        own: dict[str, str] = {}
        for claim in claims:
            path = claim["path"]
            digest = claim["digest"]
            earlier, rival = self._claims.get(path, (claim, report.nodeid))
            self._claims[path] = claim, report.nodeid
            if own.setdefault(path, digest) != digest:
                self._contested.add(path)
            elif earlier["digest"] != digest and rival != report.nodeid:
                self._contested.add(path)
                if self._update and report.passed:  # the rival ran in another worker
                    report.outcome = "failed"
                    report.longrepr = conflict(self._shown(path), rival, report.nodeid)
            if claim["text"] is None or (claim["loose"] and not self._update):
                self._matched.add(path)
            if report.failed:
                self._failed.add(path)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._in_worker:
            return
        with real_files():
            self._settle(session)

    def _settle(self, session: pytest.Session) -> None:
        trigger: Any = self.config.pluginmanager.get_plugin("pinfold-golden-trigger")
        touched = set(trigger.touched)  # before our own reads join it
        if self._update:
            self._write(session)
        elif loose := sum(claim["loose"] for claim, _ in self._claims.values()):
            self._lines.append(
                f"{loose} golden(s) do not yet pin the types of masked values or the final "
                "newline. To add that: pytest --golden-update"
            )
        self._lines += [
            f"conflict {self._shown(path)}" for path in sorted(self._contested & self._failed)
        ]
        queue = Queue(self.config.rootpath, trigger.began_ns)
        try:
            with bookkeeping():
                unused_by_folder = self._unused(queue, touched)
                self._lines += [
                    f"unused {self._shown(path)}"
                    for paths in unused_by_folder.values()
                    for path in paths
                ]
                waiting = self._enqueue(queue, unused_by_folder, touched)
        except (OSError, BadInput) as error:
            self._lines.append(f"Nothing could be kept for `pinfold review`: {error}")
        else:
            if waiting:
                self._lines.append(f"{waiting} to review: pinfold review")

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._lines:
            terminalreporter.section("goldens")
            terminalreporter.line("\n".join(self._lines))

    def _write(self, session: pytest.Session) -> None:
        for path, (claim, _) in sorted(self._claims.items()):
            if path in self._contested:
                if path not in self._matched:  # even if a test caught the error
                    self._failed.add(path)
                    session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
            elif claim["text"] is not None:
                try:
                    files.write(claim["folder"], path, claim["text"])
                except BadInput as error:
                    self._lines.append(str(error))
                    session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
                else:
                    verb = "updated" if claim["found"] else "created"
                    self._lines.append(f"{verb} {self._shown(path)}")
        self._lines = self._lines or ["No golden was changed."]

    def _unused(self, queue: Queue, touched: set[str]) -> dict[str, list[str]]:
        stats = getattr(self.config.pluginmanager.get_plugin("terminalreporter"), "stats", {})
        reports = [
            report
            for group in stats.values()
            for report in group
            if isinstance(report, pytest.TestReport)
        ]
        passed = {report.nodeid for report in reports if report.when == "call"}
        passed -= {report.nodeid for report in reports if not report.passed}
        found = unused.find(
            self.collected or unused.fully_collected(self.config), passed, self._claims
        )
        if not any(found.values()):
            return {}
        return unused.without_those_read(found, touched, queue.sources, queue.root)

    def _enqueue(
        self, queue: Queue, unused_by_folder: dict[str, list[str]], touched: set[str]
    ) -> int:
        queue.mark_used(touched)
        waiting = 0
        for path, (claim, test) in self._claims.items():
            differs = claim["text"] is not None and not claim["loose"] and path in self._failed
            if differs and not self._update and path not in self._contested:
                queue.put(path, claim["folder"], claim["found"], claim["text"], test)
                waiting += 1
            else:
                queue.discard(path)
        for folder, paths in unused_by_folder.items():
            for path in paths:
                queue.put(path, folder, files.digest(files.read(path)), None, None)
                waiting += 1
        return waiting

    def _shown(self, path: str) -> str:
        return files.shown(path, str(self.config.invocation_params.dir))
