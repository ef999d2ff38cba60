"""The gate in a project with tiers: one call for each tier, and one for the tests in none.

Each call gets bounds (see `Bound`) that keep it to its own tests. The results are added up, so
the user sees one verdict.
"""

import os
import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import NamedTuple

import msgspec

from pinfold.core.errors import BadInput, CheckFailed
from pinfold.core.files import write_atomically
from pinfold.core.text import listed
from pinfold.gate import GateRequest, GateResult, run_gate
from pinfold.gate.run.arguments import sort_arguments
from pinfold.gate.run.result import Checked
from pinfold.gate.run.summary import self_check
from pinfold.tiers.gating.answer import Workers, answer_of
from pinfold.tiers.gating.gated_run import NO_TESTS, GatedRun
from pinfold.tiers.log import log_run
from pinfold.tiers.needs import Checks, require_needs
from pinfold.tiers.plugins.bounds import Bound
from pinfold.tiers.running.junit import joined
from pinfold.tiers.running.results import TierResult
from pinfold.tiers.running.runner import Options, Runner, open_context
from pinfold.tiers.running.tier_run import Context, TierRun
from pinfold.tiers.settings import Tier, Tiers

REST = "(rest)"  # no tier can have this name
_JUNIT_OPTIONS = ("--junitxml=", "--junit-xml=")
_NOT_SUMMED = {"changed", "notes", "unreached"}


class _Asked(NamedTuple):
    """What the user's command asks for."""

    names: Sequence[str] | None  # tiers and profiles; None for the whole suite
    typed: Sequence[str]  # pytest's arguments, as they were typed
    arguments: list[str]  # the same as they read from the project's root, without --junitxml
    paths: list[str]  # the files and folders among them
    narrowed: bool  # the arguments select only some tests
    junit: str | None  # the one report that all tiers share

    @property
    def whole_suite(self) -> bool:
        return self.names is None

    @property
    def narrowing(self) -> list[str]:
        """The words of the command that limit what its verdict covers."""
        words = list(self.names or ())
        if self.narrowed:
            words += self.arguments
        return words


def gate_tiers(
    declared: Tiers,
    names: Sequence[str] | None,
    options: Options,
    checks: Checks,
    request: GateRequest | None = None,
    workers: Workers = 1,
) -> dict[str, object]:
    """`pinfold run --gate NAMES`, or without names `pinfold gate`: the whole suite, by tiers."""
    request = request or GateRequest()
    asked = _read_command(names, options.arguments, declared.root)
    tiers, left_out = _choose_tiers(declared, names)
    if request.dry_run:
        options = options._replace(show_output=True)
    context = open_context(declared.root, options)
    full = asked.whole_suite and not asked.narrowed
    runner = _GateRunner(context, options, full=full, dry_run=request.dry_run)
    if request.add:
        _add(request)

    planner = _Planner(declared, asked, request, context)
    runs: list[TierRun] = []
    if asked.whole_suite:  # first, since a tier may have asked to come after all others
        runs.append(planner.rest(tiers, left_out, workers))
    runs += [planner.tier(tier) for tier in tiers if planner.may_hold_asked_tests(tier)]

    due = [run.tier for run in runs if not isinstance(run, GatedRun) or run.is_due()]
    if not request.dry_run:
        require_needs(due, declared.root, checks)
    if not declared.profiles.keys().isdisjoint(names or ()):
        runner.look_for_untiered(declared)
    runner.run_all(runs)
    return _conclude(runner, runs, asked, left_out)


def _read_command(names: Sequence[str] | None, typed: Sequence[str], root: str) -> _Asked:
    arguments = sort_arguments(typed, os.getcwd(), root)
    junit = None
    if arguments.junit:
        junit = os.path.abspath(os.path.join(root, arguments.junit))
    return _Asked(
        names=names,
        typed=typed,
        arguments=[word for word in arguments.words if not word.startswith(_JUNIT_OPTIONS)],
        paths=arguments.paths,
        narrowed=bool(arguments.selecting or arguments.paths),
        junit=junit,
    )


