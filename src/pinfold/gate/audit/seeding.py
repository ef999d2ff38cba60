"""Draw changes at random. Change N depends only on the tree, the seed, the mix and N."""

import random
import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from pinfold.core.errors import BadInput, suggest
from pinfold.core.git import Workspace
from pinfold.gate.audit.change import Change, file_diff
from pinfold.gate.audit.kinds import KINDS
from pinfold.gate.audit.source import Source
from pinfold.gate.imports import ImportIndex, SuiteLayout
from pinfold.gate.imports.escalation import TEST_FOLDER
from pinfold.gate.imports.tree import folder_of, folders_above, list_files, within

# The weight of each kind. A run of as many changes as the weights' sum has exactly these shares.
LADDER = dict.fromkeys(KINDS, 1) | {"function": 4, "constant": 2, "data": 2, "template": 1}
BENCHMARK = {"function": 28, "constant": 3, "unused-function": 3, "comment": 3, "test": 3}

_LARGEST = 2**20  # bytes; a larger file is generated or binary


class Seeder:
    """Changes for the tree of `workspace`, which must not change in the meantime.

    `paths` confines them to those files and folders. `tests` names the test files that run, where
    that is not all of them.
    """

    def __init__(
        self,
        workspace: Workspace,
        *,
        seed: int = 0,
        mix: Mapping[str, int] = LADDER,
        paths: Sequence[str] = (),
        tests: Collection[str] | None = None,
        layout: SuiteLayout | None = None,
    ) -> None:
        for kind in mix.keys() - LADDER.keys():
            raise BadInput(f"Unknown kind of change `{kind}`. {suggest(kind, LADDER)}")
        self._root, self._seed = Path(workspace.root), seed
        self._source = lru_cache(64)(self._parse)
        layout = layout or SuiteLayout.configured(workspace, workspace.root)
        self._weights = {
            role: {
                name: weight
                for name in sorted(names)
                if any(within(name, one) for one in paths or [""])
                and (weight := self._weight(name))
            }
            for role, names in _roles(workspace, layout, tests).items()
        }
        self.absent = [kind for kind in mix if not self._draw(kind, random.Random(0))]
        self._shares = {kind: weight for kind, weight in mix.items() if kind not in self.absent}
        if not self._shares:
            where = ", ".join(paths) or "the code that the tests import"
            raise BadInput(f"Found nothing to change in {where}.", code="nothing_to_change")

    def change(self, number: int) -> Change:
        """Numbers start at 1."""
        # Each kind's turns are spread evenly over a round, so a short run has the mix too.
        shuffle = random.Random(self._seed).random
        turns = sorted(
            ((turn + shuffle()) / weight, kind)
            for kind, weight in self._shares.items()
            for turn in range(weight)
        )
        kind = turns[(number - 1) % len(turns)][1]
        change = self._draw(kind, random.Random(f"{self._seed}:{number}"))
        assert change, "a kind with no site is in `absent`"
        return change

    def _draw(self, kind: str, chance: random.Random) -> Change | None:
        weights = self._weights[KINDS[kind].role if kind in KINDS else kind]
        # A weighted shuffle: the first file that offers the kind is taken.
        for name in sorted(weights, key=lambda name: chance.expovariate(weights[name])):
            if kind not in KINDS:
                return _data_change(kind, name, (self._root / name).read_bytes(), chance)
            if source := self._source(name):
                sites = [site for site in KINDS[kind].sites(source) if site]
                for site in chance.sample(sites, len(sites)):
                    for edit in chance.sample(site, len(site)):
                        if change := source.change(kind, edit):
                            return change
        return None

    def _weight(self, name: str) -> float:
        """A Python file counts by its functions, so that each function is equally likely."""
        path = self._root / name
        if path.is_symlink() or not path.is_file() or path.stat().st_size > _LARGEST:
            return 0
        return path.read_bytes().count(b"def ") or 0.5 if name.endswith(".py") else 1

    def _parse(self, name: str) -> Source | None:
        try:
            return Source(name, (self._root / name).read_bytes())
        except (SyntaxError, ValueError):
            return None


def _roles(
    workspace: Workspace, layout: SuiteLayout, running: Collection[str] | None
) -> dict[str, set[str]]:
    files = list_files(workspace)
    index = ImportIndex(workspace, files)
    named = layout.named_as_tests(files)
    tests = layout.collected(named) if running is None else named.intersection(running)
    homes = {folder for test in tests for folder in folders_above(test)}
    conftests = {f"{home}/conftest.py".lstrip("/") for home in homes} & files.keys()

    def in_test_folder(name: str) -> bool:
        folders = homes.intersection(folders_above(name))
        return any(TEST_FOLDER.fullmatch(one.rpartition("/")[2]) for one in folders)

    def top(name: str) -> str:
        return index.module_name(name).partition(".")[0]

    reached = tests | conftests
    for name in (pending := sorted(reached)):
        targets = {one.target for one in index.imports(name, ("import", "string")) if one.target}
        pending += targets - reached
        reached |= targets
    support = {name for name in reached - named if in_test_folder(name)} | conftests
    # Whole packages count, since tests also reach modules in ways that no import shows.
    tops = {top(name) for name in reached - named - support} or set(map(top, index.files))
    source = {
        name
        for name in set(index.files) - named - support
        if top(name) in tops
        and not name.endswith("conftest.py")
        and not any(part in ("test", "tests") for part in name.split("/"))
    }
    code = {folder_of(name) for name in source} - {""}
    data = {
        name
        for name in files
        if not name.endswith((".py", ".pyi", "py.typed"))
        and (in_test_folder(name) or not code.isdisjoint(folders_above(name)))
    }
    return {
        "source": source,
        # A framework imports these by name, so no test need lead to them.
        "settings": {name for name in set(index.files) - named if "settings" in name},
        "test": tests,
        "support": support,
        "conftest": conftests,
        "data": data,
        "template": {name for name in files if "/templates/" in f"/{name}"},
    }


def _data_change(kind: str, name: str, content: bytes, chance: random.Random) -> Change:
    words = [] if b"\0" in content else list(re.finditer(rb"[A-Za-z]+|\d+", content))
    if not words or chance.random() < 0.2:
        return Change(kind, "delete the file", {name: None}, f"deleted {name}", name)
    word = chance.choice(words)
    other = word[0] + (b"1" if word[0].isdigit() else b"x")
    changed = content[: word.start()] + other + content[word.end() :]
    summary = f"`{word[0].decode()}` → `{other.decode()}`"
    line = content.count(b"\n", 0, word.start()) + 1
    return Change(kind, summary, {name: changed}, file_diff(name, content, changed), name, line)
