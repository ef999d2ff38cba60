"""A replay gives what was recorded, for the request that was recorded, and holds no secret."""

import json
import random

import pytest

from pinfold.model import Reply, ScriptedModel, ToolCall

HI = [{"role": "user", "content": "case-1"}]
CHAT = "/v1/chat/completions"
PIECES = [*" \n\t:#'\"\\|é\x85\u2028\U0001f600", "no", "1e3", "---", "word ", "{", "data: "]


def text(rng):
    return "".join(rng.choices(PIECES, k=rng.randint(0, 5)))


def anything(rng, depth=0):
    choices = [None, True, rng.randint(-9, 2**40), rng.random() * 1e-7, text(rng)]
    if depth < 2:
        choices += [[anything(rng, depth + 1)], {text(rng): anything(rng, depth + 1)}]
    return rng.choice(choices)


def unknown(rng):
    return {f"new_{number}": anything(rng) for number in range(rng.randint(0, 2))}


def some(rng, *makers):
    return [maker() | unknown(rng) for maker in rng.choices(makers, k=rng.randint(0, 4))]


def name(rng):
    return f"x{rng.getrandbits(40):x}"


def chat(rng):
    calls = some(
        rng,
        lambda: {"id": name(rng), "function": {"name": "f", "arguments": text(rng)}},
        lambda: {"id": name(rng), "type": "custom", "custom": {"name": "f", "input": text(rng)}},
    )
    message = {"content": rng.choice([None, text(rng)]), "reasoning": text(rng), **unknown(rng)}
    message |= {"tool_calls": calls, "refusal": rng.choice([None, text(rng)])}
    finish = rng.choice(["stop", "length", "function_call", "something_new"])
    details = {"reasoning_tokens": rng.randint(0, 99)}
    usage = {"completion_tokens": 9, "cost": rng.random(), "completion_tokens_details": details}
    indexes = range(rng.randint(1, 2))
    choices = [{"index": index, "message": message, "finish_reason": finish} for index in indexes]
    events = [{"choices": [{"delta": {"content": text(rng)}}], **unknown(rng)} for _ in range(3)]
    events += [{"choices": [{"delta": message, "finish_reason": finish}]}, {"usage": usage}]
    return {"choices": choices, "usage": usage}, events


def responses(rng):
    part = {"type": "output_text", "text": text(rng), "annotations": [unknown(rng)]}
    output = some(
        rng,
        lambda: {"type": "message", "role": "assistant", "phase": "commentary", "content": [part]},
        lambda: {"type": "function_call", "call_id": name(rng), "name": "f", "arguments": "{"},
        lambda: {"type": "custom_tool_call", "call_id": name(rng), "name": "f", "input": text(rng)},
        lambda: {"type": "reasoning", "summary": [], "encrypted_content": name(rng)},
        lambda: {"type": "web_search_call", "id": name(rng)},
    )
    body = {"id": name(rng), "status": rng.choice(["completed", "incomplete"]), "output": output}
    events = some(rng, lambda: {"type": "response.output_text.delta", "delta": text(rng)})
    return body, [*events, {"type": "response.completed", "response": body}]


def anthropic(rng):
    content = some(
        rng,
        lambda: {"type": "text", "text": text(rng), "citations": [unknown(rng)]},
        lambda: {"type": "tool_use", "id": name(rng), "name": "f", "input": unknown(rng)},
        lambda: {"type": "thinking", "thinking": text(rng), "signature": name(rng)},
        lambda: {"type": "server_tool_use", "id": name(rng)},
    )
    stop = {"stop_reason": rng.choice(["stop_sequence", "pause_turn", "refusal", "new_reason"])}
    usage = {"input_tokens": 3, "output_tokens": 4, **unknown(rng)}
    events = [{"type": "message_start", "message": {"content": [], "usage": usage}}]
    for index, block in enumerate(content):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
    events.append({"type": "message_delta", "delta": stop, "usage": usage})
    return {"content": content, "usage": usage, **stop}, events


