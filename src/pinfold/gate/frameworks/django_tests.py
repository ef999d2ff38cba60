"""What Django puts into a `TestCase` class, anew for each test or class. No test hands it on."""

from typing import Any

from pinfold.gate import frameworks
from pinfold.gate.observe.origins import identity

_RENEWED = (
    "client",
    "async_client",
    "atomics",
    "cls_atomics",
    "databases",
    "_pre_setup_ran_eagerly",
)


def adapt(module: Any) -> None:
    frameworks.hidden[identity(module.SimpleTestCase)] = _RENEWED
