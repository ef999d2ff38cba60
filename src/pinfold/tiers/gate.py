"""The gate in a project with tiers: one invocation for each, and one for the tests in none."""

import os
import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout

import msgspec

from pinfold.core.errors import BadInput, CheckFailed
from pinfold.core.files import write_atomically
from pinfold.core.text import listed
from pinfold.gate import GateRequest, GateResult, run_gate
from pinfold.tiers.bounds import Bound
from pinfold.tiers.gate_call import Workers, answer_of
from pinfold.tiers.gated import NO_TESTS, GatedRun
from pinfold.tiers.junit import joined
from pinfold.tiers.log import log_run
from pinfold.tiers.needs import Checks, require_needs
from pinfold.tiers.run import Options, Run
from pinfold.tiers.settings import Tier, Tiers
from pinfold.tiers.tier_run import TierRun

REST = "(rest)"  # no tier can have this name
_NOT_SUMMED = {"changed", "notes", "unreached"}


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
    asked, junit = _rooted(options.arguments, declared.root)
    tiers = declared.select(declared.tiers if names is None else names)
    left_out = [tier for tier in tiers if not tier.gate or (names is None and tier.run is not None)]
    tiers = [tier for tier in tiers if tier not in left_out]
    if not tiers and names is not None:
        raise BadInput(f"`gate = false` keeps {', '.join(names)} out of the gate. Drop --gate.")
    narrowed = any(word[:1] != "-" or word[:2] in ("-k", "-m") for word in asked)
    run = _GateRun(declared.root, options, request, whole=names is None and not narrowed)
    if request.add:
        _add(request)

    def gated(tier: Tier, bounds: list[str]) -> GatedRun:
        own = msgspec.structs.replace(
            request, add=[], arguments=[*(tier.pytest or ()), *asked, *bounds]
        )
        again = ["gate", *options.arguments] if tier.name == REST else ["run", "--gate", tier.name]
        again += ["--", *asked] if asked and tier.name != REST else []
        if tier.name == REST:
            tier = msgspec.structs.replace(tier, workers=workers)
        optional = names is None and (narrowed or tier.name == REST)
        rerun = shlex.join(["pinfold", *again])
        return GatedRun(tier, run.context, rerun, own, optional)

    runs: list[TierRun] = []
    if names is None:  # first, since a tier may have asked to come after all others
        bounds = [Bound.OUTSIDE.option(tier.pytest or ()) for tier in tiers]
        bounds += [
            Bound.LEFT_OUT.option(tier.pytest) for tier in left_out if tier.pytest is not None
        ]
        runs.append(gated(Tier(REST, pytest=()), bounds))
    for tier in tiers:
        if tier.pytest is None:  # no record bounds a command
            runs.append(TierRun(tier, run.context, f"pinfold run {tier.name}"))
        elif not (names is None and _far_apart(tier.pytest, asked, declared.root)):
            bounds = [Bound.RIVAL.option(rival) for rival in _rivals(tier, declared)]
            if narrowed:
                bounds += [Bound.WITHIN.option(tier.pytest), Bound.ASKED.option(asked)]
            runs.append(gated(tier, bounds))
    due = [
        tier_run.tier
        for tier_run in runs
        if not isinstance(tier_run, GatedRun) or tier_run.is_due()
    ]
    if not request.dry_run:
        require_needs(due, declared.root, checks)
    if not declared.profiles.keys().isdisjoint(names or ()):
        run.look_for_unheld(declared)
    results = run.each(runs)
    if junit:
        write_atomically(junit, joined([result.junit or "" for result in results]))
    empty = [gate.result for gate in runs if isinstance(gate, GatedRun) and gate.found_no_tests]
    results = [result for result in results if result not in empty]
    if left_out:
        run.context.progress.say(
            f"Left out of the gate: {', '.join(tier.name for tier in left_out)}"
        )
    if not results:
        raise CheckFailed("The gate found no test to judge.", code=NO_TESTS)
    narrowing = [*(names or ()), *(asked if narrowed else ())]
    whole = _together([result.gate for result in results if result.gate])
    data: dict[str, object] = {"tiers_left_out": [tier.name for tier in left_out]}
    if whole:
        data |= msgspec.structs.asdict(whole)
        del data["seconds"]  # the run's own time is reported
    data["narrowed"] = narrowing
    for line in _remarks(whole, narrowing):
        run.context.progress.say(line)
    return run.finish(results, **data)


def _add(request: GateRequest) -> None:
    """No one tier knows all the tests, so a gate that selects none of them takes the names in."""
    nothing = ["-qq", "-m", "pinfold_always and not pinfold_always"]
    adding = GateRequest(add=request.add, arguments=nothing, dry_run=request.dry_run, warm=False)
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):  # its verdict means nothing
        answer = answer_of(lambda: run_gate(adding))
    if answer.exit_code == BadInput.exit_code:
        raise BadInput(answer.message, code=answer.code)


