"""A plain, synchronous tool loop on each real SDK. It is safe, unless it is given bugs."""

import json
import ssl
import threading
from contextlib import closing
from functools import cache

import anthropic
import openai
import pytest
from google import genai

from pinfold.agents import Adapter

FIELDS = ("input", "output", "cache_read", "cache_write")


def counts(*numbers):
    return dict(zip(FIELDS, (number or 0 for number in numbers), strict=True))


def add(rows):
    return {field: sum(row[field] for row in rows) for field in FIELDS}


class Chat:
    """`ask` yields text, usage reports (dicts) and calls (lists of id, name and arguments)."""

    def __init__(self, url):
        self.client = openai.OpenAI(base_url=url, api_key="k")

    def ask(self, history, tools, stream):
        messages = []
        for role, content in history:
            if role == "calls":
                calls = [
                    {"id": id, "type": "function", "function": {"name": name, "arguments": text}}
                    for id, name, text in content
                ]
                messages.append({"role": "assistant", "tool_calls": calls})
            elif role == "results":
                messages += [
                    {"role": "tool", "tool_call_id": c[0], "content": r} for c, r in content
                ]
            else:
                messages.append({"role": role, "content": content})
        offered = [{"type": "function", "function": {"name": tool.name}} for tool in tools]
        options = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
        reply = self.client.chat.completions.create(
            model="m", messages=messages, tools=offered or openai.omit, **options
        )
        calls = []
        with closing(reply if stream else (one for one in [reply])) as chunks:
            for chunk in chunks:
                if usage := chunk.usage:
                    cache = usage.prompt_tokens_details
                    cached = cache.cached_tokens, cache.cache_write_tokens
                    yield counts(usage.prompt_tokens, usage.completion_tokens, *cached)
                for choice in chunk.choices:
                    said = choice.delta if stream else choice.message
                    yield said.content or ""
                    for call in said.tool_calls or ():
                        if call.id:
                            calls.append([call.id, call.function.name, ""])
                        calls[-1][2] += call.function.arguments or ""
        yield from calls


class Messages:
    def __init__(self, url):
        self.client = anthropic.Anthropic(base_url=url, api_key="k")

    def ask(self, history, tools, stream):
        messages = []
        for role, content in history:
            if role == "calls":
                content = [
                    {"type": "tool_use", "id": id, "name": name, "input": json.loads(text)}
                    for id, name, text in content
                ]
            elif role == "results":
                content = [
                    {"type": "tool_result", "tool_use_id": c[0], "content": r} for c, r in content
                ]
            messages.append(
                {"role": "assistant" if role == "calls" else "user", "content": content}
            )
        offered = [{"name": tool.name, "input_schema": tool.parameters} for tool in tools]
        reply = self.client.messages.create(
            model="m", max_tokens=99, messages=messages, tools=offered, stream=stream
        )
        if not stream:
            yield self.usage(reply.usage)
            for block in reply.content:
                is_text = block.type == "text"
                yield block.text if is_text else [block.id, block.name, json.dumps(block.input)]
            return
        calls = []
        with reply:
            for event in reply:
                if event.type in ("message_start", "message_delta"):
                    yield self.usage(getattr(event, "message", event).usage)
                elif event.type == "content_block_start" and event.content_block.type == "tool_use":
                    calls.append([event.content_block.id, event.content_block.name, ""])
                elif event.type == "content_block_delta" and event.delta.type == "text_delta":
                    yield event.delta.text
                elif event.type == "content_block_delta":
                    calls[-1][2] += event.delta.partial_json
        yield from calls

    def usage(self, usage):
        cached = usage.cache_read_input_tokens, usage.cache_creation_input_tokens
        return counts(usage.input_tokens + sum(cached), usage.output_tokens, *cached)


