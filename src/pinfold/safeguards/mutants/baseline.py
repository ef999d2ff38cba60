"""A tier's unmutated run, which must be green, and which says what each test reaches."""

import time
from collections.abc import Mapping

from pinfold.core.errors import BadInput, CheckFailed
from pinfold.safeguards.mutants.lab import Lab
from pinfold.tiers import Tier

_ASKING = 0.3  # seconds that it takes to ask the gate


class Baseline:
    def __init__(self, lab: Lab, tier: Tier, timeout: float | None) -> None:
        self.tier = tier
        self._timeout = timeout
        self._store = lab.scratch.aside / f"footprints-{tier.name}"
        self._recorded = tier.run is None
        while True:
            began = time.monotonic()
            if self._recorded:
                run = lab.gate(tier, self._store, tier.timeout, record=True)[0]
            else:
                run = lab.run(tier, None, tier.timeout)
            self._seconds = time.monotonic() - began
            lab.scratch.reset()
            if run.green or run.failed or run.timed_out or not self._recorded:
                break
            self._recorded = False  # what stops the gate need not stop the tier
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
        self._known = set(run.started)
        self._durations: Mapping[str, float] = run.passed
        self.quick = sum(run.passed.values()) + len(run.passed) / 1000 < _ASKING

    def reach(self, lab: Lab) -> list[str] | None:
        """The tests that the copy's mutant reaches. None is all, whenever that is in doubt."""
        if not self._recorded:
            return None
        run, tests = lab.gate(self.tier, self._store, self.timeout(), record=False)
        known = tests is not None and self._known.issuperset(tests)
        return tests if known and not run.broken else None

    def timeout(self, tests: list[str] | None = None, *, forked: bool = False) -> float:
        """Five times what the baseline took, less the tests left out, and a margin."""
        left_out = self._durations.keys() - set(self._durations if tests is None else tests)
        seconds = self._seconds - sum(self._durations[test] for test in left_out)
        return self._timeout or 5 * seconds + (2 if forked else 10)
