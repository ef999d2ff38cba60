"""Keep Python's garbage collector off what start-up and collection make, nearly all of which stays.

pytest collects fully, twice, as it ends. On a short run that costs as much as the tests.
"""

import gc
import sys

from pinfold.gate.observe import hooks
from pinfold.gate.observe.origins import RUNNER


def pause() -> None:
    gc.freeze()
    gc.disable()


def resume(*, strict: bool) -> None:
    """The tests begin. Where warnings are errors, so is an unclosed file among the garbage."""
    if strict:
        gc.collect()
    gc.freeze()
    gc.callbacks.append(_before_collecting)
    gc.enable()


def _before_collecting(phase: str, details: dict[str, int]) -> None:
    """A test that asks for a collection gets a whole one."""
    if phase == "start" and details["generation"] == 2 and (watchers := hooks.current()):
        asker = sys._getframe().f_back
        explicit = asker and "collect" in asker.f_code.co_names
        if explicit and watchers.tracer.origins.blame(asker)[0] != RUNNER:
            gc.unfreeze()
