"""examples/agent: its suite passes, and the migration in its README fails as the README shows."""

import re
import shutil
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "agent"


@pytest.fixture
def example(project):
    caches = shutil.ignore_patterns("__pycache__", ".*")
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True, ignore=caches)
    return project


def test_suite_passes_with_nothing_skipped(example):
    done = example.pytest("-q")
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.match(r"\d+ passed in", done.stdout.splitlines()[-1]), done.stdout


def test_metering_moved_inside_the_loop_fails_as_shown(example):
    example.git("init", "-q")
    example.git("apply", "metering-inside-the-loop.patch")
    done = example.pytest("tests/test_metering.py", "-k", "tool_turn or plain_turn or not meters")
    assert "3 failed, 3 passed" in done.stdout, done.stdout + done.stderr
    failure, decision = re.findall(r"```text\n(.*?)```", (EXAMPLE / "README.md").read_text(), re.S)
    printed = re.sub(r"^E? +", "", done.stdout, flags=re.M)
    assert re.sub(r"^ +", "", failure, flags=re.M) in printed
    assert decision in done.stdout.partition("decisions to make")[2]