def _together(results: list[GateResult]) -> GateResult | None:
    """The results of several gates as one."""
    if not results:
        return None
    whole = msgspec.structs.replace(results[0])
    for result in results[1:]:
        whole.full = whole.full or result.full
        whole.escalated_by = whole.escalated_by or result.escalated_by
        whole.changed = list(dict.fromkeys(whole.changed + result.changed))
        whole.notes = list(dict.fromkeys(whole.notes + result.notes))
        whole.unreached = [name for name in whole.unreached if name in result.unreached]
        # Every other count and list adds up, those that the gate may gain included.
        for field in set(result.__struct_fields__) - _NOT_SUMMED:
            before = getattr(whole, field)
            value = getattr(result, field)
            if isinstance(value, dict):
                setattr(whole, field, dict(Counter(before) + Counter(value)))
            elif isinstance(value, int | float | list) and not isinstance(value, bool):
                setattr(whole, field, before + value)
    return whole


def _remarks(whole: GateResult | None, narrowing: list[str]) -> list[str]:
    lines = []
    if whole:
        if whole.changed:
            lines.append(f"Changed: {listed(whole.changed, 20)}")
        if whole.full:
            lines.append(f"Full run: {whole.full}.")
        else:
            reasons = Counter(whole.reasons).most_common(5)
            lines += [f"{count:>6}  {reason}" for reason, count in reasons]
        lines += whole.notes
    if narrowing:
        lines.append(f"This verdict covers only `{' '.join(narrowing)}`.")
    if whole and whole.shard:
        lines.append("This verdict covers only one shard.")
    return lines


class _GateRun(Run):
    def __init__(self, root: str, options: Options, request: GateRequest, whole: bool) -> None:
        self.dry = request.dry_run
        super().__init__(
            root, options._replace(show_output=options.show_output or self.dry), full=whole
        )
        self.started = False

    def start(self, tier_run: TierRun) -> None:
        if isinstance(tier_run, GatedRun):
            if (
                self.started and tier_run.answer
            ):  # an earlier tier may have changed what it depends on
                tier_run.is_due()
            if self.dry:
                tier_run.tier = msgspec.structs.replace(tier_run.tier, heavy=False)
        self.started |= not (isinstance(tier_run, GatedRun) and tier_run.answer)
        super().start(tier_run)

    def log(self, tier_run: TierRun) -> None:
        if not isinstance(tier_run, GatedRun):
            return super().log(tier_run)
        if self.dry or tier_run.found_no_tests:
            return None
        full = self.full and bool(tier_run.answer and tier_run.answer.full)
        return log_run(
            self.workspace,
            run=self.id,
            command="gate",
            tier=tier_run.tier.name,
            full=full,
            result=tier_run.result.status,
            seconds=tier_run.result.seconds,
            escalations=tier_run.answer.escalations if tier_run.answer else (),
            ran=list(tier_run.events.cases),
        )

    def carry_on(self, left: list[str]) -> str:
        return "What passed is on record: the same command carries on from there."


def _rivals(tier: Tier, declared: Tiers) -> list[Sequence[str]]:
    """The tiers picked by marker, if `marker_expression` could let their tests into `tier`."""

    def has_marker(candidate: Tier) -> bool:
        return any(word.startswith("-m") for word in candidate.pytest or ())

    others = [other.pytest or () for other in declared.tiers.values() if has_marker(other)]
    return [] if has_marker(tier) else [*others]


def _rooted(arguments: Sequence[str], root: str) -> tuple[list[str], str | None]:
    """The arguments as they read from `root`, and the JUnit file that all tiers must share."""
    words = []
    junit = None
    rest = iter(arguments)
    for word in rest:
        option, equals, value = word.partition("=")
        path, colons, test = word.partition("::")
        if option in ("--junitxml", "--junit-xml"):
            junit = os.path.abspath(value if equals else next(rest, "junit.xml"))
        elif option == "--ignore" and equals:
            words.append(f"--ignore={os.path.relpath(value, root)}")
        elif os.path.exists(path) and words[-1:] not in (["-k"], ["-m"], ["-p"]):
            words.append(os.path.relpath(path, root) + colons + test)
        else:
            words.append(word)
    return words, junit


def _far_apart(own: Sequence[str], asked: Sequence[str], root: str) -> bool:
    """Whether a tier surely holds none of the paths asked for, so that its needs do not matter."""

    def paths(words: Sequence[str]) -> list[str]:
        found = []
        for before, word in zip(["", *words], words, strict=False):
            path = os.path.join(root, word.partition("::")[0])
            if not word.startswith("-") and os.path.exists(path):
                if before.startswith("-") and "=" not in before and before.strip("-qvxs"):
                    return []  # it may be that option's value
                found.append(os.path.normpath(path))
        return found

    pairs = [(ours, theirs) for ours in paths(own) for theirs in paths(asked)]
    return bool(pairs) and not any(os.path.commonpath(pair) in pair for pair in pairs)
