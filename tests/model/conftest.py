"""One way to drive each real SDK, and a backstop that keeps these tests on loopback."""

import asyncio
import http.client
import inspect
import json
import pkgutil
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from urllib.parse import urlsplit

import pytest

import pinfold.model
from pinfold.model import ScriptedModel, environment, guard

# pytester forgets the modules that an inner run imports first, and the guard must stay one module.
for module in pkgutil.walk_packages(pinfold.model.__path__, "pinfold.model."):
    import_module(module.name)

BACKSTOP = []


def backstop(event, arguments):
    if BACKSTOP and event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect"):
        address = arguments[1] if event == "socket.connect" else arguments
        if isinstance(address, tuple) and address[0] not in ("127.0.0.1", b"127.0.0.1"):
            raise ConnectionRefusedError(f"backstop: {address[0]!r}")


guard.Guard(print).close()  # installs the guard's hook, so that ours sees what it lets through
sys.addaudithook(backstop)


@pytest.fixture(autouse=True)
def only_loopback():
    BACKSTOP.append(True)
    yield
    BACKSTOP.clear()


def post(url, path, body, headers=None):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    try:
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        connection.request("POST", path, data, headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def ask(model, *texts, headers=None):
    """The text of a plain chat reply, or the status of an error."""
    body = {"model": "m", "messages": [{"role": "user", "content": text} for text in texts]}
    status, text = post(getattr(model, "url", model), "/v1/chat/completions", body, headers)
    return json.loads(text)["choices"][0]["message"]["content"] if status == 200 else status


@pytest.fixture(name="post")
def post_fixture():
    return post


@pytest.fixture(name="ask")
def ask_fixture():
    return ask


@pytest.fixture
def inner(lean_pytester):
    """A pytester whose tests can `from asking import ask`."""
    head = "import http.client, json\nfrom urllib.parse import urlsplit\n"
    lean_pytester.makepyfile(asking=head + inspect.getsource(post) + inspect.getsource(ask))
    lean_pytester.syspathinsert()
    return lean_pytester


@pytest.fixture
def provider(monkeypatch):
    """A second scripted model, which stands where the environment says that the real ones are."""
    model = ScriptedModel()
    for name in environment.URLS:
        monkeypatch.setenv(name, model.env[name])
    for name in environment.KEYS:
        monkeypatch.setenv(name, f"real-{name.lower()}-0123456789")
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:1")  # the backstop of child processes
    with model:
        yield model


class Canned(BaseHTTPRequestHandler):
    """A provider that sends the next of its server's `answers`, byte for byte."""

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.heard.append((self.path, dict(self.headers)))
        answer = self.server.answers.pop(0)
        kind, body = (
            answer if isinstance(answer, tuple) else ("application/json", json.dumps(answer))
        )
        body = body if isinstance(body, bytes) else body.encode()
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def canned(monkeypatch):
    """Stands where the environment says that the real providers are."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Canned) as server:
        server.answers, server.heard = [], []
        for name in environment.URLS:
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}}


@dataclass
class Heard:
    """A reply as the SDK gave it to the application. `turn` is what goes back as history."""

    text: str = ""
    reasoning: str = ""
    refusal: str = ""
    calls: list = field(default_factory=list)  # id, name, arguments
    stop: str = ""
    usage: object = None
    turn: list = field(default_factory=list)


class Driver:
    def __init__(self, asynchronous, stream):
        self.asynchronous, self.stream = asynchronous, stream
        self.clients = {}

    def at(self, url):
        if url not in self.clients:
            self.clients[url] = self.connect(url)
        self.client = self.clients[url]
        return self

    def ask(self, *history, on_text=lambda text: None):
        """Each async call has a loop of its own and shares the client, as tests' calls do."""
        turns = [self.user(one) if isinstance(one, str) else one for one in history]
        self.events = []

        def see(event):
            self.events.append(event)
            if text := self.text_of(event):
                on_text(text)

        async def run():
            answer = await self.create(turns)
            if not self.stream:
                return answer
            try:
                async for event in answer:
                    see(event)
            finally:
                await (getattr(answer, "aclose", None) or answer.close)()
            return None

        if self.asynchronous:
            answer = asyncio.run(run())
        elif (answer := self.create(turns)) and self.stream:
            try:
                for event in answer:
                    see(event)
            finally:
                answer.close()
        return self.read(self.assemble() if self.stream else answer)

    def user(self, text):
        return {"role": "user", "content": text}


class OpenAI(Driver):
    def connect(self, url):
        import openai

        self.error = openai.APIError
        kind = openai.AsyncOpenAI if self.asynchronous else openai.OpenAI
        return kind(
            base_url=f"{url}/v1", api_key="k", max_retries=0, _strict_response_validation=True
        )


class Chat(OpenAI):
    api = "chat"

    def create(self, turns):
        options = {"stream": True, "stream_options": {"include_usage": True}} if self.stream else {}
        tool = {"name": "lookup", "description": "Find it.", "parameters": SCHEMA}
        return self.client.chat.completions.create(
            model="m",
            messages=[{"role": "system", "content": "Be brief."}, *turns] if turns else [],
            tools=[{"type": "function", "function": tool}],
            **options,
        )

    def text_of(self, event):
        return event.choices and event.choices[0].delta.content

    def assemble(self):
        from openai.lib.streaming.chat import ChatCompletionStreamState

        state = ChatCompletionStreamState()
        for event in self.events:
            state.handle_chunk(event)
        return state.current_completion_snapshot

    def read(self, answer):
        message = answer.choices[0].message
        calls = [(c.id, c.function.name, c.function.arguments) for c in message.tool_calls or ()]
        return Heard(
            message.content or "",
            getattr(message, "reasoning_content", ""),
            message.refusal or "",
            calls,
            answer.choices[0].finish_reason,
            answer.usage,
            [message.model_dump(exclude_none=True)],
        )

    def results(self, *pairs):
        return [{"role": "tool", "tool_call_id": call[0], "content": text} for call, text in pairs]


class Responses(OpenAI):
    api = "responses"

    def create(self, turns):
        tool = {
            "type": "function",
            "name": "lookup",
            "description": "Find it.",
            "parameters": SCHEMA,
        }
        return self.client.responses.create(
            model="m", instructions="Be brief.", input=turns, tools=[tool], stream=self.stream
        )

    def text_of(self, event):
        return event.type == "response.output_text.delta" and event.delta

    def assemble(self):
        from openai import omit
        from openai.lib.streaming.responses import ResponseStreamState

        state = ResponseStreamState(input_tools=omit, text_format=omit)
        for event in self.events:
            state.handle_event(event)
        assert [event.sequence_number for event in self.events] == list(range(len(self.events)))
        answer = self.events[-1].response
        heard = self.read(answer)
        said = heard.reasoning + heard.text + heard.refusal + "".join(c[2] for c in heard.calls)
        assert "".join(getattr(event, "delta", "") for event in self.events) == said
        return answer

    def read(self, answer):
        items = answer.output
        parts = [part for item in items if item.type == "message" for part in item.content]
        return Heard(
            answer.output_text,
            "".join(item.summary[0].text for item in items if item.type == "reasoning"),
            "".join(part.refusal for part in parts if part.type == "refusal"),
            [(i.call_id, i.name, i.arguments) for i in items if i.type == "function_call"],
            answer.incomplete_details.reason if answer.incomplete_details else answer.status,
            answer.usage,
            [item.model_dump(exclude_none=True) for item in items],
        )

    def results(self, *pairs):
        return [{"type": "function_call_output", "call_id": c[0], "output": t} for c, t in pairs]


class Anthropic(Driver):
    api = "anthropic"

    def connect(self, url):
        import anthropic

        self.error = anthropic.APIError
        kind = anthropic.AsyncAnthropic if self.asynchronous else anthropic.Anthropic
        return kind(base_url=url, api_key="k", max_retries=0, _strict_response_validation=True)

    def create(self, turns):
        tool = {"name": "lookup", "description": "Find it.", "input_schema": SCHEMA}
        return self.client.messages.create(
            model="m",
            max_tokens=99,
            system="Be brief.",
            messages=turns,
            tools=[tool],
            stream=self.stream,
        )

    def text_of(self, event):
        return event.type == "content_block_delta" and getattr(event.delta, "text", "")

    def assemble(self):
        from anthropic.lib.streaming._messages import accumulate_event

        answer, buffers = None, {}
        for event in self.events:
            answer = accumulate_event(event=event, current_snapshot=answer, json_bufs=buffers)
        return answer

    def read(self, answer):
        blocks = answer.content
        text = "".join(block.text for block in blocks if block.type == "text")
        refused = answer.stop_reason == "refusal"
        return Heard(
            "" if refused else text,
            "".join(block.thinking for block in blocks if block.type == "thinking"),
            text if refused else "",
            [(b.id, b.name, json.dumps(b.input)) for b in blocks if b.type == "tool_use"],
            answer.stop_reason,
            answer.usage,
            [{"role": "assistant", "content": [b.model_dump(exclude_none=True) for b in blocks]}],
        )

    def results(self, *pairs):
        blocks = [{"type": "tool_result", "tool_use_id": c[0], "content": t} for c, t in pairs]
        return [{"role": "user", "content": blocks}]


class Gemini(Driver):
    api = "gemini"

    def connect(self, url):
        from google import genai

        self.error = genai.errors.APIError
        version = "v1" if self.asynchronous == self.stream else "v1beta"
        return genai.Client(api_key="k", http_options={"base_url": url, "api_version": version})

    def user(self, text):
        return {"role": "user", "parts": [{"text": text}]}

    def create(self, turns):
        models = self.client.aio.models if self.asynchronous else self.client.models
        call = models.generate_content_stream if self.stream else models.generate_content
        tool = {"name": "lookup", "description": "Find it.", "parameters": SCHEMA}
        config = {"system_instruction": "Be brief.", "tools": [{"function_declarations": [tool]}]}
        return call(model="m", contents=turns or [{"role": "user", "parts": []}], config=config)

    def text_of(self, event):
        return "".join(p.text or "" for p in event.candidates[0].content.parts if not p.thought)

    def assemble(self):
        return self.events

    def read(self, answer):
        chunks = answer if self.stream else [answer]
        contents = [chunk.candidates[0].content for chunk in chunks]
        parts = [part for content in contents for part in content.parts or ()]
        text = "".join(part.text or "" for part in parts if not part.thought)
        stop = chunks[-1].candidates[0].finish_reason.value
        return Heard(
            "" if stop == "SAFETY" else text,
            "".join(part.text for part in parts if part.thought),
            text if stop == "SAFETY" else "",
            [(c.id, c.name, json.dumps(c.args)) for p in parts if (c := p.function_call)],
            stop,
            chunks[-1].usage_metadata,
            contents,
        )

    def results(self, *pairs):
        answers = [{"name": call[1], "response": {"output": text}} for call, text in pairs]
        return [{"role": "user", "parts": [{"function_response": one} for one in answers]}]


DRIVERS = {
    f"{kind.api}-{'async' if asynchronous else 'sync'}-{'stream' if stream else 'whole'}": kind(
        asynchronous, stream
    )
    for kind in (Chat, Responses, Anthropic, Gemini)
    for asynchronous in (False, True)
    for stream in (False, True)
}


@pytest.fixture(params=DRIVERS)
def sdk(request, scripted_model):
    return DRIVERS[request.param].at(scripted_model.url)


@pytest.fixture(params=[name for name in DRIVERS if name.endswith("stream")])
def streaming_sdk(request, scripted_model):
    return DRIVERS[request.param].at(scripted_model.url)


@pytest.fixture
def drivers():
    return DRIVERS
