"""Take into one ledger the passes that another has. Both must be true of the same tree."""

from collections.abc import Callable

from msgspec.structs import replace

from pinfold.gate import model
from pinfold.gate.model import Cell
from pinfold.gate.store.ledger import FAILED_AS_A_WHOLE, Draft, Ledger
from pinfold.gate.store.records import (
    DUE,
    EXPOSED,
    FAILED,
    SETTLED,
    Details,
    FileRecord,
    Holdings,
    Links,
    Module,
    SessionFixture,
    Test,
    to_bytes,
)


def absorb(ours: Ledger, theirs: Ledger, value_of: Callable[[Cell], str]) -> None:
    # A pass beside a baseline that is in doubt is not known to be true of this tree.
    sound = {
        path: base for base in theirs.state.baselines if not base.in_doubt for path in base.files
    }
    based = {path for baseline in ours.state.baselines for path in baseline.files}
    taken: list[str] = []
    for path in theirs.state.files.keys() & sound.keys():
        _take_debts(ours, theirs, path)
        if path not in ours.state.files or ours.state.files[path].pending:
            taken += _absorb_file(ours, path, theirs.record(path))
    if not taken:
        ours.flush_files()
        return
    for baseline in theirs.state.baselines:
        if not baseline.in_doubt and (files := sorted(set(baseline.files) - based)):
            ours.state.baselines.append(replace(baseline, files=files))
    _merge_details(ours.details, theirs.details)
    if theirs.state.links != ours.state.links:
        merge_links(ours.edit_links(), theirs.links)
    lasting = ours.edit_lasting()
    lasting.shuffled |= theirs.lasting.shuffled
    lasting.writers = theirs.lasting.writers | lasting.writers
    for name in taken:
        lasting.writers.pop(name, None)
        if writer := theirs.lasting.writers.get(name):
            lasting.writers[name] = writer
    ours.has_lost_a_part |= theirs.has_lost_a_part
    ours.state.values |= {cell: value_of(cell) for cell in theirs.state.values}
    if theirs.state.salt == ours.state.salt:
        ours.state.views = theirs.state.views | ours.state.views
    ours.flush()


def _take_debts(ours: Ledger, theirs: Ledger, path: str) -> None:
    """Only the run that saw a difference knows that a pass of ours no longer holds."""
    if not theirs.state.files[path].pending or path not in ours.state.files:
        return
    tests = theirs.record(path).tests
    owed = {test.name: test for test in tests if test.outcome == EXPOSED or _has_just_failed(test)}
    for test in ours.record(path).tests if owed else ():
        if test.name in owed and test.outcome in SETTLED:
            test.outcome, test.why = owed[test.name].outcome, owed[test.name].why
            ours.dirty.add(path)


def _has_just_failed(test: Test) -> bool:
    """On this very tree, which outweighs an older pass."""
    return test.outcome == FAILED and not test.why


def _merge_details(ours: Details, theirs: Details) -> None:
    for name in (
        "shared",
        "hooks",
        "walk",
        "plugins",
        "unseen",
        "registries",
        "reached",
        "copiers",
    ):
        setattr(ours, name, sorted({*getattr(ours, name), *getattr(theirs, name)}))
    for name in ("callers", "kept", "used_by", "loads", "searched"):
        table = getattr(ours, name)
        for key, found in getattr(theirs, name).items():
            table[key] = sorted({*table.get(key, ()), *found})
    for cell, fixture in theirs.fixtures.items():
        merge_fixture(ours, cell, fixture)
    ours.libraries = theirs.libraries | ours.libraries
    ours.distributions = theirs.distributions | ours.distributions
    ours.binaries |= theirs.binaries
    for path, module in theirs.modules.items():
        own = ours.modules.setdefault(path, Module(failed=module.failed))
        own.names = sorted({*own.names, *module.names})
        own.footprint = sorted({*own.footprint, *module.footprint})


def merge_fixture(details: Details, cell: Cell, new: SessionFixture) -> None:
    old = details.fixtures.get(cell, new)
    details.fixtures[cell] = SessionFixture(
        sorted({*old.setup, *new.setup}),
        sorted({*old.teardown, *new.teardown}),
        old.is_first and new.is_first,
    )


def _absorb_file(ledger: Ledger, path: str, theirs: FileRecord) -> list[str]:
    """Returns the ids of the tests that were taken, and the file's if its collection was."""
    ours = ledger.record(path)
    draft = Draft(ours)
    taken = []
    known = {test.name: test for test in ours.tests}
    if ours.stale and not theirs.stale:
        ours.tests = [known.get(new.name) or Test(new.name, new.signature) for new in theirs.tests]
        known = {test.name: test for test in ours.tests}
        ours.stale, ours.skipped = False, theirs.skipped
        taken.append(path)
        for new in theirs.tests:
            test = known[new.name]
            if (test.signature, test.values) != (new.signature, new.values):
                test.signature, test.values, test.outcome = new.signature, new.values, DUE
    for new in theirs.tests:
        test = known.get(new.name) or new
        if test.outcome in (*SETTLED, EXPOSED) or _has_just_failed(test) or test is new:
            continue
        if test.why == [FAILED_AS_A_WHOLE] or new.outcome not in SETTLED:
            continue
        if ours.stale or new.signature == test.signature:
            draft.give(test, draft.bits(theirs.unpack(theirs.bits(new))))
            test.outcome, test.why = new.outcome, []
            test.signature, test.values = new.signature, new.values
            test.seconds, test.always = new.seconds, new.always
            taken.append(f"{path}::{new.name}")
    if taken:
        ours.collection = to_bytes(ours.bits() | draft.bits(theirs.unpack(theirs.bits())))
        ledger.dirty.add(path)
    return taken


def merge_links(links: Links, new: Links, *, is_whole: bool = False) -> None:
    """With `is_whole`, `new` is true for every test. Else the old links stay beside it."""
    for path, holdings in new.modules.items():
        if not is_whole and (old := links.modules.get(path)):
            holdings = _merged(old, holdings)
        links.modules[path] = holdings
    for cell, held in new.later.items():
        links.later[cell] = sorted({*links.later.get(cell, ()), *held})
    if is_whole:  # but for modules that were not imported this time
        links.sharing = [pair for pair in links.sharing if not _within(pair, new)]
    links.sharing = sorted({*links.sharing, *new.sharing})
    links.open_classes = sorted({*links.open_classes, *new.open_classes})
    links.models = sorted({*links.models, *new.models})
    links.plain = sorted({*links.plain, *new.plain})
    links.asked = sorted({*links.asked, *new.asked})
    for package, names in new.vocabulary.items():
        known = links.vocabulary.get(package, "")
        links.vocabulary[package] = " ".join(sorted({*known.split(), *names.split()}))


def _within(pair: tuple[Cell, Cell], links: Links) -> bool:
    return all(model.place(cell)[0] in links.modules for cell in pair)


def _merged(old: Holdings, new: Holdings) -> Holdings:
    holds = old.holds | new.holds
    for cell in old.holds.keys() & new.holds.keys():
        if old.holds[cell] != new.holds[cell]:
            holds[cell] = sorted({*old.holds[cell], *new.holds[cell]})
    unseen = sorted({*old.unseen, *new.unseen})
    tables = sorted({*old.tables, *new.tables})
    return Holdings(holds, unseen, old.libraries | new.libraries, old.makers | new.makers, tables)
