"""From the command's options to a report."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta

from pinfold.core.errors import BadInput, suggest
from pinfold.core.git import Workspace
from pinfold.tiers.velocity.history import read_history, read_log, write_history
from pinfold.tiers.velocity.report import Report, build_report

_USUAL = timedelta(90)


def measure_velocity(
    *,
    github: str | None = None,
    save: str | None = None,
    repository: str | None = None,
    since: date | None = None,
    split: date | None = None,
    workflows: Sequence[str] = (),
) -> Report:
    """The report for the repository around the current folder. `github` is a saved file."""
    if repository and not re.fullmatch(r"[\w-][\w.-]*/(?!\.\.?$)[\w.-]+", repository):
        raise BadInput(f"--repo is `{repository}`. Write it as OWNER/NAME.")
    if since and split and split <= since:
        raise BadInput(f"--split {split} leaves nothing before it: --since is {since}.")
    workspace = Workspace()
    log, unread = read_log(workspace)
    if github:
        history = read_history(github)
    else:
        from pinfold.tiers.velocity.github import fetch_history

        today = datetime.now(UTC).date()
        since = since or max(min(split or today, today), date(2000, 1, 1)) - _USUAL
        gated = {entry.branch or "" for entry in log if entry.command == "gate"}
        start = datetime.combine(since, time(), UTC)
        history = fetch_history(workspace, repository, start, None if save else gated)
    if save:
        write_history(save, history)
    known = {run.workflow for pull in history.pulls for run in pull.runs or () if run.workflow}
    for name in workflows:
        if name not in known:
            raise BadInput(f"No CI run is of a workflow called `{name}`. {suggest(name, known)}")
    report = build_report(history, log, since=since, split=split, workflows=workflows)
    if unread:
        report.notes.append(f"Lines of the run log that could not be read: {unread}.")
    return report
