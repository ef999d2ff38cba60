"""One suite for every format, through the real SDKs: sync and async, streamed and whole."""

import json
import threading

import pytest

from pinfold.model import Failure, Hold, Reply, Tool, ToolCall, Usage

USAGE = Usage(input=100, output=40, cache_read=60, cache_write=10, reasoning=15)
LOOKUPS = Reply(
    "Looking.",
    [ToolCall("lookup", {"id": 7}), ToolCall("lookup", {"id": "é"})],
    reasoning="Two of them.",
)


def status_of(error):
    return getattr(error, "status_code", None) or error.code


def test_text_and_reasoning_arrive_unchanged(sdk, scripted_model):
    text = ' It "shipped" 100%b,\n\ndata: naïve \U0001f600 '
    scripted_model.expect(Reply(text, reasoning="Let me see."), Reply(chunks=["sh", "ip"]), "")
    heard, chunks = sdk.ask("hi"), []
    assert (heard.text, heard.reasoning, heard.calls) == (text, "Let me see.", [])
    assert sdk.ask("hi", on_text=chunks.append).text == "ship"
    assert chunks == (["sh", "ip"] if sdk.stream else [])
    assert sdk.ask("hi").text == ""


def test_tool_loop_reads_the_same_in_neutral_form(sdk, scripted_model):
    scripted_model.expect(LOOKUPS, "Done.")
    heard = sdk.ask("Where is it?")
    assert [(name, json.loads(text)) for _, name, text in heard.calls] == [
        ("lookup", {"id": 7}),
        ("lookup", {"id": "é"}),
    ]
    results = sdk.results(*zip(heard.calls, ["first", "second"], strict=True))
    assert sdk.ask("Where is it?", *heard.turn, *results).text == "Done."

    request = scripted_model.requests[1]
    assert (request.api, request.model, request.stream) == (sdk.api, "m", sdk.stream)
    assert [(one.role, one.text) for one in request.messages] == [
        ("system", "Be brief."),
        ("user", "Where is it?"),
        ("assistant", "Looking."),
        ("tool", "first"),
        ("tool", "second"),
    ]
    calls = request.messages[2].tool_calls
    assert [call.arguments for call in calls] == [{"id": 7}, {"id": "é"}]
    assert [(one.call_id, one.name) for one in request.tool_results] == [c[:2] for c in heard.calls]
    schema = {"type": "object", "properties": {"id": {"type": "integer"}}}
    assert request.tools == [Tool("lookup", "Find it.", schema)]
    assert request.headers["content-type"] == "application/json"
    assert request.outcome == "complete"


def test_arguments_that_are_not_json(sdk, scripted_model):
    scripted_model.expect(Reply(tool_calls=[ToolCall("lookup", '{"id": 7, "no')]))
    heard = sdk.ask("hi")
    if sdk.api == "gemini":
        assert (heard.stop, heard.calls) == ("MALFORMED_FUNCTION_CALL", [])
    elif sdk.api != "anthropic":
        assert heard.calls[0][2] == '{"id": 7, "no'
    elif sdk.stream:
        deltas = [event.delta for event in sdk.events if event.type == "content_block_delta"]
        assert "".join(delta.partial_json for delta in deltas) == '{"id": 7, "no'
    else:
        assert json.loads(heard.calls[0][2]) == {"INVALID_JSON": '{"id": 7, "no'}


def test_stop_reasons_and_refusals(sdk, scripted_model):
    scripted_model.expect(
        "a",
        LOOKUPS,
        Reply("a", stop="length"),
        Reply(stop="content_filter"),
        Reply(refusal="No, not that."),
    )
    heard = [sdk.ask("hi") for _ in range(5)]
    assert [one.stop for one in heard] == {
        "chat": ["stop", "tool_calls", "length", "content_filter", "stop"],
        "responses": ["completed", "completed", "max_output_tokens", "content_filter", "completed"],
        "anthropic": ["end_turn", "tool_use", "max_tokens", "refusal", "refusal"],
        "gemini": ["STOP", "STOP", "MAX_TOKENS", "SAFETY", "SAFETY"],
    }[sdk.api]
    assert (heard[-1].text, heard[-1].refusal) == ("", "No, not that.")


