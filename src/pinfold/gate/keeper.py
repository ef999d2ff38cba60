"""Turn pytest's news into records, and save them as the run goes."""

import re
import time
from collections import Counter

from pinfold.gate import facts, messages, records
from pinfold.gate.facts import SETTINGS_FILES
from pinfold.gate.ghosts import Ghosts
from pinfold.gate.imports.tree import folders_above, join
from pinfold.gate.ledger import FAILED_AS_A_WHOLE, Draft, shape_of
from pinfold.gate.messages import Batch, Collected, Collection, Failure, Ran
from pinfold.gate.plan import Address, Plan, Tally
from pinfold.gate.record import tracer
from pinfold.gate.records import (
    DUE,
    FAILED,
    SETTLED,
    SKIPPED,
    Module,
    Test,
    View,
    Wanted,
    to_bits,
    to_bytes,
)
from pinfold.gate.saving import Saving
from pinfold.gate.select.libraries import NATIVE_CLIENTS
from pinfold.gate.select.reach import Reach
from pinfold.gate.values import Values
from pinfold.gate.world import digest_of

_CLIENTS = frozenset(facts.IMPORT + one.rstrip(".") for one in NATIVE_CLIENTS)
_RETRIED = "skipped after a connection attempt"
# pytest reports an unclosed file, or a thread's error, on whichever test is running by then.
_LEFT_BY_ANOTHER = re.compile("[Uu]nraisable|UnhandledThreadException|thread exception").search
_PAUSE = 0.5  # the least time between two saves, in seconds


