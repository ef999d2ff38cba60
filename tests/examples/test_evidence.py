"""Every tier of examples/evidence through `pinfold run`: green as it is, and red when broken."""

import shutil
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/evidence"


@pytest.fixture
def example(project):
    leftovers = shutil.ignore_patterns(".*", "__pycache__", "reports")
    shutil.copytree(EXAMPLE, project.root, ignore=leftovers, dirs_exist_ok=True)
    return project


def run(example, *arguments):
    done = example.pinfold("run", *arguments, timeout=900)
    return done.returncode, done.stdout + done.stderr


def edit(example, name, old, new):
    text = (example.root / name).read_text()
    assert old in text
    example.write({name: text.replace(old, new).encode()})


def test_the_pr_profile_passes(example):
    code, output = run(example, "pr")
    assert code == 0, output
    for tier in ("glossary", "unit", "integration", "independent", "features"):
        assert f"passed  {tier}" in output


@pytest.mark.parametrize("tier", ["faults", "evals", "mutants"])
def test_each_other_tier_passes(example, tier):
    code, output = run(example, tier)
    assert code == 0, output


def test_the_changes_in_the_readme_go_red(example):
    edit(example, "features/review.feature", "Given the source", "Given the paper")
    edit(example, "src/evidence/gates.py", '"span": span_matches(claim, source),', "")
    edit(example, "cassettes/verify@v1/case-02.yaml", "refuted", "supported")
    [judged] = example.root.glob("cassettes/judge@v1/*two_prompts*")
    edit(example, judged, '"pass"}', '"fail"}')
    code, output = run(example, "glossary")
    assert code == 1
    assert "features/review.feature:4: refused-synonym: `paper`" in output
    output = example.pytest("-k", "span or pipeline or two_prompts", "tests/faults", "evals").stdout
    assert "Fault `broken span`: missed, got through" in output
    assert "eval pipeline: FAILED: 1 critical failure(s)\n" in output
    assert "right [explain@v2] regressed from its baseline: 6 case(s) worse" in output


def test_a_mutant_survives_without_its_property(example):
    edit(example, "tests/independent/test_requirements.py", "def test_a_retracted", "def retracted")
    done = example.pinfold("mutants", "retracted sources become eligible")
    assert done.returncode == 1
    assert "SURVIVED  retracted sources become eligible" in done.stdout
