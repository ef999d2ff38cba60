"""What every scenario needs: a script for each turn, the turns themselves, and sanity checks."""

import asyncio
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, TypeVar

import pytest

from pinfold.agents import driver
from pinfold.agents.adapter import Adapter, Tool, Turn, Unsupported, Wait, defines, running_loop
from pinfold.agents.driver import GRACE, TurnRun
from pinfold.agents.observation import UNREAD, Observation
from pinfold.core.errors import BadInput, suggest
from pinfold.model import Failure, Reply, Request, ScriptedModel, ToolCall

__tracebackhide__ = True

ANSWER = "All three records are in order."
_REJECTED = "The provider would reject"
_UNPLAYED = "The scenario was not played."
_serial = count(1)

Script = Callable[[Request], Reply | Failure]
Test = TypeVar("Test", bound=Callable[..., object])


def record(key: object) -> str:
    return f"record-of-{key}"


def lookup(key: str, tool: str = "lookup") -> ToolCall:
    return ToolCall(tool, {"key": key})


def in_order(*replies: Reply | Failure) -> Script:
    """These replies, and from then on the final answer."""
    left = iter(replies)
    return lambda request: next(left, Reply(ANSWER))


@dataclass
class ToolRun:
    tool: Tool
    key: object
    context: object
    thread: threading.Thread = field(default_factory=threading.current_thread)
    on_loop: bool = field(default_factory=lambda: running_loop() is not None)
    finished: bool = False
    interrupted: bool = False


@dataclass
class Played:
    """A turn, with the model calls that it made."""

    run: TurnRun
    requests: list[Request] = field(default_factory=list)


