"""Collection under the gate: skip what is known to be fine, and pick the tests that are due."""

import heapq
import os
from collections.abc import Generator, Iterator
from functools import cached_property, partial
from glob import glob
from pathlib import Path
from typing import Any

import pytest

from pinfold.gate import model
from pinfold.gate.imports.tree import folder_of, folders_above, within
from pinfold.gate.model import Cell, Kind
from pinfold.gate.run import messages
from pinfold.gate.run.messages import Answer, Collected, Collection, Item, names_match
from pinfold.gate.run.session.items import Describing
from pinfold.gate.run.session.leaving import Leaving
from pinfold.gate.run.session.link import Link
from pinfold.gate.run.session.plugins import Hook, project_hooks, project_plugins

ADDRESS = pytest.StashKey[tuple[str, str]]()  # an item's file and its name there
ALWAYS = pytest.StashKey[str]()
HOLDS = pytest.StashKey[frozenset[Cell]]()  # what its function, marks and parameters lead to
# Tests with these marks are skipped, or fail, unless the others of their file run too.
_CHAINED = frozenset(("dependency", "depends", "incremental", "order", "run"))


class Picking:
    def __init__(self, config: pytest.Config, link: Link, leaving: Leaving) -> None:
        self.config, self.link, self.tracer = config, link, link.tracer
        self.files: dict[str, Collected] = {}
        self.folders: dict[str, set[str]] = {}
        self.passed_over: list[str] = []
        self.items: list[pytest.Item] = []
        self.narrowed = False  # pytest itself drops tests before we see them
        self._leaving = leaving
        self._order: dict[Path, int] = {}  # in which pytest came to the files
        self._deferred: list[pytest.Collector] = []  # imported, but not collected
        self._is_shuffled = False

    @property
    def inifile(self) -> str:
        return self.link.name(self.config.inipath) if self.config.inipath else ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        config, orders = self.config, self.link.orders
        by_cache = any(config.getoption(name, False) for name in ("lf", "stepwise"))
        self.narrowed = by_cache or any("::" in one for one in config.args)
        if self.narrowed or orders.inifile != self.inifile:
            orders.skip_files, orders.skip_folders, orders.known_folders = set(), set(), set()

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        name, orders = self.link.name(collection_path), self.link.orders
        if name in orders.skip_folders or (name in orders.skip_files and not orders.imports_all):
            self.passed_over.append(name)
            return True
        if folder_of(name) in orders.known_folders and name not in orders.visit:
            return True  # pytest takes longer to find that out than to run a small test
        if orders.only is not None and not any(within(one, name) for one in orders.only):
            return not any(within(name, one) for one in orders.only) or None
        return None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        if isinstance(collector, pytest.Session):
            return (yield)
        name, orders = self.link.name(collector.path), self.link.orders
        is_file = isinstance(collector, pytest.File)
        if is_file:
            self._order.setdefault(collector.path, len(self._order))
        defers = is_file and name in orders.skip_files and name not in orders.collect_at_once
        if defers:
            imports = orders.imports_all and isinstance(collector, pytest.Module)
            vars(collector)["collect"] = partial(_only_import, collector) if imports else list
        scope = self.tracer.enter()
        try:
            if isinstance(collector, pytest.Directory):
                self.tracer.sight(Kind.LISTED, name)
            report = yield
            self.link.recorder.watchers.children.collect()
        finally:
            found = self.tracer.leave(scope)
        # pytest looks at every function's signature, which its items' own digests cover.
        found = {cell for cell in found if not cell.startswith(Kind.NAME)}
        if defers and report.passed:
            del vars(collector)["collect"]
            self._deferred.append(collector)
            return report
        if isinstance(collector, pytest.Directory) and report.passed:
            self.folders.setdefault(name, set()).update(found)
            return report
        file = self._file(name)
        file.cells |= found | set(self._providers(collector, name, report.passed))
        if not report.passed and file.outcome != "failed":
            file.outcome = report.outcome
        return report

    def _file(self, name: str) -> Collected:
        return self.files.setdefault(name, Collected(name, set(), [], "passed", not self.narrowed))

    def _providers(self, collector: pytest.Collector, name: str, passed: bool) -> Iterator[str]:
        """The modules whose top level decides which tests, marks and fixtures this one has."""
        if isinstance(collector, pytest.Module) and name.endswith(".py") and name[0] != "/":
            yield from (Kind.MODULE.of(name), Kind.COLLECTED.of(name))
            if type(collector).__name__ == "DoctestModule":
                yield Kind.ALL_OF.of(name)
        elif isinstance(collector, pytest.File):
            yield Kind.READ.of(name)
        elif isinstance(collector, pytest.Class) and passed:
            for base in collector.obj.__mro__:
                for cell in self.link.recorder.watchers.loading.cells_for(base.__module__):
                    yield Kind.COLLECTED.of(model.subject(cell))

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.items.append(item)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None]:
        self._compare(session, items)
        yield
        orders, wanted = self.link.orders, set(items)
        known = set(self.items)
        every = [*self.items, *(item for item in items if item not in known)]
        with self._leaving.walker.walking():
            describing = Describing(self._leaving.walker, self.inifile, self._hooks)
            entries = self._register(every, describing)
            self._decide(entries, items, wanted)
            for item, entry in entries.items():
                if entry.fate == messages.RUN and not entry.values:
                    entry.values, item.stash[HOLDS] = describing.values(
                        item, list(item.iter_markers())
                    )
        self._is_shuffled = _is_shuffled(items, self.items)
        running = {item for item in items if entries[item].fate == messages.RUN}
        running = set() if orders.dry_run else running
        self.config.hook.pytest_deselected(items=[item for item in items if item not in running])
        items[:] = [item for item in items if item in running]
        if ranks := {path: rank for rank, path in enumerate(orders.first)}:
            items.sort(key=lambda item: ranks.get(item.stash[ADDRESS][0], len(ranks)))
        self._report()

    def _compare(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """Everything is imported. Learn what differs, and collect the files that this concerns."""
        link, orders = self.link, self.link.orders
        deferred = {link.name(collector.path) for collector in self._deferred}
        present = deferred | self.files.keys()
        is_needed = orders.compares or not present <= orders.based
        self._leaving.imports_ended(takes_snapshot=orders.imports_all and is_needed)
        link.batch.present = list(present)
        if orders.compares:
            answer = link.ask() if link.batch.snapshot else Answer()
            orders.skip_files = answer.skip_files
            orders.valid, orders.values = answer.valid, answer.values
            orders.leaves_out = answer.leaves_out
        count = len(items)
        for collector in self._deferred:
            if (name := link.name(collector.path)) in orders.skip_files:
                self.passed_over.append(name)
                continue
            report = collector.ihook.pytest_make_collect_report(collector=collector)
            items += [item for node in report.result for item in session.genitems(node)]
            collector.ihook.pytest_collectreport(report=report)
        if len(items) > count:
            items.sort(key=lambda item: self._order.get(item.path, len(self._order)))

    @cached_property
    def _hooks(self) -> list[Hook]:
        return project_hooks(self.config, self.link)

    def _is_valid(self, path: str, entry: Item) -> bool:
        orders = self.link.orders
        if orders.valid.get(path, {}).get(entry.name) != entry.signature:
            return False
        return path not in orders.values or orders.values[path].get(entry.name) == entry.values

    def _decide(
        self, entries: dict[pytest.Item, Item], items: list[pytest.Item], wanted: set[pytest.Item]
    ) -> None:
        orders = self.link.orders
        for item, entry in entries.items():
            path, name = item.stash[ADDRESS]
            added = names_match(orders.added.get(path, []), name)
            if added and orders.force_added and item not in wanted:
                items.append(item)
            elif item not in wanted:
                entry.fate = messages.BY_MARKER if self._kept_out(item) else messages.UNWANTED
            elif orders.only and not (added or names_match(orders.only.get(path, [""]), name)):
                entry.fate = messages.UNWANTED
            elif self._is_valid(path, entry) and not item.stash[ALWAYS]:
                entry.fate = messages.LEFT_OUT
        self._keep_chains(entries)
        if orders.shard:
            self._split([item for item in items if entries[item].fate == messages.RUN], entries)

    def _register(
        self, items: list[pytest.Item], describing: Describing
    ) -> dict[pytest.Item, Item]:
        entries, taken, names = {}, set(), dict[Path, str]()
        orders = self.link.orders
        for item in items:
            path = names.get(item.path) or names.setdefault(item.path, self.link.name(item.path))
            name = model.storable(item.nodeid.partition("::")[2] or item.name)
            while (path, name) in taken:
                name += "'"
            taken.add((path, name))
            marks = list(item.iter_markers())
            item.stash[ADDRESS], item.stash[ALWAYS] = (path, name), ""
            if any(mark.name == "pinfold_always" for mark in marks):
                item.stash[ALWAYS] = "marked pinfold_always"
            elif path not in self.files or os.path.isabs(path):
                item.stash[ALWAYS] = "not from a file of the project"
            entry = entries[item] = Item(
                name, describing.signature(item, path, marks), messages.RUN
            )
            if path in orders.values or path not in orders.valid:
                entry.values, item.stash[HOLDS] = describing.values(item, marks)
            self._file(path).items.append(entry)
        return entries

    def _kept_out(self, item: pytest.Item) -> bool:
        option = self.config.option
        deselected = item.nodeid.startswith(tuple(option.deselect or ()))
        return bool(option.markexpr) and not option.keyword and not deselected

    def _keep_chains(self, entries: dict[pytest.Item, Item]) -> None:
        chained = {
            item.path
            for item, entry in entries.items()
            if entry.fate == messages.RUN and any(m.name in _CHAINED for m in item.iter_markers())
        }
        for item, entry in entries.items() if chained else ():
            if entry.fate == messages.LEFT_OUT and item.path in chained:
                entry.fate = messages.RUN

    def _split(self, due: list[pytest.Item], entries: dict[pytest.Item, Item]) -> None:
        """Longest first, each to the shard that has least. Every shard computes the same split."""
        assert self.link.orders.shard
        own, count = self.link.orders.shard
        known = self.link.orders.seconds
        times = [one for tests in known.values() for one in tests.values() if one]
        usual = sum(times) / len(times) if times else 1.0

        def seconds(item: pytest.Item) -> float:
            path, name = item.stash[ADDRESS]
            return known.get(path, {}).get(name) or usual

        loads = [(0.0, shard) for shard in range(1, count + 1)]
        for item in sorted(due, key=lambda item: (-seconds(item), item.stash[ADDRESS])):
            load, shard = loads[0]
            heapq.heapreplace(loads, (load + seconds(item), shard))
            if shard != own:
                entries[item].fate = messages.OTHER_SHARD

    def _report(self) -> None:
        conftests, everywhere = self._plugins()
        for name, file in self.files.items():
            file.cells |= everywhere
            for folder in folders_above(name):
                file.cells.update(self.folders.get(folder, ()), conftests.get(folder, ()))
        walk = set().union(*self.folders.values())
        self.link.batch.collection = Collection(
            list(self.files.values()),
            self.passed_over,
            [*self.folders, *self._globbed_folders()],
            {cell for cell in walk if not cell.startswith(Kind.MODULE)},
            self.inifile,
            model.storable(self.config.getoption("xmlpath", None) or ""),
            not self.narrowed and self.link.orders.only is None,
            sorted({hook.path for hook in self._hooks}),
            self._is_shuffled,
            hasattr(self.config, "workerinput"),
        )
        if self.inifile:
            self.tracer.share(Kind.CONFIG.of(self.inifile))
            self.tracer.share(Kind.MARKERS.of(self.inifile))
        self.link.flush()

    def _plugins(self) -> tuple[dict[str, set[str]], set[str]]:
        """The facts that conftest files give their folders, and other project plugins all tests."""
        conftests: dict[str, set[str]] = {}
        everywhere: set[str] = set()
        for path, folder in project_plugins(self.config, self.link):
            into = everywhere if folder is None else conftests.setdefault(folder, set())
            into.update((Kind.MODULE.of(path), Kind.COLLECTED.of(path)))
        return conftests, everywhere

    def _globbed_folders(self) -> Iterator[str]:
        """Where a new match for `testpaths` would appear."""
        root = self.config.rootpath
        for pattern in self.config.getini("testpaths"):
            parts = Path(pattern).parts
            for depth in range(len(parts)):
                above = os.path.join(".", *parts[:depth], "")
                for folder in glob(above, root_dir=root, recursive=True):
                    self.tracer.sight(Kind.LISTED, name := self.link.name(root / folder))
                    yield name


def _only_import(collector: Any) -> list[pytest.Item]:
    __tracebackhide__ = True
    _ = collector.obj
    return []


def _is_shuffled(ordered: list[pytest.Item], as_collected: list[pytest.Item]) -> bool:
    turns = {item: turn for turn, item in enumerate(as_collected)}
    places = [(item.stash[ADDRESS][0].split("/"), turns.get(item, 0)) for item in ordered]
    return places != sorted(places)
