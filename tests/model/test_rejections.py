"""What providers refuse is refused, and what they accept is accepted."""

import json

import openai
import pytest

from pinfold.model import Reply, ToolCall

HI = [{"role": "user", "content": "hi"}]
LOOSE = {"type": "object", "properties": {"a": {"type": "string"}}}
CLOSED = LOOSE | {"additionalProperties": False}
STRICT = CLOSED | {"required": ["a"]}
CACHED = {"type": "text", "text": "x", "cache_control": {"type": "ephemeral"}}
BASES = {
    "chat": ("/chat/completions", {"model": "m", "messages": HI}),
    "groq": ("/to/groq/chat/completions", {"model": "m", "messages": HI}),
    "responses": ("/responses", {"model": "m", "input": "hi"}),
    "anthropic": ("/v1/messages", {"model": "m", "max_tokens": 2000, "messages": HI}),
    "gemini": ("/v1/models/m:generateContent", {"contents": {"parts": {"text": "hi"}}}),
}


def function(name="f", **more):
    return {"tools": [{"type": "function", "function": {"name": name, **more}}]}


def parts(kind):
    return [{"role": "user", "content": [{"type": kind, "text": "x"}]}]


def thinking(budget):
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


CUSTOM = {"id": "c", "type": "custom", "custom": {"name": "f", "input": "x"}}
CUSTOM_TURN = [
    {"role": "assistant", "tool_calls": [CUSTOM]},
    {"role": "tool", "tool_call_id": "c", "content": "1"},
]
FUNCTION_TURN = [
    {"role": "assistant", "content": None, "function_call": {"name": "f", "arguments": "{}"}},
    {"role": "function", "name": "f", "content": "1"},
]
NESTED = STRICT | {"properties": {"a": {"type": "array", "items": LOOSE}}}
CASES = [
    ("chat", function("crm.find user"), "Invalid tool name"),
    ("groq", function("crm.find"), None),
    ("chat", function(strict=True, parameters=LOOSE), "additionalProperties"),
    ("chat", function(strict=True, parameters=CLOSED), "Missing 'a'"),
    ("chat", function(strict=True, parameters=NESTED), "at $.a"),
    ("chat", function(strict=True, parameters=STRICT), None),
    ("chat", function(parameters=LOOSE), None),
    ("chat", {"response_format": {"type": "json_object"}}, "the word 'json'"),
    ("chat", {"tool_choice": "required"}, "only allowed when 'tools'"),
    ("chat", {"messages": parts("input_text")}, "Invalid type 'input_text'"),
    ("chat", {"messages": HI + CUSTOM_TURN}, None),
    ("chat", {"messages": HI + FUNCTION_TURN}, None),
    ("responses", {"input": parts("text")}, "Invalid type 'text'"),
    ("responses", {"input": parts("input_text")}, None),
    ("responses", function(), "tools[0].name"),
    ("responses", {"model": None}, "'model'"),
    ("responses", {"model": None, "input": None, "prompt": {"id": "pmpt_1"}}, None),
    ("anthropic", function(), "Input tag 'function'"),
    ("anthropic", {"tools": [{"name": "a.b", "input_schema": LOOSE}]}, "should match pattern"),
    ("anthropic", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, None),
    ("anthropic", {"messages": parts("input_text")}, "Input tag 'input_text'"),
    ("anthropic", thinking(5000), "must be greater than `thinking"),
    ("anthropic", thinking(1000), "1024"),
    ("anthropic", thinking(1024), None),
    ("anthropic", {"system": [CACHED] * 5}, "Found 5"),
    ("anthropic", {"system": [CACHED] * 4}, None),
    ("gemini", function(), "Unknown name"),
    ("gemini", {"tools": {"function_declarations": [{"name": "1 f"}]}}, "Invalid tool name"),
    ("gemini", {"tools": {"function_declarations": [{"name": "crm.find"}]}}, None),
]


@pytest.mark.parametrize(("api", "change", "complaint"), CASES)
def test_only_what_the_provider_refuses_is_refused(scripted_model, post, api, change, complaint):
    scripted_model.when().reply("ok")
    path, body = BASES[api]
    status, _ = post(scripted_model.url, path, body | change)
    problems = scripted_model.take_problems()
    assert (status, len(problems)) == ((400, 1) if complaint else (200, 0))
    assert not complaint or complaint in problems[0]


@pytest.mark.parametrize("created", [False, True])
def test_custom_tool_in_a_conversation(scripted_model, created):
    scripted_model.expect(Reply(tool_calls=[ToolCall("f", "raw")]), "done")
    client = openai.OpenAI()
    conversation = client.conversations.create().id if created else "conv_elsewhere"
    asked = {"model": "m", "conversation": conversation, "tools": [{"type": "custom", "name": "f"}]}
    [call] = client.responses.create(input="hi", **asked).output
    assert (call.type, call.input) == ("custom_tool_call", "raw")
    output = {"type": "custom_tool_call_output", "call_id": call.call_id, "output": "1"}
    assert client.responses.create(input=[output], **asked).output_text == "done"
    assert [message.text for message in scripted_model.requests[-1].messages] == ["hi", "", "1"]


@pytest.mark.parametrize("kept", [slice(None), slice(-2, None)], ids=["whole", "trimmed"])
def test_standing_rule_that_answers_its_own_result_fails(scripted_model, post, kept):
    scripted_model.when("hi").reply(Reply(tool_calls=[ToolCall("forecast")]))
    history = []
    for _ in range(300):
        body = {"model": "m", "messages": HI + history[kept]}
        status, text = post(scripted_model.url, "/chat/completions", body)
        if status != 200:
            break
        said = json.loads(text)["choices"][0]["message"]
        result = {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "dry"}
        history += [said, result]
    assert len(history) == 500
    assert "without end" in scripted_model.take_problems()[0]
