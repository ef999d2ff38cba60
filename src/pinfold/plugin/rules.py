"""`--ratchet-update`. PYTEST_DONT_REWRITE"""

import os
import sys
from typing import Any

import pytest

_OPTION = "--ratchet-update"


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser) -> Any:
    # Not in pytest_addoption: a plugin or conftest that declared the option after us would crash.
    try:
        return (yield)
    finally:
        groups = [parser._anonymous, *parser._groups]
        if not any(_OPTION in option.names() for group in groups for option in group.options):
            purpose = (
                "Drop fixed findings from ratchet baselines, and start those that are missing."
            )
            parser.getgroup("pinfold").addoption(
                _OPTION, action="store_true", dest="pinfold_ratchet_update", help=purpose
            )


def pytest_configure(config: pytest.Config) -> None:
    wanted = bool(config.getoption("pinfold_ratchet_update", False))
    if wanted and os.environ.get("CI"):
        raise pytest.UsageError(
            f"{_OPTION} is refused because CI is set: a baseline made there would accept anything. "
            "Update it on your own machine, and commit it."
        )
    if wanted or "pinfold.rules.ratchet" in sys.modules:  # a run inside a run has its own answer
        from pinfold.rules.ratchet import updating

        updating.append(wanted)
        config.add_cleanup(lambda: updating.__delitem__(-1))
