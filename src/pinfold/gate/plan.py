"""Decide what pytest has to do, or that it need not start at all."""

from collections.abc import Iterator

from pinfold.gate import facts
from pinfold.gate.environment import key_of
from pinfold.gate.history import History
from pinfold.gate.imports.tree import folders_above, within
from pinfold.gate.messages import Names, Orders, names_match
from pinfold.gate.records import EXPOSED, FAILED, PASSED, SETTLED, FileRecord, Test, View
from pinfold.gate.request import Setting
from pinfold.gate.world import digest_of

Address = tuple[str, str]  # a file, and a test's name in it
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
        self.import_reasons: dict[str, str] = {}
        self.escalated_by: str | None = None
        self.files_left_out = 0  # by the import policy, which counts no tests
        self.extra: dict[Address, str] = {}  # tests that run for another's sake, and why
        self.skipped: dict[str, Tally] = {}
        self.collect: set[str] = set()
        self.needs_pytest = True
        if request.by_imports:
            from pinfold.gate.by_imports import order_by_imports

            order_by_imports(self)
        elif not self.history.reason:
            self._choose()

    def _read_added(self) -> None:
        setting = self.setting
        if setting.request.add:
            from pinfold.gate.added import resolve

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
        if test.outcome == FAILED or f"{path}::{test.name}" in self.owed:
            return "failed before"
        if self.setting.request.everything:
            return "--all was given"
        if test.outcome not in SETTLED:
            return test.why[0] if test.why else "no record"
        if names_match(self.orders.added.get(path, []), test.name):
            return "added with --add"
        if self._is_always(path):
            return "in an `always` folder"
        return test.always or self.extra.get((path, test.name), "")

    def _is_always(self, path: str) -> bool:
        return any(within(path, one) for one in self.always)

    def _choose(self) -> None:
        self._sort_files()
        if self.collect or not self.view:
            if self.history.absorb_others(self.collect if self.view else None):
                self._sort_files()
            self._find_company()
        carry, orders, view = self.history.carry, self.orders, self.view
        if carry and carry.everything and not self.skipped:
            self.full = " → ".join(carry.everything.chain()) + " reaches every test"
            self.escalated_by = carry.everything.chain()[0].partition(": ")[0]
        self.full = "--all was given" if self.setting.request.everything else self.full
        must_start = self._find_witnesses() if self.state.unproven or orders.unproven else False
        stale = self._stale_folders(view) if view else set()
        unfound = any(path not in view.files for path in self.newly_added) if view else False
        self.needs_pytest = bool(not view or self.collect or stale or must_start or unfound)
        if not (self.needs_pytest or self.setting.started):
            return
        for path in self.state.files.keys() - (self.skipped.keys() - orders.standby):
            tests = self.ledger.record(path).tests
            orders.valid[path] = {
                one.name: one.signature for one in tests if not self.why(path, one)
            }
            if orders.shard:
                orders.seconds[path] = {one.name: one.seconds for one in tests}
        if view:
            orders.inifile = view.inifile
            orders.skip_files = self.skipped.keys() - orders.standby
            busy = {one for path in (*self.collect, *orders.standby) for one in folders_above(path)}
            busy.update(
                one for path in (*stale, *self._hooks()) for one in folders_above(f"{path}/")
            )
            orders.skip_folders = view.folders.keys() - busy
            orders.known_folders = view.folders.keys() - stale
            orders.visit = busy | view.files.keys()
        if self.setting.arguments.exits_first:
            self._order_by_suspicion()

    def _sort_files(self) -> None:
        """Split the view's files into those to collect and those to skip."""
        self.collect, self.skipped = set(), {}
        special = self._owing | self.orders.added.keys() | {path for path, _ in self.extra}
        forced = self.setting.request.everything
        for path, wanted in self.view.files.items() if self.view else ():
            entry, tally = self.state.files.get(path), Tally()
            if not entry or entry.shape != wanted.shape or forced or path in self.newly_added:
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
            (one, self.setting.world.value(facts.LISTED + one, self.state.salt))
            for one in view.folders
        )
        return {
            one for one, listing in listings if digest_of(listing.encode()) != view.folders[one]
        }

    def _hooks(self) -> Iterator[str]:
        """Folders whose conftest file has hooks, which may act on tests elsewhere."""
        for fact in self.ledger.details.session:
            if fact.startswith(facts.PLUGIN) and fact.endswith("/conftest.py"):
                path = facts.subject(fact)
                outline = self.history.outlines.get(
                    path, self.state.values.get(facts.MODULE + path, "")
                )
                if any(name.startswith("pytest_") for name in (*outline.defined, *outline.aliases)):
                    yield path.rpartition("/")[0]

    def _wanted(self) -> Iterator[tuple[str, FileRecord, list[Test]]]:
        """The view's files, in the order in which pytest collects them."""
        files = self.view.files if self.view else {}
        for path in sorted(files or self.state.files, key=lambda path: path.split("/")):
            record, excluded = self.ledger.record(path), files[path].excluded if files else {}
            yield path, record, [one for one in record.tests if one.name not in excluded]

    def _asked_for(self) -> list[str]:
        """The known files that pytest may collect. A failure elsewhere needs no company."""
        setting = self.setting
        tops = [setting.territory.name(one) or "" for one in setting.arguments.paths] or [""]
        return [path for path in self.state.files if any(within(path, top) for top in tops)]

    def _find_company(self) -> None:
        suspects = (FAILED,) if self.history.changed else (FAILED, EXPOSED)
        footprint, since = set[str](), self.state.runs
        for path in self.collect if self.view else self._asked_for():
            record = self.ledger.record(path)
            for test in record.tests:
                if test.outcome in suspects or f"{path}::{test.name}" in self.owed:
                    footprint.update(record.unpack(record.bits(test)))
                    since = min(since, test.failing_since if test.outcome == FAILED else 0)
        if not footprint:
            return
        from pinfold.gate.select.company import company_of

        functions, modules = company_of(self.history.program, self.history.reach, footprint)
        self.orders.unproven |= modules
        for path, record, tests in self._wanted() if functions else ():
            mask = record.mask(functions)
            for test in tests:
                if test.ahead_in >= since and record.bits(test) & mask:
                    self.extra[path, test.name] = "shares state with a test that failed"
        self._sort_files()

    def _find_witnesses(self) -> bool:
        """See that each unproven module is imported. Returns whether starting pytest does that."""
        reach, orders = self.history.reach, self.orders
        orders.unproven.update(self.state.unproven)
        at_start = orders.unproven & reach.reached(self.ledger.details.session)
        left = orders.unproven - at_start
        concerned = importers = reach.reaching(left)
        for path, record, _ in self._wanted() if left else ():
            collection = record.unpack(record.bits())
            if not importers.isdisjoint(collection):
                self.collect.add(path)
                self.skipped.pop(path, None)
                left -= reach.reached(collection)
                importers = reach.reaching(left)
            elif path in self.skipped and not concerned.isdisjoint(collection):
                orders.standby.add(path)
        for module in sorted(left):  # imported only while a test runs
            importers = reach.reaching([module])
            users = [
                (not self.why(path, test), test.seconds, path, test.name)
                for path, record, tests in self._wanted()
                if (mask := record.mask(importers))
                for test in tests
                if record.bits(test) & mask
            ]
            cheap = sum(one[1] for one in users) < _CHEAP
            for _, _, path, name in users if cheap else [min(users)]:
                self.extra[path, name] = f"imports {module}, which changed"
                self.collect.add(path)
                self.skipped.pop(path, None)
            if not users:
                orders.unproven.discard(module)
                if not self.setting.arguments.selecting and module in self.state.unproven:
                    self.state.unproven.remove(module)
        orders.standby -= self.collect
        return bool(at_start)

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
        if not self.view or any(not record.tests for _, record in records):
            return None
        return sum(
            one.seconds for path, record in records for one in record.tests if self.why(path, one)
        )


_OWED = "SELECT test FROM owed WHERE environment IN (?, ?)"
_CHEAP = 0.1  # seconds of tests below which choosing just one of them saves nothing