def _choose_tiers(declared: Tiers, names: Sequence[str] | None) -> tuple[list[Tier], list[Tier]]:
    """The tiers to run, and those left out. A command tier runs only if it is named."""
    chosen = []
    left_out = []
    for tier in declared.select(declared.tiers if names is None else names):
        if tier.gate and (names is not None or tier.run is None):
            chosen.append(tier)
        else:
            left_out.append(tier)
    if names is not None and not chosen:
        raise BadInput(f"`gate = false` keeps {', '.join(names)} out of the gate. Drop --gate.")
    return chosen, left_out


class _Planner(NamedTuple):
    """Makes the run of each tier."""

    declared: Tiers
    asked: _Asked
    request: GateRequest
    context: Context

    def rest(self, tiers: list[Tier], left_out: list[Tier], workers: Workers) -> GatedRun:
        """The run of the tests that are in no tier. There need not be any."""
        bounds = [Bound.OUTSIDE.option(tier.pytest or ()) for tier in tiers]
        for tier in left_out:
            if tier.pytest is not None:
                bounds.append(Bound.LEFT_OUT.option(tier.pytest))
        rest = msgspec.structs.replace(Tier(REST, pytest=()), workers=workers)
        return self._gated(rest, bounds, ["gate", *self.asked.typed], optional=True)

    def tier(self, tier: Tier) -> TierRun:
        if tier.pytest is None:  # a command has no record, so it always runs
            return TierRun(tier, self.context, f"pinfold run {tier.name}")
        asked = self.asked
        bounds = [Bound.RIVAL.option(rival) for rival in _rivals(tier, self.declared)]
        if asked.narrowed:
            bounds += [Bound.WITHIN.option(tier.pytest), Bound.ASKED.option(asked.arguments)]
        rerun = ["run", "--gate", tier.name]
        if asked.arguments:
            rerun += ["--", *asked.arguments]
        return self._gated(tier, bounds, rerun, optional=asked.whole_suite and asked.narrowed)

    def may_hold_asked_tests(self, tier: Tier) -> bool:
        """A tier that surely holds none is passed over, so that its needs do not matter."""
        if tier.pytest is None or not self.asked.whole_suite or not self.asked.paths:
            return True
        root = self.declared.root
        own_paths = sort_arguments(tier.pytest, root, root).paths
        if not own_paths:
            return True
        return any(_overlap(own, path) for own in own_paths for path in self.asked.paths)

    def _gated(self, tier: Tier, bounds: list[str], rerun: list[str], optional: bool) -> GatedRun:
        arguments = [*(tier.pytest or ()), *self.asked.arguments, *bounds]
        request = msgspec.structs.replace(self.request, add=[], arguments=arguments)
        return GatedRun(tier, self.context, shlex.join(["pinfold", *rerun]), request, optional)


def _conclude(
    runner: Runner, runs: list[TierRun], asked: _Asked, left_out: list[Tier]
) -> dict[str, object]:
    """Report the finished runs as one gate. Raises unless all of them passed."""
    say = runner.context.progress.say
    if asked.junit:
        write_atomically(asked.junit, joined([run.result.junit or "" for run in runs]))
    left_out_names = [tier.name for tier in left_out]
    if left_out_names:
        say(f"Left out of the gate: {', '.join(left_out_names)}")
    results = [run.result for run in runs if not (isinstance(run, GatedRun) and run.found_no_tests)]
    if not results:
        raise CheckFailed("The gate found no test to judge.", code=NO_TESTS)

    total = _total(results)
    data: dict[str, object] = {"tiers_left_out": left_out_names}
    if total:
        data |= msgspec.structs.asdict(total)
        del data["seconds"]  # the runner reports the time of the whole command
    data["narrowed"] = asked.narrowing
    for line in _remarks(total, asked.narrowing):
        say(line)
    return runner.finish(results, **data)


def _add(request: GateRequest) -> None:
    """Handle `--add`. No tier knows all the tests, so this takes a gate that selects nothing."""
    nothing = ["-qq", "-m", "pinfold_always and not pinfold_always"]
    adding = GateRequest(add=request.add, arguments=nothing, dry_run=request.dry_run, warm=False)
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):  # its verdict means nothing
        answer = answer_of(lambda: run_gate(adding))
    if answer.exit_code == BadInput.exit_code:
        raise BadInput(answer.message, code=answer.code)


