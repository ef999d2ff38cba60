"""OpenAI Chat Completions."""

import time
from typing import Literal

import msgspec

from pinfold.model.calls import Message, Request, Tool
from pinfold.model.providers.base import (
    SLOT,
    Events,
    Json,
    Rejected,
    Store,
    arguments,
    event,
    result,
    serial,
    text_of,
)
from pinfold.model.providers.openai import error as error
from pinfold.model.providers.openai import heard_usage, wire_usage
from pinfold.model.replies import Failure, Reply, Stop, ToolCall

_FINISH = {"end": "stop"}  # the other reasons have the same names


class _Function(msgspec.Struct):
    name: str
    arguments: str


class _Call(msgspec.Struct):
    id: str
    function: _Function


class _Message(msgspec.Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Json] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None


class _Definition(msgspec.Struct):
    name: str
    description: str | None = None
    parameters: Json | None = None


class _Tool(msgspec.Struct):
    type: str
    function: _Definition | None = None
    custom: _Definition | None = None


class _Schema(msgspec.Struct):
    schema: Json = {}


class _Format(msgspec.Struct):
    json_schema: _Schema | None = None


class _Body(msgspec.Struct):
    model: str
    messages: list[_Message]
    stream: bool | None = None
    stream_options: Json | None = None
    tools: list[_Tool] | None = None
    response_format: _Format | None = None


_decode = msgspec.json.Decoder(_Body).decode


def read(request: Request, store: Store) -> None:
    body = _decode(request.raw)
    request.model, request.stream = body.model, bool(body.stream)
    for index, tool in enumerate(body.tools or ()):
        if not (given := tool.function or tool.custom):
            place = f"tools[{index}].function"
            message = f"Missing required parameter: '{place}'."
            raise Rejected(message, param=place, code="missing_required_parameter")
        request.tools.append(Tool(given.name, given.description or "", given.parameters or {}))
    if body.response_format and body.response_format.json_schema:
        request.output_schema = body.response_format.json_schema.schema
    if not body.messages:
        raise _empty("messages")
    if body.stream_options is not None and not body.stream:
        message = "The 'stream_options' parameter is only allowed when 'stream' is enabled."
        raise Rejected(message, param="stream_options")
    waiting: dict[str | None, ToolCall] = {}
    for index, one in enumerate(body.messages):
        if one.content is None and not (
            one.role == "assistant" and (one.tool_calls or one.refusal)
        ):
            message = "Invalid value for 'content': expected a string, got null."
            raise Rejected(message, param=f"messages.[{index}].content")
        if one.content == [] or one.tool_calls == []:
            raise _empty(f"messages[{index}].{'content' if one.content == [] else 'tool_calls'}")
        text = text_of(one.content) or one.refusal or ""
        if one.role == "tool":
            if one.tool_call_id not in waiting:
                raise Rejected(
                    "Invalid parameter: messages with role 'tool' must be a response to a "
                    f"preceeding message with 'tool_calls' (id {one.tool_call_id!r}).",
                    param=f"messages.[{index}].role",
                )
            request.messages.append(result(waiting.pop(one.tool_call_id), text))
            continue
        _require_answered(waiting)
        calls = tuple(
            ToolCall(call.function.name, arguments(call.function.arguments), call.id)
            for call in one.tool_calls or ()
        )
        waiting = {call.id: call for call in calls}
        request.messages.append(
            Message("system" if one.role == "developer" else one.role, text, calls)
        )
    _require_answered(waiting)


def _empty(place: str) -> Rejected:
    return Rejected(
        f"Invalid '{place}': empty array. Expected an array with minimum length 1, "
        "but got an empty array instead.",
        param=place,
        code="empty_array",
    )


def _require_answered(waiting: dict[str | None, ToolCall]) -> None:
    if waiting:
        raise Rejected(
            "An assistant message with 'tool_calls' must be followed by tool messages responding "
            "to each 'tool_call_id'. The following tool_call_ids did not have response messages: "
            + ", ".join(map(str, waiting)),
            param="messages",
        )


