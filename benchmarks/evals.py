"""Trivial cases, from process start to written report: python benchmarks/evals.py [COUNT...]

Each reads a JSON file, awaits a task with 16 at a time, compares its answer and writes a report.
pinfold also writes its journal, Markdown and HTML. pydantic-evals' slow table is not printed, and
inspect-ai's display is off. inspect-ai takes minutes for 10,000 cases: `--inspect` adds it.
"""

import argparse
import json
import shutil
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
INSPECT = """
from inspect_ai import Task, eval
from inspect_ai.dataset import json_dataset
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import match
from inspect_ai.solver import solver

@solver
def parity():
    async def solve(state, generate):
        answer = "odd" if int(state.input_text) % 2 else "even"
        state.output = ModelOutput.from_content("none", answer)
        return state
    return solve

task = Task(json_dataset("cases.json"), solver=parity(), scorer=match("exact"))
[log] = eval(task, model="mockllm/model", max_samples=16, display="none", log_dir="evals")
accuracy = log.results.scores[0].metrics["accuracy"].value
print("passed", round(accuracy * log.results.completed_samples))
"""


def measure(count: int, folder: Path, with_inspect: bool) -> None:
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
    if with_inspect:
        samples = [{"id": f"c{n}", "input": str(n), "target": label} for n, label in labels]
        sides["inspect-ai"] = side("inspect-ai", INSPECT, samples)
    show(f"{count:,} cases", race(sides, rounds=1 if with_inspect else 5))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("counts", nargs="*", type=int, default=[10_000])
parser.add_argument("--inspect", action="store_true")
arguments = parser.parse_args()
for size in arguments.counts:
    with tempfile.TemporaryDirectory() as temporary:
        measure(size, Path(temporary), arguments.inspect)
