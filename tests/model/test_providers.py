"""What is particular to one provider, and the frameworks that are built on the SDKs."""

import asyncio
import json
import math

import anthropic
import openai
import pytest
from google import genai

from pinfold.model import Failure, Reply, ToolCall, Usage

HI = [{"role": "user", "content": "hi"}]
USAGE = Usage(input=100, output=40, cache_read=60, reasoning=10)


@pytest.fixture(scope="module")
def client():
    """Made from the environment before `scripted_model` is, and kept from test to test."""
    return openai.OpenAI()


def test_chat_streams_usage_only_when_asked(scripted_model, client):
    scripted_model.expect(Reply("a b", usage=USAGE))
    chunks = list(client.chat.completions.create(model="m", messages=HI, stream=True))
    assert [chunk.usage for chunk in chunks] == [None] * 4
    assert scripted_model.ledger.by_model == {"m": USAGE}


def test_client_that_adds_up_cumulative_counts_counts_twice(scripted_model):
    scripted_model.when().reply(Reply("a b c", usage=USAGE))
    stream = anthropic.Anthropic().messages.create(
        model="m", max_tokens=9, messages=HI, stream=True
    )
    start, *_, delta, _ = stream
    assert (start.message.usage.input_tokens, start.message.usage.output_tokens) == (40, 1)
    assert (delta.usage.input_tokens, delta.usage.output_tokens) == (40, 40)

    with genai.Client() as google:
        chunks = list(google.models.generate_content_stream(model="m", contents="hi"))
    assert [chunk.usage_metadata.prompt_token_count for chunk in chunks] == [100] * 4
    assert [chunk.usage_metadata.candidates_token_count for chunk in chunks] == [10, 20, 30, 30]


def test_sdk_retries_a_rate_limit_but_not_an_unexpected_call(scripted_model, client):
    scripted_model.when("hi").once(Failure.rate_limit(), "ok")
    assert client.responses.create(model="m", input="hi").output_text == "ok"
    with pytest.raises(openai.BadRequestError, match="already used"):
        client.responses.create(model="m", input="hi")
    assert [one.outcome for one in scripted_model.requests] == ["failed", "complete", "unexpected"]
    assert scripted_model.take_problems()


def test_previous_response_id_carries_the_conversation(scripted_model, client):
    scripted_model.when("case-1").once(Reply(tool_calls=[ToolCall("f")]), "done", "gone")
    first = client.responses.create(model="m", input="case-1", instructions="Only now.")
    with pytest.raises(openai.BadRequestError, match="No tool output found"):
        client.responses.create(model="m", input="more", previous_response_id=first.id)
    output = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "7"}
    client.responses.create(model="m", input=[output], previous_response_id=first.id)
    assert [one.role for one in scripted_model.requests[-1].messages] == [
        "user",
        "assistant",
        "tool",
    ]

    unstored = client.responses.create(model="m", input="case-1", store=False)
    with pytest.raises(openai.BadRequestError) as caught:
        client.responses.create(model="m", input="more", previous_response_id=unstored.id)
    assert caught.value.code == "previous_response_not_found"
    assert len(scripted_model.take_problems()) == 2


def test_embeddings_are_the_same_in_every_form(scripted_model, client):
    scripted_model.expect("kept for the chat call")
    create = client.embeddings.create
    a, b = (one.embedding for one in create(model="e", input=["a text", "b"]).data)  # as base64
    assert len(a) == 1536 and math.hypot(*a) == pytest.approx(1) and a != b
    assert create(model="e", input="a text", encoding_format="float").data[0].embedding == a
    again = asyncio.run(openai.AsyncOpenAI().embeddings.create(model="e", input="a text"))
    assert again.data[0].embedding == a
    assert len(create(model="e", input=[[1, 2], [3]], dimensions=8).data[1].embedding) == 8
    assert scripted_model.ledger.total == Usage(input=10)

    scripted_model.embeddings.once(Failure(401))
    with pytest.raises(openai.AuthenticationError):
        create(model="e", input="a")
    for empty in ("", [], ["a", ""]):
        with pytest.raises(openai.BadRequestError):
            create(model="e", input=empty)
    client.chat.completions.create(model="m", messages=HI)
    assert len(scripted_model.take_problems()) == 3


