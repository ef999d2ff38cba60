"""The gate in a project with tiers: one invocation for each, and one for the tests in none."""

import json
import os
import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import msgspec

from pinfold.core.errors import BadInput, CheckFailed
from pinfold.core.files import write_atomically
from pinfold.core.text import listed
from pinfold.tiers.gate_call import Workers, ask
from pinfold.tiers.gated import NO_TESTS, GatedRun
from pinfold.tiers.junit import joined
from pinfold.tiers.log import log_run
from pinfold.tiers.needs import Checks, require_needs
from pinfold.tiers.run import Options, Run
from pinfold.tiers.settings import Tier, Tiers
from pinfold.tiers.tier_run import TierRun

REST = "(rest)"  # no tier can have this name


def gate_tiers(
    declared: Tiers,
    names: Sequence[str] | None,
    options: Options,
    checks: Checks,
    request: dict[str, Any] | None = None,
    workers: Workers = 1,
) -> dict[str, object]:
    """`pinfold run --gate NAMES`, or without names `pinfold gate`: the whole suite, by tiers."""
    request = dict(request or {})
    added = request.pop("add", None)
    asked, junit = _rooted(options.arguments, declared.root)
    tiers = declared.select(declared.tiers if names is None else names)
    left_out = [tier for tier in tiers if not tier.gate or (names is None and tier.run is not None)]
    tiers = [tier for tier in tiers if tier not in left_out]
    if not tiers and names is not None:
        raise BadInput(f"`gate = false` keeps {', '.join(names)} out of the gate. Drop --gate.")
    narrowed = any(word[:1] != "-" or word[:2] in ("-k", "-m") for word in asked)
    run = _GateRun(declared.root, options, request, whole=names is None and not narrowed)
    if added:
        _add(added, request)

    def gated(tier: Tier, **order: list[Sequence[str]]) -> GatedRun:
        order = {key: value for key, value in order.items() if value}
        words = [*(tier.pytest or ()), *asked]
        words += [f"--deselect=pinfold-tiers:{json.dumps(order)}"] if order else []
        again = ["gate", *options.arguments] if tier.name == REST else ["run", "--gate", tier.name]
        again += ["--", *asked] if asked and tier.name != REST else []
        if tier.name == REST:
            tier = msgspec.structs.replace(tier, workers=workers)
        optional = names is None and (narrowed or tier.name == REST)
        rerun = shlex.join(["pinfold", *again])
        return GatedRun(tier, run.context, rerun, request | {"arguments": words}, optional)

    runs: list[TierRun] = []
    if names is None:  # first, since a tier may have asked to come after all others
        outside: list[Sequence[str]] = [tier.pytest or () for tier in tiers]
        excluded: list[Sequence[str]] = [one.pytest for one in left_out if one.pytest is not None]
        runs.append(gated(Tier(REST, pytest=()), outside=outside, left_out=excluded))
    for tier in tiers:
        if tier.pytest is None:  # no record bounds a command
            runs.append(TierRun(tier, run.context, f"pinfold run {tier.name}"))
        elif not (names is None and _far_apart(tier.pytest, asked, declared.root)):
            within: list[Sequence[str]] = [tier.pytest] if narrowed else []
            rivals = _rivals(tier, declared)
            runs.append(
                gated(tier, within=within, asked=[asked] if narrowed else [], rivals=rivals)
            )
    due = [one.tier for one in runs if not isinstance(one, GatedRun) or one.is_due()]
    if not request.get("dry_run"):
        require_needs(due, declared.root, checks)
    results = run.each(runs)
    if junit:
        write_atomically(junit, joined([one.junit or "" for one in results]))
    hollow = [one.result for one in runs if isinstance(one, GatedRun) and one.hollow]
    results = [one for one in results if one not in hollow]
    if left_out:
        run.context.progress.say(f"Left out of the gate: {', '.join(one.name for one in left_out)}")
    if not results:
        raise CheckFailed("The gate found no test to judge.", code=NO_TESTS)
    whole = _together([one.gate for one in results if one.gate])
    whole |= {"narrowed": [*(names or ()), *(asked if narrowed else ())]}
    for line in _remarks(whole):
        run.context.progress.say(line)
    return run.finish(results, **whole, tiers_left_out=[tier.name for tier in left_out])


