"""Run programs and servers as real processes, and keep fakes and the environment honest."""

from pinfold.harness import reports as reports  # the plugin looks for it among loaded modules
from pinfold.harness.cli import Cli
from pinfold.harness.envelope import Error, Failure, Success
from pinfold.harness.environ import environment
from pinfold.harness.equivalence import assert_equivalent, assert_equivalent_async
from pinfold.harness.fileguard import no_files
from pinfold.harness.implementations import each_implementation
from pinfold.harness.interface import assert_same_interface
from pinfold.harness.operations import Difference, Operation, Outcome, Step, result_of
from pinfold.harness.polling import eventually, eventually_async
from pinfold.harness.runs import Run
from pinfold.harness.service import Service

__all__ = [
    "Cli",
    "Difference",
    "Error",
    "Failure",
    "Operation",
    "Outcome",
    "Run",
    "Service",
    "Step",
    "Success",
    "assert_equivalent",
    "assert_equivalent_async",
    "assert_same_interface",
    "each_implementation",
    "environment",
    "eventually",
    "eventually_async",
    "no_files",
    "result_of",
]
