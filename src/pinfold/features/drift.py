"""`pinfold features drift`: play the scenarios in replay and live, and sort the differences."""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec

from pinfold.core import processes
from pinfold.core.errors import BadInput, CheckFailed
from pinfold.features.settings import Settings

FOLDER = "--pinfold-drift-folder"
Verdict = Literal[
    "drift",
    "outage",
    "failing_in_both",
    "replay_only",
    "unrelated",
    "not_run",
    "steady",
    "no_model",
]


class Call(msgspec.Struct):
    key: str  # the same for the same prompt
    prompt: str
    reply: str
    live: bool
    lost: bool  # the provider gave no answer


class Played(msgspec.Struct):
    test: str
    place: str
    outcome: Literal["passed", "failed", "skipped"]
    failure: str
    calls: list[Call]


class Replies(msgspec.Struct):
    prompt: str
    recorded: str | None
    live: str | None


class Compared(msgspec.Struct):
    test: str
    place: str
    verdict: Verdict
    failure: str
    replies: list[Replies]


def find_drift(settings: Settings, arguments: Sequence[str]) -> list[Compared]:
    if any(word.startswith("--model-mode") for word in arguments):
        raise BadInput("Leave out --model-mode: drift runs both replay and live.")
    replay = _play(settings, "replay", arguments)
    live = _play(settings, "live", arguments)
    return [compare(replay.get(test), live.get(test)) for test in replay | live]


def _play(settings: Settings, mode: str, arguments: Sequence[str]) -> dict[str, Played]:
    named = any(os.path.exists(word.partition("::")[0]) for word in arguments)
    with tempfile.TemporaryDirectory(prefix="pinfold-drift-") as folder:
        command = [sys.executable, "-P", "-m", "pytest", "-q", "-p", "pinfold.features.drift_probe"]
        command += [*([] if named else map(str, settings.paths)), *arguments]
        # The project's own -x would hide every scenario after the first failure.
        command += [f"{FOLDER}={folder}", f"--model-mode={mode}", "--maxfail=0"]
        done = processes.run(command, env=os.environ | {"PINFOLD_NO_RECORD": "1"}, merge=True)
        decoder = msgspec.json.Decoder(Played)
        files = sorted(Path(folder).glob("*.jsonl"))
        finished = Path(folder, "finished").exists()
        played = [record for file in files for record in decoder.decode_lines(file.read_bytes())]
    output = done.stdout.decode(errors="replace").strip()
    if done.returncode not in (0, 1) or not played or not finished:
        raise CheckFailed(f"The {mode} run did not play the scenarios:\n{output[-4000:]}")
    return {run.test: run for run in played}


def compare(replay: Played | None, live: Played | None) -> Compared:
    known = live or replay
    assert known
    if not replay or not live or "skipped" in (replay.outcome, live.outcome):
        return Compared(known.test, known.place, "not_run", "", [])
    failure = replay.failure or live.failure
    replies = _paired(replay.calls, live.calls)
    return Compared(live.test, live.place, _verdict(replay, live), failure, replies)


def _verdict(replay: Played, live: Played) -> Verdict:
    if replay.outcome == "failed":
        return "failing_in_both" if live.outcome == "failed" else "replay_only"
    last_tries = {call.key: call for call in live.calls}.values()
    if any(call.lost for call in last_tries):
        return "outage"
    went_live = any(call.live for call in live.calls)
    if live.outcome == "failed":
        return "drift" if went_live else "unrelated"
    return "steady" if went_live else "no_model"


def _paired(recorded: list[Call], live: list[Call]) -> list[Replies]:
    """By prompt where that is the same, and the rest in order: a prompt may quote a reply."""
    left = list(recorded)
    twins: list[Call | None] = []
    for call in live:
        twin = next((unmatched for unmatched in left if unmatched.key == call.key), None)
        twins.append(twin)
        if twin:
            left.remove(twin)
    repeated = {call.key: call for call in recorded}
    twins = [
        twin or repeated.get(call.key) or (left.pop(0) if left else None)
        for call, twin in zip(live, twins, strict=True)
    ]
    return [
        Replies(call.prompt, twin.reply if twin else None, call.reply)
        for call, twin in zip(live, twins, strict=True)
    ] + [Replies(call.prompt, call.reply, None) for call in left]
