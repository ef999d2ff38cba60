import re
from pathlib import Path

DEMO = Path(__file__).parents[2] / "scripts/demo"


def test_the_demo_shows_a_failure_found_by_part_of_the_suite(project):
    done = project.run(DEMO, env={"PINFOLD": "pinfold"})
    assert done.returncode == 0, done.stdout + done.stderr
    _, first, unchanged, broken, _ = done.stdout.split("$ pinfold gate")
    assert "Full run" in first
    assert "left out" in unchanged
    assert re.search(r"\d+ failed.* \d+ left out", broken), broken
