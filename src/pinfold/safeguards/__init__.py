"""Would the tests notice? Injected faults and safeguard mutants. See docs/safeguards.md."""

from pinfold.safeguards.faults import Fault, Faults, Injection, Trial
from pinfold.safeguards.injections import (
    altered_record,
    altered_result,
    corrupted_reply,
    failing_dependency,
)

__all__ = [
    "Fault",
    "Faults",
    "Injection",
    "Trial",
    "altered_record",
    "altered_result",
    "corrupted_reply",
    "failing_dependency",
]
