"""What `pinfold run` adds to bare pytest: `python benchmarks/tiers.py [ROUNDS]`.

Whole commands, interleaved, with warm bytecode and pinfold as the only plugin (xdist too where a
tier needs it). The figure is the median of the differences between neighbouring runs.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SETTINGS = """
[tool.pytest.ini_options]
[tool.pinfold.tiers]
plain = { pytest = "small" }
heavy = { pytest = "small", heavy = true, needs = ["git"], timeout = "5m" }
auto = { pytest = "small -p xdist", workers = "auto" }
large = { pytest = "large" }
"""
# What is measured, its tier, and the same tests under bare pytest.
CASES = [
    ("10 tests", "plain", "small"),
    ("10 tests, heavy, with a need and a timeout", "heavy", "small"),
    ('10 tests, `workers = "auto"`', "auto", "small -p xdist"),
    ("1,000 tests", "large", "large"),
    ("1,000 tests, pytest writing JUnit XML too", "large", "large --junitxml=bare.xml"),
]


def main(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "pyproject.toml").write_text(SETTINGS)
        tests = "".join(f"def test_{number}(): pass\n" for number in range(10))
        for name, files in (("small", 1), ("large", 100)):
            (root / name).mkdir()
            for number in range(files):
                (root / name / f"test_{name}_{number}.py").write_text(tests)
        env = os.environ | {
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_PLUGINS": "pinfold.plugin",
            "PINFOLD_MACHINE_DIR": str(root / "machine"),
        }
        env.pop("PYTHONDONTWRITEBYTECODE", None)

        def milliseconds(command: str) -> float:
            program, *arguments = command.split()
            began = time.perf_counter()
            words = [Path(sys.executable).with_name(program), *arguments]
            subprocess.run(words, cwd=root, env=env, stdout=subprocess.DEVNULL, check=True)
            return (time.perf_counter() - began) * 1000

        print("| Tier | pytest | `pinfold run` | Added |\n| --- | --- | --- | --- |")
        for title, tier, arguments in CASES:
            commands = f"pytest {arguments}", f"pinfold run {tier}"
            pairs = [[milliseconds(one) for one in commands] for _ in range(rounds + 1)][1:]
            bare, ours = map(statistics.median, zip(*pairs, strict=True))
            added = statistics.median(second - first for first, second in pairs)
            print(f"| {title} | {bare:.0f} ms | {ours:.0f} ms | {added:.0f} ms |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 15)
