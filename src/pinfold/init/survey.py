"""Ask pytest itself what a project's tests are: no reading of sources gets markers right.

This module is also the plugin that answers from inside. PYTEST_DONT_REWRITE
"""

import os
import re
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from pinfold.core import processes
from pinfold.core.files import write_atomically

if TYPE_CHECKING:
    import pytest

_ANSWER = "PINFOLD_SURVEY"
_IMPORTS_EVALS = re.compile(
    rb"^\s*(from|import) (pinfold\.evals|pinfold import evals"
    rb"|deepeval|inspect_ai|pydantic_evals|ragas)\b",
    re.MULTILINE,
)


class Found(msgspec.Struct, frozen=True):
    """The tests of one file that carry the same markers."""

    file: str
    markers: frozenset[str] = frozenset()
    postgres: bool = False
    paid_eval: bool = False  # it uses an eval library, with no scripted model to answer for free


class Survey(msgspec.Struct):
    tests: list[Found] = []
    testpaths: list[str] = []
    expression: str = ""  # the project's own -m
    problem: str | None = None


def survey(root: str) -> Survey:
    with tempfile.TemporaryDirectory() as scratch:
        answer = os.path.join(scratch, "answer.json")
        # Looking must leave nothing behind in the project.
        env = {_ANSWER: answer, "PYTHONDONTWRITEBYTECODE": "1", "COVERAGE_FILE": f"{scratch}/c"}
        options = ["--collect-only", "-qq", "-p", __name__, "-o", f"cache_dir={scratch}/cache"]
        command = [sys.executable, "-P", "-m", "pytest", *options]
        done = processes.run(command, cwd=root, env=os.environ | env, merge=True, timeout=300)
        found = Survey()
        if os.path.exists(answer):
            with open(answer, "rb") as file:
                found = msgspec.json.decode(file.read(), type=Survey)
    if done.timed_out or done.returncode not in (0, 5):
        output = done.stdout.decode(errors="replace").strip().splitlines()
        errors = [line for line in output if line.startswith(("E  ", "ERROR"))] or output[-1:]
        found.problem = "it took over 5 minutes" if done.timed_out else " ".join(errors[:1])
    return found


@cache
def _imports_evals(path: Path) -> bool:
    return path.is_file() and bool(_IMPORTS_EVALS.search(path.read_bytes()))


def pytest_configure(config: "pytest.Config") -> None:
    config.pluginmanager.register(_Surveyor(config))


class _Surveyor:
    def __init__(self, config: "pytest.Config") -> None:
        self.root = config.invocation_params.dir
        self.rootdir = config.rootpath
        self.found = Survey(testpaths=config.getini("testpaths"), expression=config.option.markexpr)
        self.tests: dict[Found, None] = {}

    def pytest_itemcollected(self, item: "pytest.Item") -> None:
        used = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
        postgres = any(
            name.endswith("postgres") and definitions[-1].func.__module__.startswith("pinfold.")
            for name, definitions in used.items()
        )
        markers = frozenset(marker.name for marker in item.iter_markers())
        scripted = any("scripted_model" in name for name in used)
        paid_eval = _imports_evals(item.path) and not scripted
        file = os.path.relpath(item.path, self.root)
        self.tests[Found(file, markers, postgres, paid_eval)] = None

    def pytest_collectreport(self, report: "pytest.CollectReport") -> None:
        if report.failed:  # it still shows that its folder holds tests
            path = self.rootdir / report.fspath
            file = os.path.relpath(path, self.root)
            self.tests[Found(file, paid_eval=_imports_evals(path))] = None

    def pytest_collection_finish(self) -> None:
        self.found.tests = list(self.tests)
        write_atomically(os.environ[_ANSWER], msgspec.json.encode(self.found))
