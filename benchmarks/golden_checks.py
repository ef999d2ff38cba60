"""Golden checks against syrupy's two formats: python benchmarks/golden_checks.py [CASE...]

Each figure is the median wall time of whole pytest processes, taken in turns. "No check" is the
same test with the check left out, which is what pytest and the test's data cost by themselves.
"""

import statistics
import sys
from pathlib import Path

from golden_bench import environment, pytest

ROUNDS = 5
LIMIT = 20  # seconds

HEAD = """
import os, pytest
def record(n):
    lines = [{"sku": f"sku-{n}-{k}", "quantity": k, "price": n / 4} for k in range(3)]
    return {"id": n, "name": f"order {n}", "paid": n % 2 == 0, "note": None, "lines": lines}
def large(step):
    records = [record(n) for n in range(13500)]  # 5 MB, indented
    for one in records[step // 2 :: step] if os.path.exists("changed") else ():
        one["name"] += "!"
    return records
"""
CASES = {
    "tests": "@pytest.mark.parametrize('n', range(1000))\ndef test(FIXTURE, n):\n"
    "    value = record(n); CHECK",
    "checks": "def test(FIXTURE):\n    for n in range(1000):\n        value = record(n); CHECK",
    "one-change": "def test(FIXTURE):\n    n, value = 0, large(13500); CHECK",
    "many-changes": "def test(FIXTURE):\n    n, value = 0, large(10); CHECK",
}
AS_JSON = """
from syrupy.extensions.json import JSONSnapshotExtension
@pytest.fixture
def as_json(snapshot): return snapshot.use_extension(JSONSnapshotExtension)
"""
# name: plugin, the option that writes, the fixture, the check, more source
TOOLS = {
    "pinfold": ("pinfold.plugin", "--golden-update", "golden", "golden.json(str(n), value)", ""),
    "syrupy": ("syrupy", "--snapshot-update", "snapshot", "assert value == snapshot", ""),
    "syrupy json": ("syrupy", "--snapshot-update", "as_json", "assert value == as_json", AS_JSON),
    "no check": ("no:none", "-q", "request", "pass", ""),
}


def measure(python: Path, scratch: Path, case: str) -> dict[str, float]:
    failing = "change" in case
    for name, (plugin, update, fixture, check, more) in TOOLS.items():
        folder = scratch / case / name
        folder.mkdir(parents=True)
        test = CASES[case].replace("FIXTURE", fixture).replace("CHECK", check)
        (folder / "test_it.py").write_text(HEAD + more + test)
        pytest(python, folder, "-p", plugin, update)
        (folder / "changed").touch()
    times: dict[str, list[float]] = {name: [] for name in TOOLS}
    for _ in range(ROUNDS):
        for name, (plugin, *_) in TOOLS.items():
            if sum(times[name]) < LIMIT / 2:  # a slow tool needs fewer rounds
                code = int(failing and name != "no check")
                folder = scratch / case / name
                times[name].append(pytest(python, folder, "-p", plugin, code=code, limit=LIMIT))
    return {name: statistics.median(taken) for name, taken in times.items()}


def main() -> None:
    with environment("syrupy") as (python, scratch):
        for case in sys.argv[1:] or CASES:
            times = measure(python, scratch, case)
            ours, floor = times["pinfold"], times["no check"]
            peer = min(times["syrupy"], times["syrupy json"], LIMIT)
            shown = [
                f"{n} {t:.2f} s" if t < LIMIT else f"{n} over {LIMIT} s" for n, t in times.items()
            ]
            ratios = f"{peer / ours:.1f}x whole, {(peer - floor) / (ours - floor):.1f}x added"
            print(f"{case}: {', '.join(shown)}; {ratios}", flush=True)


if __name__ == "__main__":
    main()
