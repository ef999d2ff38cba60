"""The other ways in which applications call models, each with its real client."""

import os
import random

import anthropic
import openai
import pytest
from google import genai

from pinfold.model import Failure, Reply, ScriptedModel, ToolCall, Usage

HI = [{"role": "user", "content": "hi there"}]
CALL = Reply("Looking now.", [ToolCall("f", {"id": 7})], Usage(input=9, output=4, cache_read=2))


def converse(url=None):
    boto3 = pytest.importorskip("boto3")
    client = boto3.Session().client("bedrock-runtime", region_name="us-east-1", endpoint_url=url)
    tool = {"toolSpec": {"name": "f", "inputSchema": {"json": {"type": "object"}}}}
    asked = {"modelId": "vendor.model:0", "toolConfig": {"tools": [tool]}}
    messages = [{"role": "user", "content": [{"text": "hi"}]}]
    first = client.converse(messages=messages, **asked)["output"]["message"]
    use = first["content"][1]["toolUse"]
    result = {"toolResult": {"toolUseId": use["toolUseId"], "content": [{"text": "found"}]}}
    messages += [first, {"role": "user", "content": [result]}]
    return [use, *client.converse_stream(messages=messages, **asked)["stream"]]


def ollama_chat(url=None):
    client = pytest.importorskip("ollama").Client(url)
    first = client.chat("m", HI).message
    history = [*HI, first, {"role": "tool", "content": "found"}]
    return [first, *client.chat("m", history, stream=True)]


def test_bedrock_converse(scripted_model):
    scripted_model.expect(CALL, "It shipped.")
    use, *events = converse()
    assert (use["name"], use["input"]) == ("f", {"id": 7})
    deltas = [event["contentBlockDelta"]["delta"]["text"] for event in events[1:3]]
    assert deltas == ["It ", "shipped."]
    request = scripted_model.requests[1]
    assert (request.model, request.tool_results[0].content) == ("vendor.model:0", "found")
    scripted_model.expect(Failure(403), CALL, Reply("a", cut_at=1, cut_with=Failure(429)))
    for error in ("AccessDeniedException", "throttlingException"):
        with pytest.raises(Exception, match=error):
            converse()


def test_ollama(scripted_model):
    scripted_model.expect(CALL, "It shipped.", "Generated.")
    first, *chunks = ollama_chat()
    assert first.tool_calls[0].function.arguments == {"id": 7}
    assert [chunk.message.content for chunk in chunks] == ["It ", "shipped.", ""]
    assert scripted_model.requests[1].tool_results[0].name == "f"
    client = pytest.importorskip("ollama").Client()
    assert client.generate("m", "hi").response == "Generated."
    assert len(client.embed("m", ["a", "b"]).embeddings[1]) == 768
    assert [model.model for model in client.list().models] == ["scripted-model"]


@pytest.mark.parametrize("talk", [converse, ollama_chat])
def test_bedrock_and_ollama_replay_what_they_recorded(provider, tmp_path, monkeypatch, talk):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "real-id")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "real-secret")
    provider.expect(CALL, CALL)
    heard = []
    for mode in ("record", "replay"):
        with ScriptedModel(mode=mode) as model:
            model.load("p@v1", folder=tmp_path)
            heard.append(talk(model.url))
    assert heard[0] == heard[1]
    if talk is converse:  # signed for the address that it went to
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials

        got = provider.requests[0]
        names = got.headers["authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")
        headers = {name: got.headers[name] for name in names}
        call = AWSRequest("POST", provider.url + got.path, headers, got.raw)
        call.context["timestamp"] = headers["x-amz-date"]
        signer = SigV4Auth(Credentials("real-id", "real-secret"), "bedrock", "us-east-1")
        to_sign = signer.string_to_sign(call, signer.canonical_request(call))
        assert got.headers["authorization"].endswith(signer.signature(to_sign, call))


def test_claude_in_the_clouds_needs_no_argument_for_its_address(scripted_model):
    scripted_model.when().reply("From Claude.")
    vertex = anthropic.AnthropicVertex(region="us-east5", project_id="p", access_token="t")
    clients = [anthropic.AnthropicFoundry(), vertex]
    pytest.importorskip("boto3")
    clients.append(anthropic.AnthropicBedrock(aws_region="us-east-1"))
    for client in clients:
        with client.messages.stream(model="claude-x", max_tokens=9, messages=HI) as stream:
            assert stream.get_final_text() == "From Claude."
    assert {request.model for request in scripted_model.requests} == {"claude-x"}


