"""Bedrock's Converse and ConverseStream. An event is `{its name: its data}`, as boto3 shows it."""

from collections.abc import Iterator, Sequence
from typing import Literal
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
    text_of,
)
from pinfold.model.replies import Failure, Reply, Stop, ToolCall

_STOP: dict[Stop, str] = {
    "end": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "content_filtered",
}
_HEARD_STOP: dict[str, Stop] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "content_filtered": "content_filter",
    "guardrail_intervened": "content_filter",
}
_ERRORS = {
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    408: "ModelTimeoutException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
}


class _Use(msgspec.Struct, rename="camel"):
    tool_use_id: str
    name: str
    input: Json


class _Result(msgspec.Struct, rename="camel"):
    tool_use_id: str
    content: list[Json]
    status: str | None = None


class _Message(msgspec.Struct):
    role: Literal["user", "assistant", "system"]
    content: list[Json]


class _Specification(msgspec.Struct, rename="camel"):
    name: str
    input_schema: Json
    description: str = ""


class _Tool(msgspec.Struct, rename="camel"):
    tool_spec: _Specification | None = None


class _ToolConfig(msgspec.Struct):
    tools: list[_Tool]


class _Body(msgspec.Struct, rename="camel"):
    messages: list[_Message] = []
    system: list[Json] = []
    tool_config: _ToolConfig | None = None
    prompt_variables: Json | None = None
    output_config: Json = {}


def read(request: Request, store: Store) -> None:
    body = msgspec.json.decode(request.raw, type=_Body)
    model, _, method = request.path.partition("/model/")[2].rpartition("/")
    request.model = unquote(model)
    request.stream = method == "converse-stream"
    if body.tool_config:
        for given in filter(None, (tool.tool_spec for tool in body.tool_config.tools)):
            schema = given.input_schema.get("json", {})
            request.tools.append(Tool(given.name, given.description, schema))
    structure = body.output_config.get("textFormat", {}).get("structure", {})
    if schema_text := structure.get("jsonSchema", {}).get("schema"):
        request.output_schema = msgspec.json.decode(schema_text, type=dict)
    if system := _said(body.system):
        request.messages.append(Message("system", text_of(system)))
    if not body.messages and ":prompt/" not in request.model:  # a stored prompt has its own
        raise Rejected("A conversation must start with a user message.")
    waiting: dict[str | None, ToolCall] = {}
    for index, message in enumerate(body.messages):
        if not message.content:
            raise Rejected(f"The content field in the Message object at messages.{index} is empty.")
        request.messages += _messages(message, index, waiting)
    _require_answered(waiting, len(body.messages))
    if request.tool_results and not body.tool_config:
        raise Rejected(
            "The toolConfig field must be defined when using toolUse and toolResult content blocks."
        )


def _said(blocks: list[Json]) -> list[Json]:
    unspoken = {"toolUse", "toolResult", "reasoningContent", "cachePoint"}
    return [block for block in blocks if not block.keys() & unspoken]


def _messages(
    message: _Message, index: int, waiting: dict[str | None, ToolCall]
) -> Iterator[Message]:
    for block in message.content:
        if "toolResult" not in block:
            continue
        given = msgspec.convert(block["toolResult"], _Result)
        if given.tool_use_id not in waiting:
            raise Rejected(
                f"The number of toolResult blocks at messages.{index}.content exceeds the number "
                "of toolUse blocks of previous turn."
            )
        texts = [
            encode(part["json"]).decode() if "json" in part else text_of([part])
            for part in given.content
        ]
        yield result(waiting.pop(given.tool_use_id), "\n".join(texts), given.status == "error")
    uses = [
        msgspec.convert(block["toolUse"], _Use) for block in message.content if "toolUse" in block
    ]
    calls = tuple(ToolCall(use.name, use.input, use.tool_use_id) for use in uses)
    said = _said(message.content)
    if said or calls:
        _require_answered(waiting, index)
        yield Message(message.role, text_of(said), calls)
    waiting |= {call.id: call for call in calls}


def _require_answered(waiting: dict[str | None, ToolCall], index: int) -> None:
    if waiting:
        ids = ", ".join(map(str, waiting))
        raise Rejected(f"Expected toolResult blocks at messages.{index}.content for the ids: {ids}")