class Keeper:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.ledger, self.state = plan, plan.ledger, plan.state
        self.details, self.values, self.saving = self.ledger.details, Values(plan), Saving(plan)
        self.selected: dict[Address, str] = {}  # with why
        self.outcomes: dict[Address, str] = {}
        self.failures: dict[str, Failure] = {}
        self.left_out = Tally()
        self.other_shards = 0
        self.opaque: Counter[str] = Counter()
        self.seen: dict[str, list[str]] = {}  # the names of the tests in each collected file
        self.imported: dict[str, bool] = {}  # with whether the import failed
        self.broken: set[str] = set()  # modules that used to import, and no longer do
        self.stray: str | None = None  # a module that came from another checkout
        self.differing: set[str] = set()  # files of which a worker has another version
        self.running: Address | None = None
        self.collected = self.interrupted = False
        self.exit_code: int | None = None
        self._view: View | None = None
        self._tests: dict[Address, Test] = {}
        self._drafts: dict[str, Draft] = {}
        self._fixtures: dict[str, set[str]] = {}
        self._masks: dict[tuple[str, str], tuple[int, int]] = {}
        self._users: dict[str, list[tuple[Address, int]]] = {}
        self._last_users: dict[str, Address] = {}
        self._holds: Counter[Address] = Counter()
        self._ahead: list[Address] = []  # the tests that have ended since the last failure
        self._retried: set[str] = set()
        self._ghosts = Ghosts(self.details)
        self.state.runs += 1
        self._session = set(self.details.session)
        self._next_save = time.monotonic() + _PAUSE
        folders = [plan.setting.home, *folders_above(plan.setting.home)]
        self._share({facts.CONFIG + join(at, name) for at in folders for name in SETTINGS_FILES})

    def receive(self, batch: Batch) -> None:
        self.plan.setting.store.writable &= not batch.unrecorded
        for kind, first, second in batch.notes:
            self._note(kind, first, second)
        for fact, digest in batch.digests.items():
            self._compare(fact, digest)
        self._share(batch.session)
        for path, found, failed in batch.imports:
            self._imported(path, found, failed)
        if batch.collection and not self.collected:  # each of xdist's workers collects the same
            self._collection(batch.collection)
        for id, found in batch.fixtures.items():
            self._fixtures.setdefault(id, set()).update(self.values.admit(found))
        for ran in batch.ran:
            self._ran(ran)
        for id in batch.torn_down:
            self._torn_down(id)
        for path, name, failure in batch.failures:
            self.failures.setdefault(failure.id, failure)
            if (path, name) in self.selected:
                self._conclude((path, name), FAILED)
        self.running = batch.started or self.running
        self.interrupted |= batch.interrupted
        self.exit_code = self.exit_code if batch.exit_code is None else batch.exit_code
        if (
            self.outcomes
            and self.exit_code is None
            and (began := time.monotonic()) > self._next_save
        ):
            self.save(final=False)
            self._next_save = time.monotonic() + max(_PAUSE, 20 * (time.monotonic() - began))

    def _compare(self, fact: str, theirs: str) -> None:
        """With what a worker in another folder saw. Its scratch files are its own business."""
        world, path = self.plan.setting.world, facts.subject(fact)
        self.values.sighted(fact, ours := world.value(fact, self.state.salt))
        self.values.sighted(fact, theirs)
        if ours != theirs and (fact.startswith(facts.MODULE) or path in world.files):
            self.differing.add(path)

    def _note(self, kind: str, first: str, second: str) -> None:
        if kind == tracer.SIGHTED:
            self.values.sighted(first, second)
            return
        if kind == tracer.RETIMED:
            self.plan.setting.world.retimed.add(first)
            return
        if kind == tracer.LOADED:
            self.details.libraries[first] = second or self.details.libraries.get(first, "")
            return
        if kind == tracer.NAMED:
            self.values.admit({facts.MODULE + first})
            known = self.details.modules[first].names
        else:
            table = self.details.readers if kind == tracer.READER else self.details.searched
            known = table.setdefault(first, [])
        if second not in known:
            known.append(second)

    def _share(self, found: set[str]) -> None:
        self._session |= self.values.admit(found)

    def _imported(self, path: str, found: set[str], failed: bool) -> None:
        if path.startswith(self.plan.orders.foreign):
            self.stray = self.stray or self.plan.setting.territory.path(path)
            self.plan.setting.store.writable = False
        self.values.admit({facts.MODULE + path})
        module = self.details.modules[path]
        known = {fact for fact in found.intersection(module.footprint) if fact[:4] == facts.RAN}
        found = (self.values.admit(found - known) | known) - {facts.MODULE + path}
        if facts.READ + path in found and path in self.imported:
            return  # a worker found it already loaded, but the controller saw it being imported
        if failed and not module.failed and path in self.plan.orders.unproven:
            self.broken.add(path)
        # What an import runs depends on what was imported before it, so old facts are kept.
        keep = path in self.imported or failed or path not in self.state.unproven
        module.footprint = sorted(found.union(module.footprint if keep else ()))
        module.failed = self.imported[path] = failed

    def _collection(self, collection: Collection) -> None:
        self.collected = True
        plan, old = self.plan, self.plan.view or View()
        self.details.walk = sorted(self.values.admit(collection.walk).union(self.details.walk))
        listings = (self.values.first(facts.LISTED + one) for one in collection.folders)
        digests = (digest_of(listing.encode()) for listing in listings)
        view = View(dict(zip(collection.folders, digests, strict=True)), {}, collection.inifile)
        view.junit = old.junit if plan.setting.arguments.junit else collection.junit
        passed_over = set(collection.passed_over)
        for table, kept in ((old.files, view.files), (old.folders, view.folders)):
            for path in table:
                if path in passed_over or not passed_over.isdisjoint(folders_above(path)):
                    kept.setdefault(path, table[path])  # type: ignore[arg-type]
        for path in view.files.keys() & plan.skipped.keys():
            self.left_out.add(plan.skipped[path])
        for file in collection.files:
            view.files[file.path] = self._file(file)
        self._view = view if collection.repeatable else None
        if not self.plan.setting.request.dry_run:
            self.values.link_unseen()

    def _file(self, file: Collected) -> Wanted:
        path, record = file.path, self.ledger.record(file.path)
        self._drafts[path] = draft = Draft(record)
        known = {test.name: test for test in record.tests}
        tests, excluded = {}, {}
        for item in file.items:
            test = tests[item.name] = known.get(item.name) or Test(item.name, item.signature)
            if test.signature != item.signature:
                test.signature, test.why = item.signature, ["its marks or fixtures changed"]
                test.outcome = DUE if test.outcome in SETTLED else test.outcome
            if item.fate == messages.RUN:
                why = self.plan.import_reasons.get(path) or self.plan.why(path, test)
                self.selected[path, item.name] = (
                    self.plan.full or why or "depends on the other tests of this run"
                )
                self._tests[path, item.name] = test
                test.outcome = DUE if test.outcome in SETTLED else test.outcome
            elif item.fate == messages.LEFT_OUT:
                self.left_out.count(test)
            elif item.fate == messages.OTHER_SHARD:
                self.other_shards += 1
            else:
                excluded[item.name] = item.fate == messages.BY_MARKER
        self.seen[path] = list(tests)
        self.left_out.by_marker += sum(excluded.values())
        whole = file.complete and file.outcome != "failed"
        for name in known.keys() - tests.keys() if whole else ():
            self._ghosts.keep(path, record, record.bits(known[name]), record.bits())
        record.tests = list((tests if whole else known | tests).values())
        record.skipped = file.outcome == "skipped"
        self.left_out.skipped += record.skipped
        found = self.values.admit(file.facts)
        retry = record.skipped and self._connected(found)
        record.stale = file.outcome == "failed" or retry or (record.stale and not whole)
        kept = record.bits() if any(one.outcome in SETTLED for one in record.tests) else 0
        record.collection = to_bytes(draft.bits(found) | kept)
        self.ledger.put(path, record)
        return Wanted(shape_of(record), excluded)

    def _ran(self, ran: Ran) -> None:
        address = ran.path, ran.name
        if not (test := self._tests.get(address)):
            return
        draft, found = self._drafts[ran.path], self.values.admit(ran.facts)
        own = f"{facts.RAN}{ran.path}::"
        if any(fact.startswith(own) for fact in found & self.values.counts_lines):
            imported = self.details.modules.get(ran.path, Module()).footprint
            modules = (fact for fact in (*found, *imported) if fact.startswith(facts.MODULE))
            found |= self.values.admit({facts.READ + facts.subject(fact) for fact in modules})
        if facts.ENVIRON in found:
            self.opaque.update(facts.subject(one) for one in found if one.startswith(facts.TREE))
        bits = draft.bits(found)
        for id in ran.fixtures:
            bits |= self._mask(ran.path, id)
            self._users.setdefault(id, []).append((address, len(self._fixtures.get(id, ()))))
        if address in self.outcomes:  # it ran on several workers
            bits |= draft.record.bits(test)
        before, after = draft.record.bits(test), bits | draft.record.bits()
        self._ghosts.keep(ran.path, draft.record, before, after, self.values.seen)
        draft.give(test, bits)
        test.seconds, test.always, test.why = ran.seconds, ran.always, []
        if ran.outcome == SKIPPED:
            # One attempt may be cached for many tests, which then skip for the same reason.
            if self._connected(set(draft.record.unpack(draft.record.bits(test)))):
                self._retried.add(ran.skip_reason)
            test.always = test.always or (_RETRIED if ran.skip_reason in self._retried else "")
        for id in ran.fixtures if ran.outcome != SKIPPED else ():
            # Until a fixture's teardown has been seen, one of its users stays due.
            self._release(id)
            self._last_users[id] = address
            self._holds[address] += 1
        self._conclude(address, ran.outcome)

    def _mask(self, path: str, fixture: str) -> int:
        found = self._fixtures.get(fixture, set())
        if self._masks.get((path, fixture), (-1, 0))[0] != len(found):
            self._masks[path, fixture] = len(found), self._drafts[path].bits(found)
        return self._masks[path, fixture][1]

    def _connected(self, found: set[str]) -> bool:
        modules = self.details.modules
        if not found.isdisjoint((facts.CONNECTED, *_CLIENTS)) or facts.CONNECTED in self._session:
            return True
        direct = (facts.subject(fact) for fact in found if fact.startswith(facts.MODULE))
        if any(
            not _CLIENTS.isdisjoint(modules[path].footprint) for path in direct if path in modules
        ):
            return True
        reach = Reach({path: one.footprint for path, one in modules.items()})
        homes = [path for path, one in modules.items() if facts.CONNECTED in one.footprint]
        return bool(homes) and not reach.reaching(homes).isdisjoint(found)

    def _conclude(self, address: Address, outcome: str) -> None:
        outcome = self.outcomes[address] = (
            FAILED if self.outcomes.get(address) == FAILED else outcome
        )
        if outcome == FAILED:
            self._note_failure(self._tests[address])
        self._ahead.append(address)
        held = self._holds[address] > 0 and outcome in SETTLED
        self._tests[address].outcome = DUE if held else outcome
        self.ledger.dirty.add(address[0])

    def _note_failure(self, test: Test) -> None:
        """Only a test that ran before it can have left behind what broke it."""
        if test.outcome != FAILED:
            test.failing_since = self.state.runs
        while self._ahead:
            self._tests[earlier := self._ahead.pop()].ahead_in = self.state.runs
            self.ledger.dirty.add(earlier[0])

    def _release(self, fixture: str) -> None:
        if address := self._last_users.pop(fixture, None):
            self._holds[address] -= 1
            if address in self.outcomes:
                self._conclude(address, self.outcomes[address])

    def _torn_down(self, fixture: str) -> None:
        size = len(self._fixtures.get(fixture, ()))
        for address, known in self._users.pop(fixture, ()):
            if known < size:
                draft, test = self._drafts[address[0]], self._tests[address]
                own = to_bits(draft.record.footprints[test.footprint])
                draft.give(test, own | self._mask(address[0], fixture))
                self.ledger.dirty.add(address[0])
        self._release(fixture)

    def save(self, *, final: bool) -> None:
        if not self.plan.setting.store.writable:
            return
        self.values.check(final=final)
        self.details.session = sorted(self._session)
        failed = {one for one, outcome in self.outcomes.items() if outcome == FAILED}
        settled = {one for one, outcome in self.outcomes.items() if outcome in SETTLED}
        if self.running and self.running not in self.outcomes and final:
            failed.add(self.running)
        self.saving.save(failed, settled, final=final)

    def finish(self) -> int:
        """Returns how many tests have become due only now, because an import failed."""
        plan, state = self.plan, self.state
        ended = self.exit_code in (0, 1, 5) and not self.interrupted
        if self._blame_is_unclear():
            for address, test in self._tests.items():
                if test.outcome != FAILED:
                    test.outcome, test.why = DUE, [FAILED_AS_A_WHOLE]
                self.ledger.dirty.add(address[0])
            ended = False
        if self._view and ended:
            state.views = dict([*state.views.items(), (plan.view_key, self._view)][-_VIEWS:])
        elif self._view or plan.view:
            # Whatever stopped this run has to get the chance to do so again.
            view = state.views[plan.view_key] = self._view or state.views[plan.view_key]
            view.folders[plan.setting.home] = records.UNSTABLE
        proven = {
            path for path, failed in self.imported.items() if not failed or path not in self.broken
        }
        if ended and not self.failures and not plan.orders.shard:
            proven |= plan.orders.unproven
        state.unproven = sorted(set(state.unproven) - proven)
        late = self._owe_importers() if self.broken else 0
        self._ghosts.release(self.values.seen)
        if self.collected and plan.setting.store.writable:
            self.values.link_unseen()
        self.save(final=True)
        return late

    def _blame_is_unclear(self) -> bool:
        """Has something failed that any of the tests may have caused?"""
        if any(_LEFT_BY_ANOTHER(one.message) for one in self.failures.values()):
            return True
        if self.failures or self.interrupted:
            return False
        if self.exit_code is None:  # a crash, but not during a test
            return self.selected.keys() <= self.outcomes.keys()
        return self.exit_code not in (0, 5)

    def _owe_importers(self) -> int:
        reach = Reach({path: one.footprint for path, one in self.details.modules.items()})
        importers, late = reach.reaching(self.broken), 0
        for path, record in self.ledger.records():
            mask = record.mask(importers)
            for test in record.tests if mask else ():
                if (
                    record.bits(test) & mask
                    and test.outcome in SETTLED
                    and (path, test.name) not in self.outcomes
                ):
                    test.outcome, test.why = DUE, [f"{min(self.broken)} failed to import"]
                    self.ledger.dirty.add(path)
                    late += 1
        return late


_VIEWS = 12  # sets of arguments whose collection is remembered