def test_litellm_with_no_arguments_added(scripted_model):
    litellm = pytest.importorskip("litellm")
    scripted_model.when().reply("It shipped.")
    models = """gpt-4o anthropic/claude-x gemini/m azure/m openrouter/a/m groq/m deepseek/m xai/m
        mistral/m together_ai/m fireworks_ai/m ollama_chat/m ollama/m bedrock/converse/m"""
    for model in models.split():
        assert litellm.completion(model, HI).choices[0].message.content == "It shipped.", model
        chunks = litellm.completion(model, HI, stream=True)
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "It shipped."
    for model in ("text-embedding-3-small", "gemini/e", "ollama/e"):
        assert litellm.embedding(model, ["a"]).data[0]["embedding"]


def test_each_provider_gets_its_own_address_and_key(provider, tmp_path, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "real-acme-key")
    provider.when().reply(lambda request: request.provider or "openai")
    for mode in ("record", "replay"):
        with ScriptedModel(mode=mode) as model:
            model.load("p@v1", folder=tmp_path)
            env = model.env
            acme = model.provider("acme", f"{provider.url}/to/acme", key="ACME_API_KEY")
            clients = {
                "openai": openai.OpenAI(base_url=model.url, api_key=env["OPENAI_API_KEY"]),
                # With no key of its own, the SDK takes OpenAI's from the environment.
                "groq": openai.OpenAI(base_url=model.provider("groq")),
                "acme": openai.OpenAI(base_url=acme),
                "azure": openai.AzureOpenAI(
                    azure_endpoint=env["AZURE_OPENAI_ENDPOINT"],
                    api_key=env["AZURE_OPENAI_API_KEY"],
                    api_version="2024-10-21",
                ),
            }
            for name, client in clients.items():
                answer = client.chat.completions.create(model="m", messages=HI)
                assert answer.choices[0].message.content == name
    assert [list(request.headers.secrets().values()) for request in provider.requests] == [
        ["Bearer real-openai_api_key-0123456789"],
        ["Bearer real-groq_api_key-0123456789"],
        ["Bearer real-acme-key"],
        ["real-azure_openai_api_key-0123456789"],
    ]


def test_one_providers_key_is_not_sent_to_another(provider, ask, monkeypatch):
    monkeypatch.delenv("GROQ_API_BASE")
    with ScriptedModel(mode="live") as model:
        for key in (model.env["GROQ_API_KEY"], os.environ["GROQ_API_KEY"]):
            assert ask(model, "hi", headers={"Authorization": f"Bearer {key}"}) == 400
            assert "has the key in GROQ_API_KEY" in model.take_problems()[0]
    assert provider.requests == []


def test_lists_and_counts_need_no_rule(scripted_model):
    scripted_model.model_names = ["big", "small"]
    gpt, claude = openai.OpenAI(), anthropic.Anthropic()
    for client in (gpt, claude):
        assert [model.id for model in client.models.list()] == ["big", "small"]
        assert client.models.retrieve("big").id == "big"
    assert claude.messages.count_tokens(model="m", messages=HI).input_tokens == 2
    assert gpt.responses.input_tokens.count(model="m", input="a b c").input_tokens == 3
    with genai.Client() as google:
        assert [model.name for model in google.models.list()] == ["models/big", "models/small"]
        assert google.models.count_tokens(model="m", contents="a b").total_tokens == 2
    assert len(scripted_model.ledger) == 0


def test_texts_that_share_words_lie_closer(scripted_model):
    rng = random.Random(1)
    words = [f"word{number}" for number in range(500)]
    with genai.Client() as google:
        for _ in range(20):
            chosen = rng.sample(words, 20)
            texts = [" ".join(part) for part in (chosen[:4], chosen[2:10], chosen[10:])]
            found = google.models.embed_content(model="e", contents=texts).embeddings
            query, near, far = (embedding.values for embedding in found)
            closeness = [sum(map(float.__mul__, query, other)) for other in (near, far)]
            assert closeness[0] > 0.25 > 0.1 > closeness[1]


def test_embeddings_are_scripted_and_recorded(provider, tmp_path):
    provider.embeddings.once(Reply(vectors=[[0.5, 0.25]]))
    for mode in ("record", "replay"):
        with ScriptedModel(mode=mode) as model:
            model.load("p@v1", folder=tmp_path, embeddings=True)
            client = openai.OpenAI(base_url=model.url, api_key="k")
            assert client.embeddings.create(model="e", input="a").data[0].embedding == [0.5, 0.25]
            if mode == "replay":
                with pytest.raises(openai.BadRequestError):
                    client.embeddings.create(model="e", input="b")
                assert "prompt changed" in model.take_problems()[0]
