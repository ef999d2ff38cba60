"""The gate in a project without tiers, and its line in the run log.

A gate with nothing to run passes through here, so whatever else is needed is imported late.
"""

import os
import time
from contextlib import ExitStack

from pinfold.core.errors import Incomplete, Interrupted, Missing, PinfoldError, missing_extra
from pinfold.core.git import Workspace
from pinfold.gate import Gate, GateRequest, GateResult
from pinfold.tiers.gating.answer import Answer, Workers, worker_arguments
from pinfold.tiers.log import log_run


def gate_alone(request: GateRequest, workers: Workers) -> GateResult:
    """`pinfold gate` in a project without tiers."""
    began = time.monotonic()
    workspace = Workspace()  # before a test can change the folder
    answer = Answer(PinfoldError.exit_code)
    try:
        with ExitStack() as held, Gate(request, expected=() if workers == 1 else None) as gate:
            plan = gate.plan()
            parallel = _take_slot(held, workers, plan.seconds_due) if plan.needs_pytest else []
            result = gate.execute(parallel)
        answer = Answer(0, result=result)
        return result
    except PinfoldError as error:
        answer = Answer.of_error(error)
        raise
    except KeyboardInterrupt:
        answer = Answer(Interrupted.exit_code)
        raise
    finally:
        if not request.dry_run:
            _log(workspace, answer, time.monotonic() - began)


def _take_slot(held: ExitStack, workers: Workers, work: float | None) -> list[str]:
    """Take a share of the machine until `held` closes. Returns pytest's option for the workers."""
    from importlib.util import find_spec

    from pinfold.tiers.machine.cores import available_cores

    if workers != 1 and not find_spec("xdist"):
        raise missing_extra("`workers`", "pytest-xdist", "parallel")
    try:
        from pinfold.tiers.machine.slots import cpu_slot

        slot = held.enter_context(cpu_slot("gate"))
    except (ImportError, Missing, OSError):  # Windows, or no room in /tmp: a verdict needs no slot
        return worker_arguments(workers, work, available_cores())[1]
    cores = slot.cores
    os.environ.update(slot.env)
    os.environ.setdefault("PYTEST_XDIST_AUTO_NUM_WORKERS", str(cores))
    count, arguments = worker_arguments(workers, work, cores)
    slot.settle(count)
    return arguments


def _log(workspace: Workspace, answer: Answer, seconds: float) -> None:
    outcomes = {
        0: "passed",
        1: "crashed" if answer.code == "crashed" else "failed",
        PinfoldError.exit_code: "crashed",
        Incomplete.exit_code: "incomplete",
        Interrupted.exit_code: "incomplete",
    }
    if answer.exit_code not in outcomes:  # a mistake in the command is no run
        return
    result = answer.result
    full = result is not None and answer.full and not result.narrowed
    log_run(
        workspace,
        run=os.urandom(8).hex(),
        command="gate",
        tier=None,
        full=full,
        result=outcomes[answer.exit_code],
        seconds=seconds,
        escalations=answer.escalations,
        checked=answer.checked,
        ran=result.selected if result and not full else None,
    )