def gemini(rng):
    parts = some(
        rng,
        lambda: {"text": text(rng), "thoughtSignature": name(rng)},
        lambda: {"functionCall": {"name": "f", "args": unknown(rng)}},
        lambda: {"inlineData": {"data": name(rng)}},
    )
    candidate = {"content": {"parts": parts}, "groundingMetadata": unknown(rng)}
    ending = {"finishReason": rng.choice(["STOP", "RECITATION", "NEW_REASON"])}
    if rng.random() < 0.2:
        blocked = {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}
        return blocked, [blocked]
    events = [{"candidates": [candidate]}, {"candidates": [ending]}]
    return {"candidates": [candidate | ending]}, events


def bedrock(rng):
    content = some(
        rng,
        lambda: {"text": text(rng)},
        lambda: {"toolUse": {"toolUseId": name(rng), "name": "f", "input": unknown(rng)}},
        lambda: {"citationsContent": unknown(rng)},
    )
    stop = {"stopReason": rng.choice(["stop_sequence", "guardrail_intervened"])}
    return {"output": {"message": {"content": content}}, **stop}, None


def ollama(rng):
    calls = some(rng, lambda: {"function": {"name": "f", "arguments": unknown(rng)}})
    body = {"message": {"content": text(rng), "tool_calls": calls}, "done": True}
    return body, [{"message": {"thinking": text(rng)}, "done": False}, body]


def embeddings(rng):
    return {"data": [{"embedding": [rng.uniform(-1, 1) for _ in range(4)]}]}, None


APIS = {
    chat: (CHAT, {"messages": HI}),
    responses: ("/v1/responses", {"input": "case-1"}),
    anthropic: ("/v1/messages", {"messages": HI, "max_tokens": 9}),
    gemini: ("/v1beta/models/m:generateContent", {"contents": {"parts": {"text": "case-1"}}}),
    bedrock: ("/model/m/converse", {"messages": [{"role": "user", "content": [{"text": "hi"}]}]}),
    ollama: ("/api/chat", {"messages": HI}),
    embeddings: ("/v1/embeddings", {"input": "case-1"}),
}


def as_stream(events):
    return "text/event-stream", "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def documents(answer):
    status, body = answer
    assert status == 200, body
    lines = [line.removeprefix("data: ") for line in body.split("\n")]
    return [json.loads(line) for line in lines if line.startswith("{")]


def session(mode, folder, **options):
    model = ScriptedModel(mode=mode)
    model.load("p@v1", folder=folder, **options)
    return model


@pytest.mark.parametrize("make", APIS)
def test_any_valid_reply_replays_equal_to_its_recording(canned, post, tmp_path, make):
    rng, calls, expected = random.Random(make.__name__), [], []
    for number in range(30):
        path, request = APIS[make]
        body, events = make(rng)
        body |= unknown(rng)
        streams = bool(events and number % 2)
        if streams:
            path = path.replace(":generateContent", ":streamGenerateContent?alt=sse")
        calls.append((path, request | {"model": "m", "stream": streams, "seed": number}))
        expected.append(events if streams else [body])
        if streams and make is ollama:
            lines = "".join(f"{json.dumps(event)}\n" for event in events)
            canned.answers.append(("application/x-ndjson", lines))
        else:
            canned.answers.append(as_stream(events) if streams else body)
    totals = []
    for mode in ("record", "replay"):
        with session(mode, tmp_path, embeddings=True) as model:
            assert [documents(post(model.url, *call)) for call in calls] == expected
            totals.append(model.ledger.total)
    assert totals[0] == totals[1] and len(canned.heard) == 30


