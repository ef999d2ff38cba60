"""A tier's unmutated run, which must be green, and which says what each test reaches."""

import time
from collections.abc import Mapping

from pinfold.core.errors import BadInput, CheckFailed
from pinfold.safeguards.mutants.lab import Lab
from pinfold.safeguards.mutants.verdicts import Mutant
from pinfold.tiers import Tier


class Baseline:
    def __init__(self, lab: Lab, tier: Tier, timeout: float | None) -> None:
        self.tier, self._timeout = tier, timeout
        began = time.monotonic()
        run = lab.run(tier, None, tier.timeout)
        self._seconds = time.monotonic() - began
        lab.scratch.reset()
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
        self._durations: Mapping[str, float] = run.passed

    def reach(self, lab: Lab, mutant: Mutant) -> list[str] | None:
        return None

    def timeout(self, tests: list[str] | None = None, *, forked: bool = False) -> float:
        """Five times what the baseline took, less the tests left out, and a margin."""
        left_out = self._durations.keys() - set(self._durations if tests is None else tests)
        seconds = self._seconds - sum(self._durations[test] for test in left_out)
        return self._timeout or 5 * seconds + (2 if forked else 10)
