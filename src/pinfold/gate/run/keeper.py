"""Turn pytest's news into records, and save them as the run goes."""

import re
import time
from collections import Counter

from pinfold.gate import model
from pinfold.gate.imports.tree import folders_above, join
from pinfold.gate.model import SETTINGS_FILES, Address, Cell, Kind
from pinfold.gate.run import messages
from pinfold.gate.run.aftermath import Aftermath
from pinfold.gate.run.inputs import Inputs
from pinfold.gate.run.messages import Batch, Collected, Collection, Failure, Ran
from pinfold.gate.run.notes import Notes
from pinfold.gate.run.plan import Plan, Tally
from pinfold.gate.run.waiting import LateValues
from pinfold.gate.store import records
from pinfold.gate.store.ledger import FAILED_AS_A_WHOLE, Draft, shape_of
from pinfold.gate.store.merging import merge_fixture, merge_links
from pinfold.gate.store.records import (
    DUE,
    EXPOSED,
    FAILED,
    SETTLED,
    SKIPPED,
    SessionFixture,
    Snapshot,
    Test,
    View,
    Wanted,
    to_bits,
    to_bytes,
)
from pinfold.gate.world import digest_of

# These connect from C, where no audit event tells of it.
_NATIVE_CLIENTS = "psycopg psycopg2 MySQLdb pyodbc oracledb grpc confluent_kafka zmq pycurl"
_CONNECTING = frozenset([model.CONNECTED, *map(Kind.IMPORT.of, _NATIVE_CLIENTS.split())])
_RETRIED = "skipped after a connection attempt"
# pytest reports an unclosed file, or a thread's error, on whichever test is running by then.
_LEFT_BY_ANOTHER = re.compile("[Uu]nraisable|UnhandledThreadException|thread exception").search
_PAUSE = 0.5  # the least time between two saves, in seconds


