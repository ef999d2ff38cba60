"""The hub in memory, for fast tests."""

from pathlib import Path

from tasks.errors import TasksError
from tasks.hub import Task, script_skill


class MemoryHub:
    """Looks for skill scripts only if it is anchored to a project `root`."""

    def __init__(self, root: Path | None = None) -> None:
        self._root = root
        self._tasks: dict[int, Task] = {}
        self._skills: dict[str, list[str]] = {}
        self._last_id = 0
        self._current: int | None = None

    def add(self, title: str) -> Task:
        self._last_id += 1
        task = self._tasks[self._last_id] = Task(self._last_id, title)
        return task

    def get(self, id: int) -> Task:
        if id not in self._tasks:
            raise TasksError("not_found", f"There is no task {id}.")
        return self._tasks[id]

    def tasks(self, state: str | None = None) -> list[Task]:
        return [task for task in self._tasks.values() if state in (None, task.state)]

    def set_state(self, id: int, state: str) -> Task:
        task = self._tasks[id] = self.get(id)._replace(state=state)
        return task

    def remove(self, id: int) -> None:
        del self._tasks[self.get(id).id]

    def focus(self, id: int | None) -> None:
        self._current = None if id is None else self.get(id).id

    def current(self) -> Task | None:
        return None if self._current is None else self._tasks.get(self._current)

    def register_skill(self, name: str, command: list[str]) -> None:
        if name in self._skills:
            raise TasksError("exists", f"The skill {name} is already registered.")
        self._skills[name] = list(command)

    def skill(self, name: str) -> list[str]:
        if command := self._skills.get(name) or (self._root and script_skill(self._root, name)):
            return list(command)
        raise TasksError("not_found", f"There is no skill {name}.")
