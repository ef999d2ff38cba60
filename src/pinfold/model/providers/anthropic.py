"""Anthropic Messages."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal
from urllib.parse import unquote

import msgspec

from pinfold.model.calls import Message, Request, Tool
from pinfold.model.providers.base import (
    SLOT,
    Events,
    Json,
    Rejected,
    Store,
    arguments,
    counted,
    describe,
    encode,
    event,
    require_end,
    result,
    serial,
    text_of,
)
from pinfold.model.replies import Failure, Reply, Stop, ToolCall, Usage

_STOP: dict[Stop, str] = {
    "end": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "refusal",
}
_ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_THINKING = ("thinking", "redacted_thinking")


class _Message(msgspec.Struct):
    role: Literal["user", "assistant", "system"]
    content: str | list[Json]


class _Use(msgspec.Struct):
    id: str
    name: str
    input: Json


class _Result(msgspec.Struct):
    tool_use_id: str
    content: str | list[Json] | None = None
    is_error: bool | None = None


class _Tool(msgspec.Struct):
    name: str = ""
    description: str | None = None
    input_schema: Json = {}


class _Format(msgspec.Struct):
    schema: Json | None = None


class _Output(msgspec.Struct):
    format: _Format | None = None


class _Body(msgspec.Struct):
    max_tokens: Annotated[int, msgspec.Meta(ge=0)]
    messages: list[_Message]
    model: str | None = None
    system: str | list[Json] | None = None
    stream: bool | None = None
    tools: list[_Tool] | None = None
    output_config: _Output | None = None


_decode = msgspec.json.Decoder(_Body).decode


def read(request: Request, store: Store) -> None:
    body = _decode(request.raw)
    request.model = body.model or _model_in_path(request.path)
    request.stream = bool(body.stream) or request.path.endswith("-with-response-stream")
    request.tools = [
        Tool(tool.name, tool.description or "", tool.input_schema) for tool in body.tools or ()
    ]
    if body.output_config and body.output_config.format:
        request.output_schema = body.output_config.format.schema
    if body.system:
        request.messages.append(Message("system", text_of(body.system)))
    request.messages += _conversation(body.messages)


def _conversation(messages: list[_Message]) -> Iterator[Message]:
    if not messages:
        raise Rejected("messages: at least one message is required")
    waiting: dict[str | None, ToolCall] = {}  # calls without a result so far, by id
    previous_role = ""
    for index, message in enumerate(messages):
        may_be_empty = message.role == "assistant" and message is messages[-1]
        if not message.content and not may_be_empty:
            raise Rejected(
                f"messages.{index}: all messages must have non-empty content except for the "
                "optional final assistant message"
            )
        # Messages of one role in a row are one turn.
        if previous_role not in (message.role, "assistant"):
            _require_answered(waiting, index - 1)
        previous_role = message.role
        yield from _messages(message, index, waiting)
    _require_answered(waiting, len(messages) - 1)


def _model_in_path(path: str) -> str:
    """Bedrock and Vertex AI name it there."""
    match = re.search(r"/model/(.+)/invoke|/models/([^/]+):", path)
    if not match:
        raise Rejected("model: Field required")
    return unquote(match[1] or match[2])


def _blocks(message: _Message) -> list[Json]:
    if not isinstance(message.content, str):
        return message.content
    return [{"type": "text", "text": message.content}] if message.content else []


def _messages(
    message: _Message, index: int, waiting: dict[str | None, ToolCall]
) -> Iterator[Message]:
    said = []
    calls = []
    for number, block in enumerate(_blocks(message)):
        kind = block.get("type")
        if kind == "tool_result":
            given = msgspec.convert(block, _Result)
            if message.role != "user" or given.tool_use_id not in waiting:
                raise Rejected(
                    f"messages.{index}.content.{number}: unexpected `tool_use_id` found in "
                    f"`tool_result` blocks: {given.tool_use_id}. Each `tool_result` block must "
                    "have a corresponding `tool_use` block in the previous message."
                )
            yield result(
                waiting.pop(given.tool_use_id), text_of(given.content), bool(given.is_error)
            )
        elif kind == "tool_use":
            use = msgspec.convert(block, _Use)
            if use.id in waiting:
                raise Rejected(f"messages.{index}.content.{number}: `tool_use` ids must be unique")
            calls.append(waiting.setdefault(use.id, ToolCall(use.name, use.input, use.id)))
        elif kind not in _THINKING:
            if kind == "text" and not str(block.get("text") or "").strip():
                raise Rejected("messages: text content blocks must contain non-whitespace text")
            if message.role == "user":  # results must come before anything else
                _require_answered(waiting, index - 1)
            said.append(block)
    if said or calls:
        yield Message(message.role, text_of(said), tuple(calls))


def _require_answered(waiting: dict[str | None, ToolCall], index: int) -> None:
    if waiting:
        raise Rejected(
            f"messages.{index}: `tool_use` ids were found without `tool_result` blocks immediately "
            f"after: {', '.join(map(str, waiting))}. Each `tool_use` block must have a "
            "corresponding `tool_result` block in the next message."
        )


def _input(call: ToolCall) -> Json:
    # A whole message can only carry an object. This wrapper is the one that Anthropic documents.
    given = arguments(call.arguments) if isinstance(call.arguments, str) else call.arguments
    return {"INVALID_JSON": given} if isinstance(given, str) else given


def whole(request: Request, reply: Reply, store: Store) -> Json:
    content: list[Json] = []
    if reply.reasoning:
        content.append(
            {"type": "thinking", "thinking": reply.reasoning, "signature": "cGluZm9sZA=="}
        )
    if reply.text or reply.refusal:
        content.append({"type": "text", "text": reply.text or reply.refusal})
    for call in reply.tool_calls:
        content.append(
            {"type": "tool_use", "id": call.id, "name": call.name, "input": _input(call)}
        )
    usage = reply.usage
    return {
        "id": f"msg_{serial()}",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": content,
        "stop_reason": "refusal" if reply.refusal else _STOP[reply.stop_reason],
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input - usage.cache_read - usage.cache_write,
            "cache_creation_input_tokens": usage.cache_write,
            "cache_read_input_tokens": usage.cache_read,
            "output_tokens": usage.output,
            "output_tokens_details": {"thinking_tokens": usage.reasoning},
        },
    }


def stream(request: Request, reply: Reply, store: Store) -> Events:
    message = whole(request, reply, store)
    out = Events()

    def say(kind: str, **data: object) -> None:
        out.add({"type": kind, **data}, kind)

    def deltas(index: int, kind: str, key: str, texts: Sequence[str]) -> None:
        data = {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: SLOT}}
        out.add_texts(data, texts, "content_block_delta")

    # The last event repeats these counts in full, so a client that adds the two counts twice.
    early = message["usage"] | {
        "output_tokens": min(1, reply.usage.output),
        "output_tokens_details": None,
    }
    say("message_start", message=message | {"content": [], "stop_reason": None, "usage": early})
    say("ping")
    out.mark()
    calls = iter(reply.tool_calls)
    for index, block in enumerate(message["content"]):
        if block["type"] == "thinking":
            say(
                "content_block_start",
                index=index,
                content_block=block | {"thinking": "", "signature": ""},
            )
            deltas(index, "thinking_delta", "thinking", reply.reasoning_chunks)
            signed = {"type": "signature_delta", "signature": block["signature"]}
            say("content_block_delta", index=index, delta=signed)
        elif block["type"] == "text":
            say("content_block_start", index=index, content_block=block | {"text": ""})
            deltas(index, "text_delta", "text", reply.text_chunks)
        else:
            say("content_block_start", index=index, content_block=block | {"input": {}})
            deltas(index, "input_json_delta", "partial_json", next(calls).chunks)
        say("content_block_stop", index=index)
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    say("message_delta", delta=ending, usage=message["usage"])
    say("message_stop")
    return out


def error(failure: Failure, param: str | None = None) -> tuple[int, Json]:
    usual = "api_error" if failure.status >= 500 else "invalid_request_error"
    detail = {
        "type": failure.code or _ERRORS.get(failure.status, usual),
        "message": describe(failure),
    }
    return failure.status, {"type": "error", "error": detail, "request_id": f"req_{serial()}"}


def error_event(failure: Failure, sent: int) -> bytes:
    return event(error(failure)[1], "error")


def _assemble(events: list[Json]) -> Json:
    events = msgspec.json.decode(encode(events))  # a copy: the caller records its own
    message: Json = next((streamed["message"] for streamed in events if "message" in streamed), {})
    for streamed in events:
        if streamed["type"] == "content_block_start":
            message["content"].append(streamed["content_block"])
        elif streamed["type"] == "content_block_delta":
            block = message["content"][streamed["index"]]
            for key in streamed["delta"].keys() & {"text", "thinking", "partial_json"}:
                block[key] = block.get(key, "") + streamed["delta"][key]
        elif streamed["type"] == "message_delta":
            message |= streamed["delta"]
            message["usage"] |= {key: count for key, count in streamed["usage"].items() if count}
    return message


def read_reply(request: Request, documents: list[Json], store: Store, lost: list[str]) -> Reply:
    message = _assemble(documents) if request.stream else documents[0]
    blocks = message["content"]
    reason = message["stop_reason"]
    for block in blocks:
        if block["type"] not in ("text", "tool_use", *_THINKING):
            lost.append(f"a block of type {block['type']!r}")
    require_end(reason)
    if reason == "pause_turn":
        lost.append(f"the stop reason {reason!r}")
    text = "".join(block.get("text", "") for block in blocks)
    refused = reason == "refusal"
    stop: Stop | None = None
    if refused and not text:
        stop = "content_filter"
    elif reason in ("max_tokens", "model_context_window_exceeded"):
        stop = "length"
    return Reply(
        "" if refused else text,
        [_read_call(block) for block in blocks if block["type"] == "tool_use"],
        _read_usage(message["usage"]),
        reasoning="".join(block.get("thinking", "") for block in blocks),
        refusal=text if refused else "",
        stop=stop,
    )


def _read_call(block: Json) -> ToolCall:
    streamed_input = arguments(block.get("partial_json", ""))
    return ToolCall(block["name"], streamed_input or block["input"], block["id"])


def _read_usage(counts: Json) -> Usage:
    """Anthropic counts cached tokens beside `input_tokens`, and `Usage` inside them."""
    cache_read = counts.get("cache_read_input_tokens") or 0
    cache_write = counts.get("cache_creation_input_tokens") or 0
    details = counts.get("output_tokens_details") or {}
    return counted(
        counts["input_tokens"] + cache_read + cache_write,
        counts["output_tokens"],
        cache_read,
        cache_write,
        details.get("thinking_tokens") or 0,
    )
