"""One gate run, from request to verdict: `Gate.plan()`, then `Gate.execute()`."""

import gc
import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple, Self

from pinfold.core.errors import BadInput
from pinfold.core.files import write_atomically
from pinfold.gate import model
from pinfold.gate.model import Kind
from pinfold.gate.observe.bytecode import drop_stale_bytecode
from pinfold.gate.run.plan import Plan
from pinfold.gate.run.request import GateRequest, Setting
from pinfold.gate.run.result import GateResult, conclude
from pinfold.gate.run.summary import closing, opening
from pinfold.gate.run.waves import follow_up
from pinfold.gate.warm import door

if TYPE_CHECKING:
    from pinfold.gate.run.launch import Launcher
    from pinfold.gate.warm.warmth import Warmth

_NO_FORK = "this process cannot be forked from a parent"
_NO_TESTS = (
    '<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests">'
    '<testsuite name="pytest" errors="0" failures="0" skipped="0" tests="0" time="0" />'
    "</testsuites>"
)


class GatePlan(NamedTuple):
    """What the gate knows before pytest starts."""

    needs_pytest: bool  # if not, `execute` answers from the record
    full: str | None  # why the whole suite is due, if it is
    changed: list[str]
    seconds_due: float | None  # what the due tests took last time; None if that is not known


def run_gate(request: GateRequest) -> GateResult:
    """Plan and execute in one call."""
    with Gate(request) as gate:
        return gate.execute()


class Gate:
    """One run. Use it as a context manager, so that a run which is only planned leaves nothing.

    With `head_start`, pytest loads on another core while the gate plans. `expected` is what the
    caller will pass to `execute`: if that is known (not None), pytest configures itself too.
    """

    def __init__(
        self, request: GateRequest, *, head_start: bool = True, expected: Sequence[str] | None = ()
    ) -> None:
        if request.base and not request.by_imports:
            message = "--base goes with --by imports; the record needs no base."
            raise BadInput(message, code="usage")
        self._request = request
        self._head_start = head_start
        self._expected = expected
        self._preload = door.current.preload if door.current else None
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self._was_collecting = gc.isenabled()
        gc.disable()  # syntax trees and records are many and short-lived, and hold few cycles
        return self

    def __exit__(self, *error: object) -> None:
        try:
            self._cleanup.close()
        finally:
            if self._was_collecting:
                gc.enable()

    @property
    def decided(self) -> Plan:
        """For `why`: all that is known of each test."""
        return self._plan

    def plan(self) -> GatePlan:
        """Work out what is due. This runs no test and prints nothing."""
        plan = self._plan
        return GatePlan(
            needs_pytest=plan.needs_pytest,
            full=plan.full or None,
            changed=plan.changes,
            seconds_due=plan.seconds_due() if plan.needs_pytest else 0.0,
        )

    def execute(self, more_arguments: Sequence[str] = ()) -> GateResult:
        """Run what is due and print the summary. Any verdict but green raises a PinfoldError,
        whose `data` is the result.

        `more_arguments` go to pytest and not into the record, so they must not alter results.
        They are meant for `-n`.
        """
        plan = self._plan
        setting = self._setting
        warm = setting.settings.warm if self._request.warm is None else self._request.warm
        keeper = stopped = None
        with self._cleanup:
            _say(said := opening(plan))
            warmth = _warmth(plan) if warm else None
            if plan.needs_pytest:
                may_use_preload = warm and _stays_warm(warmth)
                fresh = self._preload is not None and not may_use_preload
                arguments = [*more_arguments, *setting.arguments.words]
                run_pytest = partial(self._launcher.run, plan, arguments, fresh=fresh)
                again = run_pytest if hasattr(os, "fork") else None
                keeper, stopped = follow_up(plan, run_pytest(), again)
            elif junit := setting.arguments.junit or (plan.view and plan.view.junit):
                write_atomically(os.path.join(setting.folder, os.path.expanduser(junit)), _NO_TESTS)
            result, error = conclude(plan, keeper, stopped)
        _say(closing(result, said))
        if warmth:
            warmth.prepare()
        if error:
            raise error
        return result

    @cached_property
    def _setting(self) -> Setting:
        setting = Setting(self._request)
        self._cleanup.callback(setting.store.close)
        setting.world.on_change = self._on_change
        return setting

    @cached_property
    def _plan(self) -> Plan:
        return Plan(self._setting)

    @cached_property
    def _launcher(self) -> "Launcher":
        from pinfold.gate.run.launch import Launcher

        return self._cleanup.enter_context(Launcher(self._setting, self._preload))

    def _on_change(self, changed: Iterable[str]) -> None:
        setting = self._setting
        modules = [model.subject(fact) for fact in changed if fact.startswith(Kind.MODULE)]
        for path in modules:  # pytest itself may import them
            drop_stale_bytecode(setting.territory.path(path), changed=True)
        if not modules or not self._head_start:
            return
        if self._expected is None:
            self._launcher.head_start(None)
        else:
            self._launcher.head_start([*self._expected, *setting.arguments.words])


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
