import anthropic
import openai
from google import genai

from pinfold.model import Reply, ToolCall, Usage


def test_each_sdk_gets_its_reply(scripted_model):
    reply = Reply("a b", [ToolCall("f", {"x": 1})], Usage(input=3, output=2), reasoning="h m")
    scripted_model.when("hi").reply(reply)
    messages = [{"role": "user", "content": "hi"}]
    client = openai.OpenAI()
    with client.chat.completions.stream(model="m", messages=messages) as stream:
        assert stream.get_final_completion().choices[0].message.content == "a b"
    with client.responses.stream(model="m", input="hi") as stream:
        assert stream.get_final_response().output_text == "a b"
    with anthropic.Anthropic().messages.stream(
        model="m", max_tokens=9, messages=messages
    ) as stream:
        assert stream.get_final_message().content[2].input == {"x": 1}
    google = genai.Client()
    assert google.models.generate_content(model="m", contents="hi").function_calls[0].name == "f"
    assert scripted_model.ledger.total == Usage(input=12, output=8)
