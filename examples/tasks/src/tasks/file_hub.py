"""The hub in `.tasks/hub.json`. It serves one command at a time."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tasks.errors import TasksError
from tasks.hub import Task, script_skill

FILE = ".tasks/hub.json"
_EMPTY = {"version": 1, "last_id": 0, "current": None, "tasks": [], "skills": {}}


def set_up(root: Path) -> bool:
    """Create the hub, unless there is one. Says whether it did."""
    if (path := root / FILE).exists():
        return False
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(_EMPTY))
    return True


def find_root(start: Path) -> Path:
    return next((up for up in (start, *start.parents) if (up / FILE).exists()), start)


class FileHub:
    def __init__(self, root: Path) -> None:
        self._root = root

    def add(self, title: str) -> Task:
        with self._editing() as data:
            data["last_id"] += 1
            data["tasks"].append(task := Task(data["last_id"], title))
        return task

    def get(self, id: int) -> Task:
        for task in self.tasks():
            if task.id == id:
                return task
        raise TasksError("not_found", f"There is no task {id}.")

    def tasks(self, state: str | None = None) -> list[Task]:
        tasks = [Task(*row) for row in self._load()["tasks"]]
        return tasks if state is None else [task for task in tasks if task.state == state]

    def set_state(self, id: int, state: str) -> Task:
        task = self.get(id)._replace(state=state)
        with self._editing() as data:
            data["tasks"] = [task if row[0] == id else row for row in data["tasks"]]
        return task

    def remove(self, id: int) -> None:
        task = self.get(id)
        with self._editing() as data:
            data["tasks"].remove(list(task))
            if data["current"] == id:
                data["current"] = None

    def focus(self, id: int | None) -> None:
        with self._editing() as data:
            data["current"] = None if id is None else self.get(id).id

    def current(self) -> Task | None:
        id = self._load()["current"]
        return None if id is None else self.get(id)

    def register_skill(self, name: str, command: list[str]) -> None:
        with self._editing() as data:
            if name in data["skills"]:
                raise TasksError("exists", f"The skill {name} is already registered.")
            data["skills"][name] = command

    def skill(self, name: str) -> list[str]:
        if command := self._load()["skills"].get(name) or script_skill(self._root, name):
            return command
        raise TasksError("not_found", f"There is no skill {name}.")

    def _load(self) -> dict[str, Any]:
        try:
            data = json.loads((self._root / FILE).read_bytes())
        except FileNotFoundError:
            raise TasksError("not_set_up", "There is no hub here. Run `tasks setup`.") from None
        except ValueError:
            data = None
        if not isinstance(data, dict) or data.keys() != _EMPTY.keys():
            raise TasksError("corrupt_hub", f"{FILE} is damaged. Restore it from a backup.")
        return data

    @contextmanager
    def _editing(self) -> Iterator[dict[str, Any]]:
        yield (data := self._load())
        draft = (self._root / FILE).with_suffix(".new")
        draft.write_text(json.dumps(data))
        draft.replace(self._root / FILE)
