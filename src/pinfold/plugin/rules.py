"""`--ratchet-update`. PYTEST_DONT_REWRITE"""

import os
import sys

import pytest

OPTIONS = {
    "--ratchet-update": {
        "action": "store_true",
        "dest": "pinfold_ratchet_update",
        "help": "Drop fixed findings from ratchet baselines, and start those that are missing.",
    }
}


def pytest_configure(config: pytest.Config) -> None:
    wanted = bool(config.getoption("pinfold_ratchet_update", False))
    if wanted and os.environ.get("CI"):
        raise pytest.UsageError(
            "--ratchet-update is refused because CI is set: a baseline made there would accept "
            "anything. Update it on your own machine, and commit it."
        )
    if wanted or "pinfold.rules.ratchet" in sys.modules:  # a run inside a run has its own answer
        from pinfold.rules.ratchet import updating

        updating.append(wanted)
        config.add_cleanup(lambda: updating.__delitem__(-1))
