"""OpenAI Chat Completions."""

import time
from collections.abc import Iterator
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
    require_end,
    result,
    serial,
    text_of,
)
from pinfold.model.providers.openai import error as error
from pinfold.model.providers.openai import read_usage, wire_usage
from pinfold.model.replies import Failure, Reply, Stop, ToolCall

_FINISH = {"end": "stop"}  # the other reasons have the same names


class _Function(msgspec.Struct):
    name: str
    arguments: str


class _Custom(msgspec.Struct):
    name: str
    input: str


class _Call(msgspec.Struct):
    id: str
    function: _Function | None = None
    custom: _Custom | None = None


class _Message(msgspec.Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Json] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None
    function_call: _Function | None = None
    name: str | None = None
    audio: Json | None = None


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
    messages: list[_Message]
    model: str | None = None
    stream: bool | None = None
    stream_options: Json | None = None
    tools: list[_Tool] | None = None
    response_format: _Format | None = None


_decode = msgspec.json.Decoder(_Body).decode


def read(request: Request, store: Store) -> None:
    body = _decode(request.raw)
    request.model = body.model or ""
    request.stream = bool(body.stream)
    if body.model is None and "/deployments/" not in request.path:  # Azure's path names it
        raise Rejected("you must provide a model parameter")
    request.tools += [_read_tool(tool, index) for index, tool in enumerate(body.tools or ())]
    if body.response_format and body.response_format.json_schema:
        request.output_schema = body.response_format.json_schema.schema
    if not body.messages:
        raise _empty("messages")
    if body.stream_options is not None and not body.stream:
        message = "The 'stream_options' parameter is only allowed when 'stream' is enabled."
        raise Rejected(message, param="stream_options")
    request.messages += _conversation(body.messages)


def _read_tool(tool: _Tool, index: int) -> Tool:
    definition = tool.function or tool.custom
    if not definition:
        place = f"tools[{index}].function"
        message = f"Missing required parameter: '{place}'."
        raise Rejected(message, param=place, code="missing_required_parameter")
    return Tool(definition.name, definition.description or "", definition.parameters or {})


def _conversation(messages: list[_Message]) -> Iterator[Message]:
    waiting: dict[str | None, ToolCall] = {}  # calls without a result so far, by id
    for index, message in enumerate(messages):
        _require_content(message, index)
        text = text_of(message.content) or message.refusal or ""
        if message.role == "tool":
            if message.tool_call_id not in waiting:
                raise Rejected(
                    "Invalid parameter: messages with role 'tool' must be a response to a "
                    f"preceeding message with 'tool_calls' (id {message.tool_call_id!r}).",
                    param=f"messages.[{index}].role",
                )
            yield result(waiting.pop(message.tool_call_id), text)
            continue
        _require_answered(waiting)
        if message.role == "function":
            yield result(ToolCall(message.name or ""), text)
            continue
        calls = tuple(map(_read_call, message.tool_calls or ()))
        waiting = {call.id: call for call in calls}
        if legacy := message.function_call:
            calls += (ToolCall(legacy.name, arguments(legacy.arguments)),)
        yield Message("system" if message.role == "developer" else message.role, text, calls)
    _require_answered(waiting)


def _require_content(message: _Message, index: int) -> None:
    has_other = message.tool_calls or message.function_call or message.refusal or message.audio
    may_be_null = message.role == "function" or (message.role == "assistant" and has_other)
    if message.content is None and not may_be_null:
        problem = "Invalid value for 'content': expected a string, got null."
        raise Rejected(problem, param=f"messages.[{index}].content")
    if message.content == []:
        raise _empty(f"messages[{index}].content")
    if message.tool_calls == []:
        raise _empty(f"messages[{index}].tool_calls")


def _read_call(call: _Call) -> ToolCall:
    if call.custom:
        return ToolCall(call.custom.name, call.custom.input, call.id)
    if not call.function:
        raise Rejected("Missing required parameter: 'tool_calls[].function'.", param="messages")
    return ToolCall(call.function.name, arguments(call.function.arguments), call.id)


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


def _is_custom(request: Request, call: ToolCall) -> bool:
    tools = request.body.get("tools") or ()
    return any((tool.get("custom") or {}).get("name") == call.name for tool in tools)


