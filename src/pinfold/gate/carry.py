"""Carry a state over to today's tree: keep each pass that the change cannot reach."""

from collections.abc import Iterator
from functools import reduce
from itertools import islice
from operator import or_

from pinfold.gate import discover, facts
from pinfold.gate.ghosts import Ghosts
from pinfold.gate.imports.tree import folder_of, join, within
from pinfold.gate.ledger import Ledger
from pinfold.gate.outline.model import Outline, word
from pinfold.gate.outlines import Outlines
from pinfold.gate.record.bytecode import drop_stale_bytecode
from pinfold.gate.records import DUE, EXPOSED, SETTLED, UNSTABLE, FileRecord, Module, Test
from pinfold.gate.select import libraries
from pinfold.gate.select.ladder import Ladder
from pinfold.gate.select.leaks import Leaks
from pinfold.gate.select.memory import Memory
from pinfold.gate.select.program import Program, functions_among, leaf, location_of
from pinfold.gate.select.reach import Cause, Reach
from pinfold.gate.select.spread import Spread
from pinfold.gate.world import ABSENT, World


class Carry:
    """`changed` holds today's value of each fact that differs from the ledger's."""

    def __init__(
        self, ledger: Ledger, changed: dict[str, str], world: World, outlines: Outlines
    ) -> None:
        self.ledger, self.changed, self.world, self.outlines = ledger, changed, world, outlines
        self.state, self.details = ledger.state, ledger.details
        self.everything: Cause | None = None  # why the whole suite is due, if it is
        self.unreached: list[str] = []  # changed functions that no test ran
        self.entries = [join(at, one) for at, came, went in self._listings() for one in came | went]
        modules = self.details.modules
        self._session = frozenset(self.details.session)
        self._footprints: list[tuple[FileRecord, set[int]]] = []  # of the spoiled tests
        self._followed = 0, 0  # how many hits and conditions state has been followed from
        self._moved: dict[str, Cause] = {}  # files that pytest may collect differently now
        self._edited = [path for path in modules if facts.MODULE + path in changed]
        self._names = {path: module.names for path, module in modules.items()}
        self.before = Program(dict(self._names), self._old_outline)
        self._new = self._discover()
        self.program = Program(self._names, self._outline)
        # Modules with strings that they did not have, which may name files.
        self.naming_more = self._names.keys() - modules.keys()
        for path in self._edited:
            fresh = self.program.vocabulary(path) - self.before.vocabulary(path)
            self.naming_more.update(path for one in fresh if one.startswith("#"))
        self.reach = Reach({path: module.footprint for path, module in modules.items()})
        variables = (fact for fact in self.state.values if fact.startswith(facts.VARIABLE))
        self.spread = Spread(self.program, self.reach, variables, self.details.readers)
        leaks = Leaks(self.spread, self.details.readers)
        self.memory = Memory(leaks, self.details.readers, self._some_spoiled_test)
        self.ladder = Ladder(self.before, self.spread, leaks)

    def _old_outline(self, path: str) -> Outline:
        return self.outlines.get(path, self.state.values.get(facts.MODULE + path, ""))

    def _outline(self, path: str) -> Outline:
        fact = facts.MODULE + path
        like = self._old_outline(path) if fact in self.changed else None
        return self.outlines.get(path, self.world.value(fact, self.state.salt), like)

    def _listings(self) -> Iterator[tuple[str, set[str], set[str]]]:
        """Each folder whose listing changed, with the entries that came and went."""
        for fact, listing in self.changed.items():
            if fact.startswith(facts.LISTED):
                old, new = map(discover.entries_of, (self.state.values[fact], listing))
                yield facts.subject(fact), new - old, old - new

    def _discover(self) -> list[str]:
        """Add the modules that the change may bring in. Returns those that are new files."""
        territory = self.world.territory
        new = [
            path
            for folder, came, _ in self._listings()
            for path in discover.new_sources(territory, folder, came)
            if path not in self._names
        ]
        tops = {folder for folder, packages in self.details.searched.items() if "" in packages}
        for path, names in self._names.items():
            for name in names:
                tops.add("/".join(location_of(path).split("/")[: -name.count(".") - 1]))
        self._names.update({path: [] for path in new})
        queue = [*self._edited, *new]
        for path in queue:
            known = discover.imports_of(self._old_outline(path)) if path in self._edited else set()
            fresh = discover.imports_of(self._outline(path)) - known
            for found, name in discover.imported_files(territory, path, fresh, tops):
                if found not in self._names:
                    queue.append(found)
                self._names[found] = sorted({*self._names.get(found, ()), name} - {""})
        return new

    def run(self) -> None:
        self._seed_code()
        self._seed_values()
        self._seed_listings()
        while True:  # state that is spoiled may in turn have gone into other state
            self.spread.run(self._session)
            self._hit_unreadable()
            self.everything = self._cause_among(self._session)
            fresh = self._newly_spoiled()
            if self.everything or not fresh:
                break
            self._follow_state(fresh)
            self.memory.finalizes(fresh)
        self._mark()
        self._settle()

    def _seed_code(self) -> None:
        from pinfold.gate.outline.build import compiles_quietly

        for path in self._edited:
            drop_stale_bytecode(self.world.territory.path(path), changed=True)
            self.ladder.compare(path)
            if not compiles_quietly(self.outlines.source(path) or b""):
                self.reach.hit_importers(path, Cause(f"{path} (does not compile cleanly)"))
        for path in self._new:
            self.ladder.add(path)
            # pytest refuses two test files of one name, unless a package tells them apart.
            if self.world.content(join(folder_of(path), "__init__.py")) == ABSENT:
                self._shadow(leaf(location_of(path)), path, only_tests=True)

    def _seed_values(self) -> None:
        for fact in self.changed:
            if fact.startswith(facts.UNSEEN):
                self._seed_unseen(facts.subject(fact))
            elif not fact.startswith(facts.MODULE):
                self.spread.hit(fact, Cause(facts.describe(fact)))

    def _seed_unseen(self, path: str) -> None:
        """C code opens files unseen, so whoever names the file, or found it, may have read it."""
        cause = Cause(f"{path} (may be read by C code)")
        name = path.rpartition("/")[2]
        tokens = [word(name)]
        is_read = facts.READ + path in self.state.values
        if not (is_read or any(word(name) in self.program.vocabulary(one) for one in self._names)):
            tokens += [word(name.rpartition(".")[0]), word(f".{name.rpartition('.')[2]}")]
        users = {piece for _, piece, _ in self.program.naming(tokens)}
        if is_read:  # Python reads it, but C may do so as well
            native = {facts.IMPORT + one.rstrip(".") for one in libraries.NATIVE_READERS}
            homes = [one for one, found in self.reach.imports.items() if native.intersection(found)]
            importers = self.reach.reaching(homes)
            users = {piece for piece in users if facts.MODULE + piece.path in importers}
        else:
            for fact in (facts.PROBED + path, facts.LISTED + folder_of(path)):
                self.spread.hit(fact, cause)
        for piece in users:
            if isinstance(piece.key, str):
                self.spread.hit_function(piece, cause)
            else:
                self.spread.affect(piece, cause)

    def _seed_listings(self) -> None:
        for folder, came, went in self._listings():
            for entry in came | went:
                stem, path = entry.rstrip("/").partition(".")[0], join(folder, entry)
                importable = entry.endswith(("/", ".py", ".so", ".pyd")) and stem.isidentifier()
                for package in self.details.searched.get(folder, ()) if importable else ():
                    self._shadow(f"{package}.{stem}".lstrip("."), path)
                if entry in ("conftest.py", "__init__.py"):  # these change what lies beneath them
                    for file in self.state.files:
                        if within(file, folder):
                            self._moved[file] = Cause(path)
                if entry == "__init__.py":
                    for module in self.details.modules:
                        if within(module, folder):
                            self.reach.hit_importers(module, Cause(path))

    def _shadow(self, name: str, path: str, *, only_tests: bool = False) -> None:
        """The module `name` may be another file now."""
        if name == "conftest":  # pytest loads these by path
            return
        if not only_tests:
            self.spread.hit(facts.IMPORT + name, Cause(f"{path} (answers `import {name}`)"))
        for module, known in self.details.modules.items():
            concerned = not only_tests or module in self.state.files
            if concerned and name in known.names and not module.startswith(path):
                self.spread.break_module(module, Cause(f"{path} (also called {name})"))

    def _hit_unreadable(self) -> None:
        """What a module without an outline mentions is unknown, and so is whether one that could
        not be imported now can."""
        for path in self.reach.touched:
            if (module := self.details.modules.get(path)) and module.failed:
                self.reach.hit_importers(path, Cause(f"{path} (its import failed before)"))
        for path in self.details.modules if self.reach.touched else ():
            if path not in self._edited and not self.program.outline(path).parsed:
                self.reach.hit_importers(path, Cause(f"{path} (has no outline)"))

    def _cause_among(self, footprint: frozenset[str]) -> Cause | None:
        hits = self.reach.hits
        if found := footprint.intersection(hits):
            return hits[min(found)]
        for one in self.reach.conditions:
            if not one.facts.isdisjoint(footprint) and not one.beside.isdisjoint(footprint):
                return one.cause
        return None

    def _spoiled(self, record: FileRecord) -> Iterator[tuple[Test | None, int, Cause]]:
        """The tests whose footprint is spoiled, with it. None stands for the file's collection."""
        hits, known = self.reach.hits, record.facts
        direct = record.mask(hits) if not hits.keys().isdisjoint(known) else 0
        conditions = [
            (
                record.mask(one.facts),
                record.mask(one.beside) if one.beside.isdisjoint(self._session) else -1,
                record.mask(one.unless) if one.unless else None,
                one.cause,
            )
            for one in self.reach.conditions
            if not one.facts.isdisjoint(known)
        ]
        best: dict[int, Cause] = {}
        for test in [None, *record.tests] if direct or conditions else ():
            bits = record.bits(test)
            if found := bits & direct:
                if found not in best:
                    causes = (hits[fact] for fact in record.unpack(found)[:50])
                    best[found] = min(causes, key=lambda one: (not one.leak, len(one.chain())))
                yield test, bits, best[found]
                continue
            for needed, beside, unless, cause in conditions:
                if bits & needed and (bits & beside or (unless is not None and not bits & unless)):
                    yield test, bits, cause
                    break

    def _newly_spoiled(self) -> dict[str, Cause]:
        """The facts that may have another result, in more tests than when this was last asked."""
        hits, conditions = self.reach.hits, self.reach.conditions
        old_hits, old_conditions = self._followed
        self._followed = len(hits), len(conditions)
        added = conditions[old_conditions:]
        fresh = {fact: one.cause for one in added for fact in one.facts if fact not in hits}
        return fresh | dict(islice(hits.items(), old_hits, None))

    def _follow_state(self, fresh: dict[str, Cause]) -> None:
        used, early = set[str](), set[str]()
        self._footprints = []
        for _, record in self.ledger.records():
            if not fresh.keys().isdisjoint(record.facts):
                mask = record.mask(fresh)
                if spoiled := {bits for _, bits, _ in self._spoiled(record) if bits & mask}:
                    self._footprints.append((record, spoiled))
                    used.update(record.unpack(reduce(or_, spoiled)))
                    early.update(record.unpack(record.bits()))
        if ghosts := Ghosts(self.details).having(fresh):
            self._footprints.append((self.details.ghosts, ghosts))
            used.update(self.details.ghosts.unpack(reduce(or_, ghosts)))
        for path in self.reach.touched:
            if not fresh.keys().isdisjoint(footprint := self.reach.imports.get(path, ())):
                early.update(footprint)
        used |= early
        sources = {fact: fresh[fact] for fact in sorted(used.intersection(fresh))}
        for fact, cause in list(sources.items()):
            for reader in self.details.readers.get(fact, ()):
                if reader.startswith(facts.STARTER):
                    sources.setdefault(facts.RAN + facts.subject(reader), cause)
                elif not fact.startswith(facts.RAN):
                    sources.setdefault(reader, cause)
                if reader.startswith(facts.LIBRARY):
                    self.spread.hit(reader, cause.then(f"a cache in {facts.subject(reader)}"))
        self.memory.follow(
            used, early, {piece: sources[piece.fact] for piece in functions_among(sources)}
        )

    def _some_spoiled_test(self, has: str, lacks: frozenset[str]) -> bool:
        for record, spoiled in self._footprints if lacks.isdisjoint(self._session) else ():
            if has in record.facts:
                needed, excluded = 1 << record.facts.index(has), record.mask(lacks)
                if any(bits & needed and not bits & excluded for bits in spoiled):
                    return True
        return False

    def _mark(self) -> None:
        touched = self.reach.touched
        providers = {facts.FIXTURES + path for path in touched}
        ran = {piece.fact for piece in self.ladder.functions}
        ran.difference_update(self._session, *self.reach.imports.values())
        for path, record in self.ledger.records():
            ran.difference_update(record.facts if ran else ())
            if self.everything:
                spoiled = [(test, 0, self.everything) for test in (None, *record.tests)]
            else:
                spoiled = list(self._spoiled(record))
            concerned = record.skipped or not providers.isdisjoint(record.facts)
            collected = record.unpack(record.bits()) if touched and concerned else []
            # A module-level skip may hang on anything that the file imports.
            doubtful = record.skipped and not touched.isdisjoint(self.reach.reached(collected))
            if doubtful or path in self._moved or not providers.isdisjoint(collected):
                spoiled.append(
                    (None, 0, self._moved.get(path, Cause("a fixture that it asks for by name")))
                )
            for test, _, cause in spoiled:
                self.ledger.dirty.add(path)
                if test is None:
                    record.stale = True
                    late = record.mask({facts.LATE_FIXTURE})  # no signature shows their fixtures
                    spoiled += [(one, 0, cause) for one in record.tests if record.bits(one) & late]
                else:
                    test.why = cause.chain()
                    if test.outcome in (*SETTLED, DUE):
                        test.outcome = EXPOSED if cause.leak else DUE
        tests = self.state.files
        pieces = (
            one
            for one in functions_among(ran)
            if one.path not in tests and one.path not in self._new
        )
        self.unreached = sorted(f"{piece.path}::{piece.key}" for piece in pieces)

    def _settle(self) -> None:
        """From here on the ledger speaks of today's tree."""
        state, details = self.state, self.details
        state.values |= self.changed
        plugins = {facts.subject(one) for one in self._session if one.startswith(facts.PLUGIN)}
        walk_changed = not self.reach.hits.keys().isdisjoint(details.walk)
        if self.everything or walk_changed or not plugins.isdisjoint(self.reach.touched):
            for view in state.views.values():
                view.folders = dict.fromkeys(view.folders, UNSTABLE)
        if self.everything:
            state.views, details.session, details.walk = {}, [], []
        for fact in self.changed:
            details.readers.pop(fact, None)
        for path in self._edited:
            self._outline(path)  # the next change is compared with it
            if self.changed[facts.MODULE + path] == ABSENT:
                del details.modules[path], state.values[facts.MODULE + path]
        for fact, value in self.changed.items():
            if value == ABSENT and fact.startswith((facts.MODULE, facts.READ)):
                self._drop(facts.subject(fact))
        for path in self._names.keys() - details.modules.keys() - set(self._edited):
            details.modules[path] = Module(self._names[path])
            state.values[facts.MODULE + path] = self.world.value(facts.MODULE + path, state.salt)
        state.unproven = sorted((self.reach.touched | set(state.unproven)) & details.modules.keys())
        self.ledger.flush()

    def _drop(self, path: str) -> None:
        record, ghosts = self.ledger.record(path), Ghosts(self.details)
        for test in record.tests:
            ghosts.keep(path, record, record.bits(test), record.bits())
        self.ledger.drop(path)
