"""Measure how the gate grows, on generated projects of 5,000 and 50,000 tests. Needs uv and git.

    python benchmarks/gate_scale.py --work /tmp/pinfold-bench

Each has ten tests to a file, and a module for every two test files; modules import one another as
a tree. Selection is `--dry-run` after a change to one function, and then to one constant that a
tenth of the modules import. Memory is the command's peak resident size.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gate_projects import Checkout, Project, python_version
from gate_table import table

from pinfold.gate.audit import applied

PYPROJECT = """\
[project]
name = "generated"
version = "1"

[tool.pytest.ini_options]
testpaths = ["tests"]
pythonpath = ["."]
"""


def module_path(number: int) -> str:
    return f"app/part{number // 50}/module{number}.py"


def module_name(number: int) -> str:
    return module_path(number)[:-3].replace("/", ".")


def generate(tree: Path, tests: int) -> None:
    files = {"pyproject.toml": PYPROJECT, "app/__init__.py": "", "app/shared.py": "STEP = 1\n"}
    files["tests/conftest.py"] = "import pytest\n\n@pytest.fixture\ndef start():\n    return 1\n"
    for number in range(tests // 20):
        lines = ["STEP = 1" if number % 10 else "from app.shared import STEP"]
        lines += [f"import {module_name((number - 1) // 4)} as parent"] if number else []
        lines += [f"def own(x):\n    return x * STEP + {number} - {number}"]
        for n in range(10):
            inherited = "parent.own(x)" if number else "x"
            lines += [f"def add{n}(x):\n    return own({inherited}) + {n}"]
        files[module_path(number)] = "\n\n".join(lines) + "\n"
        files[f"app/part{number // 50}/__init__.py"] = ""
        for half in range(2):
            lines = [f"import {module_name(number)} as module"]
            for n in range(10):
                check = f"assert module.add{n}(start + {half}) == {1 + half + n}"
                lines += [f"def test_add{n}(start):\n    {check}"]
            files[f"tests/part{number // 50}/test_{number}_{half}.py"] = "\n\n".join(lines) + "\n"
    for name, text in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)


def timed(checkout: Checkout, command: str, repeats: int = 1) -> tuple[float, float]:
    """The best seconds, and megabytes."""
    results = []
    for _ in range(repeats):
        with tempfile.TemporaryFile() as output:
            began = time.perf_counter()
            child = subprocess.Popen(
                command.split(), cwd=checkout.tree, env=checkout.env, stdout=output, stderr=output
            )
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - began
            child.returncode = os.waitstatus_to_exitcode(status)
            if child.returncode:
                output.seek(0)
                sys.exit(f"{output.read()[-3000:].decode()}\n`{command}` failed.")
        results.append((seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)))
    return min(results)


def measure(tests: int, home: Path, options: argparse.Namespace) -> dict[str, float]:
    checkout = Checkout(Project("generated", "1", "app", ""), home)
    if not (checkout.tree / ".git").exists():
        generate(checkout.tree, tests)
        checkout.install(options.python, [])
        checkout.start_repository()
    checkout.add_pinfold(options.source)
    checkout.clean()
    store = home / "store"
    checkout.env["PINFOLD_STORE"] = str(store)
    figures = {}
    if not (options.keep_record and store.exists()):
        shutil.rmtree(store, ignore_errors=True)
        timed(checkout, "pytest -q --collect-only")  # writes the bytecode
        figures["plain pytest, s"], figures["plain pytest, MB"] = timed(checkout, "pytest -q")
        figures["recording, s"], figures["recording, MB"] = timed(checkout, "pinfold gate --all -q")
    figures["store, MB"] = sum(path.stat().st_size for path in store.rglob("*")) / 2**20
    bare = timed(checkout, "python -c pass", 20)[0]
    idle, memory = timed(checkout, "pinfold gate -q", 5)
    figures |= {"nothing to run, s": idle, "nothing to run, MB": memory}
    figures["nothing to run, bare interpreter starts"] = idle / bare
    for label, path, old, new in (
        ("a function", module_path(7), b"+ 3\n", b"+ 2 + 1\n"),
        ("a constant", "app/shared.py", b"1", b"2 - 1"),
    ):
        content = (checkout.tree / path).read_bytes().replace(old, new)
        with applied(checkout.tree, {path: content}):
            seconds, memory = timed(checkout, "pinfold gate --dry-run -q", 3)
        figures |= {f"selecting for {label}, s": seconds, f"selecting for {label}, MB": memory}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--tests", nargs="+", type=int, default=[5_000, 50_000])
    add("--keep-record", action="store_true", help="skip the full runs if a record is there")
    add("--python", default=sys.executable, help="a version or an interpreter")
    add("--work", type=Path, default=Path(tempfile.gettempdir(), "pinfold-bench"))
    add("--source", type=Path, default=Path(__file__).parents[1], help="pinfold's checkout")
    options = parser.parse_args()
    home = options.work.resolve() / python_version(options.python)
    sizes = [measure(tests, home / f"generated-{tests}", options) for tests in options.tests]
    rows = [
        [name, *(f"{size[name]:.2f}" for size in sizes), f"{sizes[-1][name] / sizes[0][name]:.1f}x"]
        for name in sizes[0]
        if all(name in size for size in sizes)
    ]
    print(table(["Measure", *(f"{tests:,} tests" for tests in options.tests), "Growth"], rows))


if __name__ == "__main__":
    main()
