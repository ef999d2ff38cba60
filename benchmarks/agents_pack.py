"""Time the whole scenario pack, tool loop and metering, as pytest tests, for each framework.

    python benchmarks/agents_pack.py

Each run is a new process, timed from the first test's set-up to the last one's teardown.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

RUNS = 5
FRAMEWORKS = {
    "openai-agents": "openai_agents import OpenAIAgentsAdapter",
    "pydantic-ai-slim": "pydantic_ai import PydanticAIAdapter",
    "langchain": "langchain import LangChainAdapter",
}
SUITE = """
from pinfold.agents import Rows, loop_scenarios, metering_scenarios
from pinfold.agents.adapters.{adapter} as Framework

@loop_scenarios()
def test_loop(scenario, scripted_model, golden):
    scenario.observe(Framework(), scripted_model).pin(golden)

@metering_scenarios()
def test_metering(scenario, scripted_model, golden):
    adapter = Framework()
    scenario.observe(adapter, scripted_model, [Rows("usage", lambda: adapter.usage)]).pin(golden)
"""
STOPWATCH = """
import time, pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtestloop():
    start = time.perf_counter()
    result = yield
    print(f" pack: {time.perf_counter() - start}")
    return result
"""


def run(folder, *arguments):
    lean = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "pinfold.plugin"}
    env = {k: v for k, v in os.environ.items() if k not in ("CI", "PYTHONDONTWRITEBYTECODE")}
    command = [sys.executable, "-m", "pytest", "-q", *arguments]
    done = subprocess.run(command, cwd=folder, env=env | lean, capture_output=True, text=True)
    if done.returncode or "skipped" in done.stdout:
        sys.exit(done.stdout + done.stderr)
    tests = re.search(r"(\d+) passed", done.stdout)[1]
    return float(re.search(r"pack: (\S+)", done.stdout)[1]), tests


if __name__ == "__main__":
    print("| Framework | Tests | Median | Slowest |\n| --- | --- | --- | --- |")
    for package, adapter in FRAMEWORKS.items():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "test_pack.py").write_text(SUITE.format(adapter=adapter))
            Path(folder, "conftest.py").write_text(STOPWATCH)
            _, tests = run(folder, "--golden-update")
            times = [run(folder)[0] for _ in range(RUNS)]
        median, slowest = statistics.median(times), max(times)
        print(f"| {package} {version(package)} | {tests} | {median:.2f} s | {slowest:.2f} s |")
