"""Try one mutant, and decide what became of it.

A mutant is killed only by a test that fails on it and passes on its placebo, which has the same
text and the original's behaviour. So neither chance nor a rule that reads source can kill.
"""

import time
from collections.abc import Mapping, Sequence
from enum import Enum, auto

from pinfold.core.text import listed
from pinfold.safeguards.mutants.baseline import Baseline
from pinfold.safeguards.mutants.lab import Lab
from pinfold.safeguards.mutants.placebo import placebo
from pinfold.safeguards.mutants.runs import RunResult
from pinfold.safeguards.mutants.verdicts import Mutant, Verdict
from pinfold.tiers import Tier


class _Control(Enum):
    """How the tests that failed on a mutant fare without its behaviour."""

    PASSES = auto()
    FAILS_ON_THE_TEXT = auto()  # only on the placebo; `_afresh` finds out which test that is
    FAILS_UNMUTATED = auto()


def try_mutant(lab: Lab, mutant: Mutant, baselines: Mapping[str, Baseline]) -> Verdict:
    began = time.monotonic()
    tests_run = 0
    verdict = Verdict(mutant.name, *mutant.flaw or ("survived", ""))
    readers: list[str] = []
    tiers_to_try = () if mutant.flaw else mutant.tiers
    for tier in tiers_to_try:
        baseline = baselines[tier.name]
        verdict = _forked(lab, mutant, baseline) or _afresh(lab, mutant, baseline)
        tests_run += verdict.tests_run
        readers += verdict.text_readers
        if verdict.status != "survived":
            break
    if verdict.status == "survived":
        tiers = " or ".join(tier.name for tier in mutant.tiers)
        passed = f"{tests_run} test(s) of {tiers} ran, and none failed."
        verdict.detail = passed if tests_run else f"No test of {tiers} reaches it."
        if readers:
            names = listed(readers, 3)
            verdict.detail = f"Only its text is noticed, which does not count, by: {names}"
    verdict.text_readers = readers
    verdict.tests_run = tests_run
    verdict.diff = mutant.diff
    verdict.seconds = round(time.monotonic() - began, 3)
    return verdict


def _forked(lab: Lab, mutant: Mutant, baseline: Baseline) -> Verdict | None:
    """None whenever there is any doubt."""
    if not mutant.function:
        return None
    tier = baseline.tier
    lab.warm_up(tier, baseline.timeout())
    if (likely := lab.callers(tier, mutant)) is None:
        return None
    # What killed the function's last mutants is likely to kill this one, and spares the rest.
    killers = lab.killers.setdefault((tier.name, *mutant.files, mutant.function), [])
    first = [test for test in killers if test in likely]
    with lab.scratch.changed(mutant.files):
        limit = baseline.timeout(likely, forked=True)
        run = lab.run_forked(tier, likely, limit, mutant, first=first)
    if run and run.finished and not run.failed:
        with lab.scratch.changed(mutant.files):  # anew, without what the first run left behind
            # Others may reach it through a child process, a shared fixture or a cache.
            tests = None if baseline.quick else baseline.reach(lab)
            first = []
            limit = baseline.timeout(tests, forked=True)
            run = lab.run_forked(tier, tests, limit, mutant)
    if run is None or (verdict := _judge(mutant, baseline, run, limit)).status == "broken":
        return None
    if verdict.status != "survived":
        control = _forked_control(lab, mutant, tier, run.started, limit)
        if control is _Control.FAILS_UNMUTATED:
            if first:  # a test may depend on one that it overtook
                killers.clear()
                return _forked(lab, mutant, baseline)
            lab.cool_down(tier.name)  # these tests do not work in a forked process
        if control is not _Control.PASSES:
            return None
    if verdict.test:
        killers[:] = dict.fromkeys([verdict.test, *killers])
    return verdict


def _forked_control(
    lab: Lab, mutant: Mutant, tier: Tier, tests: list[str], limit: float
) -> _Control:
    # Leaving the block also clears what these tests left behind, which could kill the next mutant.
    with placebo(lab.scratch, mutant):
        on_placebo = lab.run_forked(tier, tests, limit, first=tests)
    if on_placebo and on_placebo.green:
        return _Control.PASSES
    unmutated = lab.run_forked(tier, tests, limit, first=tests)
    lab.scratch.reset()
    if unmutated and unmutated.green:
        return _Control.FAILS_ON_THE_TEXT
    return _Control.FAILS_UNMUTATED


