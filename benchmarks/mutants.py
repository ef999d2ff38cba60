"""`pinfold mutants --changed` beside `mutmut run`: python benchmarks/mutants.py [MODULES...]

Both mutate the same functions, each with its own operators, from a cold start and with one job. The
figure is the whole command's time over its number of mutants. Each module has four functions.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from features_race import environment, race, run, write

SOURCE = """
def shipping(weight, express):
    if weight <= 0:
        raise ValueError(weight)
    price = 5 if weight < 2 else 5 + (weight - 2) * 3
    return price * 2 if express else price


def initials(name):
    words = [word for word in name.split(" ") if word and word not in ("van", "de")]
    return ".".join(word[0].upper() for word in words)


def longest_run(values):
    best = current = 0
    for value in values:
        current = current + 1 if value else 0
        best = max(best, current)
    return best


def may_edit(user, page):
    if page["locked"] and not user["admin"]:
        return False
    return user["admin"] or user["id"] == page["owner"]
"""
TESTS = """
import pytest
from shop.{name} import initials, longest_run, may_edit, shipping

@pytest.mark.parametrize("weight, express, price", [(1, False, 5), (4, False, 11), (1, True, 10)])
def test_shipping(weight, express, price):
    assert shipping(weight, express) == price

def test_no_weight():
    with pytest.raises(ValueError):
        shipping(0, False)

def test_initials():
    assert initials("ada van  berg") == "A.B"

@pytest.mark.parametrize("values, length", [([], 0), ([1, 1, 0, 1], 2)])
def test_longest_run(values, length):
    assert longest_run(values) == length

@pytest.mark.parametrize("admin, locked, allowed", [(0, 0, True), (0, 1, False), (1, 1, True)])
def test_may_edit(admin, locked, allowed):
    assert bool(may_edit(dict(admin=admin, id=1), dict(locked=locked, owner=1))) == allowed
"""
SETTINGS = """
[tool.pytest.ini_options]
pythonpath = ["src"]
testpaths = ["tests"]

[tool.mutmut]
source_paths = ["src"]
"""


def measure(modules: int, folder: Path) -> None:
    files = {"pyproject.toml": SETTINGS, "src/shop/__init__.py": ""}
    for name in (f"m{n}" for n in range(modules)):
        files |= {f"src/shop/{name}.py": SOURCE, f"tests/test_{name}.py": TESTS.format(name=name)}
    ours, theirs = write(folder / "pinfold", files), write(folder / "mutmut", files)
    run(ours, "git", "init", "-q")  # with no commit, every line has changed
    pinfold, mutmut = environment("pinfold") / "pinfold", environment("mutmut") / "mutmut"
    counts: dict[str, tuple[int, int]] = {}

    def with_pinfold() -> None:
        said = run(ours, pinfold, "mutants", "--changed", "--jobs=1", "--json", expect="counts")
        found = json.loads(said)["data"]["counts"]
        counts["pinfold"] = sum(found.values()), found["killed"]

    def with_mutmut() -> None:
        shutil.rmtree(theirs / "mutants", ignore_errors=True)
        run(theirs, mutmut, "run", "--max-children=1", expect="mutations/second")
        results = [json.loads(file.read_text()) for file in theirs.rglob("*.py.meta")]
        codes = [code for one in results for code in one["exit_code_by_key"].values()]
        counts["mutmut"] = len(codes), codes.count(1)

    seconds = race({"pinfold": with_pinfold, "mutmut": with_mutmut}, rounds=2)
    each = {name: seconds[name] / counts[name][0] for name in seconds}
    for name, (total, killed) in counts.items():
        print(
            f"{modules * 4} functions, {name}: {total} mutants ({killed} killed) in "
            f"{seconds[name]:.1f} s, {each[name] * 1000:.0f} ms each "
            f"({each[name] / each['pinfold']:.1f}x)",
            flush=True,
        )


for size in map(int, sys.argv[1:] or ["5"]):
    with tempfile.TemporaryDirectory() as temporary:
        measure(size, Path(temporary))
