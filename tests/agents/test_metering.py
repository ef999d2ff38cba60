"""Each diagnosis, from a real loop whose meter has that very bug."""

import random
from decimal import Decimal
from itertools import accumulate

import pytest

from pinfold.agents import (
    METERING_SCENARIOS,
    Adapter,
    MeteringScenario,
    Remaining,
    Rows,
    Spent,
    Totals,
)
from pinfold.core.errors import BadInput

FIELDS = ("input", "output", "cache_read", "cache_write")


def add(rows):
    return {field: sum(row[field] or 0 for row in rows) for field in FIELDS}


def meters(app):
    def spent(price):
        return sum(
            price * (row["input"] or 0) + 4 * price * (row["output"] or 0) for row in app.rows
        )

    def priced(name, price):
        return Spent(name, lambda: spent(price), charge=lambda u: price * (u.input + 4 * u.output))

    return [
        Rows("rows", lambda: app.rows),
        Totals("metrics", lambda: add(app.rows) if app.rows else None),
        Remaining("quota", lambda: 10**6 - add(app.rows)["input"] - add(app.rows)["output"]),
        Remaining("turns", lambda: 99 - len(app.rows), charge=lambda usage: 1),
        priced("budget", Decimal("0.000003")),
        priced("float budget", 0.000003),
    ]


@pytest.fixture
def observe(scripted_model):
    def observe(name, app, stream=True, only=None):
        return MeteringScenario(name, stream).observe(app, scripted_model, only or meters(app))

    return observe


@pytest.mark.parametrize("api", ["chat", "anthropic", "gemini"])
def test_exact_meters_pass_every_scenario(api, loop, scripted_model):
    app = loop(api=api)
    chosen = [s for s in METERING_SCENARIOS if s.stream or "cancelled" not in s.name]
    seen = {str(s): s.observe(app, scripted_model, meters(app)) for s in chosen}
    assert [str(each) for each in seen.values() if each.problems and not each.unsupported] == []
    # Gemini's SDK does not retry by default.
    unretried = ["retried_call-whole", "retried_call-streaming"] if api == "gemini" else []
    assert [name for name, each in seen.items() if not each.safe] == unretried
    three = {"input": 450, "output": 50, "cache_read": 0, "cache_write": 0}
    assert seen["tool_turn-whole"].facts["meters"]["rows"] == [three]


def last(calls):
    return [call[-1] for call in calls if call]


def running(calls):
    return list(accumulate(last(calls), lambda *both: add(both)))


def cache(sign):
    def meter(calls):
        row = add(last(calls))
        return [row | {"input": row["input"] + sign * (row["cache_read"] + row["cache_write"])}]

    return meter


def every_chunk(calls):
    return [add([report for call in calls for report in call])]


def unless_cut(calls):
    return [add(last(calls))] if all(calls) else []


@pytest.mark.parametrize(
    ("name", "api", "meter", "cause"),
    [
        ("tool_turn", "chat", last, "one row per iteration"),
        ("tool_turn", "chat", running, "cumulative rows summed"),
        ("tool_turn", "chat", lambda calls: [add(running(calls))], "cumulative rows summed"),
        ("tool_turn", "chat", lambda calls: last(calls)[-1:], "last call only"),
        ("tool_turn", "chat", lambda calls: last(calls)[:1], "first call only"),
        ("tool_turn", "chat", lambda calls: [add(last(calls))] * 2, "the turn was counted twice"),
        ("tool_turn", "anthropic", every_chunk, "every chunk added"),
        ("tool_turn", "gemini", every_chunk, "every chunk added"),
        ("plain_turn", "chat", lambda calls: [], "nothing was counted"),
        ("cached_turn", "chat", cache(+1), "cache tokens counted twice"),
        ("cached_turn", "anthropic", cache(-1), "cache tokens dropped"),
        ("cancelled_mid_second_stream", "chat", unless_cut, "usage lost on cancel"),
        ("cancelled_during_tool", "chat", lambda calls: [], "usage lost on cancel"),
        ("retried_call", "chat", lambda c: [add([]), add(last(c))], "a failed attempt got a row"),
    ],
)
def test_cause_is_named(name, api, meter, cause, loop, observe):
    seen = observe(name, loop(api=api, meter=meter))
    verdicts = dict(part.split(": ") for part in seen.summary[:-1].split("; "))
    assert verdicts["rows"] == cause
    assert [name for name, verdict in verdicts.items() if cause not in verdict] == []
    if cause not in ("one row per iteration", "a failed attempt got a row"):
        assert {"metrics", "quota", "budget", "float budget"} <= verdicts.keys()
    with pytest.raises(AssertionError, match=r"(?s)expected: input=.*counted: "):
        seen.assert_safe()


