"""The run log: a line of JSON for each gate and tier run, shared by a repository's worktrees."""

import os
import sys
import time
from collections.abc import Mapping, Sequence

from pinfold.core.git import Workspace

VERSION = 1
_MOST_TESTS = 2_000  # beyond that, only their files are kept


def log_path(workspace: Workspace) -> str:
    return os.path.join(workspace.state_dir, "runs.jsonl")


def log_run(
    workspace: Workspace,
    *,
    run: str,
    command: str,
    tier: str | None,
    full: bool,
    result: str,
    seconds: float,
    escalations: Sequence[Mapping[str, str | None]] = (),
    ran: Sequence[str] | None = None,
    checked: Mapping[str, int] | None = None,
) -> None:
    """The tiers of one command share `run`. `ran` is what a targeted gate ran, where known."""
    import json

    if ran is not None and len(ran) > _MOST_TESTS:
        ran = list(dict.fromkeys(test.partition("::")[0] for test in ran))
    entry: dict[str, object] = {
        "version": VERSION,
        "at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "run": run,
        "command": command,
        "tier": tier,
        "branch": workspace.branch,
        "scope": "full" if full else "targeted",
        "escalations": escalations,
        "seconds": round(seconds, 3),
        "result": result,
        "ran": ran,
    }
    if checked:
        entry["checked"] = dict(checked)
    try:
        workspace.make_state_dir()
        # One write in append mode, so that concurrent runs cannot interleave.
        with open(log_path(workspace), "a+b", buffering=0) as file:
            torn = file.tell() > 0 and file.seek(-1, os.SEEK_END) >= 0 and file.read(1) != b"\n"
            file.write(b"\n" * torn + json.dumps(entry).encode() + b"\n")
    except OSError as error:
        print(f"pinfold: this run is not in the run log: {error}", file=sys.stderr)
