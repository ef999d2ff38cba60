"""Trivial cases, from process start to written report: python benchmarks/evals.py [COUNT...]

Both read a JSON file, await a task with 16 at a time, and write their report as JSON. pinfold also
writes its journal, Markdown and HTML. pydantic-evals' slow table is not printed.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from features_race import environment, race, run, show, write

OURS = """
from pinfold.evals import Outcome, evaluate, load_cases

async def task(case):
    return Outcome({"verdict": "odd" if case.input % 2 else "even"})

print("passed", evaluate(load_cases("cases.json"), task, concurrency=16).stages["verdict"].exact)
"""
THEIRS = """
from pydantic_evals import Dataset
from pydantic_evals.reporting import EvaluationReportAdapter

async def task(n):
    return "odd" if n % 2 else "even"

dataset = Dataset[int, str].from_file("cases.json")
report = dataset.evaluate_sync(task, max_concurrency=16, progress=False)
open("report.json", "wb").write(EvaluationReportAdapter.dump_json(report))
print("passed", sum(case.assertions["EqualsExpected"].value for case in report.cases))
"""


def measure(count: int, folder: Path) -> None:
    labels = list(enumerate("odd" if n % 2 else "even" for n in range(count)))
    ours = [
        {"id": f"c{n}", "category": f"k{n % 8}", "input": n, "expected": {"verdict": label}}
        for n, label in labels
    ]
    cases = [{"name": f"c{n}", "inputs": n, "expected_output": label} for n, label in labels]
    theirs = {"name": "parity", "cases": cases, "evaluators": ["EqualsExpected"]}

    def side(name: str, script: str, dataset: object) -> object:
        home = write(folder / name, {"run.py": script, "cases.json": json.dumps(dataset)})
        python = environment(name) / "python"

        def once() -> None:
            shutil.rmtree(home / "evals", ignore_errors=True)  # no earlier report to compare with
            run(home, python, "run.py", expect=f"passed {count}")

        return once

    sides = {
        "pinfold": side("pinfold", OURS, ours),
        "pydantic-evals": side("pydantic-evals", THEIRS, theirs),
    }
    show(f"{count:,} cases", race(sides))


for size in map(int, sys.argv[1:] or ["10000"]):
    with tempfile.TemporaryDirectory() as temporary:
        measure(size, Path(temporary))
