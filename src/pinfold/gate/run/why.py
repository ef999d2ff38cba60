"""Explain the gate's choice. It is that of a dry run."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress

import msgspec

from pinfold.core.errors import BadInput, CheckFailed, Missing, suggest
from pinfold.gate import model
from pinfold.gate.imports.tree import within
from pinfold.gate.model import Address, Cell, Kind
from pinfold.gate.run.gate import Gate
from pinfold.gate.run.messages import names_match
from pinfold.gate.run.plan import Plan
from pinfold.gate.run.request import GateRequest
from pinfold.gate.select.readers import Steps
from pinfold.gate.select.scopes import Scopes
from pinfold.gate.store.records import FAILED, PASSED, SETTLED, FileRecord, Test

_ON_FILES = (Kind.READ, Kind.PROBED, Kind.LISTED)


class Verdict(msgspec.Struct):
    """About one test."""

    id: str
    seconds: float
    runs: bool
    why: str
    chain: list[str] = []  # from the edit to the test


class Explanation(msgspec.Struct):
    """`kind` is "test", "dependents" of a file or function, or "opaque" with no subject."""

    kind: str
    subject: str
    tests: list[Verdict]
    seconds: float


def explain(subject: str | None, arguments: list[str]) -> Explanation:
    plan = _as_in_a_dry_run(arguments)
    if plan.history.reason:
        message = f"Every test would run: {plan.history.reason}. Run `pinfold gate` first."
        raise Missing(message, code="no_record")
    if subject is None:
        kind, tests = "opaque", list(_opaque(plan))
    else:
        file, _, name = subject.partition("::")
        path = _path(plan, file)
        record = plan.ledger.record(path)
        named = [one for one in record.tests if names_match([name], one.name)]
        if named:
            due = {(at, test.name) for at, _, test in _tests(plan) if plan.why(at, test)}
            wake = plan.in_the_wake_of(due)
            kind, tests = "test", [_verdict(plan, path, record, test, wake) for test in named]
        else:
            kind, tests = "dependents", list(_dependents(plan, path, name.replace("::", ".")))
            tests.sort(key=lambda one: -one.seconds)
    return Explanation(kind, subject or "", tests, round(sum(one.seconds for one in tests), 3))


def _as_in_a_dry_run(arguments: list[str]) -> Plan:
    """Where values or the tests themselves may have changed, pytest has to import and collect."""
    with Gate(GateRequest(arguments=arguments, dry_run=True, warm=False), head_start=False) as gate:
        plan = gate.decided
        if plan.needs_pytest and not plan.history.reason:
            with _silenced(), suppress(CheckFailed, Missing):
                gate.execute()
    return plan


@contextmanager
def _silenced() -> Iterator[None]:
    sys.stdout.flush()
    saved = [os.dup(stream) for stream in (1, 2)]
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        for stream in (1, 2):
            os.dup2(nowhere.fileno(), stream)
        try:
            yield
        finally:
            for stream, original in zip((1, 2), saved, strict=True):
                os.dup2(original, stream)
                os.close(original)


def _path(plan: Plan, file: str) -> str:
    setting = plan.setting
    for folder in (setting.here, setting.folder):
        path = setting.territory.name(full := os.path.join(folder, file))
        if path is not None and (os.path.exists(full) or path in plan.changes):
            return path
    raise BadInput(f"There is no file {file} in this project.", code="unknown_test")


def _tests(plan: Plan) -> Iterator[tuple[str, FileRecord, Test]]:
    return ((path, record, test) for path, record in plan.ledger.records() for test in record.tests)


def _verdict(
    plan: Plan, path: str, record: FileRecord, test: Test, wake: dict[Address, list[str]]
) -> Verdict:
    verdict = Verdict(plan.setting.shown(path, test.name), test.seconds, True, plan.why(path, test))
    wanted = plan.view.files.get(path) if plan.view else None
    if wanted and test.name in wanted.excluded and not verdict.why.startswith("added"):
        verdict.runs = False
        verdict.why = "a marker keeps it out" if wanted.excluded[test.name] else "it is deselected"
    elif test.why and test.outcome not in (*SETTLED, FAILED):
        own = f"{path}: {test.name.partition('[')[0].replace('::', '.')}"
        verdict.chain = [*(one for one in test.why if one.removesuffix("()") != own), test.name]
        verdict.why = " → ".join(verdict.chain)
    elif not verdict.why and (chain := wake.get((path, test.name))):
        verdict.runs = False
        verdict.why = f"at most it runs in a later wave, which only the run can tell: {chain[0]}"
    elif not verdict.why:
        footprint = record.unpack(record.bits(test))
        functions = sum(fact.startswith(Kind.RAN) for fact in footprint)
        inputs = sum(fact.startswith((*_ON_FILES, Kind.VARIABLE)) for fact in footprint)
        verdict.runs = False
        verdict.why = (
            f"it {'passed' if test.outcome == PASSED else 'was ' + test.outcome} before, and no "
            f"change reaches the functions that it ran ({functions}) or what it read ({inputs})"
        )
    return verdict


def _importers(plan: Plan, cells: set[Cell]) -> set[Cell]:
    """The modules whose import has used one of the cells, or has imported such a module."""
    modules = plan.ledger.details.modules
    found: set[Cell] = set()
    while True:
        using = (path for path, module in modules.items() if not cells.isdisjoint(module.footprint))
        cells = set(map(Kind.MODULE.of, using)) - found
        if not cells:
            return found
        found |= cells


def _dependents(plan: Plan, path: str, function: str) -> Iterator[Verdict]:
    details = plan.ledger.details
    if function:
        known = plan.deciding.outline(path).functions if path in details.modules else {}
        direct = {Kind.RAN.of(path, name) for name in known if name.partition("#")[0] == function}
        if not direct:
            names = [*known, *(test.name for test in plan.ledger.record(path).tests)]
            message = f"The record has no test or function {function} in {path}."
            raise BadInput(f"{message} {suggest(function, names)}", code="unknown_test")
    else:
        recorded = (
            cell for cell in plan.state.values if cell.startswith((Kind.MODULE, *_ON_FILES))
        )
        direct = {cell for cell in recorded if within(model.subject(cell), path)}
    record = plan.deciding.record()
    scopes = Scopes(record)
    users = Steps(record, scopes).readers(direct)
    indirect = _importers(plan, direct)
    is_shared = not (direct | indirect).isdisjoint([*details.shared, *details.hooks])
    importers = scopes.tests if is_shared else 0
    for cell in indirect:
        importers |= scopes.using(cell)
    tests = {(name, test.name): test for name, _, test in _tests(plan)}
    for bits, how in ((users, "uses it"), (importers & ~users, "may, through an import or a hook")):
        for address in scopes.tests_in(bits):
            test = tests[address]
            runs = bool(plan.why(address[0], test))
            yield Verdict(plan.setting.shown(*address), test.seconds, runs, how)


def _opaque(plan: Plan) -> Iterator[Verdict]:
    """The tests that run every time, or after any change."""
    trees = {cell for cell in plan.state.values if cell.startswith(Kind.TREE)}
    shared = sorted(trees.intersection(plan.ledger.details.shared))
    masks = {name: record.mask(trees) for name, record in plan.ledger.records()}
    for name, record, test in _tests(plan):
        why = plan.why(name, test)
        found = [*record.unpack(record.bits(test) & masks[name]), *shared]
        cause = test.always or (why if "`always`" in why else "")
        if cause or found:
            said = cause or f"any change reaches it: {model.subject(found[0])}"
            yield Verdict(plan.setting.shown(name, test.name), test.seconds, bool(why), said)
