import shutil
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/tasks"


@pytest.fixture
def example(project):
    caches = shutil.ignore_patterns(".*", "__pycache__")
    shutil.copytree(EXAMPLE, project.root, ignore=caches, dirs_exist_ok=True)
    return project


def test_the_suite_passes(example):
    done = example.pytest("-q")
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_suite_notices_mistakes(example):
    for name, old, new in [
        ("src/tasks/memory_hub.py", "state in (None, task.state)", "True"),
        ("src/tasks/cli.py", "sys.exit(error.exit_code)", "sys.exit(1)"),
        ("src/tasks/workflow.py", '"done": ()', '"done": ("open",)'),
        ("pyproject.toml", "dependencies = []", 'dependencies = ["LangChain_Core"]'),
    ]:
        example.write({name: (example.root / name).read_text().replace(old, new)})
    tests = ["any_sequence", "says_to_set_up", "page_is_current", "no_banned_dependency"]
    done = example.pytest("-q", "-k", " or ".join(tests))
    assert "4 failed" in done.stdout, done.stdout + done.stderr