def _envelope(request: Request, kind: str) -> Json:
    return {
        "id": f"chatcmpl-{serial()}",
        "object": kind,
        "created": int(time.time()),
        "model": request.model,
    }


def _call(call: ToolCall, text: str) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": text}}


def whole(request: Request, reply: Reply, store: Store) -> Json:
    message: Json = {
        "role": "assistant",
        "content": reply.text or (None if reply.tool_calls or reply.refusal else ""),
        "refusal": reply.refusal or None,
        "annotations": [],
    }
    if reply.reasoning:  # OpenAI shows none here; compatible servers use this field
        message["reasoning_content"] = reply.reasoning
    if reply.tool_calls:
        message["tool_calls"] = [_call(call, call.arguments_text) for call in reply.tool_calls]
    finish = _FINISH.get(reply.stop_reason, reply.stop_reason)
    return _envelope(request, "chat.completion") | {
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": finish}],
        "usage": wire_usage(reply.usage, "prompt", "completion"),
    }


def stream(request: Request, reply: Reply, store: Store) -> Events:
    envelope = _envelope(request, "chat.completion.chunk")
    with_usage = (request.body.get("stream_options") or {}).get("include_usage")
    if with_usage:
        envelope["usage"] = None

    def delta(change: Json, finish: str | None = None) -> Json:
        return envelope | {"choices": [{"index": 0, "delta": change, "finish_reason": finish}]}

    out = Events()
    silent = not reply.text and (reply.tool_calls or reply.refusal)
    out.add(delta({"role": "assistant", "content": None if silent else "", "refusal": None}))
    out.mark()
    if reply.reasoning:
        out.add_texts(delta({"reasoning_content": SLOT}), reply.reasoning_chunks)
    out.add_texts(delta({"refusal" if reply.refusal else "content": SLOT}), reply.text_chunks)
    for index, call in enumerate(reply.tool_calls):
        out.add(delta({"tool_calls": [{"index": index} | _call(call, "")]}))
        more = {"index": index, "function": {"arguments": SLOT}}
        out.add_texts(delta({"tool_calls": [more]}), call.chunks)
    out.add(delta({}, _FINISH.get(reply.stop_reason, reply.stop_reason)))
    if with_usage:
        out.add(
            envelope | {"choices": [], "usage": wire_usage(reply.usage, "prompt", "completion")}
        )
    out.events.append(b"data: [DONE]\n\n")
    return out


def error_event(failure: Failure, sent: int) -> bytes:
    return event(error(failure)[1])


def hear(request: Request, documents: list[Json], store: Store, lost: list[str]) -> Reply:
    said: dict[str, list[str]] = {"content": [], "refusal": [], "reasoning_content": []}
    calls: dict[int, tuple[list[str], list[str]]] = {}
    finish = usage = None
    for document in documents:
        usage = document.get("usage") or usage
        for choice in document["choices"]:
            message = choice.get("message") or choice.get("delta") or {}
            if choice.get("index") or message.get("audio"):
                lost.append("several choices, or audio")
                continue
            finish = choice.get("finish_reason") or finish
            for key, texts in said.items():
                texts.append(message.get(key) or "")
            for index, call in enumerate(message.get("tool_calls") or ()):
                if "function" not in call:
                    lost.append("a call of a custom tool")
                    continue
                name, text = calls.setdefault(call.get("index", index), ([], []))
                name.append(call["function"].get("name") or "")
                text.append(call["function"].get("arguments") or "")
    if finish is None:
        lost.append("no finish reason")
    stop: Stop | None = finish if finish in ("length", "content_filter") else None
    return Reply(
        "".join(said["content"]),
        [ToolCall("".join(name), arguments("".join(text))) for name, text in calls.values()],
        heard_usage(usage, "prompt", "completion"),
        reasoning="".join(said["reasoning_content"]),
        refusal="".join(said["refusal"]),
        stop=stop,
    )
