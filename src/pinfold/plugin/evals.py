"""Fails the test of a failed eval, and shows the scores of the others. PYTEST_DONT_REWRITE"""

import os
import re
import sys
from collections.abc import Generator
from functools import partial
from typing import Any

import pytest

from pinfold.core.eval_session import EvalSession, sessions
from pinfold.core.recording import bookkeeping

OPTIONS = {
    "--eval-resume": {
        "action": "store_true",
        "dest": "pinfold_eval_resume",
        "help": "Keep the answers of evals that were interrupted, or that stopped at a limit.",
    },
    "--eval-baseline-update": {
        "action": "store_true",
        "dest": "pinfold_eval_baseline_update",
        "help": "Write each passing eval's marks as its baseline.",
    },
}
_SESSION = pytest.StashKey[EvalSession]()
_SUMMARY = r"^eval .*: (?:PASSED|FAILED|INCOMPLETE).*(?:\n  .*)+"


def pytest_configure(config: pytest.Config) -> None:
    session = EvalSession(
        str(config.rootpath),
        resume=config.getoption("pinfold_eval_resume", False),
        update_baselines=config.getoption("pinfold_eval_baseline_update", False),
    )
    config.stash[_SESSION] = session
    sessions.append(session)
    config.add_cleanup(partial(sessions.remove, session))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    session = item.config.stash[_SESSION]
    if session.environment is None:
        with bookkeeping():
            session.environment = dict(os.environ)
    session.find_models = partial(_scripted_models, item)


def _scripted_models(item: pytest.Item) -> list[Any]:
    module = sys.modules.get("pinfold.model.scripted")
    fixtures = getattr(getattr(item, "_request", None), "_fixture_defs", {}).values()
    values = [fixture.cached_result[0] for fixture in fixtures if fixture.cached_result]
    return [value for value in values if module and isinstance(value, module.ScriptedModel)]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    __tracebackhide__ = True
    session = item.config.stash[_SESSION]
    try:
        yield
    except (AssertionError, pytest.fail.Exception):
        session.failed.clear()  # the test is red already, and its output has the scores
        raise
    # unittest keeps a test's skip to itself until later, when it would hide this failure.
    if not getattr(item, "_excinfo", None):
        _fail_for_evals(session)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None]:
    __tracebackhide__ = True
    session = item.config.stash[_SESSION]
    try:
        return (yield)
    finally:
        session.find_models = None
        _fail_for_evals(session)  # of a fixture, or of a test that went on to skip


def _fail_for_evals(session: EvalSession) -> None:
    if session.failed:
        summaries = "\n".join(map(str, session.failed))
        session.failed.clear()
        hint = "A test that means to inspect a failed eval passes check=False."
        pytest.fail(f"{summaries}\n{hint}", pytrace=False)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    # Read from the captured output, which is what reaches us from an xdist worker too.
    summaries = [
        found
        for report in terminalreporter.stats.get("passed", ())
        for title, text in getattr(report, "sections", ())
        if title.startswith("Captured stdout") and "\n  report: " in text
        for found in re.findall(_SUMMARY, text, re.MULTILINE)
    ]
    if summaries:
        terminalreporter.section("evals")
        terminalreporter.line("\n".join(summaries))
