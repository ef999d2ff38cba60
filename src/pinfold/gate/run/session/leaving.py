"""Take the snapshot, and tell the keeper what each scope leaves behind."""

import functools
import sys
import traceback
from collections.abc import Callable, Generator, Iterable
from os import environ, getpid
from time import monotonic
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

import pytest

from pinfold.gate import model
from pinfold.gate.frameworks.pydantic import derived_members
from pinfold.gate.model import Address, Cell, Kind
from pinfold.gate.observe.lasting import CLOSE_LOOK, RECORDING, Budget, Watching
from pinfold.gate.observe.origins import PROJECT
from pinfold.gate.observe.process import GENERATORS, Process
from pinfold.gate.observe.snapshot import Survey, vocabulary_of
from pinfold.gate.observe.tracer import Scope
from pinfold.gate.observe.values import Walker
from pinfold.gate.observe.watches import Left, Suspect
from pinfold.gate.run.messages import SharedRun
from pinfold.gate.run.session.link import Link
from pinfold.gate.run.session.plugins import hook_values
from pinfold.gate.store.records import Change, Links, Snapshot, Write, Writer, packed
from pinfold.gate.world import hash_file

F = TypeVar("F", bound=Callable[..., None])

_HOOKS = model.Piece.HOOKS.of()
_BEFORE_ALL: Address = ("", "")
_CLOSELY = 300  # tests; a run of more than these looks less closely at each
_PAUSE = 10.0  # seconds between the points at which all is checked, so that a run can be saved
_DEBUG = bool(environ.get("PINFOLD_DEBUG"))


def _safely(method: F) -> F:
    """Recording must not change an outcome. If it fails, every test depends on everything."""

    @functools.wraps(method)
    def guarded(self: "Leaving", *arguments: Any, **options: Any) -> None:
        if getpid() != self.link.recorder.watchers.pid or self.is_busy:
            return  # a test has forked, or has another thread at work
        self.is_busy = True
        try:
            method(self, *arguments, **options)
        except Exception as error:
            if _DEBUG:
                traceback.print_exc(file=sys.__stderr__)
            self.watching = None
            cause = f"recording failed: {type(error).__name__} in {method.__name__}"
            self.link.tracer.share(Kind.TREE.of(cause))
        finally:
            self.is_busy = False

    return cast(F, guarded)