def _add(tests: list[str], request: dict[str, Any]) -> None:
    """No one tier knows all the tests, so a gate that selects none of them takes the names in."""
    nothing = ["-qq", "-m", "pinfold_always and not pinfold_always"]
    dry_run = bool(request.get("dry_run"))
    order = {"add": tests, "arguments": nothing, "dry_run": dry_run, "warm": False}
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):  # its verdict means nothing
        answer = ask(order, lambda work: [])
    if answer.exit_code == BadInput.exit_code:
        raise BadInput(answer.message, code=answer.code)


def _together(answers: list[dict[str, Any]]) -> dict[str, Any]:
    """The data of several gates in the shape of one."""
    whole: dict[str, Any] = {}
    for answer in answers:
        for key, value in answer.items():
            before = whole.get(key)
            if key == "unreached" and before is not None:  # by every tier
                whole[key] = [one for one in before if one in value]
            elif before is None or key in ("shard", "dry_run"):
                whole[key] = value
            elif isinstance(value, dict):
                whole[key] = dict(Counter(before) + Counter(value))
            elif key in ("changed", "notes"):
                whole[key] = list(dict.fromkeys(before + value))
            elif isinstance(value, int | float | list):
                whole[key] = before + value
    whole.pop("seconds", None)
    return whole


def _remarks(whole: dict[str, Any]) -> list[str]:
    changed = [f"Changed: {listed(whole['changed'], 20)}"] if whole.get("changed") else []
    full = [f"Full run: {whole['full']}."] if whole.get("full") else []
    only = (
        [f"This verdict covers only `{' '.join(whole['narrowed'])}`."] if whole["narrowed"] else []
    )
    shard = ["This verdict covers only one shard."] if whole.get("shard") else []
    reasons = Counter(whole.get("reasons", {}) if not full else {}).most_common(5)
    why = [f"{count:>6}  {reason}" for reason, count in reasons]
    return [*changed, *full, *why, *whole.get("notes", ()), *only, *shard]


class _GateRun(Run):
    def __init__(self, root: str, options: Options, request: dict[str, Any], whole: bool) -> None:
        self.dry = bool(request.get("dry_run"))
        super().__init__(
            root, options._replace(show_output=options.show_output or self.dry), full=whole
        )
        self.started = False

    def start(self, one: TierRun) -> None:
        if isinstance(one, GatedRun):
            if self.started and one.answer:  # an earlier tier may have changed what it depends on
                one.is_due()
            if self.dry:
                one.tier = msgspec.structs.replace(one.tier, heavy=False)
        self.started |= not (isinstance(one, GatedRun) and one.answer)
        super().start(one)

    def log(self, one: TierRun) -> None:
        if not isinstance(one, GatedRun):
            return super().log(one)
        if self.dry or one.hollow:
            return None
        full = self.full and bool(one.answer and one.answer.full)
        return log_run(
            self.workspace,
            run=self.id,
            command="gate",
            tier=one.tier.name,
            full=full,
            result=one.result.status,
            seconds=one.result.seconds,
            escalations=one.answer.escalations if one.answer else (),
            ran=list(one.events.cases),
        )

    def carry_on(self, left: list[str]) -> str:
        return "What passed is on record: the same command carries on from there."


def _rivals(tier: Tier, declared: Tiers) -> list[Sequence[str]]:
    """The tiers picked by marker, if `marker_expression` could let their tests into `tier`."""

    def has_marker(one: Tier) -> bool:
        return any(word.startswith("-m") for word in one.pytest or ())

    others = [one.pytest or () for one in declared.tiers.values() if has_marker(one)]
    return [] if has_marker(tier) else [*others]


def _rooted(arguments: Sequence[str], root: str) -> tuple[list[str], str | None]:
    """The arguments as they read from `root`, and the JUnit file that all tiers must share."""
    words, junit, rest = [], None, iter(arguments)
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