def _uses_functions(request: Request) -> bool:
    """`functions` came before `tools`, and is answered with one `function_call`."""
    return bool(request.body.get("functions")) and not request.tools


def _finish(request: Request, reply: Reply) -> str:
    if reply.stop_reason == "tool_calls" and _uses_functions(request):
        return "function_call"
    return _FINISH.get(reply.stop_reason, reply.stop_reason)


def _call(request: Request, call: ToolCall, text: str) -> Json:
    if _is_custom(request, call):
        return {"id": call.id, "type": "custom", "custom": {"name": call.name, "input": text}}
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
    calls = [_call(request, call, call.arguments_text) for call in reply.tool_calls]
    if calls and _uses_functions(request):
        message["function_call"] = calls[0]["function"]
    elif calls:
        message["tool_calls"] = calls
    finish = _finish(request, reply)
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
        if _uses_functions(request):
            out.add(delta({"function_call": {"name": call.name, "arguments": ""}}))
            out.add_texts(delta({"function_call": {"arguments": SLOT}}), call.chunks)
            break
        out.add(delta({"tool_calls": [{"index": index} | _call(request, call, "")]}))
        more: Json = {"index": index, "function": {"arguments": SLOT}}
        if _is_custom(request, call):
            more = {"index": index, "custom": {"input": SLOT}}
        out.add_texts(delta({"tool_calls": [more]}), call.chunks)
    out.add(delta({}, _finish(request, reply)))
    if with_usage:
        out.add(
            envelope | {"choices": [], "usage": wire_usage(reply.usage, "prompt", "completion")}
        )
    out.events.append(b"data: [DONE]\n\n")
    return out


def error_event(failure: Failure, sent: int) -> bytes:
    return event(error(failure)[1])


class _CallSoFar(msgspec.Struct):
    """A tool call that arrives in pieces."""

    id: str | None = None
    name: str = ""
    arguments: str = ""


def read_reply(request: Request, documents: list[Json], store: Store, lost: list[str]) -> Reply:
    texts = {"content": "", "refusal": "", "reasoning_content": "", "reasoning": ""}
    calls: dict[int, _CallSoFar] = {}
    finish = None
    for choice in _first_choices(documents, request.stream, lost):
        finish = choice.get("finish_reason") or finish
        _add_piece(choice.get("message") or choice.get("delta") or {}, texts, calls, lost)
    require_end(finish or not request.stream)
    usage = next(filter(None, (document.get("usage") for document in reversed(documents))), None)
    stop: Stop | None = finish if finish in ("length", "content_filter") else None
    return Reply(
        texts["content"],
        [ToolCall(call.name, arguments(call.arguments), call.id) for call in calls.values()],
        read_usage(usage, "prompt", "completion"),
        reasoning=texts["reasoning_content"] or texts["reasoning"],
        refusal="" if texts["content"] else texts["refusal"],
        stop=stop,
    )


def _first_choices(documents: list[Json], streamed: bool, lost: list[str]) -> Iterator[Json]:
    for document in documents:
        # A stream's last event may hold only the usage.
        choices = (document.get("choices") or ()) if streamed else document["choices"]
        for choice in choices:
            if choice.get("index"):
                lost.append("several choices")
            else:
                yield choice


def _add_piece(
    message: Json, texts: dict[str, str], calls: dict[int, _CallSoFar], lost: list[str]
) -> None:
    """Add a whole message, or a stream's delta, to `texts` and `calls`."""
    if message.get("audio") or message.get("images"):
        lost.append("audio or an image")
    for key in texts:
        if isinstance(text := message.get(key), str | list):
            texts[key] += text_of(text)
    _add_call_pieces(message, calls)


def _add_call_pieces(message: Json, calls: dict[int, _CallSoFar]) -> None:
    pieces = list(message.get("tool_calls") or ())
    if message.get("function_call"):
        pieces.append({"function": message["function_call"]})
    for index, piece in enumerate(pieces):
        call = calls.setdefault(piece.get("index", index), _CallSoFar())
        called = piece.get("function") or piece.get("custom") or {}
        call.id = piece.get("id") or call.id
        call.name += called.get("name") or ""
        call.arguments += called.get("arguments") or called.get("input") or ""