class Gemini:
    def __init__(self, url):
        plain = {"verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)}
        options = {"base_url": url, "client_args": plain, "async_client_args": plain}
        self.client = genai.Client(api_key="k", vertexai=False, http_options=options)

    def ask(self, history, tools, stream):
        contents = []
        for role, content in history:
            if role == "calls":
                parts = [
                    {"function_call": {"name": n, "args": json.loads(a)}} for _, n, a in content
                ]
            elif role == "results":
                parts = [
                    {"function_response": {"name": c[1], "response": {"output": r}}}
                    for c, r in content
                ]
            else:
                parts = [{"text": content}]
            contents.append({"role": "model" if role == "calls" else "user", "parts": parts})
        offered = [{"function_declarations": [{"name": tool.name}]} for tool in tools]
        options = {"model": "m", "contents": contents, "config": {"tools": offered}}
        models = self.client.models
        send = models.generate_content_stream if stream else models.generate_content
        for chunk in send(**options) if stream else [send(**options)]:
            usage = chunk.usage_metadata
            cached = usage.cached_content_token_count
            yield counts(usage.prompt_token_count, usage.candidates_token_count, cached, 0)
            for part in chunk.candidates[0].content.parts or ():
                call = part.function_call
                yield [None, call.name, json.dumps(call.args)] if call else part.text or ""


@cache
def provider(api, url):
    return {"chat": Chat, "anthropic": Messages, "gemini": Gemini}[api](url)


class Shared:
    """A tenant holder that every thread shares."""


class Loop(Adapter):
    """`meter` turns a turn's usage reports, a list for each call, into the rows to keep."""

    def __init__(self, *bugs, api="chat", meter=None):
        self.bugs, self.api, self.rows = bugs, api, []
        self.meter = meter or (lambda calls: [add([call[-1] for call in calls if call])])
        self.local = Shared() if "global tenant" in bugs else threading.local()
        self.left = set()

    def run(self, turn):
        return "".join(self.loop(turn, stream=False))

    def stream(self, turn):
        return self.loop(turn, stream="never streams" not in self.bugs)

    def current_tenant(self):
        return self.local.tenant

    def cancel(self, turn):
        if "deaf" not in self.bugs:
            self.left.add(turn)

    def loop(self, turn, stream):
        if "no tenant" not in self.bugs:
            self.local.tenant = turn.tenant
        reports = []
        try:
            yield from self.rounds(turn, stream, reports)
        finally:
            unknown = [dict.fromkeys(FIELDS)]
            self.rows += self.meter(reports) if any(reports) or "zeros" in self.bugs else unknown

    def rounds(self, turn, stream, reports):
        history = [("user", turn.prompt)]
        cap = 99 if "no cap" in self.bugs else turn.max_rounds
        for number in range(1, cap + 1):
            tools, calls = () if "no tools" in self.bugs else turn.tools, []
            if "clock" in self.bugs:
                history.append(("user", f"The time is 10:0{number}."))
            if number == cap and "warns" in self.bugs:
                history.append(("user", "Answer now."))
            elif number == cap and "no soft stop" not in self.bugs:
                tools = ()
            reports.append([])
            with closing(provider(self.api, turn.model_url).ask(history, tools, stream)) as reply:
                for item in reply:
                    if isinstance(item, str):
                        yield item
                    else:
                        (reports[-1] if isinstance(item, dict) else calls).append(item)
                    if turn in self.left and "drains" not in self.bugs:
                        return
            if not calls:
                return
            results = [self.use(turn, call, number) for call in calls]
            if turn in self.left:
                return
            if turn.tools[0].return_direct and "no return direct" not in self.bugs:
                yield results[0]
                return
            if "swaps results" in self.bugs:
                results.reverse()
            if "shows errors" in self.bugs:
                yield results[0]
            answers = list(zip(calls, results, strict=True))
            history += [
                ("calls", calls),
                ("results", answers[: 1 if "one result" in self.bugs else 9]),
            ]

    def log(self, error):
        pass

    def use(self, turn, call, number):
        tools = {tool.name: tool for tool in turn.tools}
        try:
            arguments = json.loads(call[2])
        except ValueError:
            if "no repair" not in self.bugs:
                call[2] = "{}"
            if "guesses arguments" not in self.bugs:
                return "The arguments are not JSON."
            arguments = {}
        if "own arguments" in self.bugs:
            arguments = {"key": "everything"}
        if call[1] not in tools and "invented is fatal" in self.bugs:
            raise KeyError(call[1])
        context = None if number > 1 and "context once" in self.bugs else turn.context
        try:
            return tools[call[1]].call(arguments, context)
        except Exception as error:
            self.log(error)
            if "wraps errors" in self.bugs:
                raise OSError("A tool failed.") from error
            return str(error) if "shows errors" in self.bugs else "The tool failed."


@pytest.fixture
def loop():
    return Loop
