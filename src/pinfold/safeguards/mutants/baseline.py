"""A tier's unmutated run, which must be green, and which says what each test reaches."""

import functools
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pinfold.core.errors import BadInput, CheckFailed
from pinfold.safeguards.mutants.lab import Lab
from pinfold.safeguards.mutants.runs import RunResult
from pinfold.tiers import Tier

_ASKING = 0.3  # seconds that it takes to ask the gate


@dataclass(frozen=True)
class Baseline:
    tier: Tier
    fixed_timeout: float | None  # the user's, in place of one that follows from `seconds`
    store: Path | None  # the gate's record of the run, if it could make one
    seconds: float
    tests: set[str]
    durations: Mapping[str, float]  # of the tests that passed

    @functools.cached_property
    def quick(self) -> bool:
        """Whether running every test costs less than asking the gate which ones to run."""
        return sum(self.durations.values()) + len(self.durations) / 1000 < _ASKING

    def reach(self, lab: Lab) -> list[str] | None:
        """The tests that the copy's mutant reaches. None is all, whenever that is in doubt."""
        if self.store is None:
            return None
        run, tests = lab.gate(self.tier, self.store, self.timeout(), record=False)
        known = tests is not None and self.tests.issuperset(tests)
        return tests if known and not run.broken else None

    def timeout(self, tests: list[str] | None = None, *, forked: bool = False) -> float:
        """Five times what the baseline took, less the tests left out, and a margin."""
        left_out = self.durations.keys() - set(self.durations if tests is None else tests)
        seconds = self.seconds - sum(self.durations[test] for test in left_out)
        return self.fixed_timeout or 5 * seconds + (2 if forked else 10)


def run_baseline(lab: Lab, tier: Tier, timeout: float | None) -> Baseline:
    """Run the tier unmutated, under the gate where that works. Raises unless it is green."""
    store = lab.scratch.aside / f"footprints-{tier.name}" if tier.run is None else None
    run, seconds = _timed_run(lab, tier, store)
    if store and not (run.green or run.failed or run.timed_out):
        store = None  # what stops the gate need not stop the tier
        run, seconds = _timed_run(lab, tier, store)
    _require_green(tier, run)
    return Baseline(tier, timeout, store, seconds, set(run.started), run.passed)


def _timed_run(lab: Lab, tier: Tier, store: Path | None) -> tuple[RunResult, float]:
    began = time.monotonic()
    if store:
        run, _ = lab.gate(tier, store, tier.timeout, record=True)
    else:
        run = lab.run(tier, None, tier.timeout)
    seconds = time.monotonic() - began
    lab.scratch.reset()
    return run, seconds


def _require_green(tier: Tier, run: RunResult) -> None:
    if run.original:
        raise BadInput(
            f"The tier `{tier.name}` imported {run.original} in place of its copy, so no "
            "mutant would run. Look for an absolute path put on sys.path.",
            code="copy_not_imported",
        )
    if not run.green:
        why = "no test passed" if run.finished and run.exit_code in (0, 5) else "it fails"
        raise CheckFailed(
            f"The baseline is not green, so no mutant was tried. In a copy of the tree, the "
            f"tier `{tier.name}` ran unmutated and {'timed out' if run.timed_out else why}:\n"
            f"{run.output[-3000:].strip()}",
            code="baseline_failed",
            data={"tier": tier.name, "failed": list(run.failed)},
        )