class Keeper:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.ledger, self.state = plan, plan.ledger, plan.state
        self.details = self.ledger.details
        self.inputs = Inputs(plan)
        self.owed: set[Address] = set()  # asked for, and due since this wave: see `finish`
        self.lacking: set[Address] = set()  # those of them that ran, but without their company
        self.probed = False
        self.junit = ""
        self._notes = Notes(self.ledger, self.inputs)
        self._aftermath = Aftermath(plan)
        self._affected: set[Address] = set()  # the tests that a change has reached
        self._reached: set[Cell] = set()
        self._left_out: set[Address] = set()  # of the files that were collected
        self._skipped_files: dict[str, Wanted] = {}
        self._has_snapshot = False
        self._of_the_session: set[Cell] = set()  # what its fixtures have used
        self._late_values: LateValues = {}
        self.selected: dict[Address, str] = {}  # with why
        self.outcomes: dict[Address, str] = {}
        self.failures: dict[str, Failure] = {}
        self.left_out = Tally()
        self.other_shards = 0
        self.opaque: Counter[str] = Counter()
        self.seen: dict[str, list[str]] = {}  # the names of the tests in each collected file
        self.imported: dict[str, bool] = {}  # with whether the import failed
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
        self._retried: set[str] = set()
        self._next_save = time.monotonic() + _PAUSE
        folders = [plan.setting.home, *folders_above(plan.setting.home)]
        files = [join(folder, name) for folder in folders for name in SETTINGS_FILES]
        self._notes.take(Batch(shared=set(map(Kind.CONFIG.of, files))))
        # These are in no footprint. Who is reached is worked out from what differs within them.
        self.inputs.admit({model.C_VARIABLES, model.INSTALLED, model.SHARED_LIBRARIES})
        self.inputs.admit(set(map(Kind.MARKERS.of, files)))
        world = plan.setting.world
        for name in world.installed.keys() - self.details.distributions.keys():
            self.details.distributions[name] = world.distribution(name)

    def receive(self, batch: Batch) -> None:
        self.plan.setting.store.writable &= not batch.unrecorded
        self._notes.take(batch)
        self._aftermath.take(batch)
        if self.plan.self_check:
            self.plan.self_check.receive(batch)
        self.probed |= batch.probed
        for cell, digest in batch.digests.items():
            self._compare(cell, digest)
        for path, found, failed in batch.imports:
            self._imported(path, found, failed)
        if batch.snapshot and not self._has_snapshot:  # each of xdist's workers takes the same
            self._snapshot(batch, batch.snapshot)
        else:
            for links in batch.links:
                merge_links(self.ledger.edit_links(), links)
        if batch.collection and not self.collected:  # each of xdist's workers collects the same
            self._collection(batch.collection)
        for id, found in batch.fixtures.items():
            self._fixtures.setdefault(id, set()).update(self.inputs.admit(found))
        for cell, fixture in batch.session_fixtures.items():
            self._session_fixture(cell, fixture)
        self._late_values = batch.late_values | self._late_values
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
            batch.is_watched
            and self.outcomes
            and self.exit_code is None
            and (began := time.monotonic()) > self._next_save
        ):
            self.save(final=False)
            self._next_save = time.monotonic() + max(_PAUSE, 20 * (time.monotonic() - began))

    def _compare(self, cell: str, theirs: str) -> None:
        """With what a worker in another folder saw. Its scratch files are its own business."""
        world, path = self.plan.setting.world, model.subject(cell)
        self.inputs.sighted(cell, ours := world.value(cell, self.state.salt))
        self.inputs.sighted(cell, theirs)
        if ours != theirs and (cell.startswith(Kind.MODULE) or path in world.files):
            self.differing.add(path)

    def _imported(self, path: str, found: set[str], failed: bool) -> None:
        if path.startswith(self.plan.orders.foreign):
            self.stray = self.stray or self.plan.setting.territory.path(path)
            self.plan.setting.store.writable = False
        self.inputs.admit({Kind.MODULE.of(path)})
        module = self.details.modules[path]
        known = {cell for cell in found.intersection(module.footprint) if cell.startswith(Kind.RAN)}
        found = (self.inputs.admit(found - known) | known) - {Kind.MODULE.of(path)}
        if Kind.READ.of(path) in found and path in self.imported:
            return  # a worker found it already loaded, but the controller saw it being imported
        # What an import runs depends on what was imported before it, so old cells are kept.
        is_redone = path not in self.plan.orders.linked and self.plan.orders.imports_all
        keeps = path in self.imported or failed or not is_redone
        module.footprint = sorted(found.union(module.footprint if keeps else ()))
        module.failed = self.imported[path] = failed

    def _session_fixture(self, cell: Cell, fixture: SessionFixture) -> None:
        fixture.setup = list(self.inputs.admit(set(fixture.setup)))
        fixture.teardown = list(self.inputs.admit(set(fixture.teardown)))
        if self.plan.leaves_out and cell not in self.details.fixtures:
            fixture.is_first = False  # it may be so only for want of the other tests
        self._of_the_session.update(fixture.setup, fixture.teardown)
        merge_fixture(self.details, cell, fixture)

    def _snapshot(self, batch: Batch, snapshot: Snapshot) -> None:
        self._has_snapshot = True
        state, files = self.state, set(batch.present)
        edited = {path for baseline in state.baselines for path in baseline.edited}
        known = self.ledger.links.modules
        held_before = {path: known[path] for path in edited & known.keys()}
        for links in batch.links:
            merge_links(self.ledger.edit_links(), links, is_whole=files >= state.files.keys())
        if not batch.asks:
            files -= self.plan.orders.based
        for baseline in state.baselines if batch.asks else ():
            if not files.isdisjoint(baseline.files):
                self.plan.deciding.compare(baseline, files, snapshot, held_before)
        self.ledger.rebase(files, snapshot)
        self.ledger.flush_files()

    def _collection(self, collection: Collection) -> None:
        self.collected = True
        plan, old = self.plan, self.plan.view or View()
        self.details.walk = sorted(self.inputs.admit(collection.walk).union(self.details.walk))
        listings = (self.inputs.first(Kind.LISTED.of(one)) for one in collection.folders)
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
            self._skipped_files[path] = view.files[path]
        for file in collection.files:
            view.files[file.path] = self._file(file)
        self._view = view if collection.repeatable else None
        self.junit = collection.junit
        self.details.plugins = sorted({*self.details.plugins, *collection.plugins})
        self._aftermath.is_parallel = collection.is_parallel
        self._aftermath.is_shuffled = collection.is_shuffled or collection.is_parallel
        self._reached = set(self.details.reached)
        self._adopt({file.path for file in collection.files}, view)

    def _adopt(self, files: set[str], view: View) -> None:
        """A new file that is not Python has imported nothing, so its neighbours' baseline holds."""
        based = {path for baseline in self.state.baselines for path in baseline.files}
        new = sorted(path for path in files - based if not path.endswith(".py"))
        for baseline in self.state.baselines if new else ():
            if not baseline.in_doubt and not view.files.keys().isdisjoint(baseline.files):
                baseline.files += new
                return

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
            if item.values and (record.stale or not test.values):
                if test.values != item.values and test.outcome in SETTLED:
                    test.outcome, test.why = DUE, ["its parameters, marks or fixtures changed"]
                test.values = item.values
            if item.fate == messages.RUN:
                if test.outcome not in SETTLED:
                    self._affected.add((path, item.name))
                why = self.plan.import_reasons.get(path) or self.plan.why(path, test)
                self.selected[path, item.name] = (
                    self.plan.full or why or "depends on the other tests of this run"
                )
                self._tests[path, item.name] = test
                self.ledger.waiting.pop((path, item.name), None)
                test.outcome = DUE if test.outcome in SETTLED else test.outcome
            elif item.fate == messages.LEFT_OUT:
                self.left_out.count(test)
                self._left_out.add((path, item.name))
            elif item.fate == messages.OTHER_SHARD:
                self.other_shards += 1
                self._left_out.add((path, item.name))
            else:
                excluded[item.name] = item.fate == messages.BY_MARKER
        self.seen[path] = list(tests)
        self.left_out.by_marker += sum(excluded.values())
        whole = file.complete and file.outcome != "failed"
        record.tests = list((tests if whole else known | tests).values())
        record.skipped = file.outcome == "skipped"
        self.left_out.skipped += record.skipped
        found = self.inputs.admit(file.cells)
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
        draft = self._drafts[ran.path]
        found = self.inputs.admit(ran.cells, ran.path)
        if model.ENVIRON in found:
            self.opaque.update(model.subject(one) for one in found if one.startswith(Kind.TREE))
        is_last = model.ENDS_THE_SESSION
        if is_last in found and self.plan.leaves_out:  # perhaps only for want of the others
            found = found - ({is_last} - set(draft.record.unpack(draft.record.bits(test))))
        bits = draft.bits(found)
        for id in ran.fixtures:
            bits |= self._mask(ran.path, id)
            self._users.setdefault(id, []).append((address, len(self._fixtures.get(id, ()))))
        if address in self.outcomes:  # it ran on several workers
            bits |= draft.record.bits(test)
        fresh = None
        if address in self._affected:
            gained = bits & ~draft.record.bits(test) if self.plan.leaves_out else 0
            # Whichever tests come first and last in this run gain what the session's fixtures do.
            fresh = set(draft.record.unpack(gained)) - self._of_the_session
            fresh |= found & self._reached
        self._aftermath.ran(address, fresh)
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

    def _connected(self, found: set[Cell]) -> bool:
        """Has this scope, or an import that it needs, tried to reach a service?"""
        if model.CONNECTED in (*self.details.shared, *self.details.hooks):
            return True
        queue, modules = list(found), self.details.modules
        met = set(found)
        for cell in queue:
            if cell.startswith(Kind.MODULE) and (module := modules.get(model.subject(cell))):
                queue += (fresh := set(module.footprint) - met)
                met |= fresh
        return not _CONNECTING.isdisjoint(met)

    def _conclude(self, address: Address, outcome: str) -> None:
        outcome = self.outcomes[address] = (
            FAILED if self.outcomes.get(address) == FAILED else outcome
        )
        held = self._holds[address] > 0 and outcome in SETTLED
        self._tests[address].outcome = DUE if held else outcome
        self.ledger.dirty.add(address[0])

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
        if not final:
            self._aftermath.judge(self.inputs.new_modules)
        if not self.plan.setting.store.writable:
            self.ledger.flush_files()
            return
        self.inputs.check(final=final)
        failed = {one for one, outcome in self.outcomes.items() if outcome == FAILED}
        settled = {one for one, outcome in self.outcomes.items() if outcome in SETTLED}
        if self.running and self.running not in self.outcomes and final:
            failed.add(self.running)
        self.plan.saving.save(failed, settled, final=final)

    @property
    def has_ended(self) -> bool:
        """Has pytest come to its end in the usual way?"""
        return self.exit_code in (0, 1, 5) and not (self.interrupted or self._blame_is_unclear())

    def finish(self) -> None:
        """Save the wave, and work out which of the tests that were asked for it has left `owed`."""
        plan, state = self.plan, self.state
        if self._blame_is_unclear():
            for address, test in self._tests.items():
                if test.outcome != FAILED:
                    test.outcome, test.why = DUE, [FAILED_AS_A_WHOLE]
                self.ledger.dirty.add(address[0])
        if self._view and self.has_ended:
            state.views = dict([*state.views.items(), (plan.view_key, self._view)][-_VIEWS:])
        elif self._view or plan.view:
            # Whatever stopped this run has to get the chance to do so again.
            view = state.views[plan.view_key] = self._view or state.views[plan.view_key]
            view.folders[plan.setting.home] = records.UNSTABLE
        if self.collected and not (plan.orders.dry_run or self.probed):
            self._aftermath.judge(self.inputs.new_modules)
            self._aftermath.end_waiting(self._late_values, self.outcomes, has_ended=self.has_ended)
            self._find_owed()
        self.save(final=True)

    def _find_owed(self) -> None:
        aftermath, plan = self._aftermath, self.plan
        if self.has_ended and not (plan.wave or plan.orders.shard or aftermath.is_parallel):
            failed = {address for address, outcome in self.outcomes.items() if outcome == FAILED}
            self.lacking = aftermath.lacking_company(failed)
        for address in self.lacking:
            test = self._tests[address]
            if test.outcome in SETTLED:
                test.outcome, test.why = EXPOSED, ["reads what an earlier test leaves behind"]
                self.ledger.dirty.add(address[0])
        exposed = aftermath.exposed | aftermath.awaited
        self.owed = self.lacking | (exposed and exposed & (self.spared() | self.outcomes.keys()))
        if not self.owed and not self._any_due_for_a_change():
            self.details.reached = []

    @property
    def has_awaited(self) -> bool:
        return not self.owed.isdisjoint(self._aftermath.awaited)

    def _any_due_for_a_change(self) -> bool:
        self.ledger.flush_files()
        pending = (path for path, entry in self.state.files.items() if entry.pending)
        tests = (test for path in pending for test in self.ledger.record(path).tests)
        return any(test.why and test.outcome in (DUE, EXPOSED) for test in tests)

    def spared(self) -> set[Address]:
        """The tests that were asked for and left out."""
        spared = set(self._left_out)
        for path, wanted in self._skipped_files.items():
            tests = self.ledger.record(path).tests
            spared.update((path, test.name) for test in tests if test.name not in wanted.excluded)
        return spared

    def succeed(self, earlier: "Keeper") -> None:
        """Speak for an earlier wave too. Its failures stand, unless they lacked company."""
        shown = self.plan.setting.shown
        retried = earlier.lacking & self.outcomes.keys()
        withdrawn = {shown(*address) for address in retried}
        stand = {id: failure for id, failure in earlier.failures.items() if id not in withdrawn}
        self.failures = stand | self.failures
        self.left_out, self.other_shards = earlier.left_out, earlier.other_shards
        for address in self.selected.keys() - earlier.selected.keys():
            self.left_out.discount(self._tests[address], self.outcomes.get(address))
        self.selected = earlier.selected | self.selected | earlier.selected
        self.outcomes = earlier.outcomes | self.outcomes
        self.seen = earlier.seen | self.seen
        self.opaque |= earlier.opaque
        self.inputs.seen |= earlier.inputs.seen
        self.inputs.unstable |= earlier.inputs.unstable

    def _blame_is_unclear(self) -> bool:
        """Has something failed that any of the tests may have caused?"""
        if any(_LEFT_BY_ANOTHER(one.message) for one in self.failures.values()):
            return True
        if self.failures or self.interrupted:
            return False
        if self.exit_code is None:  # a crash, but not during a test
            return self.selected.keys() <= self.outcomes.keys()
        return self.exit_code not in (0, 5)


_VIEWS = 12  # sets of arguments whose collection is remembered
