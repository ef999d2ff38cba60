import pytest
from hypothesis import strategies as st
from tasks.errors import TasksError
from tasks.file_hub import FileHub, set_up
from tasks.hub import Hub, Task
from tasks.memory_hub import MemoryHub

from pinfold.harness import (
    Difference,
    Operation,
    assert_equivalent,
    assert_same_interface,
    each_implementation,
    result_of,
)


def file_hub(tmp_path):
    """A hub in a project that has one skill script."""
    set_up(tmp_path)
    (tmp_path / "skills").mkdir()
    (tmp_path / "skills/lint.sh").touch()
    return FileHub(tmp_path)


def anchored_memory_hub(folder):
    file_hub(folder)
    return MemoryHub(folder)


hub = each_implementation(memory=MemoryHub, files=file_hub)


def test_an_id_is_never_used_again(hub):
    hub.remove(hub.add("first").id)
    assert hub.add("second") == Task(2, "second", "open")


def test_removing_the_current_task_ends_the_session(hub):
    hub.focus(hub.add("first").id)
    hub.remove(1)
    assert hub.current() is None


def test_a_skill_is_registered_once(hub):
    hub.register_skill("lint", ["ruff"])
    with pytest.raises(TasksError, match="already registered"):
        hub.register_skill("lint", ["flake8"])
    assert hub.skill("lint") == ["ruff"]


def test_both_have_the_interface():
    assert_same_interface(MemoryHub, FileHub, interface=Hub)


TASK = result_of("add", lambda task: task.id)
SKILLS = st.sampled_from(["lint", "test"])
STATES = st.sampled_from(["open", "active"])
OPERATIONS = [
    Operation("add", st.text(max_size=5)),
    Operation("get", TASK),
    Operation("tasks", state=st.none() | STATES),
    Operation("set_state", TASK, STATES),
    Operation("remove", TASK),
    Operation("focus", TASK),
    Operation("focus", None),
    Operation("current"),
    Operation("register_skill", SKILLS, ["true"]),
    Operation("skill", SKILLS),
]


def test_any_sequence_gives_the_same_answers():
    fallback = Difference(
        "skill",
        reason="the fake looks for scripts only when it is anchored to a project",
        when=lambda step: step.real.value == ["sh", "skills/lint.sh"],
    )
    assert_equivalent(MemoryHub, file_hub, OPERATIONS, differences=[fallback])


def test_an_anchored_fake_does_not_differ_at_all():
    assert_equivalent(anchored_memory_hub, file_hub, OPERATIONS, sequences=20)
