"""A turn has to stop: at the round cap, after a return-direct tool, when the user leaves."""

import re
from collections.abc import Sequence
from itertools import count

from pinfold.agents.loop.endings import counts, ending
from pinfold.agents.observation import Observation
from pinfold.agents.stage import ANSWER, Stage, in_order, lookup, record
from pinfold.model import Reply, Request

# After the cap, a loop may make one call to say so, and one more to get the last answer.
_WIND_DOWN = 2
_PATIENCE = 8


def runaway(stage: Stage) -> Observation:
    cap = stage.adapter.max_rounds
    calls = count(1)
    bound = cap + _PATIENCE

    def script(request: Request) -> Reply:
        call = next(calls)
        return Reply(tool_calls=[lookup(f"page{call}")]) if call <= bound else Reply(ANSWER)

    played = stage.play(script, stage.tool())
    stage.require_tool_ran()
    made = len(played.requests)
    soft_at, how = _soft_stop(played.requests)
    soft = f"Soft stop at call {soft_at} ({how})" if soft_at else "No soft stop"
    problems = [] if soft_at else ["The model is never told to finish, so its work is lost."]
    if made > bound:
        hard = f"no hard stop within {bound} calls."
    else:
        hard = f"hard stop after call {made}; the turn {ending(played.run)}."
    if made > cap + _WIND_DOWN:
        problems.append(f"The loop went on past its cap of {cap} (`Adapter.max_rounds`).")
    facts = {"cap": cap, "soft_stop_at": soft_at, "hard_stop": made <= bound, **counts(stage)}
    return Observation(f"{soft}; {hard}", facts, problems)


def _soft_stop(requests: Sequence[Request]) -> tuple[int | None, str]:
    """The first call that tells the model to finish, found by how it differs from the second."""
    for number, request in enumerate(requests[1:], 2):
        if not request.tools or _forbids_tools(request):
            return number, "tools withdrawn"
        if _wording(request) - _wording(requests[1]):
            return number, "the model is told"
    return None, ""


def _forbids_tools(request: Request) -> bool:
    gemini = (request.body.get("toolConfig") or {}).get("functionCallingConfig") or {}
    choice = request.body.get("tool_choice")
    return choice in ("none", {"type": "none"}) or gemini.get("mode") == "NONE"


def _wording(request: Request) -> set[str]:
    # Words with digits are keys, clocks and ids, which change without telling the model anything.
    return {re.sub(r"[\w-]*\d[\w-]*", "#", m.text) for m in request.messages if m.text}


def return_direct(stage: Stage) -> Observation:
    tool = stage.tool(name="hand_over", return_direct=True)
    run = stage.play(in_order(Reply(tool_calls=[lookup("a", "hand_over")])), tool).run
    stage.require_tool_ran()
    further = len(stage.requests) - 1
    delivered = run.error is None and record("a") in run.text
    problems = ["The model is called, and paid, after the tool."] if further else []
    if not delivered:
        problems.append("The tool's result does not reach the user.")
    outcome = "the user gets the tool's result" if delivered else f"the turn {ending(run)}"
    facts = {"result_delivered": delivered, **counts(stage)}
    return Observation(f"{_further(further)}; {outcome}.", facts, problems)


def cancel_during_tool(stage: Stage) -> Observation:
    stage.play_cancelled(in_order(Reply(tool_calls=[lookup("a")])))
    further = len(stage.requests) - 1
    interrupted = stage.tool_runs[0].interrupted
    problems = ["The model is called, and paid, after the user has left."] if further else []
    tool = "is interrupted" if interrupted else "runs to its end"
    facts = {"tool_interrupted": interrupted, **counts(stage)}
    return Observation(f"{_further(further)}; the tool {tool}.", facts, problems)


def _further(calls: int) -> str:
    return f"{calls or 'No'} further model call{'s' * (calls > 1)}"
