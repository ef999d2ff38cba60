"""Start pytest again, for as long as what one wave of tests has found makes more of them due."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from pinfold.core.errors import PinfoldError
from pinfold.gate.run.plan import Plan

if TYPE_CHECKING:
    from pinfold.gate.run.keeper import Keeper

Wave = tuple["Keeper", PinfoldError | None]  # with why pytest was stopped, if it was
_MOST = 4  # the last of which runs everything


def follow_up(plan: Plan, first: Wave, run_pytest: Callable[[], Wave] | None) -> Wave:
    """Returns a keeper that speaks for all the waves. What cannot be run stays owed in it."""
    keeper, stopped = first
    keeper.finish()
    while run_pytest and not stopped and keeper.has_ended and (keeper.probed or keeper.owed):
        if keeper.probed:
            plan.again()
            keeper, stopped = run_pytest()
            keeper.finish()
            continue
        if plan.wave + 1 > _MOST:
            break
        if keeper.failures and plan.setting.arguments.exits_first:
            break
        if plan.wave + 1 == _MOST:
            keeper.owed |= keeper.spared() | keeper.selected.keys()
        print(f"pinfold: {_announcement(keeper)}", flush=True)
        report = _read(plan, keeper.junit)
        plan.again(keeper.owed)
        earlier = keeper
        keeper, stopped = run_pytest()
        keeper.finish()
        keeper.succeed(earlier)
        if report:
            from pinfold.gate.run.junit import add_earlier

            add_earlier(_path(plan, earlier.junit), report, keeper.failures.keys())
    return keeper, stopped


def _announcement(keeper: "Keeper") -> str:
    count = len(keeper.owed)
    tests = f"{count:,} more test{'s' * (count != 1)}"
    if keeper.owed == keeper.lacking:
        return f"Running {tests} again, after the earlier tests that leave something for them."
    if keeper.has_awaited:
        return f"What these tests imported or set up differs, which {tests} can read."
    return f"These tests left something else behind than before, which {tests} can read."


def _path(plan: Plan, junit: str) -> str:
    return os.path.join(plan.setting.folder, os.path.expanduser(os.path.expandvars(junit)))


def _read(plan: Plan, junit: str) -> bytes:
    if not junit or not os.path.isfile(_path(plan, junit)):
        return b""
    with open(_path(plan, junit), "rb") as file:
        return file.read()
