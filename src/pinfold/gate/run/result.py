"""The gate's verdict. It is green only if every test that was due has been seen to settle."""

import time
from collections import Counter
from typing import TYPE_CHECKING

import msgspec

from pinfold.core.errors import (
    BadInput,
    CheckFailed,
    Incomplete,
    Interrupted,
    Missing,
    PinfoldError,
)
from pinfold.gate import model
from pinfold.gate.model import Kind
from pinfold.gate.run.messages import Failure, names_match
from pinfold.gate.run.plan import Plan, Tally
from pinfold.gate.store import records

if TYPE_CHECKING:
    from pinfold.gate.run.keeper import Keeper


class Miss(msgspec.Struct):
    id: str
    cause: str  # the likely one


class Checked(msgspec.Struct):
    """What the gate would have made of a run with `--all`."""

    tests: int
    would_run: int
    missed: list[Miss]  # tests that failed, and that it would have left out


class GateResult(msgspec.Struct, kw_only=True):
    """The `data` of `pinfold gate --json`. Tests are named by their pytest ids."""

    by: str  # "record" or "imports"
    full: str | None  # why the whole suite was due, if it was
    escalated_by: str | None
    narrowed: list[str]  # the arguments that limit the verdict
    shard: tuple[int, int] | None
    dry_run: bool
    changed: list[str]
    selected: list[str] = []
    at_most: int = 0  # for a dry run: with those that can read what the selected leave behind
    reasons: dict[str, int] = {}
    passed: int = 0
    failed: int = 0
    skipped: int = 0  # expected failures too
    failures: list[Failure] = []
    not_run: list[str] = []
    left_out: int = 0
    left_out_skips: int = 0  # of those, the ones that were skipped and so never passed
    files_left_out: int = 0  # by the import policy
    kept_out_by_marker: int = 0
    other_shards: int = 0
    unreached: list[str] = []  # changed functions that no test ran
    opaque: dict[str, int] = {}  # tests that any change reaches, by cause
    checked: Checked | None = None
    seconds: float = 0.0
    seconds_saved: float = 0.0
    notes: list[str] = []


def conclude(
    plan: Plan, keeper: "Keeper | None", stopped: PinfoldError | None = None
) -> tuple[GateResult, PinfoldError | None]:
    """Save what was learnt, and judge. `keeper` is None if pytest did not have to start."""
    setting, request = plan.setting, plan.setting.request
    result = GateResult(
        by="imports" if request.by_imports else "record",
        full=plan.full or None,
        escalated_by=plan.escalated_by,
        narrowed=setting.arguments.selecting,
        shard=request.shard,
        dry_run=request.dry_run,
        changed=plan.changes,
        files_left_out=plan.files_left_out,
        notes=plan.notes,
    )
    left_out = keeper.left_out if keeper else Tally()
    if keeper:
        late = len(keeper.owed) + keeper.probed
        _fill(result, plan, keeper)
        if plan.self_check and not stopped:
            try:
                result.checked = plan.self_check.judge(keeper.outcomes)
            except Exception as fault:  # which must not cost the run its verdict
                result.notes.append(f"The gate could not check itself ({fault!r}).")
        error = (
            _other_checkout(keeper)
            or _unknown_addition(plan, keeper)
            or _judge(result, keeper, late, stopped)
        )
    else:
        result.selected = [setting.shown(path) for path in plan.import_reasons]  # a dry run's
        result.reasons = dict(Counter(plan.import_reasons.values()).most_common())
        for tally in plan.skipped.values():
            left_out.add(tally)
        if plan.history.changed or len(plan.history.subsumed) > 1:
            plan.saving.save(final=True)
        error = None
    carry = plan.history.carry
    result.unreached = (
        [one for one in carry.unreached if not (keeper and Kind.RAN.of(one) in keeper.inputs.seen)]
        if carry
        else []
    )
    result.left_out, result.left_out_skips = left_out.passed + left_out.skipped, left_out.skipped
    result.kept_out_by_marker, result.seconds_saved = left_out.by_marker, round(left_out.seconds, 3)
    found = result.selected or result.left_out or result.other_shards
    if not error and not found and (result.full or not request.by_imports):
        error = Missing("pytest found no test to run, so nothing is proven.", code="no_tests")
    setting.save_stamps()
    setting.store.close()
    result.notes += setting.store.troubles
    result.seconds = round((time.time_ns() - setting.world.began) / 1e9, 3)
    if error:
        error.data = result
    return result, error


