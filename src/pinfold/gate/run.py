"""One gate run, from request to verdict."""

import gc
import os

from pinfold.core.errors import BadInput
from pinfold.core.files import write_atomically
from pinfold.gate.plan import Plan
from pinfold.gate.request import GateRequest, Setting
from pinfold.gate.result import GateResult, conclude
from pinfold.gate.summary import closing, opening

_NO_TESTS = (
    '<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests">'
    '<testsuite name="pytest" errors="0" failures="0" skipped="0" tests="0" time="0" />'
    "</testsuites>"
)


def run_gate(request: GateRequest) -> GateResult:
    """Run what is due and print the summary. Any verdict but green raises a PinfoldError, whose
    `data` is the result."""
    collecting = gc.isenabled()
    gc.disable()  # syntax trees and records are many and short-lived, and hold few cycles
    try:
        return _run(request)
    finally:
        if collecting:
            gc.enable()


def _run(request: GateRequest) -> GateResult:
    if request.base and not request.by_imports:
        raise BadInput("--base goes with --by imports; the record needs no base.", code="usage")
    plan = Plan(setting := Setting(request))
    _say(said := opening(plan))
    keeper = stopped = None
    if plan.needs_pytest:
        from pinfold.gate.launch import launch

        more = request.more_arguments(plan.seconds_due()) if request.more_arguments else []
        keeper, stopped = launch(plan, [*more, *setting.arguments.words])
    elif junit := setting.arguments.junit or (plan.view and plan.view.junit):
        write_atomically(os.path.join(setting.folder, os.path.expanduser(junit)), _NO_TESTS)
    result, error = conclude(plan, keeper, stopped)
    _say(closing(result, said))
    if error:
        raise error
    return result


def _say(lines: list[str]) -> None:
    if lines:
        print("\n".join(lines), flush=True)