def test_two_text_blocks_and_call_ids_lead_to_the_same_second_turn(canned, drivers, tmp_path):
    import anthropic as sdk

    use = {"type": "tool_use", "id": "toolu_abc", "name": "f", "input": {}}
    blocks = [{"type": "text", "text": "The grass "}, {"type": "text", "text": "is green."}, use]
    usage = {"input_tokens": 1, "output_tokens": 1}
    canned.answers += [{"content": blocks, "stop_reason": "tool_use", "usage": usage}] * 2
    for mode in ("record", "replay"):
        with session(mode, tmp_path) as model:
            create = sdk.Anthropic(base_url=model.url, api_key="k").messages.create
            first = create(model="m", max_tokens=9, messages=HI)
            said = {"role": "assistant", "content": first.content[:2]}
            more = {"role": "user", "content": f"Call id: {first.content[2].id}"}
            assert create(model="m", max_tokens=9, messages=[*HI, said, more]).content


FUNCTION = {"type": "function", "name": "find", "parameters": {"type": "object"}}
ASKED = {
    "model": "big",
    "input": [{"role": "user", "content": "case-1"}],
    "prompt": {"id": "pmpt_1", "version": "1", "variables": {"city": "Porto"}},
    "tools": [{"type": "namespace", "name": "crm", "tools": [FUNCTION]}],
}
CHANGES = {
    "model": {"model": "no-such-model"},
    "tool_choice": {"tool_choice": "none"},
    "max_tokens": {"max_output_tokens": 1},
    "temperature": {"temperature": 0},
    "web_search_options": {"web_search_options": {}},
    "never_heard_of": {"never_heard_of": {"deep": [1]}},
    "prompt.variables": {"prompt": ASKED["prompt"] | {"variables": {"city": "Oslo"}}},
    "tools.crm": {"tools": [ASKED["tools"][0] | {"tools": [FUNCTION | {"name": "other"}]}]},
    "reasoning_sent_back": {"input": [*ASKED["input"], {"type": "reasoning", "summary": []}]},
    "messages.0.phase": {"input": [ASKED["input"][0] | {"phase": "commentary"}]},
}


def test_every_setting_is_matched_unless_it_is_ignored(provider, post, tmp_path):
    provider.expect("recorded")
    with session("record", tmp_path) as model:
        post(model.url, "/v1/responses", ASKED)
    for setting, change in CHANGES.items():
        with session("replay", tmp_path) as model:
            assert post(model.url, "/v1/responses", ASKED | {"user": "7"})[0] == 200
            assert post(model.url, "/v1/responses", ASKED | change)[0] == 400
            assert f"\n  {setting}" in model.take_problems()[0]
            model.load("p@v1", folder=tmp_path, ignore=[setting])
            assert post(model.url, "/v1/responses", ASKED | change)[0] == 200


def say(post, model, words, **more):
    body = {"model": "m", "messages": [{"role": "user", "content": words}], **more}
    return documents(post(model.url, CHAT, body))


def test_two_models_do_not_swap_answers_in_either_format(provider, post, tmp_path):
    provider.when().reply(lambda request: request.model)
    with session("record", tmp_path / "2") as model:
        for asked in ("big", "small"):
            post(model.url, CHAT, {"model": asked, "messages": HI})
    calls = [{"model": m, "prompt": "user:\n  case-1\n", "reply": m} for m in ("big", "small")]
    (tmp_path / "1" / "p@v1").mkdir(parents=True)
    (tmp_path / "1" / "p@v1" / "a.json").write_text(json.dumps({"format": 1, "calls": calls}))
    for folder in "12":
        with session("replay", tmp_path / folder) as model:
            for asked in ("small", "big"):
                post(model.url, CHAT, {"model": asked, "messages": HI})
            assert [request.reply.text for request in model.requests] == ["small", "big"]


def test_edited_reply_wins_over_the_recorded_json(provider, ask, tmp_path):
    provider.expect("before")
    with session("record", tmp_path) as model:
        ask(model, "case-1")
    path = tmp_path / "p@v1" / "case-1.yaml"
    path.write_text(path.read_text().replace("text: before", "text: after"))
    with session("replay", tmp_path) as model:
        assert ask(model, "case-1") == "after"


