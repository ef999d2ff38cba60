"""Each thing has to reach its own place: the tool context, the tenant, the results of calls."""

from collections.abc import Iterator
from functools import partial

from pinfold.agents.adapter import Unsupported, Wait
from pinfold.agents.driver import GRACE
from pinfold.agents.loop.endings import answered, counts, ending
from pinfold.agents.observation import Observation
from pinfold.agents.stage import Stage, in_order, lookup, record
from pinfold.model import Hold, Reply

_TENANTS = ("acme", "globex")
_KEYS = ("first", "second", "third")


def tool_context(stage: Stage) -> Observation:
    # Two rounds and the answer fit the lowest cap; a third shows what only the second inherits.
    keys = _KEYS[: stage.adapter.max_rounds - 1]
    script = in_order(*(Reply(tool_calls=[lookup(key)]) for key in keys))
    context = stage.play(script, stage.tool()).run.turn.context
    stage.require_tool_ran()
    reached = {run.key for run in stage.tool_runs if context and run.context == context}
    lost = [str(number) for number, key in enumerate(keys, 1) if key not in reached]
    problems = [f"The tool did not get `turn.context` in round {', '.join(lost)}."] if lost else []
    facts = {"rounds_with_context": len(reached), **counts(stage)}
    return Observation(
        f"The context reaches {len(reached)} of {len(keys)} rounds.", facts, problems
    )


def tenant_isolation(stage: Stage) -> Observation:
    stage.require("current_tenant")
    seen: list[tuple[str, object]] = []
    inside: set[object] = set()
    refusals: list[Unsupported] = []

    def look(tenant: str) -> None:
        try:
            seen.append((tenant, stage.adapter.current_tenant()))
        except Unsupported as refusal:
            refusals.append(refusal)
        except Exception:  # as an unset ContextVar or thread-local does
            seen.append((tenant, None))

    def meet(tenant: str, key: object) -> Iterator[Wait]:
        look(tenant)
        inside.add((tenant, key))
        yield Wait(lambda: all((other, key) in inside for other in _TENANTS), GRACE)
        look(tenant)

    # Neither turn gets its first reply until both have set their tenant and asked.
    holds = [Hold() for _ in _TENANTS]
    for tenant, hold in zip(_TENANTS, holds, strict=True):
        action = partial(meet, tenant)
        first = Reply(tool_calls=[lookup("a")], hold=hold)
        script = in_order(first, Reply(tool_calls=[lookup("b", "read_file")]))
        tools = [stage.tool(action), stage.tool(action, "read_file", blocking=True)]
        stage.start(script, tools, tenant=tenant)
    runs = [played.run for played in stage.turns]

    def asked(turns: int) -> bool:
        return sum(hold.reached.is_set() for hold in holds) >= turns or any(
            run.done for run in runs
        )

    Wait(partial(asked, 1), 100 * GRACE).block()
    Wait(partial(asked, 2), 10 * GRACE).block()
    together = all(hold.reached.is_set() for hold in holds)
    for hold in holds:
        hold.release()
    stage.finish()
    stage.require_tool_ran()
    if refusals:
        raise refusals[0]
    all_ran = len(inside) == 2 * len(_TENANTS)
    return _judge_tenants(stage, seen, all_ran=all_ran, together=together)


def _judge_tenants(
    stage: Stage, seen: list[tuple[str, object]], *, all_ran: bool, together: bool
) -> Observation:
    """`seen` pairs the tenant of a tool's turn with the one that the tool saw."""
    runs = [played.run for played in stage.turns]
    crossed = any(got != own and got in _TENANTS for own, got in seen)
    lost = any(got not in _TENANTS for _, got in seen)
    mixed = any(
        run.context == other.turn.context
        for run in stage.tool_runs
        for other in runs
        if run.tool not in other.turn.tools
    )
    faults = {
        "a tool sees the other tenant": crossed,
        "a tool sees no tenant": lost,
        "a tool gets the other turn's context": mixed,
        "a turn runs the wrong tools, or not all": not all_ran,
    }
    found = [fault for fault, happened in faults.items() if happened]
    if not found and not together:
        raise Unsupported("the loop did not run two turns at once")
    words = " and ".join(found) or "each tool sees its own"
    facts = {"sees_other_tenant": crossed or mixed, "loses_tenant": lost, **counts(stage)}
    problems = ["Tenants are not kept apart: see `current_tenant`."] if found else []
    return Observation(f"With two tenants at once, {words}.", facts, problems)


def parallel_calls(stage: Stage) -> Observation:
    def finish_in_reverse(key: object) -> Iterator[Wait]:
        later = set(_KEYS[_KEYS.index(key) + 1 :] if key in _KEYS else ())
        # Briefly, since a loop that runs its tools one by one waits in vain.
        yield Wait(lambda: later <= {run.key for run in stage.tool_runs if run.finished}, 30)

    script = in_order(Reply(tool_calls=[lookup(key) for key in _KEYS]))
    played = stage.play(script, stage.tool(finish_in_reverse))
    stage.require_tool_ran()
    reply = played.requests[0].reply
    assert isinstance(reply, Reply)
    results = played.requests[1].tool_results if played.requests[1:] else []
    right = 0
    for place, (key, call) in enumerate(zip(_KEYS, reply.tool_calls, strict=True)):
        # Gemini's calls have no ids, and go by their order.
        own = [r for r in results if r.call_id == call.id] if call.id else results[place:][:1]
        held = [[key for key in _KEYS if record(key) in result.content] for result in own]
        right += held == [[key]]
    problems = [] if right == len(_KEYS) else ["The model gets wrong results, or not all."]
    if len(stage.tool_runs) > len(_KEYS):
        problems.append("A tool ran more than once for one call.")
    if not answered(played.run):
        problems.append("The user does not get the answer.")
    words = f"{right} of {len(_KEYS)} calls are answered under their own id"
    facts = {"answered_under_own_id": right, **counts(stage)}
    return Observation(f"{words}; the turn {ending(played.run)}.", facts, problems)
