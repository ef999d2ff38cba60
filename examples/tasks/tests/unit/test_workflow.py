import itertools

import pytest
from tasks import workflow
from tasks.errors import TasksError
from tasks.memory_hub import MemoryHub

pytestmark = pytest.mark.pinfold_no_files

# Written out, not taken from the code under test.
ALLOWED = {
    ("open", "active"),
    ("open", "dropped"),
    ("active", "review"),
    ("active", "open"),
    ("active", "dropped"),
    ("review", "done"),
    ("review", "active"),
    ("dropped", "open"),
}


@pytest.fixture
def hub():
    hub = MemoryHub()
    hub.add("first")
    hub.add("second")
    return hub


@pytest.mark.parametrize(("old", "new"), list(itertools.product(workflow.NEXT, repeat=2)))
def test_each_transition(hub, old, new):
    hub.set_state(1, old)
    if (old, new) in ALLOWED:
        assert workflow.move(hub, new, 1).state == hub.get(1).state == new
    else:
        with pytest.raises(TasksError, match=f"cannot go from {old} to {new}"):
            workflow.move(hub, new, 1)
        assert (hub.get(1).state, hub.current()) == (old, None)


def test_the_session_follows_a_task_until_it_is_done(hub):
    workflow.move(hub, "active", 2)
    workflow.move(hub, "dropped", 1)
    assert workflow.move(hub, "review").id == 2
    workflow.move(hub, "done")
    with pytest.raises(TasksError, match="No task is under way"):
        workflow.current(hub)


def test_an_unanchored_hub_looks_for_no_scripts(hub):
    with pytest.raises(TasksError, match="no skill lint"):
        hub.skill("lint")
