"""Meet a project's real commits with the gate. Run it in a scratch clone, in its environment.

    python real_commits.py --source 'app/*.py' --commits 30 -- --timeout=300

It records once, then undoes each recent commit alone and starts the gate from that record.
With `--keep tests` the tests stay as they are, so each bug that a commit fixed comes back.
With `--tool testmon`, in an environment that has it, pytest-testmon meets the same commits.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from statistics import mean, median
from xml.etree import ElementTree

TOOLS = {
    "pinfold": ["pinfold", "gate"],
    "testmon": ["pytest", "--testmon", "--testmon-forceselect", "--continue-on-collection-errors"],
}


@dataclass
class Run:
    seconds: float
    tests: int
    failed: list[str]
    selected: list[str]  # by a dry run


def git(*words: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["git", *words], capture_output=True, text=True, check=check)


def timed(command: list[str], store: Path) -> tuple[float, str]:
    env = os.environ | {"PINFOLD_STORE": str(store)}
    if "--testmon" in command:
        env["TESTMON_DATAFILE"] = str(store / "testmon")
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    began = time.perf_counter()
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    return time.perf_counter() - began, done.stdout


def run(command: list[str], store: Path) -> Run:
    report = store.with_name("junit.xml")
    report.unlink(missing_ok=True)
    seconds, _ = timed([*command, "-q", f"--junitxml={report}"], store)
    cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
    red = (case for case in cases if any(part.tag in ("failure", "error") for part in case))
    failed = [f"{case.get('classname')}::{case.get('name')}" for case in red]
    return Run(seconds, len(cases), failed, [])


def plan(command: list[str], store: Path) -> Run:
    seconds, output = timed([*command, "--dry-run", "--json"], store)
    selected = json.loads(output.splitlines()[-1])["data"]["selected"]
    return Run(seconds, len(selected), [], selected)


def undone(source: str, keep: list[str], start: str) -> Iterator[str]:
    """Newest first. A commit that cannot be undone cleanly is passed over."""
    for commit in git("log", "--no-merges", "--format=%h", start, "--", source).stdout.split():
        git("reset", "--hard")
        has_conflict = git("revert", "--no-commit", commit, check=False).returncode != 0
        git("revert", "--quit")
        if has_conflict:
            continue
        if keep:
            git("restore", "--source=HEAD", "--staged", "--worktree", "--", *keep)
        if git("diff", "--cached", "--name-only").stdout:
            yield commit


def copy(source: Path, target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(source, target)


def replay(options: argparse.Namespace, scratch: Path) -> list[Run]:
    tool = [*TOOLS[options.tool], *options.pytest]
    pytest = ["pytest", "--continue-on-collection-errors", *options.pytest]
    record, store = options.record or scratch / "record", scratch / "store"
    if not record.exists():
        if options.plain:
            print(f"plain pytest: {run(pytest, store).seconds:.0f} s", flush=True)
        record.mkdir()
        recording = run(tool, record)
        print(f"recording {recording.tests} tests: {recording.seconds:.0f} s", flush=True)
        if options.state:
            copy(options.state, record / "state")
    runs = []
    for commit in islice(undone(options.source, options.keep, options.start), options.commits):
        copy(record, store)
        if options.state:
            copy(record / "state", options.state)
        runs.append(result := plan(tool, store) if options.dry_run else run(tool, store))
        row = {"commit": commit, **asdict(result)}
        if options.check:
            row["missed"] = sorted(set(run(pytest, store).failed) - set(result.failed))
        print(json.dumps(row), flush=True)
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", required=True, help="the paths that a commit must touch")
    parser.add_argument("--commits", type=int, default=30)
    parser.add_argument("--tool", choices=TOOLS, default="pinfold")
    parser.add_argument("--start", default="HEAD", help="the newest commit to undo")
    parser.add_argument("--plain", action="store_true", help="time plain pytest too")
    parser.add_argument("--state", type=Path, help="an ignored folder that the tests write to")
    parser.add_argument("--keep", nargs="*", default=[], help="folders to leave as they are")
    parser.add_argument("--record", type=Path, help="a folder to keep the record in, or reuse")
    parser.add_argument("--check", action="store_true", help="run the full suite too, for misses")
    parser.add_argument("--dry-run", action="store_true", help="only count the first wave")
    parser.add_argument("pytest", nargs="*", help="after --, arguments for pytest")
    options = parser.parse_args()
    if git("status", "--porcelain", "--untracked-files=no").stdout:
        sys.exit("This resets the work tree, which has changes. Use a scratch clone.")
    try:
        with tempfile.TemporaryDirectory() as scratch:
            runs = replay(options, Path(scratch))
    finally:
        git("reset", "--hard")
    tests, seconds = [one.tests for one in runs], [one.seconds for one in runs]
    print(f"tests: mean {mean(tests):.0f}, median {median(tests):.0f}, most {max(tests)}")
    print(f"seconds: mean {mean(seconds):.1f}, median {median(seconds):.1f}")


if __name__ == "__main__":
    main()
