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
    mutants = []
    for name in found.changed:
        path = top / name
        if name in tests or not _is_application_code(path, home, steps):
            continue
        for edit in mutations(name, path.read_bytes(), _lines(top, found.base, name)):
            mutants.append(
                Mutant(
                    str(edit), tiers, edit.files, edit.diff, declared=False, function=edit.function
                )
            )
    return mutants, found.base_name


def _is_application_code(path: Path, home: Path, step_folders: list[Path]) -> bool:
    if path.suffix != ".py" or not path.is_file() or path.is_symlink():
        return False
    if not path.is_relative_to(home) or any(map(path.is_relative_to, step_folders)):
        return False
    return _NOT_SOURCE.isdisjoint(path.relative_to(home).parts)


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