def _total(tiers: list[TierResult]) -> GateResult | None:
    """The results of the tiers' gates as one."""
    results = [tier.gate for tier in tiers if tier.gate]
    if not results:
        return None
    total = msgspec.structs.replace(results[0])
    for result in results[1:]:
        total.full = total.full or result.full
        total.escalated_by = total.escalated_by or result.escalated_by
        total.changed = list(dict.fromkeys(total.changed + result.changed))
        total.notes = list(dict.fromkeys(total.notes + result.notes))
        total.unreached = [name for name in total.unreached if name in result.unreached]
        # Every other count and list adds up, those that the gate may gain included.
        for field in set(result.__struct_fields__) - _NOT_SUMMED:
            before = getattr(total, field)
            value = getattr(result, field)
            if isinstance(value, dict):
                setattr(total, field, dict(Counter(before) + Counter(value)))
            elif isinstance(value, int | float | list) and not isinstance(value, bool):
                setattr(total, field, before + value)
    if checks := [result.checked for result in results if result.checked]:
        total.checked = Checked(
            tests=sum(check.tests for check in checks),
            would_run=sum(check.would_run for check in checks),
            missed=[miss for check in checks for miss in check.missed],
        )
    return total


def _remarks(total: GateResult | None, narrowing: list[str]) -> list[str]:
    lines = []
    if total:
        if total.changed:
            lines.append(f"Changed: {listed(total.changed, 20)}")
        if total.full:
            lines.append(f"Full run: {total.full}.")
        else:
            reasons = Counter(total.reasons).most_common(5)
            lines += [f"{count:>6}  {reason}" for reason, count in reasons]
        lines += total.notes
        lines += self_check(total.checked)
    if narrowing:
        lines.append(f"This verdict covers only `{' '.join(narrowing)}`.")
    if total and total.shard:
        lines.append("This verdict covers only one shard.")
    return lines


class _GateRunner(Runner):
    def __init__(self, context: Context, options: Options, *, full: bool, dry_run: bool) -> None:
        super().__init__(context, options, full=full)
        self.dry_run = dry_run
        self.any_tier_ran = False

    def start(self, tier_run: TierRun) -> None:
        answered_from_record = False
        if isinstance(tier_run, GatedRun):
            if self.any_tier_ran and tier_run.answer:
                tier_run.is_due()  # ask again: that tier may have changed what this one depends on
            if self.dry_run:
                tier_run.tier = msgspec.structs.replace(tier_run.tier, heavy=False)
            answered_from_record = tier_run.answer is not None
        if not answered_from_record:
            self.any_tier_ran = True
        super().start(tier_run)

    def log(self, tier_run: TierRun) -> None:
        if not isinstance(tier_run, GatedRun):
            return super().log(tier_run)
        if self.dry_run or tier_run.found_no_tests:
            return None
        full = self.full and bool(tier_run.answer and tier_run.answer.full)
        return log_run(
            self.context.workspace,
            run=self.context.run_id,
            command="gate",
            tier=tier_run.tier.name,
            full=full,
            result=tier_run.result.status,
            seconds=tier_run.result.seconds,
            escalations=tier_run.answer.escalations if tier_run.answer else (),
            ran=list(tier_run.events.cases),
            checked=tier_run.answer.checked if tier_run.answer else None,
        )

    def carry_on(self, left: list[str]) -> str:
        return "What passed is on record: the same command carries on from there."


def _rivals(tier: Tier, declared: Tiers) -> list[Sequence[str]]:
    """The tiers picked by marker, if `marker_expression` could let their tests into `tier`."""

    def has_marker(candidate: Tier) -> bool:
        return any(word.startswith("-m") for word in candidate.pytest or ())

    if has_marker(tier):
        return []
    return [other.pytest or () for other in declared.tiers.values() if has_marker(other)]


def _overlap(first: str, second: str) -> bool:
    """Whether one of two absolute paths is, or lies within, the other."""
    pair = [os.path.normpath(first), os.path.normpath(second)]
    return os.path.commonpath(pair) in pair