def _fill(result: GateResult, plan: Plan, keeper: "Keeper") -> None:
    shown, outcomes = plan.setting.shown, Counter(keeper.outcomes.values())
    result.selected = [shown(*address) for address in keeper.selected]
    result.reasons = dict(Counter(keeper.selected.values()).most_common())
    result.passed, result.failed = outcomes[records.PASSED], len(keeper.failures)
    result.skipped = outcomes[records.SKIPPED] + outcomes[records.XFAILED]
    result.failures = list(keeper.failures.values())
    result.other_shards, result.opaque = keeper.other_shards, dict(keeper.opaque.most_common())
    unsettled = (
        one for one in keeper.selected if keeper.outcomes.get(one, records.DUE) == records.DUE
    )
    if result.dry_run:
        result.at_most = len(plan.in_the_wake_of(set(keeper.selected)).keys() | keeper.selected)
    result.not_run = [] if result.dry_run else [shown(*address) for address in unsettled]
    edited = sorted(
        {model.subject(one) for one in keeper.inputs.unstable if one.startswith(Kind.MODULE)}
    )
    if edited := [one for one in edited if one not in keeper.differing]:
        result.notes.append(
            f"Edited during the run, so not recorded as passing: {', '.join(edited)}"
        )


def _other_checkout(keeper: "Keeper") -> PinfoldError | None:
    if keeper.differing:
        names = ", ".join(sorted(keeper.differing))
        message = f"There is no verdict: a worker has another version of {names}. Copy it there."
        return BadInput(message, code="worker_differs")
    if not keeper.stray:
        return None
    return BadInput(
        f"The tests import {keeper.stray}, which belongs to another checkout, so they say nothing "
        f"about {keeper.plan.setting.root}. Give this checkout a virtual environment of its own, "
        "or put its sources first on PYTHONPATH.",
        code="other_checkout",
    )


def _unknown_addition(plan: Plan, keeper: "Keeper") -> PinfoldError | None:
    """Keep what `--add` named, if pytest has such tests."""
    setting, rows = plan.setting, []
    for path, names in plan.newly_added.items() if keeper.collected else ():
        broken = any(one.id == setting.shown(path) for one in keeper.failures.values())
        for name in names:
            if not broken and not any(
                names_match([name], one) for one in keeper.seen.get(path, ())
            ):
                message = f"--add {setting.shown(path, name)} matches no test that pytest collects."
                return BadInput(message, code="unknown_test")
            rows.append((setting.branch, f"{path}::{name}"))
    if rows:
        setting.store.write(("INSERT OR IGNORE INTO added VALUES (?, ?)", rows))
    return None


def _judge(
    result: GateResult, keeper: "Keeper", late: int, stopped: PinfoldError | None
) -> PinfoldError | None:
    code, unrun = keeper.exit_code, len(result.not_run)
    if isinstance(stopped, Interrupted | BadInput):
        return stopped
    if result.failures:
        return CheckFailed(f"{plural(len(result.failures), 'test')} failed.", code="tests_failed")
    if stopped:
        return stopped
    if code is None:
        where = f" during {keeper.plan.setting.shown(*keeper.running)}" if keeper.running else ""
        return CheckFailed(f"pytest crashed or was killed{where}.", code="crashed")
    if code == 4:
        return BadInput("pytest refused its arguments or settings; see above.", code="usage")
    if code == 3:
        return PinfoldError("pytest had an internal error; see above.")
    if code == 2 and keeper.interrupted:
        return Interrupted("Interrupted.")
    if code not in (0, 5):
        return CheckFailed(f"pytest exited with {code}, though no test failed; see above.")
    if unrun or late or not keeper.collected:
        what = plural(unrun + late, "test") if keeper.collected else "the tests"
        return Incomplete(f"There is no verdict: {what} did not run. Run the gate again.")
    return None


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
