"""What the report is made from: GitHub's side, as it is saved, and the local run log.

Throughout, None means "not known", and is never turned into zero.
"""

from datetime import datetime
from typing import Annotated, Literal

import msgspec

from pinfold.core.errors import BadInput
from pinfold.core.files import read_text, write_atomically
from pinfold.core.git import Workspace
from pinfold.core.settings import StrPath, convert
from pinfold.tiers.log import VERSION, log_path

Time = Annotated[datetime, msgspec.Meta(tz=True)]


class CiRun(msgspec.Struct, forbid_unknown_fields=True):
    """One attempt of a workflow run."""

    id: int
    created_at: Time  # of the first attempt: when the push arrived
    conclusion: str | None
    attempt: int = 1
    workflow: str | None = None
    failed_tests: list[str] | None = None

    @property
    def failed(self) -> bool:
        return (self.conclusion or "").lower() in ("failure", "timed_out", "startup_failure")


class Pull(msgspec.Struct, forbid_unknown_fields=True):
    number: int
    title: str
    branch: str
    created_at: Time
    merged_at: Time | None
    base: str | None = None
    merges_from_main: Annotated[int, msgspec.Meta(ge=0)] | None = None
    runs: list[CiRun] | None = None


class History(msgspec.Struct, forbid_unknown_fields=True):
    version: Literal[1]
    pulls: list[Pull]
    notes: list[str] = []  # why something is missing


class Escalation(msgspec.Struct):
    file: str | None = None
    reason: str | None = None


class Check(msgspec.Struct):
    """What the gate would have made of a run with `--all`."""

    tests: int
    would_run: int
    missed: int


class Entry(msgspec.Struct):
    """A line of the run log."""

    version: int
    at: Time
    run: str
    command: str
    branch: str | None
    scope: Literal["full", "targeted"]
    result: str
    escalations: list[Escalation] = []
    ran: list[str] | None = None
    checked: Check | None = None


def read_history(path: StrPath) -> History:
    try:
        raw = msgspec.json.decode(read_text(path))
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(
            f"{path}: {error}. Expected what `pinfold velocity --save` writes."
        ) from None
    history = convert(raw, History, f"{path}: $")
    seen: set[int] = set()
    for pull in history.pulls:
        if pull.number in seen:
            raise BadInput(f"{path}: pull request {pull.number} is listed twice.")
        if pull.merged_at and pull.merged_at < pull.created_at:
            raise BadInput(f"{path}: pull request {pull.number} was merged before it was opened.")
        seen.add(pull.number)
    return history


def write_history(path: StrPath, history: History) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(history)) + b"\n")


def read_log(workspace: Workspace) -> tuple[list[Entry], int]:
    """The log's entries, and how many lines are damaged or from a later release."""
    import json  # unlike msgspec, it reads back the escapes of undecodable file names

    entries, unread = [], 0
    try:
        with open(log_path(workspace), "rb") as file:
            for line in filter(bytes.strip, file):
                try:
                    entry = msgspec.convert(json.loads(line), Entry)
                except (ValueError, msgspec.ValidationError):
                    entry = None
                if entry and entry.version == VERSION:
                    entries.append(entry)
                else:
                    unread += 1
    except FileNotFoundError:
        pass
    return entries, unread
