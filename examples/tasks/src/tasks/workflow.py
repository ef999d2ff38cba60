"""The states of a task, and the session that follows one task through them."""

from tasks.errors import TasksError
from tasks.hub import Hub, Task

NEXT = {
    "open": ("active", "dropped"),
    "active": ("review", "open", "dropped"),
    "review": ("done", "active"),
    "done": (),
    "dropped": ("open",),
}


def current(hub: Hub) -> Task:
    if task := hub.current():
        return task
    raise TasksError("no_session", "No task is under way. Run `tasks start ID`.")


def move(hub: Hub, state: str, id: int | None = None) -> Task:
    """Move a task, by default the current one. The session follows the task that is at work."""
    task = current(hub) if id is None else hub.get(id)
    if state not in NEXT[task.state]:
        raise TasksError(
            "bad_transition", f"Task {task.id} cannot go from {task.state} to {state}."
        )
    if state == "active":
        hub.focus(task.id)
    elif state != "review" and hub.current() == task:
        hub.focus(None)
    return hub.set_state(task.id, state)


if __name__ == "__main__":
    print("# The workflow\n\nMade by `python -m tasks.workflow > WORKFLOW.md`.\n")
    for name, states in NEXT.items():
        print(f"- {name} -> {', '.join(states) or 'nothing'}")
