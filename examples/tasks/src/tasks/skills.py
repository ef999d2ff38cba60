"""Run a skill: a command that gets the current task as JSON on its stdin."""

import json
import subprocess
from pathlib import Path

from tasks import workflow
from tasks.errors import TasksError
from tasks.hub import Hub


def run(hub: Hub, name: str, root: Path) -> str:
    command = hub.skill(name)
    task = json.dumps(workflow.current(hub)._asdict())
    try:
        done = subprocess.run(command, cwd=root, input=task, capture_output=True, text=True)
    except OSError as error:
        raise TasksError("skill_failed", f"{name} cannot start: {error.strerror}.") from None
    if done.returncode:
        raise TasksError("skill_failed", f"{name} exited with {done.returncode}: {done.stderr}")
    return done.stdout
