"""Find the tests that plain pytest collects and no tier holds. No profile ever runs those."""

import json
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from hashlib import blake2b
from itertools import takewhile
from typing import NamedTuple

from pinfold.core import processes
from pinfold.core.errors import PinfoldError
from pinfold.core.files import write_atomically
from pinfold.core.git import Workspace, git
from pinfold.core.text import listed
from pinfold.tiers.settings import Tier, Tiers

_VERSION = 1  # of the cached answer
_PATIENCE = 120.0  # seconds
_DECIDING = (".py", ".feature", ".toml", ".ini", ".cfg")  # what pytest's collection follows from


class Untiered(NamedTuple):
    tests: list[str]
    problem: str | None = None  # why they could not be counted

    @property
    def remark(self) -> str | None:
        """None if every test is in a tier."""
        if self.problem:
            return f"Tests in no tier could not be counted: {self.problem}"
        if not self.tests:
            return None
        count = "1 test is" if len(self.tests) == 1 else f"{len(self.tests):,} tests are"
        return f"{count} in no tier, and so in no profile: {listed(self.tests, 10)}"


def find_untiered(declared: Tiers, seconds: float | None = None) -> Untiered:
    """Asks pytest, which imports only the test files that no tier holds whole."""
    import tempfile

    tiers = [
        f"--pinfold-tier={shlex.join(arguments)}"
        for tier in declared.tiers.values()
        for arguments in _pytest_calls(tier)
    ]
    with tempfile.TemporaryDirectory(prefix="pinfold-") as folder:
        answer = os.path.join(folder, "unheld.json")
        command = [sys.executable, "-P", "-m", "pytest", "-p", "pinfold.tiers.plugins.census"]
        command += ["--collect-only", "-qq", "--maxfail=0", f"--pinfold-census={answer}", *tiers]
        # The reports that `addopts` may ask for must not replace those of a real run.
        command.append(f"--junitxml={os.path.join(folder, 'junit.xml')}")
        env = os.environ | {"COVERAGE_FILE": os.path.join(folder, "coverage")}
        limit = _PATIENCE if seconds is None else min(seconds, _PATIENCE)
        done = processes.run(
            command, cwd=declared.root, env=env, timeout=limit, merge=True, grace=0
        )
        with suppress(FileNotFoundError), open(answer) as file:
            return Untiered(json.load(file))
    if done.timed_out:
        return Untiered([], "the time ran out.")
    return Untiered([], f"`pytest --collect-only` ends with exit code {done.returncode}.")


def cached_untiered(declared: Tiers, seconds: float | None) -> Untiered:
    """`find_untiered`, without a process if no source or settings file changed since last time."""
    workspace = Workspace(declared.root)
    if not workspace.git_dir:
        return find_untiered(declared, seconds)
    path = os.path.join(workspace.git_dir, "pinfold", "unheld.json")
    try:
        stamp = _stamp(declared.root)
    except PinfoldError:  # git does not work here
        return find_untiered(declared, seconds)
    with suppress(OSError, ValueError, LookupError, TypeError), open(path) as file:
        cached = json.load(file)
        if cached["version"] == _VERSION and cached["stamp"] == stamp:
            return Untiered(cached["tests"])
    untiered = find_untiered(declared, seconds)
    if not untiered.problem:
        with suppress(OSError):
            entry = {"version": _VERSION, "stamp": stamp, "tests": untiered.tests}
            write_atomically(path, json.dumps(entry))
    return untiered


def _stamp(root: str) -> str:
    stamp = blake2b(os.fsencode(root), digest_size=16)
    for name in git(root, "ls-files", "-z", "-co", "--exclude-standard").split("\0"):
        if name.endswith(_DECIDING):
            with suppress(OSError):
                status = os.stat(os.path.join(root, name))
                stamp.update(ascii((name, status.st_size, status.st_mtime_ns)).encode())
    return stamp.hexdigest()


def _pytest_calls(tier: Tier) -> Iterator[list[str]]:
    """The arguments of each pytest that the tier starts, as far as its text shows."""
    if tier.pytest is not None:
        yield list(tier.pytest)
        return
    for line in tier.command.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            words = list(lexer)
        except ValueError:  # a quote that goes on in the next line
            continue
        for position, word in enumerate(words):
            if os.path.basename(word) == "pytest" and "install" not in words[:position]:
                rest = words[position + 1 :]
                yield list(takewhile(lambda word: not word.startswith(tuple("|&;<>)")), rest))
