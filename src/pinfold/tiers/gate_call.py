"""One call of the gate, and its line in the run log. `main` is a gated tier's process.

A gate with nothing to run passes through here, so whatever else is needed is imported late.
"""

import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

import msgspec

from pinfold.core.errors import Incomplete, Interrupted, Missing, PinfoldError, missing_extra
from pinfold.core.git import Workspace
from pinfold.gate import Gate, GateRequest, GateResult
from pinfold.tiers.log import log_run

_REPORTER = ["-p", "pinfold.tiers.reporter"]
Workers = int | str  # a number, or "auto"
Message = TypeVar("Message", "Order", "Answer")


class Order(msgspec.Struct):
    """What a gated tier's process is to do."""

    request: GateRequest
    workers: Workers
    cores: int


class Answer(msgspec.Struct):
    """How a gate ended. There is no `result` if it stopped before it could judge."""

    exit_code: int
    code: str | None = None
    message: str = ""
    result: GateResult | None = None
    workers: int = 1

    @classmethod
    def of_error(cls, error: PinfoldError) -> "Answer":
        result = error.data if isinstance(error.data, GateResult) else None
        return cls(error.exit_code, error.code, str(error), result)

    @property
    def full(self) -> bool:
        """Whether every test that was asked for was due."""
        result = self.result
        if result is None or result.shard:
            return False
        spared = result.left_out or result.files_left_out > 0
        return bool(result.full or (result.selected and not spared))

    @property
    def escalations(self) -> list[dict[str, str | None]]:
        """Why everything was due, with the changed file that this names, if any."""
        result = self.result
        if result is None or not self.full:
            return []
        why = result.full or next(iter(result.reasons), "")
        cause = result.escalated_by or why
        words = f" {cause.replace(': ', ' ')} "
        named = [path for path in result.changed if f" {path} " in words]
        if not named and len(result.changed) == 1:
            named = result.changed
        return [{"file": min(named, key=len, default=result.escalated_by), "reason": why}]


def answer_of(work: Callable[[], GateResult]) -> Answer:
    """A red verdict is an answer too."""
    try:
        return Answer(0, result=work())
    except PinfoldError as error:
        return Answer.of_error(error)


def worker_arguments(workers: Workers, work: float | None, cores: int) -> tuple[int, list[str]]:
    """The workers that suit `work` seconds of due tests (None: unknown), and their option."""
    if workers == 1:
        return 1, []
    if isinstance(workers, str):
        from pinfold.tiers.timings import Timings

        workers = cores if work is None else Timings.load(".").worth(work, cores, cores)
    return workers, ["-n", str(workers if workers > 1 else 0)]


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

    from pinfold.tiers.cores import available_cores

    if workers != 1 and not find_spec("xdist"):
        raise missing_extra("`workers`", "pytest-xdist", "parallel")
    try:
        from pinfold.tiers.slots import cpu_slot

        slot = held.enter_context(cpu_slot("gate"))
    except (ImportError, Missing):  # Windows, or a read-only /tmp: the verdict needs no slot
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
        ran=result.selected if result and not full else None,
    )


def write_message(path: str, message: Order | Answer) -> None:
    import json  # unlike msgspec, it can spell a file name that is not UTF-8

    with open(path, "w") as file:
        json.dump(msgspec.to_builtins(message), file)


def read_message(path: str, kind: type[Message]) -> Message:
    import json

    with open(path) as file:
        return msgspec.convert(json.load(file), kind)


def main() -> int:
    """Reads its order from the file that the first argument names, and leaves the answer there."""
    from pinfold.tiers.events import EVENTS, PROBE, opened

    path = sys.argv[1]
    order = read_message(path, Order)
    del os.environ[PROBE]
    opened.append(open(os.environ.pop(EVENTS), "ab", buffering=0))  # noqa: SIM115
    used = 1

    def work() -> GateResult:
        nonlocal used
        with Gate(order.request, expected=_REPORTER if order.workers == 1 else None) as gate:
            plan = gate.plan()
            if not plan.needs_pytest:
                return gate.execute()
            used, parallel = worker_arguments(order.workers, plan.seconds_due, order.cores)
            return gate.execute([*_REPORTER, *parallel])

    try:
        answer = answer_of(work)
    except KeyboardInterrupt:
        return Interrupted.exit_code
    answer.workers = used
    write_message(path, answer)
    print(answer.message)
    return answer.exit_code