def test_any_other_error_fails_with_no_invented_cause(loop, observe):
    dice = random.Random(6)
    for field in FIELDS:
        off = {field: dice.choice([1, 2, 3, 7])}
        app = loop(meter=lambda calls, off=off: [add([*last(calls), dict.fromkeys(FIELDS) | off])])
        seen = observe("cached_turn", app, only=meters(app)[:1])
        assert seen.summary == "rows: the numbers show no known cause."


def test_absent_is_not_zero(loop, observe):
    assert "rows: usage lost on cancel" in observe("cancelled_mid_stream", loop("zeros")).summary
    app = loop(meter=lambda calls: [{"input": 100, "output": 10}])
    seen = observe("plain_turn", app, only=[Rows("rows", lambda: app.rows)])
    assert "absent is not zero (if this meter has no cache_read, cache_write" in seen.summary
    narrow = Rows("rows", lambda: app.rows, fields=["input", "output"])
    assert observe("plain_turn", app, only=[narrow]).safe


def test_meter_that_reads_nothing_never_passes(loop, observe):
    dead = [Rows("a", list), Totals("b", lambda: None), Spent("c", lambda: None)]
    assert len(observe("plain_turn", loop(), only=dead).problems) == 3


def test_loop_that_drains_the_stream_must_count_it_all(loop, observe):
    seen = observe("cancelled_mid_stream", loop("drains"))
    assert seen.summary == "Every meter agrees with the ledger."


def test_sync_stream_without_cancel_is_closed(loop, observe, scripted_model):
    class Closed(loop):
        cancel = Adapter.cancel

    assert observe("cancelled_mid_second_stream", Closed()).safe
    assert scripted_model.requests[-1].disconnected


def test_loop_that_holds_text_back_cannot_be_left_mid_stream(loop, observe, monkeypatch):
    class Buffered(loop):
        def stream(self, turn):
            yield "Thinking. "
            yield "".join(super().stream(turn))

    monkeypatch.setattr("pinfold.agents.metering.scenarios.GRACE", 5)
    assert "no text before" in observe("cancelled_mid_stream", Buffered()).unsupported


def test_overwritten_row_is_not_a_new_one(loop, observe):
    app = loop()
    app.rows.append(add([]))
    with pytest.raises(AssertionError, match="changed or removed earlier rows"):
        observe("plain_turn", app, only=[Rows("rows", lambda: app.rows[-1:])])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (list, "one or more"),
        (lambda: [Rows("a", list), Rows("a", list)], "name of its own"),
        (lambda: [Rows("a", [])], "needs a function"),
        (lambda: [Rows("a", list, fields=["inputs"])], "Did you mean `input`"),
        (lambda: [Rows("a", lambda: [(100, 10)])], "by name"),
        (lambda: [Rows("a", dict)], "list of rows"),
        (lambda: [Spent("a", lambda: "7")], "must read numbers"),
        (lambda: [Spent("cents", int, charge=lambda usage: usage.total // 5000)], "charged 0"),
        (lambda: [Remaining("a", lambda: None)], "full quota"),
    ],
)
def test_bad_meters_are_named(make, message, loop, scripted_model):
    with pytest.raises(BadInput, match=message):
        METERING_SCENARIOS[0].observe(loop(), scripted_model, make())
