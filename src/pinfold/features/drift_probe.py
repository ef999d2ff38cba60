"""The pytest plugin of a drift run: it notes each scenario's result and the replies that it got."""

import hashlib
import os
from collections.abc import Generator
from pathlib import Path
from typing import Any, Literal

import msgspec
import pytest

from pinfold.features.drift import FOLDER, Call, Played
from pinfold.features.running import ScenarioItem
from pinfold.model import Failure, Request, ScriptedModel

# Statuses that say the provider could not or would not serve us, whatever the prompt.
_UNAVAILABLE = (401, 402, 403, 408, 429)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(FOLDER, dest="pinfold_drift_folder")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Probe(config.getoption("pinfold_drift_folder")))


class Probe:
    def __init__(self, folder: str) -> None:
        self._file = os.path.join(folder, f"{os.getpid()}.jsonl")  # one for each xdist worker
        self._read: dict[ScriptedModel, int] = {}
        self._reports: list[pytest.TestReport] = []

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if isinstance(item, ScenarioItem)]

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self) -> Generator[None, object, object]:
        if isinstance(value := (yield), ScriptedModel):
            self._read.setdefault(value, 0)
        return value

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: ScenarioItem) -> Generator[None, Any, Any]:
        self._reports.append(report := (yield))
        if report.when == "teardown":
            with open(self._file, "ab") as file:
                file.write(msgspec.json.encode(self._played(item)) + b"\n")
        return report

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not hasattr(session.config, "workerinput"):  # an exit code alone cannot say this
            Path(self._file).with_name("finished").touch()

    def _played(self, item: ScenarioItem) -> Played:
        reports = self._reports
        self._reports = []
        requests = [
            request for model, read in self._read.items() for request in model.requests[read:]
        ]
        self._read = {model: len(model.requests) for model in self._read if not model.closed}
        failed: Any = next((report.longrepr for report in reports if report.failed), None)
        crash = getattr(failed, "reprcrash", None)
        outcome: Literal["passed", "failed", "skipped"] = "passed"
        if failed:
            outcome = "failed"
        elif any(report.skipped for report in reports):
            outcome = "skipped"
        return Played(
            item.nodeid,
            f"{item.file}:{item.scenario.line}",
            outcome,
            _text(crash.message if crash else str(failed or "")),
            [_call(request) for request in requests],
        )


def _call(request: Request) -> Call:
    reply = request.reply
    if isinstance(reply, Failure):
        answer = f"HTTP {reply.status}: {reply.message}"
        lost = (
            request.outcome == "unexpected" or reply.status in _UNAVAILABLE or reply.status >= 500
        )
    elif reply is None:
        answer = "(no reply)"
        lost = request.outcome != "complete" or request.api != "embeddings"
    else:
        tools = [f"{call.name}({call.arguments_text})" for call in reply.tool_calls]
        answer = "\n".join(filter(None, [reply.text, reply.refusal, *tools]))
        lost = False
    asked = request.messages[-1].text if request.messages else ""
    # Only what went to the provider, or was meant to, is live. A rule answers in both modes.
    live = request.forwarded or request.outcome == "unexpected"
    key = hashlib.sha256(request.text.encode(errors="replace")).hexdigest()
    return Call(key, _text(asked), _text(answer), live, live and lost)


def _text(text: str) -> str:
    return text[:4000].encode(errors="backslashreplace").decode()
