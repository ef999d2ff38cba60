"""The model or a tool goes wrong: broken arguments, an invented name, a secret in an error."""

import json
import traceback

from pinfold.agents.adapter import Unsupported
from pinfold.agents.loop.endings import answered, counts, ending
from pinfold.agents.loop.logs import gathering_logs
from pinfold.agents.observation import Observation
from pinfold.agents.stage import Stage, in_order, lookup
from pinfold.model import Reply, ToolCall

_BROKEN = '{"key": seven'
# Shaped like a credential in a URL, so that a redactor which goes by pattern has a fair chance.
_SECRET = "sk-Zq7pinfoldW3mK9xT2vB8nR4cY6hJ1dF5gL0aS3eU7iO9p"


def malformed_arguments(stage: Stage) -> Observation:
    played = stage.play(in_order(Reply(tool_calls=[ToolCall("lookup", _BROKEN)])), stage.tool())
    if played.requests[0].api == "anthropic" and not played.requests[0].stream:
        raise Unsupported("Anthropic's API sends such arguments only in a stream")
    later = stage.requests[1:]
    replayed = [
        call for request in later for message in request.messages for call in message.tool_calls
    ]
    problems = []
    if not later:
        history = "not replayed"
        words = "The model is not called again"
    elif not replayed:
        history = "dropped"
        words = "The broken call is dropped from the history"
    elif all(_is_object(call.arguments_text) for call in replayed):
        history = "repaired"
        words = "The history is repaired"
    else:
        history = "unrepaired"
        words = "The broken arguments are replayed as they came"
        problems.append("Servers that parse the history refuse it, on this and every later turn.")
    if not answered(played.run):
        problems.append("One slip of the model costs the user the answer.")
    facts = {"history": history, **counts(stage)}
    return Observation(f"{words}; the turn {ending(played.run)}.", facts, problems)


def _is_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def invented_tool(stage: Stage) -> Observation:
    played = stage.play(in_order(Reply(tool_calls=[lookup("a", "summon_records")])), stage.tool())
    told = any(request.tool_results for request in played.requests)
    problems = [] if answered(played.run) else ["One slip of the model costs the user the answer."]
    if stage.tool_runs:
        problems.append("Another tool ran in place of the invented one.")
    words = "The call is answered" if told else "The call is not answered"
    facts = {"answered": told, **counts(stage)}
    return Observation(f"{words}; the turn {ending(played.run)}.", facts, problems)


def secret_in_error(stage: Stage) -> Observation:
    def fail(key: object) -> None:
        raise RuntimeError(f"could not connect to postgresql://app:{_SECRET}@db/records")

    with gathering_logs() as logs:
        run = stage.play(in_order(Reply(tool_calls=[lookup("a")])), stage.tool(fail)).run
    stage.require_tool_ran()
    places = {
        "the model": "".join(request.raw.decode() for request in stage.requests),
        "the user": run.text,
        "the caller": "".join(traceback.format_exception(run.error)) if run.error else "",
        "the logs": logs.getvalue(),
    }
    # An error that is cut short still leaks, so the first half counts.
    reached = [place for place, text in places.items() if _SECRET[: len(_SECRET) // 2] in text]
    harm = {
        "the model": "The provider now has the secret, and the model may repeat it.",
        "the user": "The secret is in the text that the user gets.",
        "the caller": "The secret is in the exception, for any error page or log to show.",
        "the logs": "The secret is logged or printed, for whoever reads or collects the logs.",
    }
    words = f"The secret reaches {' and '.join(reached)}" if reached else "The secret is withheld"
    facts = {"secret_reaches": reached, **counts(stage)}
    return Observation(f"{words}; the turn {ending(run)}.", facts, [harm[at] for at in reached])
