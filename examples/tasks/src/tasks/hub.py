"""The interface behind which all state is kept."""

from pathlib import Path
from typing import NamedTuple, Protocol


class Task(NamedTuple):
    id: int
    title: str
    state: str = "open"


class Hub(Protocol):
    def add(self, title: str) -> Task:
        """Ids count up, and are never used again."""

    def get(self, id: int) -> Task: ...

    def tasks(self, state: str | None = None) -> list[Task]: ...

    def set_state(self, id: int, state: str) -> Task: ...

    def remove(self, id: int) -> None:
        """Removing the current task ends the session."""

    def focus(self, id: int | None) -> None:
        """Make this the current task, which later commands act on."""

    def current(self) -> Task | None: ...

    def register_skill(self, name: str, command: list[str]) -> None: ...

    def skill(self, name: str) -> list[str]:
        """A registered command, or else the project's `skills/<name>.sh`."""


def script_skill(root: Path, name: str) -> list[str] | None:
    script = f"skills/{name}.sh"
    return ["sh", script] if name.isidentifier() and (root / script).is_file() else None
