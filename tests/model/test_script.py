import random
import re

import pytest

from pinfold.core.errors import BadInput, CheckFailed
from pinfold.model import Failure, Hold, Reply, ScriptedModel, ToolCall, Usage
from pinfold.model.markers import Markers


def test_expectations_then_once_then_standing(scripted_model, ask):
    scripted_model.when().reply("default")
    scripted_model.when("case-17").reply("standing").once("once", "twice")
    scripted_model.expect("first", "second")
    heard = [ask(scripted_model, "case-17") for _ in range(6)]
    assert heard == ["first", "second", "once", "twice", "standing", "standing"]
    assert ask(scripted_model, "other") == "default"


def test_marker_is_whole_words_and_the_longer_wins(scripted_model, ask):
    for marker in ("case-1", "case-17", "case-1-b", "订单"):
        scripted_model.when(marker).reply(marker)
    for text, marker in {
        "[case-17]": "case-17",
        "case-1.": "case-1",
        "case-1-b": "case-1-b",
        "我的订单号": "订单",
    }.items():
        assert ask(scripted_model, text) == marker
    assert ask(scripted_model, "case-170") == 400
    assert "inside a longer word" in scripted_model.take_problems()[0]


def test_predicates_and_reply_functions_see_the_request(scripted_model, ask):
    scripted_model.when(lambda call: len(call.messages) == 2).reply(lambda call: call.text.upper())
    scripted_model.when("a").reply("old").reply("new")
    assert [ask(scripted_model, "a", "b"), ask(scripted_model, "a")] == ["A\nB", "new"]


def test_conditional_expectations_keep_their_order(scripted_model, ask):
    scripted_model.when("plan").expect("planned")
    scripted_model.when("act").expect("acted")
    assert [ask(scripted_model, one) for one in ("act", "plan", "act")] == [400, "planned", "acted"]
    assert "earlier expectation is still waiting" in scripted_model.take_problems()[0]


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (lambda call: 1 / 0, "ZeroDivisionError"),
        (lambda call: pytest.fail("wrong prompt"), "wrong prompt"),
        (lambda call: None, "returned None"),
        (Reply(tool_calls=[ToolCall("f", {"x": object()})]), "unsupported"),
    ],
)
def test_script_that_breaks_is_a_problem(scripted_model, ask, answer, complaint):
    scripted_model.expect(answer)
    assert ask(scripted_model, "hi") == 400
    assert complaint in scripted_model.take_problems()[0]


def test_hold_that_nobody_releases_ends_and_fails(scripted_model, ask):
    scripted_model.expect(Reply("a", hold=Hold(timeout=0.01)))
    with pytest.raises(ConnectionError):
        ask(scripted_model, "hi")
    assert "was not released" in scripted_model.take_problems()[0]


def test_standalone_model_verifies_as_it_closes(ask):
    with pytest.raises(CheckFailed, match="Unexpected call"), ScriptedModel() as model:
        ask(model, "hi")
    with pytest.raises(ConnectionError):
        ask(model, "hi")


def test_credentials_are_not_shown(scripted_model, ask):
    ask(scripted_model, "hi", headers={"Authorization": "Bearer sk-secret", "Cookie": "sk-secret"})
    [request] = scripted_model.requests
    assert request.headers["authorization"] == "Bearer sk-secret"
    assert "sk-secret" not in f"{request} {request.headers} {scripted_model.take_problems()}"


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (lambda model: Usage(input=5, cache_read=6), "cached ones included"),
        (lambda model: Usage(output=1, reasoning=2), "reasoning included"),
        (lambda model: Usage(input=-1), "Usage.input"),
        (lambda model: Reply({"a": 1}), "Reply.text must be a string"),
        (lambda model: Reply(tool_calls=ToolCall("f")), "must be a list"),
        (lambda model: Reply("a b", cut_at=3), "only 2 chunks"),
        (lambda model: Reply("a b", cut_at=1, hold=Hold(2)), "never reached"),
        (lambda model: Reply("a", stop="lenght"), "Did you mean `length`"),
        (lambda model: Failure(200), "400 to 599"),
        (lambda model: model.expect([Reply("a")]), "takes a Reply"),
        (lambda model: model.expect(), "at least one"),
        (lambda model: model.when(""), "takes a marker"),
    ],
)
def test_mistakes_are_named_at_the_call(scripted_model, mistake, complaint):
    with pytest.raises(BadInput, match=complaint):
        mistake(scripted_model)


@pytest.mark.parametrize("seed", range(5))
def test_marker_index_finds_what_a_plain_search_finds(seed):
    rng = random.Random(seed)

    def text(size):
        return "".join(rng.choices("ab1-é ", k=size))

    def plainly(marker, haystack):
        edges = [r"(?<![ab1])" * (marker[0] in "ab1"), r"(?![ab1])" * (marker[-1] in "ab1")]
        return re.search(re.escape(marker).join(edges), haystack)

    markers, index = {text(rng.randint(1, 5)) for _ in range(15 * 2**seed)}, Markers()
    for marker in sorted(markers):
        index.add(marker)
    for haystack in (text(30) for _ in range(50)):
        assert set(index.find(haystack)) == {one for one in markers if plainly(one, haystack)}