def _afresh(
    lab: Lab,
    mutant: Mutant,
    baseline: Baseline,
    *,
    whole: bool = False,
    readers: Sequence[str] = (),
) -> Verdict:
    """`readers` are the tests that have turned out to fail on the mutant's text alone."""
    tier = baseline.tier
    with lab.scratch.changed(mutant.files):
        tests = None if whole else baseline.reach(lab)
        if tests == [] or (readers and tier.run is not None):  # a command is its only test
            return Verdict(mutant.name, "survived", tier=tier.name, text_readers=list(readers))
        limit = baseline.timeout(tests)
        run = lab.run(tier, tests, limit, mutant, without=readers)
        verdict = _judge(mutant, baseline, run, limit)
        verdict.text_readers = list(readers)
        if verdict.status != "killed" or verdict.test is None:
            return verdict
        errors = {name: lab.import_error(name, tier, limit) for name in mutant.files}
    if error := _new_import_error(lab, errors, tier, limit):
        lab.scratch.reset()
        return _broken(verdict, f"It does not import: {error}")
    verdict.prefix = None if tests is None else run.started
    with placebo(lab.scratch, mutant):
        on_placebo = lab.run(tier, verdict.prefix, limit, without=readers)
    control = on_placebo
    if not on_placebo.green:
        control = lab.run(tier, verdict.prefix, limit, without=readers)
        lab.scratch.reset()
    if not (control.green and verdict.test in control.passed):
        if tests is not None:  # a test may lean on one that was left out
            return _afresh(lab, mutant, baseline, whole=True, readers=readers)
        return _broken(
            verdict, f"{verdict.test} failed, but the tier is flaky: it fails unmutated too."
        )
    if _fails_on_the_text_alone(lab, mutant, baseline, verdict.test, run, on_placebo):
        return _afresh(lab, mutant, baseline, whole=whole, readers=[*readers, verdict.test])
    return verdict


def _new_import_error(
    lab: Lab, errors: Mapping[str, str | None], tier: Tier, limit: float
) -> str | None:
    """Of the mutated files' import `errors`, the first that the unmutated file does not have."""
    for name, error in errors.items():
        if error and not lab.import_error(name, tier, limit):
            return error
    return None


def _fails_on_the_text_alone(
    lab: Lab, mutant: Mutant, baseline: Baseline, test: str, run: RunResult, on_placebo: RunResult
) -> bool:
    """`test` has failed in the mutant's `run`, and passes unmutated."""
    if test in run.by_rule and not any(name.endswith(".py") for name in mutant.files):
        return True  # data has no placebo, but pinfold's own rules are known to read only text
    if test in on_placebo.passed and test not in on_placebo.failed:
        return False
    # It read the file, or else it ran the file as a script, for which there is no placebo.
    tripwire = lab.scratch.aside / "tripwire"
    tripwire.unlink(missing_ok=True)
    with placebo(lab.scratch, mutant, tripwire=tripwire):
        alone = lab.run(baseline.tier, [test], baseline.timeout([test]))
    if alone.green and test not in on_placebo.started:  # another test had stopped that run
        return False
    return test in alone.by_rule or not tripwire.exists()


def confirm(lab: Lab, mutant: Mutant, baseline: Baseline, verdict: Verdict) -> Verdict:
    """Kill it once more, with nothing running beside it: the first failure may have been chance."""
    with lab.scratch.changed(mutant.files):
        run = lab.run(
            baseline.tier, verdict.prefix, baseline.timeout(), mutant, without=verdict.text_readers
        )
    if verdict.test in run.failed:
        return verdict
    verdict.status = "survived"
    verdict.detail = f"{verdict.test} failed once, but not again."
    verdict.test = None
    return verdict


def _judge(mutant: Mutant, baseline: Baseline, run: RunResult, limit: float) -> Verdict:
    verdict = Verdict(mutant.name, "survived", tier=baseline.tier.name, tests_run=len(run.started))
    where = f" in {run.started[-1]}" if run.started else ""
    if run.timed_out:
        verdict.status = "timed_out"
        verdict.detail = f"Stopped after {limit:.0f} s{where}."
    elif run.broken:
        _broken(verdict, run.broken)
    elif run.failed:
        verdict.status = "killed"
        verdict.test, verdict.detail = next(iter(run.failed.items()))
    elif not run.finished or run.exit_code not in (0, 5):
        _broken(verdict, f"The run ended{where} with no test failing: {run.last_words}")
    return verdict


def _broken(verdict: Verdict, why: str) -> Verdict:
    verdict.status = "broken"
    verdict.detail = why
    verdict.test = None
    return verdict
