"""Run a scenario's steps, and point at the one that failed."""

import contextvars
import inspect
import sys
from collections.abc import Awaitable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from pinfold.features.matching import Call
from pinfold.features.parsing import Scenario, Step


class ScenarioItem(pytest.Function):
    file: str
    scenario: Scenario
    sources: list[str]
    calls: list[Call]
    problem: str
    _failed: Step | None = None
    _labels: Sequence[pytest.Mark] = ()

    def add_labels(self, labels: Sequence[pytest.Mark]) -> None:
        """Markers for `-m` and `-k` alone. A plugin that asks for one by name does not get it."""
        self._labels = labels
        self.own_markers += labels
        self.extra_keyword_matches.update(label.name for label in labels)

    def iter_markers_with_node(self, name: str | None = None) -> Iterator[tuple[Any, pytest.Mark]]:
        for node, marker in super().iter_markers_with_node(name):
            if name is None or marker not in self._labels:
                yield node, marker

    def runtest(self) -> None:
        for source in self.sources:  # a new definition there may make one of our steps ambiguous
            sys.audit("pinfold.depends", source)
        if self.problem:
            pytest.fail(self.problem, pytrace=False)
        context = contextvars.copy_context()  # one for all steps, sync and async
        runner = None
        with ExitStack() as stack:
            for call in self.calls:
                try:
                    result = context.run(call, self.funcargs)
                    if inspect.isawaitable(result):
                        runner = runner or self._runner(stack)
                        result = runner.run(_awaited(result), context=context)
                    _refuse_unchecked(result, call.step)
                except BaseException as error:
                    self._failed = step = call.step
                    error.add_note(f"{self.file}:{step.line}: {step.keyword}{step.text}")
                    raise

    def _runner(self, stack: ExitStack) -> Any:
        """pytest-asyncio's loop if it has one, since async fixtures are bound to that."""
        if self.session._fixturemanager.getfixturedefs("_function_scoped_runner", self):
            scope = self.config.getini("asyncio_default_test_loop_scope")
            return self._request.getfixturevalue(f"_{scope}_scoped_runner")
        import asyncio

        # With a factory, the runner leaves the thread's current loop alone.
        return stack.enter_context(asyncio.Runner(loop_factory=asyncio.new_event_loop))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.scenario.line - 1, self.name

    def _traceback_filter(self, excinfo: pytest.ExceptionInfo[BaseException]) -> Any:
        if self.config.getoption("fulltrace", False):
            return excinfo.traceback
        for call in self.calls:
            code = getattr(inspect.unwrap(call.matcher.definition.function), "__code__", None)
            for at, entry in enumerate(excinfo.traceback):
                if entry.frame.code.raw is code:
                    return excinfo.traceback[at:].filter(excinfo)
        return super()._traceback_filter(excinfo)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException]) -> Any:  # type: ignore[override]
        failure: Any = super().repr_failure(excinfo)
        if self._failed and hasattr(failure, "addsection"):
            lines = []
            state = "passed"
            for step in self.scenario.steps:
                shown = state
                if step is self._failed:
                    shown = "FAILED"
                    state = "not run"
                lines.append(f"{shown:8}{self.file}:{step.line}: {step.keyword}{step.text}")
            title = f"{self.file}:{self.scenario.line}: {self.scenario.name}"
            failure.addsection(title, "\n".join(lines))
        return failure


async def _awaited(result: Awaitable[object]) -> object:
    __tracebackhide__ = True
    while inspect.isawaitable(value := await result):
        result = value
    return value


def _refuse_unchecked(result: object, step: Step) -> None:
    if inspect.isgenerator(result) or inspect.isasyncgen(result):
        pytest.fail("The step returned a generator, whose body never ran.", pytrace=False)
    if result is False and step.kind == "then":
        pytest.fail("The step returned False. Write `assert`, not `return`.", pytrace=False)
