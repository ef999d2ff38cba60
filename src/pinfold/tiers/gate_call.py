"""One call of the gate, and its line in the run log. `main` is a gated tier's process.

A gate with nothing to run passes through here, so whatever else is needed is imported late.
"""

import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import msgspec

from pinfold.core.errors import Incomplete, Interrupted, Missing, PinfoldError, missing_extra
from pinfold.core.git import Workspace
from pinfold.gate import GateRequest, run_gate
from pinfold.tiers.log import log_run

_REPORTER = ["-p", "pinfold.tiers.reporter"]
Workers = int | str  # a number, or "auto"


class Answer(NamedTuple):
    exit_code: int
    code: str | None
    message: str
    data: dict[str, Any]

    @property
    def full(self) -> bool:
        """Whether every test that was asked for was due."""
        spared = self.data.get("left_out") or self.data.get("files_left_out", 0) > 0
        return bool(self.data.get("full") or (self.ran and not spared)) and not self.data.get(
            "shard"
        )

    @property
    def escalations(self) -> list[dict[str, str | None]]:
        """Why everything was due, with the changed file that this names, if any."""
        if not self.full:
            return []
        why = self.data["full"] or next(iter(self.data["reasons"]), "")
        cause = self.data["escalated_by"] or why
        words = f" {cause.replace(': ', ' ')} "
        named = (one for one in self.data["changed"] if f" {one} " in words)
        return [{"file": min(named, key=len, default=self.data["escalated_by"]), "reason": why}]

    @property
    def ran(self) -> list[str] | None:
        return self.data.get("selected")


def ask(request: dict[str, Any], starting: Callable[[float | None], list[str]]) -> Answer:
    """`starting` is called only if pytest must start, and returns more arguments for it."""
    try:
        data = run_gate(GateRequest(**request, more_arguments=starting))
    except PinfoldError as error:
        return _refusal(error)
    return Answer(0, None, "", msgspec.to_builtins(data))


def _refusal(error: PinfoldError) -> Answer:
    return Answer(error.exit_code, error.code, str(error), msgspec.to_builtins(error.data) or {})


def worker_arguments(workers: Workers, work: float | None, cores: int) -> tuple[int, list[str]]:
    """The workers that suit `work` seconds of due tests (None: unknown), and their option."""
    if workers == 1:
        return 1, []
    if isinstance(workers, str):
        from pinfold.tiers.timings import Timings

        workers = cores if work is None else Timings.load(".").worth(work, cores, cores)
    return workers, ["-n", str(workers if workers > 1 else 0)]


def gate_alone(request: dict[str, Any], workers: Workers) -> object:
    """`pinfold gate` in a project without tiers."""
    began = time.monotonic()
    held = ExitStack()

    def starting(work: float | None) -> list[str]:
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

    expected = list[str]() if workers == 1 else None
    workspace = Workspace()  # before a test can change the folder
    answer = Answer(3, None, "", {})
    try:
        with held:
            data = run_gate(GateRequest(**request, more_arguments=starting, expected=expected))
        answer = Answer(0, None, "", msgspec.to_builtins(data))
        return data
    except PinfoldError as error:
        answer = _refusal(error)
        raise
    except KeyboardInterrupt:
        answer = _refusal(Interrupted(""))
        raise
    finally:
        results = {
            0: "passed",
            1: "crashed" if answer.code == "crashed" else "failed",
            3: "crashed",
        }
        results |= dict.fromkeys((Incomplete.exit_code, Interrupted.exit_code), "incomplete")
        if answer.exit_code in results and not request.get("dry_run"):
            full = answer.full and not answer.data["narrowed"]
            log_run(
                workspace,
                run=os.urandom(8).hex(),
                command="gate",
                tier=None,
                full=full,
                result=results[answer.exit_code],
                seconds=time.monotonic() - began,
                escalations=answer.escalations,
                ran=None if full else answer.ran,
            )


def main() -> int:
    """Reads its order from the file that the first argument names, and leaves the answer there."""
    import json

    from pinfold.tiers.events import EVENTS, PROBE, opened

    with open(path := sys.argv[1]) as file:
        order = json.load(file)
    del os.environ[PROBE]
    opened.append(open(os.environ.pop(EVENTS), "ab", buffering=0))  # noqa: SIM115
    used = 1

    def starting(work: float | None) -> list[str]:
        nonlocal used
        used, arguments = worker_arguments(order["workers"], work, order["cores"])
        return [*_REPORTER, *arguments]

    try:
        expected = _REPORTER if order["workers"] == 1 else None
        answer = ask(order["request"] | {"expected": expected}, starting)
    except KeyboardInterrupt:
        return Interrupted.exit_code
    with open(path, "w") as file:
        json.dump({"answer": answer, "workers": used}, file)
    print(answer.message)
    return answer.exit_code
