"""Keeps tiers apart in a gate run. PYTEST_DONT_REWRITE"""

import pytest


def pytest_configure(config: pytest.Config) -> None:
    # A --deselect that matches no test carries the order, as the gate knows that to be a selection.
    for word in config.option.deselect or ():
        if word.startswith("pinfold-tiers:"):
            from pinfold.tiers import Partition

            config.pluginmanager.register(Partition(config, word.partition(":")[2]))