def whole(request: Request, reply: Reply, store: Store) -> Json:
    content: list[Json] = []
    if reply.reasoning:
        thought = {"text": reply.reasoning, "signature": "cGluZm9sZA=="}
        content.append({"reasoningContent": {"reasoningText": thought}})
    if reply.text or reply.refusal:
        content.append({"text": reply.text or reply.refusal})
    for call in reply.tool_calls:
        given = arguments(call.arguments_text)
        as_object = {"INVALID_JSON": given} if isinstance(given, str) else given
        content.append({"toolUse": {"toolUseId": call.id, "name": call.name, "input": as_object}})
    usage = reply.usage
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "content_filtered" if reply.refusal else _STOP[reply.stop_reason],
        "usage": {
            "inputTokens": usage.input - usage.cache_read - usage.cache_write,
            "outputTokens": usage.output,
            "totalTokens": usage.total,
            "cacheReadInputTokens": usage.cache_read,
            "cacheWriteInputTokens": usage.cache_write,
        },
        "metrics": {"latencyMs": 0},
    }


def stream(request: Request, reply: Reply, store: Store) -> Events:
    response = whole(request, reply, store)
    out = Events()

    def deltas(index: int, delta: Json, texts: Sequence[str]) -> None:
        out.add_texts({"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}}, texts)

    out.add({"messageStart": {"role": "assistant"}})
    out.mark()
    calls = iter(reply.tool_calls)
    for index, block in enumerate(response["output"]["message"]["content"]):
        if "reasoningContent" in block:
            deltas(index, {"reasoningContent": {"text": SLOT}}, reply.reasoning_chunks)
        elif "text" in block:
            deltas(index, {"text": SLOT}, reply.text_chunks)
        else:
            call = next(calls)
            start = {"toolUse": {"toolUseId": call.id, "name": call.name}}
            out.add({"contentBlockStart": {"contentBlockIndex": index, "start": start}})
            deltas(index, {"toolUse": {"input": SLOT}}, call.chunks)
        out.add({"contentBlockStop": {"contentBlockIndex": index}})
    out.add({"messageStop": {"stopReason": response["stopReason"]}})
    out.add({"metadata": {"usage": response["usage"], "metrics": response["metrics"]}})
    return out


def error(failure: Failure, param: str | None = None) -> tuple[int, Json]:
    status = 503 if failure.status == 529 else failure.status
    usual = "InternalServerException" if status >= 500 else "ValidationException"
    name = failure.code or _ERRORS.get(status, usual)
    return status, {"__type": name, "message": describe(failure)}


def error_event(failure: Failure, sent: int) -> bytes:
    name = error(failure)[1]["__type"]
    return event({name[0].lower() + name[1:]: {"message": describe(failure)}})


def _assemble(events: list[Json]) -> Json:
    response: Json = {}
    blocks: dict[int, Json] = {}
    for name, data in (pair for heard in events for pair in heard.items()):
        if name in ("messageStop", "metadata"):
            response |= data
        if name not in ("contentBlockStart", "contentBlockDelta"):
            continue
        block = blocks.setdefault(data["contentBlockIndex"], {})
        for kind, piece in (data.get("start") or data.get("delta") or {}).items():
            if kind == "text":
                block["text"] = block.get("text", "") + piece
            elif kind == "toolUse":
                use = block.setdefault("toolUse", {"input": ""})
                use |= piece | {"input": use["input"] + piece.get("input", "")}
            elif kind == "reasoningContent":
                thought = block.setdefault(kind, {"reasoningText": {"text": ""}})["reasoningText"]
                thought["text"] += piece.get("text", "")
            else:
                block[kind] = piece
    return response | {"output": {"message": {"content": list(blocks.values())}}}


def read_reply(request: Request, documents: list[Json], store: Store, lost: list[str]) -> Reply:
    response = _assemble(documents) if request.stream else documents[0]
    require_end(response.get("stopReason"))
    text = reasoning = ""
    calls = []
    for block in response["output"]["message"]["content"]:
        text += block.get("text", "")
        reasoning += block.get("reasoningContent", {}).get("reasoningText", {}).get("text", "")
        if use := block.get("toolUse"):
            given = use["input"] or {}
            given = arguments(given if isinstance(given, str) else encode(given).decode())
            calls.append(ToolCall(use["name"], given, use["toolUseId"]))
        for kind in block.keys() - {"text", "reasoningContent", "toolUse"}:
            lost.append(f"a block with {kind!r}")
    counts = response.get("usage", {})
    cache_read = counts.get("cacheReadInputTokens", 0)
    cache_write = counts.get("cacheWriteInputTokens", 0)
    given_tokens = counts.get("inputTokens", 0) + cache_read + cache_write
    usage = counted(given_tokens, counts.get("outputTokens", 0), cache_read, cache_write)
    stop = _HEARD_STOP.get(response["stopReason"])
    return Reply(text, calls, usage, reasoning=reasoning, stop=stop)
