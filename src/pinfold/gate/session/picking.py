"""Collection under the gate: skip what is known to be fine, and pick the tests that are due."""

import heapq
import os
from collections.abc import Generator, Iterator
from glob import glob
from pathlib import Path
from typing import Any
from zlib import crc32

import pytest

from pinfold.gate import facts, messages
from pinfold.gate.imports.tree import folder_of, folders_above, within
from pinfold.gate.messages import Collected, Collection, Item, names_match
from pinfold.gate.record.origins import PROJECT
from pinfold.gate.session.link import Link

ADDRESS = pytest.StashKey[tuple[str, str]]()  # an item's file and its name there
ALWAYS = pytest.StashKey[str]()
# Tests with these marks are skipped, or fail, unless the others of their file run too.
_CHAINED = frozenset(("dependency", "depends", "incremental", "order", "run"))


class Picking:
    def __init__(self, config: pytest.Config, link: Link) -> None:
        self.config, self.link, self.tracer = config, link, link.tracer
        self.files: dict[str, Collected] = {}
        self.folders: dict[str, set[str]] = {}
        self.passed_over: list[str] = []
        self.items: list[pytest.Item] = []
        self.narrowed = False  # pytest itself drops tests before we see them
        self._fixture_keys: dict[object, str] = {}

    @property
    def inifile(self) -> str:
        return self.link.name(self.config.inipath) if self.config.inipath else ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        config, orders = self.config, self.link.orders
        by_cache = any(config.getoption(name, False) for name in ("lf", "stepwise"))
        self.narrowed = by_cache or any("::" in one for one in config.args)
        if self.narrowed or orders.inifile != self.inifile:
            orders.skip_files, orders.skip_folders, orders.standby = set(), set(), set()
            orders.known_folders = set()

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        name, orders = self.link.name(collection_path), self.link.orders
        if name in orders.skip_files or name in orders.skip_folders:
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
        standing_by = name in orders.standby and not self.link.import_failed()
        if isinstance(collector, pytest.File) and (name in orders.skip_files or standing_by):
            self.passed_over.append(name)
            collector.collect = list  # type: ignore[method-assign]
            return (yield)
        scope = self.tracer.enter()
        try:
            if isinstance(collector, pytest.Directory):
                self.tracer.sight(facts.LISTED, name)
            report = yield
            self.link.recorder.watchers.children.collect()
        finally:
            found = self.tracer.leave(scope)
        if isinstance(collector, pytest.Directory) and report.passed:
            self.folders.setdefault(name, set()).update(found)
            return report
        file = self._file(name)
        file.facts |= found | set(self._providers(collector, name, report.passed))
        if not report.passed and file.outcome != "failed":
            file.outcome = report.outcome
        return report

    def _file(self, name: str) -> Collected:
        return self.files.setdefault(name, Collected(name, set(), [], "passed", not self.narrowed))

    def _providers(self, collector: pytest.Collector, name: str, passed: bool) -> Iterator[str]:
        """The modules whose top level decides which tests, marks and fixtures this one has."""
        if isinstance(collector, pytest.Module) and name.endswith(".py") and name[0] != "/":
            yield from (facts.MODULE + name, facts.FIXTURES + name)
            if type(collector).__name__ == "DoctestModule":
                yield facts.ALL_OF + name
        elif isinstance(collector, pytest.File):
            yield facts.READ + name
        elif isinstance(collector, pytest.Class) and passed:
            for base in collector.obj.__mro__:
                for fact in self.link.recorder.watchers.loading.facts_for(base.__module__):
                    yield facts.FIXTURES + facts.subject(fact)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.items.append(item)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        yield
        orders, wanted = self.link.orders, set(items)
        valid = {} if self.link.import_failed() else orders.valid
        known = set(self.items)
        every = [*self.items, *(item for item in items if item not in known)]
        entries = self._register(every)
        for item, entry in entries.items():
            path, name = item.stash[ADDRESS]
            added = names_match(orders.added.get(path, []), name)
            if added and orders.force_added and item not in wanted:
                items.append(item)
            elif item not in wanted:
                entry.fate = messages.BY_MARKER if self._kept_out(item) else messages.UNWANTED
            elif orders.only and not (added or names_match(orders.only.get(path, [""]), name)):
                entry.fate = messages.UNWANTED
            elif valid.get(path, {}).get(name) == entry.signature and not item.stash[ALWAYS]:
                entry.fate = messages.LEFT_OUT
        self._keep_chains(entries)
        if orders.shard:
            self._split([item for item in items if entries[item].fate == messages.RUN], entries)
        running = {item for item in items if entries[item].fate == messages.RUN}
        running = set() if orders.dry_run else running
        self.config.hook.pytest_deselected(items=[item for item in items if item not in running])
        items[:] = [item for item in items if item in running]
        if ranks := {path: rank for rank, path in enumerate(orders.first)}:
            items.sort(key=lambda item: ranks.get(item.stash[ADDRESS][0], len(ranks)))
        self._report()

    def _register(self, items: list[pytest.Item]) -> dict[pytest.Item, Item]:
        entries, taken, names = {}, set(), dict[Path, str]()
        inifile = self.inifile
        for item in items:
            path = names.get(item.path) or names.setdefault(item.path, self.link.name(item.path))
            name = facts.storable(item.nodeid.partition("::")[2] or item.name)
            while (path, name) in taken:
                name += "'"
            taken.add((path, name))
            marks = sorted({mark.name for mark in item.iter_markers()} - {"xdist_group"})
            item.stash[ADDRESS], item.stash[ALWAYS] = (path, name), ""
            if "pinfold_always" in marks:
                item.stash[ALWAYS] = "marked pinfold_always"
            elif path not in self.files or os.path.isabs(path):
                item.stash[ALWAYS] = "not from a file of the project"
            signature = crc32(ascii([inifile, marks, *self._fixtures(item)]).encode())
            entries[item] = Item(name, signature, messages.RUN)
            self._file(path).items.append(entries[item])
        return entries

    def _fixtures(self, item: pytest.Item) -> Iterator[str]:
        """Which definition each of the item's fixtures has. An override changes this."""
        info = getattr(item, "_fixtureinfo", None)
        for name, definitions in sorted(info.name2fixturedefs.items()) if info else ():
            for one in definitions:
                if one not in self._fixture_keys:
                    code = getattr(one.func, "__code__", None)
                    home = self.tracer.origins.of(code.co_filename)[1] if code else ""
                    self._fixture_keys[one] = (
                        f"{name} {home} {code and code.co_qualname} {one.scope}"
                    )
                yield self._fixture_keys[one]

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
            file.facts |= everywhere
            for folder in folders_above(name):
                file.facts.update(self.folders.get(folder, ()), conftests.get(folder, ()))
        walk = set().union(*self.folders.values())
        self.link.batch.collection = Collection(
            list(self.files.values()),
            self.passed_over,
            [*self.folders, *self._globbed_folders()],
            {fact for fact in walk if not fact.startswith(facts.MODULE)},
            self.inifile,
            facts.storable(self.config.getoption("xmlpath", None) or ""),
            not self.narrowed and self.link.orders.only is None,
        )
        if self.inifile:
            self.tracer.share(facts.CONFIG + self.inifile)
        self.link.flush()

    def _plugins(self) -> tuple[dict[str, set[str]], set[str]]:
        """The facts that conftest files give their folders, and other project plugins all tests."""
        conftests: dict[str, set[str]] = {}
        everywhere: set[str] = set()
        self.tracer.share(facts.PLUGIN)  # for a conftest file that is yet to come
        for plugin in self.config.pluginmanager.get_plugins():
            file = getattr(plugin, "__file__", None) if type(plugin) is type(os) else None
            kind, path = self.tracer.origins.of(file) if file else (None, "")
            if kind == PROJECT:
                self.tracer.share(facts.PLUGIN + path)
                folder, _, name = path.rpartition("/")
                into = conftests.setdefault(folder, set()) if name == "conftest.py" else everywhere
                into.update((facts.MODULE + path, facts.FIXTURES + path))
        return conftests, everywhere

    def _globbed_folders(self) -> Iterator[str]:
        """Where a new match for `testpaths` would appear."""
        root = self.config.rootpath
        for pattern in self.config.getini("testpaths"):
            parts = Path(pattern).parts
            for depth in range(len(parts)):
                above = os.path.join(".", *parts[:depth], "")
                for folder in glob(above, root_dir=root, recursive=True):
                    self.tracer.sight(facts.LISTED, name := self.link.name(root / folder))
                    yield name
