"""One gate run, from request to verdict."""

import gc
import os
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING

from pinfold.core.errors import BadInput
from pinfold.core.files import write_atomically
from pinfold.gate import facts
from pinfold.gate.plan import Plan
from pinfold.gate.record.bytecode import drop_stale_bytecode
from pinfold.gate.request import GateRequest, Setting
from pinfold.gate.result import GateResult, conclude
from pinfold.gate.summary import closing, opening
from pinfold.gate.warm import door

if TYPE_CHECKING:
    from pinfold.gate.launch import Launcher
    from pinfold.gate.warm.warmth import Warmth

_NO_FORK = "this process cannot be forked from a parent"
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
    setting, keeper, stopped = Setting(request), None, None
    warm = setting.settings.warm if request.warm is None else request.warm
    preload = door.current.preload if door.current else None
    words = setting.arguments.words
    with ExitStack() as stack:

        @cache
        def launcher() -> "Launcher":
            from pinfold.gate.launch import Launcher

            return stack.enter_context(Launcher(setting, preload))

        def head_start(changed: Iterable[str]) -> None:
            modules = [facts.subject(one) for one in changed if one.startswith(facts.MODULE)]
            for path in modules:  # pytest itself may import them
                drop_stale_bytecode(setting.territory.path(path), changed=True)
            if modules:
                more = request.expected if request.more_arguments else []
                launcher().head_start(None if more is None else [*more, *words])

        setting.world.on_change = head_start
        plan = Plan(setting)
        _say(said := opening(plan))
        warmth = _warmth(plan) if warm else None
        if plan.needs_pytest:
            more = request.more_arguments(plan.seconds_due()) if request.more_arguments else []
            may_use_preload = warm and _stays_warm(warmth)
            fresh = preload is not None and not may_use_preload
            keeper, stopped = launcher().run(plan, [*more, *words], fresh=fresh)
        elif junit := setting.arguments.junit or (plan.view and plan.view.junit):
            write_atomically(os.path.join(setting.folder, os.path.expanduser(junit)), _NO_TESTS)
        result, error = conclude(plan, keeper, stopped)
    _say(closing(result, said))
    if warmth:
        warmth.prepare()
    if error:
        raise error
    return result


def _warmth(plan: Plan) -> "Warmth | None":
    if not door.current:
        return None
    from pinfold.gate.warm.warmth import Warmth

    return Warmth(plan, door.current)


def _stays_warm(warmth: "Warmth | None") -> bool:
    """If not, says why."""
    why = warmth.why_cold() if warmth else _NO_FORK
    _say([f"pinfold: Running cold: {why}."] if why else [])
    return not why


def _say(lines: list[str]) -> None:
    if lines:
        print("\n".join(lines), flush=True)
