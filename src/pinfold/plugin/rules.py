"""`--ratchet-update`. PYTEST_DONT_REWRITE"""

import sys

import pytest

from pinfold.core.ci import in_ci, refusal_in_ci

OPTIONS = {
    "--ratchet-update": {
        "action": "store_true",
        "dest": "pinfold_ratchet_update",
        "help": "Drop fixed findings from ratchet baselines, and start those that are missing.",
    }
}


def pytest_configure(config: pytest.Config) -> None:
    wanted = bool(config.getoption("pinfold_ratchet_update", False))
    if wanted and in_ci():
        raise pytest.UsageError(refusal_in_ci("--ratchet-update"))
    if wanted or "pinfold.rules.ratchet" in sys.modules:  # a run inside a run has its own answer
        from pinfold.rules.ratchet import updating

        updating.append(wanted)
        config.add_cleanup(lambda: updating.__delitem__(-1))