def test_usage_is_spelled_as_the_provider_spells_it(sdk, scripted_model):
    scripted_model.expect(Reply("a b c", usage=USAGE))
    cache, reasoning = {"cached_tokens": 60, "cache_write_tokens": 10}, {"reasoning_tokens": 15}
    assert (
        sdk.ask("hi").usage.model_dump(exclude_none=True)
        == {
            "chat": {
                "prompt_tokens": 100,
                "completion_tokens": 40,
                "total_tokens": 140,
                "prompt_tokens_details": cache,
                "completion_tokens_details": reasoning,
            },
            "responses": {
                "input_tokens": 100,
                "output_tokens": 40,
                "total_tokens": 140,
                "input_tokens_details": cache,
                "output_tokens_details": reasoning,
            },
            "anthropic": {
                "input_tokens": 30,
                "cache_read_input_tokens": 60,
                "cache_creation_input_tokens": 10,
                "output_tokens": 40,
                "output_tokens_details": {"thinking_tokens": 15},
            },
            "gemini": {
                "prompt_token_count": 100,
                "cached_content_token_count": 60,
                "candidates_token_count": 25,
                "thoughts_token_count": 15,
                "total_token_count": 140,
            },
        }[sdk.api]
    )
    assert [charge.usage for charge in scripted_model.ledger] == [USAGE]


@pytest.mark.parametrize("flaw", ["orphan result", "unanswered call", "half answered", "empty"])
def test_what_the_provider_rejects_is_rejected(sdk, scripted_model, flaw):
    scripted_model.expect(LOOKUPS)
    heard = sdk.ask("hi")
    one_result = sdk.results((heard.calls[0], "found"))
    history = {
        "orphan result": ["hi", *one_result],
        "unanswered call": ["hi", *heard.turn, "and now?"],
        "half answered": ["hi", *heard.turn, *one_result],
        "empty": [],
    }[flaw]
    with pytest.raises(sdk.error) as caught:
        sdk.ask(*history)
    assert status_of(caught.value) == 400
    detail = caught.value.response.json()["error"]
    assert detail.get("type") == "invalid_request_error" or detail["status"] == "INVALID_ARGUMENT"
    [problem] = scripted_model.take_problems()
    assert "would reject" in problem
    assert len(scripted_model.ledger) == 1


def test_scripted_errors_raise_the_sdks_own(sdk, scripted_model):
    scripted_model.expect(Failure.rate_limit(2.5), Failure(500, "boom"), Failure.overloaded())
    errors = []
    for _ in range(3):
        with pytest.raises(sdk.error) as caught:
            sdk.ask("hi")
        errors.append(caught.value)
    assert list(map(status_of, errors)) == [429, 500, 529 if sdk.api == "anthropic" else 503]
    assert errors[0].response.headers["retry-after"] == "3"
    assert "boom" in str(errors[1])
    assert len(scripted_model.ledger) == 0


def test_unexpected_call_gets_a_400(sdk, scripted_model):
    with pytest.raises(sdk.error) as caught:
        sdk.ask("hi")
    assert status_of(caught.value) == 400
    assert len(scripted_model.take_problems()) == 1


@pytest.mark.parametrize("ending", [None, Failure.overloaded()], ids=["dropped", "error event"])
def test_cut_reply_raises_after_its_first_chunks(sdk, scripted_model, ending):
    scripted_model.expect(Reply("a b c d", cut_at=2, cut_with=ending))
    chunks = []
    with pytest.raises(Exception, match="Overloaded" if ending else "Connection|peer closed"):
        sdk.ask("hi", on_text=chunks.append)
    assert chunks == (["a ", "b "] if sdk.stream else [])
    assert scripted_model.requests[0].outcome == "cut"


def test_held_reply_goes_on_when_released(sdk, scripted_model):
    hold, chunks, heard = Hold(at=2), [], []
    arrived = threading.Semaphore(0)
    scripted_model.expect(Reply("a b c d", hold=hold))

    def see(text):
        chunks.append(text)
        arrived.release()

    thread = threading.Thread(target=lambda: heard.append(sdk.ask("hi", on_text=see)))
    thread.start()
    hold.wait()
    if sdk.stream:
        assert arrived.acquire(timeout=60) and arrived.acquire(timeout=60)
        assert chunks == ["a ", "b "]
    assert (heard, scripted_model.requests[0].outcome) == ([], "pending")
    hold.release()
    thread.join()
    assert heard[0].text == "a b c d"


def test_disconnect_is_recorded_and_still_charged(streaming_sdk, scripted_model):
    hold = Hold(at=1, timeout=20)
    scripted_model.expect(Reply("a b", usage=USAGE, hold=hold))

    def leave(text):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        streaming_sdk.ask("hi", on_text=leave)
    hold.wait_for_disconnect()
    assert scripted_model.requests[0].disconnected
    assert scripted_model.ledger.total == USAGE
