"""The process of a gated tier. It finds its order in a file, and leaves its answer there."""

import os
import sys
from typing import TypeVar

import msgspec

from pinfold.core.errors import Interrupted
from pinfold.gate import Gate, GateRequest, GateResult
from pinfold.tiers.gating.answer import Answer, Workers, answer_of, worker_arguments

_REPORTER = ["-p", "pinfold.tiers.plugins.reporter"]
Message = TypeVar("Message", "Order", Answer)


class Order(msgspec.Struct):
    """What a gated tier's process is to do."""

    request: GateRequest
    workers: Workers
    cores: int


def write_message(path: str, message: Order | Answer) -> None:
    import json  # unlike msgspec, it can spell a file name that is not UTF-8

    with open(path, "w") as file:
        json.dump(msgspec.to_builtins(message), file)


def read_message(path: str, kind: type[Message]) -> Message:
    import json

    with open(path) as file:
        return msgspec.convert(json.load(file), kind)


def main() -> int:
    """The first argument names the file."""
    from pinfold.tiers.plugins.events import EVENTS, PROBE, opened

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