def test_answer_that_another_form_cannot_carry_is_not_replayed_in_part(canned, post, tmp_path):
    choice = {"message": {"content": "a"}, "finish_reason": "stop"}
    canned.answers.append({"choices": [choice, choice | {"index": 1}]})
    with session("record", tmp_path) as model:
        say(post, model, "case-1")
    with session("replay", tmp_path) as model:
        assert post(model.url, CHAT, {"model": "m", "messages": HI, "stream": True})[0] == 400
        assert "several choices" in model.take_problems()[0]


@pytest.mark.parametrize("masked_at_recording", [True, False])
@pytest.mark.parametrize("sdk_name", ["chat-sync-stream", "anthropic-sync-whole"])
def test_masked_value_takes_todays_value(
    provider, drivers, tmp_path, sdk_name, masked_at_recording
):
    mask = [r"ord-\w+", r"\d{4}"]
    provider.expect(Reply("For ord-old.", [ToolCall("lookup", {"id": "ord-old", "n": 1234})]))
    with session("record", tmp_path, mask=mask if masked_at_recording else []) as model:
        drivers[sdk_name].at(model.url).ask("Refund 1234 of ord-old")
    for replayer in (sdk_name, "gemini-sync-whole", "responses-sync-stream"):
        with session("replay", tmp_path, mask=mask, ignore="max_tokens") as model:
            heard = drivers[replayer].at(model.url).ask("Refund 5678 of ord-new")
        assert heard.text == "For ord-new."
        assert json.loads(heard.calls[0][2]) == {"id": "ord-new", "n": 5678}


def test_secrets_stay_out_and_replay_matches_on_another_machine(
    provider, drivers, tmp_path, monkeypatch
):
    def run(mode, password, key, token):
        monkeypatch.setenv("STRIPE_SECRET_KEY", key)
        words = f"case-1 postgresql://app:{password}@db.invalid/app {key} Bearer {token}"
        with session(mode, tmp_path) as model:
            return drivers["chat-sync-stream"].at(model.url).ask(words).text

    provider.expect(Reply(chunks=["Saw made-up-pay", "ment-key."]))
    run("record", "made-up-Xk29", "made-up-payment-key", "made-up-token-00")
    assert "made-up" not in (tmp_path / "p@v1" / "case-1.yaml").read_text()
    assert run("replay", "ci", "test", "t") == "Saw test."
    assert run("replay", "other-pass", "another-key", "another-token-00") == "Saw another-key."


def test_mask_that_matches_inside_a_secret_shifts_no_value(provider, ask, tmp_path):
    provider.expect("Order 17 it is.")
    for mode, token, order in (("record", "made-up-1", 17), ("replay", "other-22-33", 44)):
        with session(mode, tmp_path, mask=[r"\d+"]) as model:
            assert ask(model, f"Bearer {token} for order {order}") == f"Order {order} it is."


def test_remote_tools_credentials_are_neither_stored_nor_matched(provider, post, tmp_path):
    provider.expect("ok")
    for mode in ("record", "replay"):
        tool = {"type": "mcp", "server_label": "crm", "authorization": f"made-up-for-{mode}"}
        with session(mode, tmp_path) as model:
            assert post(model.url, "/responses", ASKED | {"tools": [tool]})[0] == 200
    assert "authorization: <secret token>" in (tmp_path / "p@v1" / "case-1.yaml").read_text()
    assert "made-up" not in (tmp_path / "p@v1" / "case-1.yaml").read_text()


def test_messages_hold_no_secret(scripted_model, post, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "made-up-token")
    words = "x" * 290 + " made-up-token redis://:made-up@host"
    _, error = post(scripted_model.url, "/responses", {"model": "m", "input": words})
    assert "made-up" not in error + scripted_model.take_problems()[0] + repr(
        scripted_model.requests
    )
