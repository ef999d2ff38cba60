"""Scenarios of five steps, whole `pytest -q` commands: python benchmarks/features.py [COUNT...]"""

import sys
import tempfile
from pathlib import Path

from features_race import environment, race, run, show, write

SCENARIO = """
  Scenario: transfer {n}
    Given an account with {n} euros
    And a fee of 2 euros
    When I deposit {m} euros
    And I pay the fee
    Then the balance is {total} euros
"""
STEPS = """
import pytest
{imports}

@pytest.fixture
def account(): return {{}}

@given({0})
def _(n, account): account["balance"] = n

@given({1})
def _(n, account): account["fee"] = n

@when({2})
def _(n, account): account["balance"] += n

@when("I pay the fee")
def _(account): account["balance"] -= account["fee"]

@then({3})
def _(n, account): assert account["balance"] == n
"""
TEXTS = [
    "an account with % euros",
    "a fee of % euros",
    "I deposit % euros",
    "the balance is % euros",
]
PLAIN = """
import pytest

@pytest.fixture
def account(): return {{}}

@pytest.mark.parametrize("n", range({count}))
def test_floor(n, account): pass
"""


def measure(count: int, folder: Path) -> None:
    features: dict[str, str] = {}
    for n in range(count):
        name = f"features/bank{n // 50}.feature"
        scenario = SCENARIO.format(n=n, m=n % 97, total=n + n % 97 - 2)
        features[name] = features.get(name, f"Feature: Bank {n // 50}\n") + scenario
    ours = STEPS.format(
        *(repr(text.replace("%", "{int}")) for text in TEXTS),
        imports="from pinfold.features import given, then, when",
    )
    theirs = STEPS.format(
        *(f"parsers.parse({text.replace('%', '{n:d}')!r})" for text in TEXTS),
        imports="from pytest_bdd import given, parsers, scenarios, then, when",
    )
    projects = {
        "pinfold": features | {"pyproject.toml": "[tool.pinfold.features]", "features/s.py": ours},
        "pytest-bdd": features | {"test_all.py": f"{theirs}\nscenarios('features')"},
        "pytest": {"test_floor.py": PLAIN.format(count=count)},  # as many empty tests
    }

    def side(name: str) -> object:
        home, pytest = write(folder / name, projects[name]), environment(name) / "pytest"
        return lambda: run(home, pytest, "-q", expect=f"{count} passed")

    show(f"{count:,} scenarios", race({name: side(name) for name in projects}))


for size in map(int, sys.argv[1:] or ["1000"]):
    with tempfile.TemporaryDirectory() as temporary:
        measure(size, Path(temporary))