class Stage:
    def __init__(
        self, adapter: Adapter, model: ScriptedModel, stream: bool, loop: asyncio.AbstractEventLoop
    ) -> None:
        self.adapter = adapter
        self.model = model
        self.stream = stream
        self._loop = loop
        self.tool_runs: list[ToolRun] = []
        self.turns: list[Played] = []
        self._first_request = len(model.requests)

    @property
    def requests(self) -> list[Request]:
        return self.model.requests[self._first_request :]

    def tool(
        self,
        action: Callable[[object], Iterable[Wait] | None] = lambda key: None,
        name: str = "lookup",
        **options: Any,
    ) -> Tool:
        """A tool that does `action`, waits for what that yields, and returns the key's record."""

        def body(key: object, context: object) -> Generator[Wait, None, str]:
            self.tool_runs.append(run := ToolRun(tool, key, context))
            try:
                yield from action(key) or ()
            except GeneratorExit:
                run.interrupted = True
                raise
            run.finished = True
            return record(key)

        tool = Tool(name, body, **options)
        return tool

    def start(
        self,
        script: Script,
        tools: Sequence[Tool],
        *,
        tenant: str = "acme",
        held_after: str = "",
    ) -> Played:
        marker = f"pinfold-turn-{next(_serial)}"
        prompt = f"Check the records ({marker})."
        context = {"request": f"request-of-{tenant}"}
        turn = Turn(prompt, tools, tenant, context, self.adapter.max_rounds, self.model.url)
        run = TurnRun(self.adapter, turn, self._loop, stream=self.stream, held_after=held_after)
        self.turns.append(played := Played(run))

        def answer(request: Request) -> Reply | Failure:
            played.requests.append(request)
            return script(request)

        self.model.when(marker).reply(answer)
        run.start()
        return played

    def finish(self) -> None:
        """Wait for every turn, and refuse to draw conclusions from one that never got going."""
        for played in self.turns:
            played.run.finish()
        driver.settle(self._loop)
        for played in self.turns:
            run = played.run
            if not played.requests:
                raise AssertionError(
                    "The adapter did not send `turn.prompt` to the scripted model."
                ) from run.error
            first = played.requests[0]
            offered = {tool.name for tool in first.tools}
            if missing := {tool.name for tool in run.turn.tools} - offered:
                raise AssertionError(f"The adapter did not offer the model `{min(missing)}`.")
            if self.stream and not first.stream:
                raise AssertionError(
                    "The adapter's `stream` did not ask the model for a stream. If the loop "
                    "cannot stream, leave that method out."
                )

    def play(self, script: Script, *tools: Tool) -> Played:
        played = self.start(script, tools)
        self.finish()
        return played

    def play_cancelled(self, script: Script) -> Played:
        """The user leaves while the tool runs. The tool then ends, unless it is interrupted."""

        def leave(key: object) -> Iterator[Wait]:
            if not (run := self.turns[0].run).cancelled:
                run.cancel()
                yield Wait(lambda: False, GRACE)

        played = self.play(script, self.tool(leave))
        self.require_tool_ran()
        # A tool that was left running on a thread may yet lead to another call.
        tool = self.tool_runs[0]
        Wait(lambda: tool.finished or tool.interrupted, GRACE * 10).block()
        if tool.finished:
            Wait(lambda: tool.on_loop or not tool.thread.is_alive(), GRACE * 3).block()
            Wait(lambda: len(played.requests) > 1, GRACE // 3).block()
            driver.settle(self._loop)
        return played

    def require_tool_ran(self) -> None:
        if not self.tool_runs:
            raise AssertionError(
                "The model asked for a tool in the ordinary way, and it never ran."
            ) from self.turns[0].run.error

    def require(self, method: str) -> None:
        if not defines(self.adapter, method):
            raise Unsupported(f"it has no `{method}` method")

    def invented_arguments(self) -> list[str]:
        """A problem for each run of a tool with a key that is in none of the model's calls."""
        replies = [request.reply for request in self.requests if isinstance(request.reply, Reply)]
        sent = [call.arguments_text for reply in replies for call in reply.tool_calls]
        # Each call has one value. Taking it from broken JSON is a repair, and no invention.
        keys = [text.partition(":")[2].strip(' "}') for text in sent]
        invented = [run for run in self.tool_runs if run.key not in keys]
        problems = (
            f"`{run.tool.name}` ran with key={run.key!r}, which the model never gave."
            for run in invented
        )
        return list(dict.fromkeys(problems))

    def take_rejections(self) -> list[str]:
        """Here a call that the provider would reject is a finding, not a fault of the script."""
        rejections = []
        for problem in self.model.take_problems(unused=False):
            if problem.startswith(_REJECTED):
                rejections.append(problem)
            else:
                self.model.report(problem)
        return rejections


@dataclass(frozen=True)
class Case:
    """A named scenario, streaming or not."""

    name: str
    stream: bool

    def __str__(self) -> str:
        return f"{self.name}-{'streaming' if self.stream else 'whole'}"

    def _observe(
        self, adapter: Adapter, model: ScriptedModel, watch: Callable[[Stage], Observation]
    ) -> Observation:
        if not isinstance(adapter, Adapter):
            raise BadInput(f"Expected an instance of a subclass of Adapter, not {adapter!r}.")
        if not (defines(adapter, "run") or defines(adapter, "stream")):
            raise BadInput(f"{type(adapter).__name__} defines neither `run` nor `stream`.")
        if type(adapter.max_rounds) is not int or adapter.max_rounds < 3:
            raise BadInput(f"Adapter.max_rounds must be 3 or more, not {adapter.max_rounds!r}.")
        try:
            with driver.event_loop() as loop:
                stage = Stage(adapter, model, self.stream, loop)
                stage.require("stream" if self.stream else "run")
                seen = watch(stage)
        except Unsupported as reason:
            why = str(reason) or "it gives no reason"
            seen = Observation(f"Not expressible: {why}.", problems=[_UNPLAYED], unsupported=why)
        else:
            if invented := stage.invented_arguments():
                summary = f"{seen.summary} A tool runs with invented arguments."
                seen = replace(seen, summary=summary, problems=[*seen.problems, *invented])
            if rejections := stage.take_rejections():
                summary = f"{seen.summary} The provider would reject the history that was sent."
                seen = replace(seen, summary=summary, problems=[*seen.problems, *rejections])
        UNREAD.add(seen := replace(seen, scenario=str(self)))
        return seen


def parametrize(
    cases: Sequence[Case], names: Sequence[str], without: Sequence[str], stream: bool | None
) -> Callable[[Test], Test]:
    known = {case.name for case in cases}
    without = [without] if isinstance(without, str) else without
    for name in (*names, *without):
        if not isinstance(name, str):
            raise BadInput("This decorator needs its parentheses, and takes scenario names.")
        if name not in known:
            raise BadInput(f"Unknown scenario `{name}`. {suggest(name, known)}")
    wanted = set(names or known) - set(without)
    chosen = [case for case in cases if case.name in wanted and stream in (None, case.stream)]
    if not chosen:
        raise BadInput("No scenario is left to run.")
    by_scenario = pytest.mark.parametrize("scenario", chosen, ids=str)
    guarded = pytest.mark.usefixtures("_pinfold_observations")
    return lambda test: guarded(by_scenario(test))