def use(name):
    return {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": name, "name": "f", "input": {}}],
    }


RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "r"}
TEXT = {"type": "text", "text": "t"}


@pytest.mark.parametrize(
    ("messages", "complaint"),
    [
        ([{"role": "user", "content": ""}], "non-empty content"),
        ([{"role": "user", "content": [{"type": "text", "text": " "}]}], "non-whitespace"),
        ([*HI, use("a"), {"role": "user", "content": [TEXT, RESULT]}], "without `tool_result`"),
        (
            [*HI, use("a"), {"role": "user", "content": [RESULT, RESULT]}],
            "unexpected `tool_use_id`",
        ),
        ([*HI, use("a"), {"role": "user", "content": [RESULT, TEXT]}], None),
        (
            [
                *HI,
                use("a"),
                use("b"),
                *({"role": "user", "content": [RESULT | {"tool_use_id": n}]} for n in "ab"),
            ],
            None,
        ),
        ([*HI, {"role": "assistant", "content": ""}], None),
    ],
)
def test_anthropic_turn_rules(scripted_model, post, messages, complaint):
    scripted_model.when().reply("ok")
    body = {"model": "m", "max_tokens": 9, "messages": messages}
    status, text = post(scripted_model.url, "/v1/messages", body)
    assert status == (400 if complaint else 200)
    assert (complaint or "ok") in text
    assert bool(scripted_model.take_problems()) == bool(complaint)


def test_gemini_chat_calls_functions_by_itself(scripted_model):
    def lookup(order_id: int) -> str:
        """Find an order."""
        return f"order {order_id} shipped"

    scripted_model.expect(
        Reply(tool_calls=[ToolCall("lookup", {"order_id": 7})]), "It has shipped.", "Bye."
    )
    with genai.Client() as google:
        chat = google.chats.create(model="m", config={"tools": [lookup]})
        list(chat.send_message_stream("Where is 7?"))
        assert chat.send_message("Thanks").text == "Bye."
    said = [one.text for one in scripted_model.requests[-1].messages]
    assert said == ["Where is 7?", "", "order 7 shipped", "It has shipped.", "Thanks"]


def test_gemini_streams_a_json_array_without_alt_sse(scripted_model, post):
    scripted_model.expect("a b")
    body = {"contents": {"parts": {"text": "hi"}}}  # as in Google's curl samples
    _, text = post(scripted_model.url, "/v1beta/models/m:streamGenerateContent", body)
    parts = [chunk["candidates"][0]["content"]["parts"][0] for chunk in json.loads(text)]
    assert [part["text"] for part in parts] == ["a ", "b", ""]


@pytest.mark.parametrize(
    "framework", ["openai-agents", "pydantic-ai", "langchain-openai", "langchain-anthropic"]
)
def test_frameworks_need_no_configuration(scripted_model, framework):
    def lookup(order: int) -> str:
        """Find an order."""
        return f"order {order} shipped"

    scripted_model.expect(Reply(tool_calls=[ToolCall("lookup", {"order": 7})]), "It shipped.")
    if framework == "openai-agents":
        import agents

        agent = agents.Agent(name="a", tools=[agents.function_tool(lookup)])
        answer = asyncio.run(agents.Runner.run(agent, "Where is 7?")).final_output
    elif framework == "pydantic-ai":
        import pydantic_ai

        answer = asyncio.run(
            pydantic_ai.Agent("openai:m", tools=[lookup]).run("Where is 7?")
        ).output
    else:
        from langchain.agents import create_agent

        agent = create_agent(f"{framework.removeprefix('langchain-')}:m", [lookup])
        answer = agent.invoke({"messages": "Where is 7?"})["messages"][-1].text
    assert answer == "It shipped."
    assert [one.content for one in scripted_model.requests[1].tool_results] == ["order 7 shipped"]