class Leaving:
    def __init__(self, config: pytest.Config, link: Link) -> None:
        self.config = config
        self.link = link
        tracer = link.tracer
        self.walker = Walker(tracer.origins, tracer.territory.root, link.orders.salt)
        self.watching: Watching | None = None
        self.is_busy = False
        self._process = Process(self.walker, link.recorder.variables, link.recorder.builtins)
        self._loading = link.recorder.watchers.loading
        self._loading.before_late_import = self.before_inner
        self._loading.after_late_import = self._imported
        self._watched: set[str] = set()
        self._open: list[tuple[str, Scope]] = []  # the test, and the wide fixture within it
        self._position = _BEFORE_ALL
        self._hook_codes = 0
        self._net: dict[str, dict[tuple[Cell, str], tuple[Write, dict[int, Change]]]] = {}
        self._next_flush = monotonic() + _PAUSE
        self._has_snapshot = False

    def _new_modules(self) -> dict[str, ModuleType]:
        known = self._loading.modules
        found = {path: known[path]() for path in known if path not in self._watched}
        self._watched.update(found)
        return {path: module for path, module in found.items() if module is not None}

    @_safely
    def imports_ended(self, *, takes_snapshot: bool) -> None:
        """All test files are imported, and no hook has seen their tests yet."""
        link, walker = self.link, self.walker
        link.tracer.record_uses(link.orders.registries)
        link.tracer.settle()
        self._hook_codes = len(link.tracer.session.codes)
        modules = self._new_modules()
        of_the_process = self._process.digests(self._seeded_at_import()) if takes_snapshot else {}
        watching = None if link.orders.dry_run else Watching(walker, self._process)
        with walker.walking():
            if takes_snapshot:
                survey = Survey(walker, self._derived)
                survey.add(modules)
                values = survey.values | of_the_process | hook_values(self.config, link, walker)
                prefixes = [name.rstrip("*") for name in self.config.getini("python_functions")]
                link.batch.snapshot = Snapshot(list(modules), values, prefixes)
                link.batch.links.append(survey.links)
                link.tracer.record_uses(survey.registries)
                self._has_snapshot = True
            else:
                self._survey(modules, are_late=False)
            if watching:
                watching.add_modules(modules)
        self.watching = watching

    @functools.cached_property
    def _derived(self) -> frozenset[str]:
        return derived_members(self._own_code())

    def _own_code(self) -> list[CodeType]:
        tracer = self.link.tracer
        ran = list(tracer.calls.known.values())
        return [code for code in ran if tracer.origins.of(code.co_filename)[0] is PROJECT]

    def _seeded_at_import(self) -> list[Cell]:
        """Any other generator differs after every import, so nobody can rely on it."""
        names = [set(code.co_names) for code in self._own_code()]
        seeding = [found for found in names if {"random", "seed"} <= found]
        pythons, numpys = GENERATORS
        if any(not found.isdisjoint(("numpy", "np")) for found in seeding):
            return [pythons, numpys]
        return [pythons] if seeding else []

    def _survey(self, modules: dict[str, ModuleType], *, are_late: bool) -> None:
        orders, batch = self.link.orders, self.link.batch
        paths = modules.keys() - orders.linked
        if are_late:
            paths |= orders.resurveyed.intersection(modules)
        if not paths:
            return
        survey = Survey(self.walker, self._derived)
        survey.add({path: modules[path] for path in paths})
        batch.links.append(survey.links)
        self.link.tracer.record_uses(survey.registries)
        if are_late:
            batch.late_values |= {path: {} for path in modules if path in paths}
            for cell, value in survey.values.items():
                batch.late_values[model.place(cell)[0]][cell] = value

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        self._tests_begin(len(session.items))
        try:
            return (yield)
        finally:
            self._tests_end()
            self.link.flush()

    @_safely
    def _tests_begin(self, count: int) -> None:
        if not (watching := self.watching):
            return
        tracer = self.link.tracer
        budget = RECORDING
        if self.link.orders.leaves_out:
            each = CLOSE_LOOK.each * _CLOSELY // max(count, _CLOSELY)
            budget = Budget(max(each, RECORDING.each), CLOSE_LOOK.at_first)
        watching.allow(budget)
        if any("seed" in code.co_names for code in self._own_code()):
            watching.seeded()
        tracer.settle()
        codes = tracer.session.codes[self._hook_codes :]
        self._after(_HOOKS, tracer.session, codes)
        watching.flush()

    @_safely
    def _tests_end(self) -> None:
        if self.watching:
            self.watching.flush()
            self._report()
        if self._has_snapshot:
            tracer = self.link.tracer
            names = vocabulary_of(list(tracer.calls.known.values()), tracer.origins)
            self.link.batch.links.append(Links(vocabulary=names))

    def test_begins(self, address: Address, scope: Scope) -> None:
        self._position = address
        self._open = [("::".join(address), scope)]

    @_safely
    def test_ended(self, fixtures: Iterable[Cell]) -> None:
        (writer, scope), *_ = self._open
        self._open = []
        if not (watching := self.watching):
            return
        suspect = Suspect(writer, self._position, scope.codes)
        watching.after(suspect, fixtures, brief=False)
        if scope.written:
            watching.files_left(suspect, self._contents(scope.written))
        if self.link.orders.leaves_out and monotonic() > self._next_flush:
            watching.flush()
            self._next_flush = monotonic() + _PAUSE
        self._report()

    def _contents(self, paths: set[str]) -> dict[str, str]:
        from pinfold.gate.territory import is_litter, kind_of

        contents = {}
        for path in paths:
            name = self.link.name(path)
            if path.startswith(tuple(self.link.tracer.databases)):
                continue  # a journal, which differs after every run
            if not is_litter(name) and kind_of(path) in ("file", "program"):
                contents[name] = hash_file(path)
        return contents

    @_safely
    def before_inner(self, fixtures: Iterable[Cell] = ()) -> None:
        """A wide fixture or an import is about to run within the current scope."""
        if self.watching and self._open:
            self.link.tracer.settle()
            writer, scope = self._open[-1]
            self.watching.after(
                Suspect(writer, self._position, scope.codes[:]), fixtures, brief=True
            )

    def inner_begins(self, writer: Cell, scope: Scope) -> None:
        self._open.append((writer, scope))

    @_safely
    def inner_ended(self, scope: Scope, fixtures: Iterable[Cell], cells: set[Cell]) -> None:
        """`cells` tell whether a change has reached it."""
        for writer, _ in [entry for entry in self._open if entry[1] is scope]:
            self._open.remove((writer, scope))
            if self.watching:
                self._after(writer, scope, scope.codes, fixtures, cells)

    def _after(
        self,
        writer: Cell,
        scope: Scope,
        codes: list[CodeType],
        fixtures: Iterable[Cell] = (),
        cells: Iterable[Cell] = (),
    ) -> None:
        assert self.watching
        self.watching.after(Suspect(writer, self._position, codes), fixtures, brief=True)
        if self.link.orders.leaves_out:
            run = SharedRun(self._position, scope.cells.union(cells))
            self.link.batch.shared_runs[writer] = run

    @_safely
    def _imported(self, path: str, scope: Scope) -> None:
        if self.watching:
            self._after(Kind.MODULE.of(path), scope, scope.codes)
            modules = self._new_modules()
            with self.walker.walking():
                self._survey(modules, are_late=True)
                self.watching.add_modules(modules)

    @_safely
    def fixture_made(self, cell: Cell, value: object, *, is_ours: bool) -> None:
        if self.watching:
            self.watching.add_fixture(cell, value, is_ours=is_ours)

    @_safely
    def fixture_ends(self, cell: Cell) -> None:
        if self.watching and self._open:
            self.link.tracer.settle()
            writer, scope = self._open[0]
            self.watching.drop_fixture(cell, Suspect(writer, self._position, scope.codes))

    def _report(self) -> None:
        watching, batch = self.watching, self.link.batch
        assert watching
        batch.is_watched = watching.is_up_to_date or not self.link.orders.leaves_out
        if watching.holds:
            later = {cell: sorted(held) for cell, held in watching.holds.items() if held}
            batch.links.append(Links(later=later))
            watching.holds = {}
        found, watching.left = watching.left, []
        for left in found:
            self._add(left)
        for suspect in {left.suspect.writer: left.suspect for left in found}.values():
            writes = [write for write, changes in self._net[suspect.writer].values() if changes]
            batch.writers[suspect.writer] = Writer(suspect.position, writes)

    def _add(self, left: Left) -> None:
        """A scope may be looked at several times. What it has undone again is no write."""
        fresh = Write(left.cell, b"", left.library, resets="seed" in left.suspect.names)
        writes = self._net.setdefault(left.suspect.writer, {})
        write, changes = writes.setdefault((left.cell, left.library), (fresh, {}))
        write.is_blurred |= left.is_blurred
        for change in left.changes:
            if not (earlier := changes.pop(change.place, None)):
                changes[change.place] = change
            elif earlier.old != change.new:
                step = (31 * earlier.step + change.step) % 2**60 if earlier.step else 0
                changes[change.place] = change._replace(old=earlier.old, step=step)
        write.changes = packed(changes.values())
