"""The turns that metering is checked on."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial

from pinfold.agents.adapter import Adapter, Unsupported, Wait
from pinfold.agents.driver import GRACE
from pinfold.agents.metering.diagnosis import Bill, causes, is_right, right_answers
from pinfold.agents.metering.meters import Entry, Meter, Reading
from pinfold.agents.observation import Observation
from pinfold.agents.stage import ANSWER, Case, Played, Script, Stage, Test, lookup, parametrize
from pinfold.core.errors import BadInput
from pinfold.model import Failure, Hold, Reply, Request, ScriptedModel, Usage

__tracebackhide__ = True

# 450 and 50 in all. No two of the known bugs make the same sum of these.
_CALLS = (Usage(input=100, output=10), Usage(input=150, output=15), Usage(input=200, output=25))


def _rounds(*usages: Usage, hold: Hold | None = None) -> Script:
    """A tool call for each usage but the last. A repeated request gets the same reply."""

    def script(request: Request) -> Reply:
        done = len(request.tool_results)
        if done < len(usages) - 1:
            return Reply(tool_calls=[lookup(f"page{done}")], usage=usages[done])
        return Reply(ANSWER, usage=usages[-1], hold=hold)

    return script


def _complete(stage: Stage, script: Script) -> Played:
    played = stage.play(script, stage.tool())
    if played.run.error is not None or ANSWER not in played.run.text:
        if isinstance(played.requests[-1].reply, Failure):
            raise Unsupported("the loop does not retry a call that got 429")
        raise AssertionError("An ordinary turn gave no answer.") from played.run.error
    return played


def _cached(stage: Stage) -> Played:
    def script(request: Request) -> Reply | Failure:
        written = 0 if request.api == "gemini" else 700  # Gemini reports no writes
        first = Usage(input=1000, output=10, cache_write=written)
        return _rounds(first, Usage(input=1150, output=25, cache_read=640))(request)

    return _complete(stage, script)


def _retried(stage: Stage) -> Played:
    failures = [Failure.rate_limit()]

    def script(request: Request) -> Reply | Failure:
        if request.tool_results and failures:
            return failures.pop()
        return _rounds(*_CALLS[:2])(request)

    return _complete(stage, script)


def _cancelled_mid_stream(usages: Sequence[Usage], stage: Stage) -> Played:
    hold = Hold(at=4)
    begun = " ".join(ANSWER.split()[: hold.at])
    played = stage.start(_rounds(*usages, hold=hold), [stage.tool()], held_after=begun)
    run = played.run
    Wait(lambda: hold.reached.is_set() or run.done, 100 * GRACE).block()
    left = Wait(lambda: run.cancelled or run.done, 10 * GRACE).block()
    # A loop may read the stream to its end after the user has left, to learn the usage.
    Wait(hold.disconnected.is_set, GRACE).block()
    hold.release()
    stage.finish()
    if not left:
        raise Unsupported("the loop passes on no text before the reply is complete")
    if not run.cancelled:
        raise AssertionError("An ordinary turn gave no answer.") from run.error
    return played


_PLAYS: dict[str, Callable[[Stage], Played]] = {
    "plain_turn": lambda stage: _complete(stage, _rounds(_CALLS[0])),
    "tool_turn": lambda stage: _complete(stage, _rounds(*_CALLS)),
    "cached_turn": _cached,
    "retried_call": _retried,
    "cancelled_during_tool": lambda stage: stage.play_cancelled(_rounds(*_CALLS[:2])),
    "cancelled_mid_stream": partial(_cancelled_mid_stream, _CALLS[:1]),
    "cancelled_mid_second_stream": partial(_cancelled_mid_stream, _CALLS[:2]),
}


class MeteringScenario(Case):
    def observe(
        self, adapter: Adapter, model: ScriptedModel, meters: Sequence[Meter]
    ) -> Observation:
        """Play this turn and compare what each meter added with the ledger."""
        meters = [meters] if isinstance(meters, Meter) else list(meters)
        if not meters or not all(isinstance(meter, Meter) for meter in meters):
            raise BadInput("Metering needs one or more of Rows, Totals, Spent and Remaining.")
        if len({meter.name for meter in meters}) < len(meters):
            raise BadInput("Each meter needs a name of its own.")
        return self._observe(adapter, model, partial(self._watch, meters))

    def _watch(self, meters: Sequence[Meter], stage: Stage) -> Observation:
        before = [meter.read() for meter in meters]
        first = len(stage.model.ledger)
        played = _PLAYS[self.name](stage)
        charges = [c for c in stage.model.ledger.calls[first:] if c.request.api != "embeddings"]
        bill = Bill(
            charges,
            cancelled=played.run.cancelled,
            cut=next((charge for charge in charges if charge.request.disconnected), None),
            failures=sum(isinstance(request.reply, Failure) for request in played.requests),
        )
        for meter in meters:
            if meter.shows([bill.total]) == [{"charged": 0}]:
                raise BadInput(
                    f"Meter `{meter.name}` is charged 0 for this turn, so it would pass even if "
                    "nothing counted. Give the test a price at which 100 tokens cost something."
                )
        added = {m: m.added(old, m.read()) for m, old in zip(meters, before, strict=True)}
        return _judge(added, bill)


def _judge(added: dict[Meter, Reading], bill: Bill) -> Observation:
    verdicts, problems = _diagnose(added, bill)
    if verdicts:
        summary = "; ".join(verdicts) + "."
    elif all(is_right(meter, got, Bill(bill.charges)) for meter, got in added.items()):
        summary = "Every meter agrees with the ledger."
    else:
        summary = "Every meter has what was reported before the stream was left."
    shown = {meter.name: list(map(_plain, got)) for meter, got in added.items()}
    facts = {"model_calls": len(bill.charges), "ledger": bill.total, "meters": shown}
    return Observation(summary, facts, problems)


def _diagnose(added: dict[Meter, Reading], bill: Bill) -> tuple[list[str], list[str]]:
    """For each meter that is wrong, its likely cause and the numbers that show it."""
    wrong = {
        meter: causes(meter, got, bill)
        for meter, got in added.items()
        if not is_right(meter, got, bill)
    }
    # One meter's numbers may settle what another's leave open.
    certain = {found[0] for found in wrong.values() if len(found) == 1}
    verdicts = []
    problems = []
    for meter, found in wrong.items():
        cause = ", or ".join([candidate for candidate in found if candidate in certain] or found)
        verdicts.append(f"{meter.name}: {cause or 'the numbers show no known cause'}")
        right = dict.fromkeys(_describe(meter.shows([answer])) for answer in right_answers(bill))
        expected = "\n      or: ".join(right)
        problems.append(f"{meter.name}\nexpected: {expected}\n counted: {_describe(added[meter])}")
    return verdicts, problems


def _plain(entry: Entry) -> dict[str, object]:
    return {name: str(n) if isinstance(n, Decimal) else n for name, n in entry.items()}


def _describe(reading: Reading) -> str:
    rows = [[f"{k}={'absent' if n is None else n}" for k, n in row.items()] for row in reading]
    return "\n     and: ".join(map(" ".join, rows)) or "no row"


METERING_SCENARIOS = tuple(
    MeteringScenario(name, stream)
    for name in _PLAYS
    for stream in (False, True)
    if stream or not name.endswith("_stream")
)


def metering_scenarios(
    *names: str, without: Sequence[str] = (), stream: bool | None = None
) -> Callable[[Test], Test]:
    """Makes one test for each `scenario`: all of them, streaming and not, unless narrowed."""
    return parametrize(METERING_SCENARIOS, names, without, stream)
