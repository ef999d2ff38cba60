"""Explain the gate's choice, from the record alone."""

import os
from collections.abc import Iterator

import msgspec

from pinfold.core.errors import BadInput, Missing, suggest
from pinfold.gate import facts
from pinfold.gate.imports.tree import within
from pinfold.gate.messages import names_match
from pinfold.gate.plan import Plan
from pinfold.gate.records import FAILED, PASSED, SETTLED, FileRecord, Test
from pinfold.gate.request import GateRequest, Setting

_ON_FILES = (facts.READ, facts.PROBED, facts.LISTED)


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
    plan = Plan(Setting(GateRequest(arguments=arguments, dry_run=True)))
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
            kind, tests = "test", [_verdict(plan, path, record, one) for one in named]
        else:
            kind, tests = "dependents", list(_dependents(plan, path, name.replace("::", ".")))
            tests.sort(key=lambda one: -one.seconds)
    return Explanation(kind, subject or "", tests, round(sum(one.seconds for one in tests), 3))


def _path(plan: Plan, file: str) -> str:
    setting = plan.setting
    for folder in (setting.here, setting.folder):
        path = setting.territory.name(full := os.path.join(folder, file))
        if path is not None and (os.path.exists(full) or path in plan.changes):
            return path
    raise BadInput(f"There is no file {file} in this project.", code="unknown_test")


def _tests(plan: Plan) -> Iterator[tuple[str, FileRecord, Test]]:
    return ((path, record, test) for path, record in plan.ledger.records() for test in record.tests)


def _verdict(plan: Plan, path: str, record: FileRecord, test: Test) -> Verdict:
    verdict = Verdict(plan.setting.shown(path, test.name), test.seconds, True, plan.why(path, test))
    wanted = plan.view.files.get(path) if plan.view else None
    if wanted and test.name in wanted.excluded and not verdict.why.startswith("added"):
        verdict.runs = False
        verdict.why = "a marker keeps it out" if wanted.excluded[test.name] else "it is deselected"
    elif test.why and test.outcome not in (*SETTLED, FAILED):
        own = f"{path}: {test.name.partition('[')[0].replace('::', '.')}"
        verdict.chain = [*(one for one in test.why if one.removesuffix("()") != own), test.name]
        verdict.why = " → ".join(verdict.chain)
    elif not verdict.why:
        footprint = record.unpack(record.bits(test))
        functions = sum(fact.startswith(facts.RAN) for fact in footprint)
        inputs = sum(fact.startswith((*_ON_FILES, facts.VARIABLE)) for fact in footprint)
        verdict.runs = False
        verdict.why = (
            f"it {'passed' if test.outcome == PASSED else 'was ' + test.outcome} before, and no "
            f"change reaches the functions that it ran ({functions}) or what it read ({inputs})"
        )
    return verdict


def _dependents(plan: Plan, path: str, function: str) -> Iterator[Verdict]:
    reach, details = plan.history.reach, plan.ledger.details
    if function:
        known = plan.history.program.body(path).functions if path in details.modules else {}
        if function not in known:
            names = [*known, *(one.name for one in plan.ledger.record(path).tests)]
            message = f"The record has no test or function {function} in {path}."
            raise BadInput(f"{message} {suggest(function, names)}", code="unknown_test")
        direct = {facts.ran(path, function)}
    else:
        recorded = (one for one in plan.state.values if one.startswith((facts.MODULE, *_ON_FILES)))
        direct = {one for one in recorded if within(facts.subject(one), path)}
    at_import = [home for home, found in reach.imports.items() if not direct.isdisjoint(found)]
    indirect = reach.reaching(at_import)
    shared = not (direct | indirect).isdisjoint(details.session)
    masks = {name: (one.mask(direct), one.mask(indirect)) for name, one in plan.ledger.records()}
    for name, record, test in _tests(plan):
        bits = record.bits(test)
        if shared or bits & (masks[name][0] | masks[name][1]):
            how = "uses it" if bits & masks[name][0] else "depends on it through an import"
            yield Verdict(
                plan.setting.shown(name, test.name), test.seconds, bool(plan.why(name, test)), how
            )


def _opaque(plan: Plan) -> Iterator[Verdict]:
    """The tests that run every time, or after any change."""
    reach, causes = plan.history.reach, dict[str, str]()
    for home, found in reach.imports.items():
        for tree in (fact for fact in found if fact.startswith(facts.TREE)):
            said = f"importing {home}: {facts.subject(tree)}"
            causes |= dict.fromkeys(reach.reaching([home]), said)
    causes |= {one: facts.subject(one) for one in plan.state.values if one.startswith(facts.TREE)}
    shared = sorted(causes.keys() & plan.ledger.details.session)
    masks = {name: record.mask(causes) for name, record in plan.ledger.records()}
    for name, record, test in _tests(plan):
        why = plan.why(name, test)
        found = [*record.unpack(record.bits(test) & masks[name]), *shared]
        cause = test.always or (why if "`always`" in why else "")
        if cause or found:
            said = cause or f"any change reaches it: {causes[found[0]]}"
            yield Verdict(plan.setting.shown(name, test.name), test.seconds, bool(why), said)
