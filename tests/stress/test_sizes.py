"""The quick limits of `scripts/stress`, from both sides, and proof that its checks can go red."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from stressing import capped, growth, limits
from stressing.place import Broken

from pinfold.features.parsing import Unparsable, parse_feature


def test_the_limits_on_nesting_hold_from_both_sides():
    names = [name for name in limits.LIMITS if name.endswith(("levels", "parts"))]
    done = subprocess.run(
        [sys.executable, "-m", "stressing", "limits", "--only", *names, "MCP request"],
        cwd=Path(limits.__file__).parents[1],
        capture_output=True,
        text=True,
    )
    assert done.stdout.endswith("8 checks, 0 broken promises\n"), done.stdout + done.stderr


@pytest.mark.parametrize(
    "outline",
    [
        "Given <a>\n" * 1000 + "Examples:\n|a|\n" + "|1|\n" * 501,
        f"Given {'<a>' * 1000}\nExamples:\n|a|\n|{'x' * 100_000}|\n",
    ],
    ids=["rows times steps", "a long value in many places"],
)
def test_a_small_feature_that_spells_out_to_a_huge_one_is_refused(outline):
    with pytest.raises(Unparsable, match="over the limit of 500,000 steps"):
        parse_feature(f"Feature: F\nScenario Outline: S\n{outline}", "a.feature")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_missing_limit_and_a_job_past_the_cap_are_found():
    with pytest.raises(Broken, match="not refused by name"):
        limits.check_limit(limits.Limit(1, lambda size: int, "limit"))
    with pytest.raises(Broken, match="refused at the limit: MemoryError"):
        limits.check_limit(limits.Limit(capped.CAP, lambda size: partial(bytes, size), "limit"))


def test_quadratic_growth_is_found(monkeypatch):
    monkeypatch.setattr(growth, "measure", lambda cost, size: capped.Measure("", "", cost(size), 0))
    growth.check_growth(1, lambda size: size)
    with pytest.raises(Broken, match="worse than linear"):
        growth.check_growth(1, lambda size: size**2)
