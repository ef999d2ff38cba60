"""Decide what pytest has to do, or that it need not start at all."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pinfold.core.text import listed
from pinfold.gate.environment import key_of
from pinfold.gate.imports.tree import folder_of, folders_above, within
from pinfold.gate.model import Address, Cell, Kind, Piece, describe, place
from pinfold.gate.run.history import History
from pinfold.gate.run.messages import Answer, Names, Orders, names_match
from pinfold.gate.run.request import Setting
from pinfold.gate.store.records import (
    DUE,
    EXPOSED,
    FAILED,
    PASSED,
    SETTLED,
    SKIPPED,
    XFAILED,
    Test,
    View,
)
from pinfold.gate.world import digest_of

if TYPE_CHECKING:
    from pinfold.gate.run.deciding import Deciding
    from pinfold.gate.run.saving import Saving
    from pinfold.gate.run.self_check import SelfCheck

IN_A_SHARD = " shard"  # after the environment of a test that is owed


class Tally:
    """Of tests that are left out."""

    def __init__(self) -> None:
        self.passed = self.skipped = self.by_marker = 0
        self.seconds = 0.0

    def count(self, test: Test) -> None:
        self.passed += test.outcome == PASSED
        self.skipped += test.outcome != PASSED
        self.seconds += test.seconds

    def discount(self, test: Test, outcome: str | None) -> None:
        """It has run after all."""
        if self.skipped and (outcome in (SKIPPED, XFAILED) or not self.passed):
            self.skipped -= 1
        elif self.passed:
            self.passed -= 1
        self.seconds = max(0.0, self.seconds - test.seconds)

    def add(self, other: "Tally") -> None:
        self.passed += other.passed
        self.skipped += other.skipped
        self.by_marker += other.by_marker
        self.seconds += other.seconds


class Plan:
    def __init__(self, setting: Setting) -> None:
        self.setting, request = setting, setting.request
        self.always = setting.always
        self.notes: list[str] = []
        self.orders = Orders(
            marker_expression=setting.marker_expression,
            dry_run=request.dry_run,
            shard=request.shard,
            force_added=not setting.arguments.selecting,
            foreign=tuple(setting.installed.roots[one] for one in setting.installed.twins),
        )
        self.newly_added: Names = {}
        self._read_added()
        live = setting.arguments.options.get("--model-mode", "replay") != "replay"
        afresh = "--all was given" if request.everything and not request.shard else ""
        afresh = "the model is live" if live else "--by imports" if request.by_imports else afresh
        self.history = History(setting, afresh=afresh)
        self.ledger, self.state = self.history.ledger, self.history.ledger.state
        self.environment = key_of(setting.environment(setting.store.salt))
        # Shards must agree on what is due, so one takes no notice of what failed in another.
        debts = self.environment, self.environment + ("" if request.shard else IN_A_SHARD)
        self.owed = {one for (one,) in setting.store.query(_OWED, *debts)}
        self._owing = {one.partition("::")[0] for one in self.owed}
        self.view_key = setting.view(self.state.salt)
        self.full = self.history.reason if not request.by_imports else ""
        self.changes = self.history.changes()
        self.self_check = None if live else self._self_check()
        if passed_over := sorted(setting.world.passed_over):
            self.notes.append(f"Changed, but the settings say to ignore: {listed(passed_over, 5)}")
        self.import_reasons: dict[str, str] = {}
        self.escalated_by: str | None = None
        self.files_left_out = 0  # by the import policy, which counts no tests
        self.extra: dict[Address, str] = {}  # tests that run for another's sake, and why
        self.skipped: dict[str, Tally] = {}
        self.collect: set[str] = set()
        self.needs_pytest = True
        self.leaves_out = False  # some test keeps its pass without running
        self.wave = 0
        self.followed: set[tuple[Cell, str]] = set()  # leftovers whose readers are due already
        self._only: set[Address] | None = None  # the tests of a later wave
        self._based = self._files_with_a_baseline()
        self.orders.salt = self.state.salt
        self.orders.imports_all = True
        if request.by_imports:
            from pinfold.gate.run.by_imports import order_by_imports

            order_by_imports(self)
        elif not self.history.reason:
            self._choose()
        if request.shard:
            for path, record in self.ledger.records():
                self.orders.seconds[path] = {test.name: test.seconds for test in record.tests}

    @cached_property
    def deciding(self) -> "Deciding":
        from pinfold.gate.run.deciding import Deciding

        if self.history.carry:
            return self.history.carry.deciding
        world, outlines = self.setting.world, self.history.outlines
        return Deciding(self.ledger, world, outlines, may_wait=self.setting.has_waves)

    @property
    def has_decided(self) -> bool:
        return bool(self.history.carry) or "deciding" in vars(self)

    @cached_property
    def saving(self) -> "Saving":
        from pinfold.gate.run.saving import Saving

        return Saving(self)

    def _self_check(self) -> "SelfCheck | None":
        request = self.setting.request
        is_whole = not (request.shard or request.by_imports or request.dry_run)
        if not (request.everything and is_whole and self.setting.store.rows()):
            return None
        from pinfold.gate.run.self_check import SelfCheck

        check = SelfCheck(self.setting)
        return check if check.has_record else None

    def _files_with_a_baseline(self) -> set[str]:
        return {path for baseline in self.state.baselines for path in baseline.files}

    def _read_added(self) -> None:
        setting = self.setting
        if setting.request.add:
            from pinfold.gate.run.added import resolve

            self.newly_added = resolve(setting)
        rows = setting.store.query("SELECT test FROM added WHERE branch = ?", setting.branch)
        self.orders.added = {path: list(names) for path, names in self.newly_added.items()}
        for (one,) in rows:
            path, _, name = one.partition("::")
            self.orders.added.setdefault(path, []).append(name)

    @property
    def view(self) -> View | None:
        return self.state.views.get(self.view_key)

    def why(self, path: str, test: Test) -> str:
        """Why `test` must run; empty if it need not."""
        if self._only is not None and (path, test.name) not in self._only:
            return self.extra.get((path, test.name), "")
        if test.outcome == FAILED or f"{path}::{test.name}" in self.owed:
            return "failed before"
        if self.setting.request.everything:
            return "--all was given"
        if test.outcome not in SETTLED or path not in self._based:
            return test.why[0] if test.why else "no record"
        if names_match(self.orders.added.get(path, []), test.name):
            return "added with --add"
        if self._is_always(path):
            return "in an `always` folder"
        if self._only is not None:
            return "reads what an earlier test leaves behind"
        return test.always or self.extra.get((path, test.name), "")

    def _is_always(self, path: str) -> bool:
        return any(within(path, one) for one in self.always)

    def _choose_probes(self) -> None:
        if self.has_decided:
            self.deciding.enter(self.deciding.waiting.choose_probes(self._is_asked_for))
            self.ledger.flush_files()

    def _is_asked_for(self, address: Address) -> bool:
        path, name = address
        if not self.view:
            return any(within(path, top) for top in self._tops())
        return path in self.view.files and name not in self.view.files[path].excluded

    def _tops(self) -> list[str]:
        setting = self.setting
        return [setting.territory.name(path) or "" for path in setting.arguments.paths] or [""]

    def _choose(self) -> None:
        self._choose_probes()
        self._sort_files()
        wants_more = self.collect or not self.view
        if wants_more and self.history.absorb_others(self.collect if self.view else None):
            self._based = self._files_with_a_baseline()
            self._sort_files()
        self._give_orders(imports_all=False)

    def again(self, only: set[Address] | None = None) -> None:
        """Make new orders after a wave: for these tests alone, or for all that are due."""
        imports_all = self.orders.imports_all and not self.full
        self.orders = replace(self.orders, valid={}, values={}, dry_run=False, first=[])
        if only is not None:
            self.wave += 1
            self.orders.shard = None  # no other shard knows of these
            self._only = only
        self._based = self._files_with_a_baseline()
        self._sort_files()
        self._give_orders(imports_all=imports_all)

    def answer(self) -> Answer:
        """The keeper has compared the snapshot, so all is known now."""
        self._choose_probes()
        self._based = self._files_with_a_baseline()
        self._sort_files()
        self._find_company()
        self._notice_a_full_run()
        self._vouch()
        return Answer(set(self.skipped), self.orders.valid, self.orders.values, self.leaves_out)

    def _notice_a_full_run(self) -> None:
        if self.has_decided and (chain := self.deciding.everything) and not self.skipped:
            self.full = " → ".join(chain) + " reaches every test"
            self.escalated_by = chain[0].partition(": ")[0]
        if self.setting.request.everything:
            self.full = "--all was given"
        self.leaves_out = self.orders.leaves_out = not self.full or bool(self.orders.shard)

    def _give_orders(self, *, imports_all: bool) -> None:
        orders, view = self.orders, self.view
        files = set(view.files if view else self.state.files)
        doubts = (baseline for baseline in self.state.baselines if baseline.in_doubt)
        orders.compares = any(not files.isdisjoint(baseline.files) for baseline in doubts)
        if self.collect or not view:
            imports_all |= self._find_company()
        self._notice_a_full_run()
        stale = self._stale_folders(view) if view else set()
        unfound = any(path not in view.files for path in self.newly_added) if view else False
        self.needs_pytest = bool(not view or self.collect or stale or orders.compares or unfound)
        if not (self.needs_pytest or self.setting.started):
            return
        is_new = not (view and files and files <= self._based)
        orders.imports_all = imports_all or orders.compares or is_new
        orders.based = self._based
        orders.registries = self.ledger.details.registries
        if not self.full:
            edited = {path for baseline in self.state.baselines for path in baseline.edited}
            carry = self.history.carry
            redone = edited | (carry.reimported if carry else set())
            orders.linked = self.ledger.details.modules.keys() - redone
            orders.resurveyed = self._late_modules_to_survey()
        if view and orders.imports_all:
            orders.collect_at_once = set(filter(self._collecting_runs_code, self.skipped))
        self._vouch()
        if view:
            self._skip_the_rest(view, stale)
        if self.setting.arguments.exits_first:
            self._order_by_suspicion()

    def _late_modules_to_survey(self) -> set[str]:
        """Those that only tests import, if they may be compared or have no values on record."""
        is_awaited = self.has_decided and self.deciding.waiting.has_questions
        may_be_compared = self.orders.compares or is_awaited
        paths: set[str] = set()
        for baseline in self.state.baselines:
            known = [*baseline.modules, *([] if may_be_compared else baseline.late)]
            paths |= self.ledger.details.modules.keys() - known
        return paths

    def _vouch(self) -> None:
        """Tell pytest which of the tests that it collects it may leave out."""
        orders = self.orders
        orders.valid, orders.values = {}, {}
        for path in (self.state.files.keys() - self.skipped.keys()) | orders.collect_at_once:
            record = self.ledger.record(path)
            tests = [test for test in record.tests if not self.why(path, test)]
            orders.valid[path] = {test.name: test.signature for test in tests}
            if record.stale:
                orders.values[path] = {test.name: test.values for test in tests}
        skips_a_test = any(tally.passed or tally.skipped for tally in self.skipped.values())
        if not (skips_a_test or orders.shard or any(orders.valid.values())):
            self.leaves_out = orders.leaves_out = False  # so leftovers need no close look

    def _skip_the_rest(self, view: View, stale: set[str]) -> None:
        orders = self.orders
        orders.inifile = view.inifile
        orders.skip_files = set(self.skipped)
        busy = {folder for path in self.collect for folder in folders_above(path)}
        # A conftest file's hooks may act on tests elsewhere.
        for folder in (*stale, *map(folder_of, self.ledger.details.plugins)):
            busy.update(folders_above(f"{folder}/"))
        if orders.imports_all:
            busy.update(view.folders)
        orders.skip_folders = view.folders.keys() - busy
        orders.known_folders = view.folders.keys() - stale
        orders.visit = busy | view.files.keys()

    def _collecting_runs_code(self, path: str) -> bool:
        record = self.ledger.record(path)
        cells = record.unpack(record.bits()) if path.endswith(".py") else []
        return record.skipped or any(cell.startswith(Kind.RAN) for cell in cells)

    def _sort_files(self) -> None:
        """Split the view's files into those to collect and those to skip."""
        self.collect, self.skipped = set(), {}
        special = self._owing | self.orders.added.keys() | {path for path, _ in self.extra}
        special |= {path for path, _ in self._only or ()}
        forced = self.setting.request.everything and self._only is None
        unknown = self.newly_added.keys() | (self.state.files.keys() - self._based)
        for path, wanted in self.view.files.items() if self.view else ():
            entry, tally = self.state.files.get(path), Tally()
            if not entry or entry.shape != wanted.shape or forced or path in unknown:
                self.collect.add(path)
                continue
            if entry.pending or wanted.excluded or path in special or self._is_always(path):
                record = self.ledger.record(path)
                added = self.orders.added.get(path, []) if self.orders.force_added else []
                tests = [
                    one
                    for one in record.tests
                    if one.name not in wanted.excluded or names_match(added, one.name)
                ]
                if record.stale or any(self.why(path, one) for one in tests):
                    self.collect.add(path)
                    continue
                for one in tests:
                    tally.count(one)
                tally.skipped += record.skipped
                tally.by_marker = sum(wanted.excluded.values())
            else:
                tally.passed, tally.skipped, tally.seconds = (
                    entry.passed,
                    entry.skipped,
                    entry.seconds,
                )
            self.skipped[path] = tally

    def _stale_folders(self, view: View) -> set[str]:
        listings = (
            (one, self.setting.world.value(Kind.LISTED.of(one), self.state.salt))
            for one in view.folders
        )
        return {
            one for one, listing in listings if digest_of(listing.encode()) != view.folders[one]
        }

    def _asked_for(self) -> Iterator[tuple[str, Test]]:
        """The known tests that pytest may collect."""
        view, tops = self.view, self._tops()
        for path in self.collect if view else list(self.state.files):
            if view or any(within(path, top) for top in tops):
                excluded = view.files[path].excluded if view else {}
                tests = self.ledger.record(path).tests
                yield from ((path, test) for test in tests if test.name not in excluded)

    def _find_company(self) -> bool:
        """Add the earlier tests that leave something for those that are due. Returns whether one
        of those has failed: it may have done so only with every test file imported."""
        self.extra = {}
        due = {(path, test.name): test for path, test in self._asked_for() if self.why(path, test)}
        failed = {at for at, test in due.items() if self.why(at[0], test) == "failed before"}
        exposed = {at for at, test in due.items() if test.outcome == EXPOSED}
        if due and self.state.lasting and self.ledger.lasting.writers:
            from pinfold.gate.select.company import Company

            company = Company(self.deciding.record(), self.ledger.lasting)
            differing = {cell for cell, _ in self.followed}
            # An earlier run has kept no note of what it was that exposed a test.
            others = exposed
            if self._only is not None:
                others = {at for at in self._only - exposed if at in due and due[at].outcome != DUE}
            found = company.ahead_of(set(due), failed | others, exposed, differing)
            for address, cell in found.items():
                self.extra[address] = f"leaves {describe(cell)} for a later test that is due"
            self._sort_files()
        return bool(failed) and not self.wave

    def in_the_wake_of(self, tests: set[Address]) -> dict[Address, list[str]]:
        """The tests that will be due too, if these leave something else where they wrote before."""
        from pinfold.gate.select import Leftovers
        from pinfold.gate.select.evidence import Leftover

        if not (self.leaves_out and tests):
            return {}
        waiting = {at: why for at, why in self.ledger.waiting.items() if self._is_asked_for(at)}
        lasting = self.ledger.lasting
        found = [
            Leftover(write.cell, writer.position, name)
            for name, writer in lasting.writers.items()
            if writer.position in tests
            for write in writer.writes
            if not write.library and place(write.cell)[0] != Piece.GENERATOR
        ]
        if not found:
            return waiting
        return waiting | self.deciding.decide(Leftovers(found, lasting.shuffled)).due

    def _order_by_suspicion(self) -> None:
        """Under `-x`: what failed last, then the files nearest to the change."""
        tests = [(path, one) for path in self.collect for one in self.ledger.record(path).tests]
        if self.extra or any(one.outcome == EXPOSED for _, one in tests):
            return  # these fail only in pytest's own order
        stems = [
            one.rpartition("/")[2].removesuffix(".py")
            for one in self.changes
            if one.endswith(".py")
        ]
        failed = sorted({path for path, one in tests if self.why(path, one) == "failed before"})
        near = sorted(path for path in self.collect if any(stem in path for stem in stems))
        self.orders.first = list(dict.fromkeys([*failed, *near]))

    def seconds_due(self) -> float | None:
        """How long the tests that are due took last time, if that is known of them all."""
        records = [(path, self.ledger.record(path)) for path in self.collect]
        if not self.view or self.orders.compares or any(not record.tests for _, record in records):
            return None
        return sum(
            one.seconds for path, record in records for one in record.tests if self.why(path, one)
        )


_OWED = "SELECT test FROM owed WHERE environment IN (?, ?)"
