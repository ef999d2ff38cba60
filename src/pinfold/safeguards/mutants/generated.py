"""Mutants of the lines that changed since a base commit."""

import re
from collections.abc import Iterator
from pathlib import Path

from pinfold.core.git import Workspace, git
from pinfold.core.settings import find_settings
from pinfold.gate import SuiteLayout, mutations, select_by_imports
from pinfold.safeguards.mutants.verdicts import Mutant
from pinfold.tiers import Tier

_HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_DIFF = ("--literal-pathspecs", "diff", "-U0", "--inter-hunk-context=0", "--no-color")
_NOT_SOURCE = {"test", "tests", "conftest.py", "setup.py", "noxfile.py"}


def changed_mutants(
    workspace: Workspace, home: Path, base: str | None, tiers: tuple[Tier, ...]
) -> tuple[list[Mutant], str]:
    """The mutants, and the base in words. Uncommitted and untracked changes count."""
    top = Path(workspace.root)
    layout = SuiteLayout.configured(workspace, str(home))
    found = select_by_imports(workspace, base, layout=layout)
    tests = layout.named_as_tests(found.changed)
    steps = [home / folder for folder in _step_folders(home) if (home / folder).resolve() != home]
    mutants = [
        Mutant(str(edit), tiers, edit.files, edit.diff, declared=False, function=edit.function)
        for name in found.changed
        if (path := top / name).suffix == ".py" and path.is_file() and not path.is_symlink()
        if path.is_relative_to(home) and not any(map(path.is_relative_to, steps))
        if name not in tests and _NOT_SOURCE.isdisjoint(path.relative_to(home).parts)
        for edit in mutations(name, path.read_bytes(), _lines(top, found.base, name))
    ]
    return mutants, found.base_name


def _step_folders(home: Path) -> Iterator[str]:
    if isinstance(features := find_settings(home)[1].get("features"), dict):
        yield from features.get("steps") or features.get("paths", ["features"])


def _lines(top: Path, base: str | None, name: str) -> set[int] | None:
    """None stands for all the lines, of a file that git does not know."""
    if not base or not (patch := git(top, *_DIFF, "--no-ext-diff", "--text", base, "--", name)):
        return None
    return {
        line
        for start, count in _HUNK.findall(patch)
        for line in range(int(start), int(start) + int(count or 1))
    }
