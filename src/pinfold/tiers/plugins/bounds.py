"""The bounds of one tier's gate, and the pytest options that carry them to `Partition`."""

import shlex
from collections.abc import Sequence
from enum import Enum


class Bound(Enum):
    """How the tests that some pytest arguments select bear on a run. Each value is an option."""

    WITHIN = "--pinfold-within"  # only these: the tier's own
    ASKED = "--pinfold-asked"  # only these, if they name paths: what the user typed
    OUTSIDE = "--pinfold-outside"  # not these: another tier runs them
    LEFT_OUT = "--pinfold-left-out"  # not these: their tier has `gate = false`
    RIVAL = "--pinfold-rival"  # not these, if only the gate's `marker_expression` lets them in

    def option(self, arguments: Sequence[str]) -> str:
        return f"{self.value}={shlex.join(arguments)}"
