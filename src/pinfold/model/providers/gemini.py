"""Gemini `generateContent` and `streamGenerateContent`."""

import re
from collections.abc import Iterator
from typing import Any, Literal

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
    template,
    text_of,
)
from pinfold.model.replies import Failure, Reply, Stop, ToolCall, Usage

_FINISH: dict[Stop, str] = {
    "end": "STOP",
    "tool_calls": "STOP",
    "length": "MAX_TOKENS",
    "content_filter": "SAFETY",
}
_FILTERED = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")
_STATUS = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
_USERS_OWN = (
    "args",
    "response",
    "parameters",
    "parametersJsonSchema",
    "responseSchema",
    "responseJsonSchema",
)


class _Call(msgspec.Struct):
    name: str
    args: Json | None = None
    id: str | None = None


class _Response(msgspec.Struct):
    name: str
    response: Json = {}
    id: str | None = None


class _Content(msgspec.Struct):
    parts: list[Json] = []
    role: Literal["user", "model", "function", "tool", "system", ""] | None = None


class _Declaration(msgspec.Struct, rename="camel"):
    name: str
    description: str | None = None
    parameters: Json | None = None
    parameters_json_schema: Json | None = None


class _Tool(msgspec.Struct, rename="camel"):
    function_declarations: list[_Declaration] = []


class _Config(msgspec.Struct, rename="camel"):
    response_schema: Json | None = None
    response_json_schema: Json | None = None


class _Body(msgspec.Struct, rename="camel"):
    contents: list[_Content] = []
    system_instruction: _Content | None = None
    tools: list[_Tool] = []
    generation_config: _Config | None = None


def camel(value: Any) -> Any:
    """Google takes `function_call` for `functionCall`, and its own SDK sends some of each."""
    if isinstance(value, list):
        return [camel(item) for item in value]
    if not isinstance(value, dict):
        return value
    named = {
        re.sub(r"_(.)", lambda m: m[1].upper(), k) if "_" in k else k: v for k, v in value.items()
    }
    for key in named.keys() & {"contents", "parts", "tools"}:  # and one item for a list of one
        named[key] = [named[key]] if isinstance(named[key], dict) else named[key]
    return {key: item if key in _USERS_OWN else camel(item) for key, item in named.items()}


def _json_schema(value: Any) -> Any:
    """Google's own schemas spell types in capitals."""
    if isinstance(value, list):
        return [_json_schema(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        k: v.lower() if k == "type" and isinstance(v, str) else _json_schema(v)
        for k, v in value.items()
    }


def read(request: Request, store: Store) -> None:
    request.model, _, method = request.path.rpartition("/")[2].rpartition(":")
    request.stream = method == "streamGenerateContent"
    body = msgspec.convert(camel(request.body), _Body)
    request.tools = [
        Tool(
            declared.name,
            declared.description or "",
            declared.parameters_json_schema or _json_schema(declared.parameters or {}),
        )
        for tool in body.tools
        for declared in tool.function_declarations
    ]
    if config := body.generation_config:
        request.output_schema = config.response_json_schema or _json_schema(config.response_schema)
    if body.system_instruction:
        request.messages.append(Message("system", text_of(body.system_instruction.parts)))
    _read_contents(body.contents, request.messages)


def _read_contents(contents: list[_Content], messages: list[Message]) -> None:
    if not contents:
        raise Rejected("* GenerateContentRequest.contents: contents is not specified\n")
    waiting: list[ToolCall] = []  # calls without a result so far
    for index, content in enumerate(contents):
        if not content.parts:
            raise Rejected(
                f"* GenerateContentRequest.contents[{index}].parts: "
                "contents.parts must not be empty.\n"
            )
        follows_model = index > 0 and contents[index - 1].role == "model"
        if content.role != "model" or (index > 0 and not follows_model):
            messages += _results(content, waiting)
            _require_answered(waiting)
        calls = _calls(content)
        waiting += calls
        spoken = [part for part in content.parts if _is_spoken(part)]
        if content.role == "model":
            _add_model_turn(messages, spoken, calls, continues=follows_model)
        elif spoken:
            messages.append(Message("user", text_of(spoken)))
    _require_answered(waiting)


def _is_spoken(part: Json) -> bool:
    return not (part.get("thought") or "functionCall" in part or "functionResponse" in part)


def _calls(content: _Content) -> tuple[ToolCall, ...]:
    given = [part["functionCall"] for part in content.parts if "functionCall" in part]
    calls = [msgspec.convert(call, _Call) for call in given]
    return tuple(ToolCall(call.name, call.args or {}, call.id) for call in calls)


def _add_model_turn(
    messages: list[Message], spoken: list[Json], calls: tuple[ToolCall, ...], *, continues: bool
) -> None:
    if not spoken and not calls:  # only thoughts
        if not messages or messages[-1].role != "assistant":
            messages.append(Message("assistant"))
        return
    text = "".join(text_of([part]) for part in spoken)
    if continues and messages:  # the SDK's chats keep each chunk of a stream as a content
        last = messages.pop()
        text = last.text + text
        calls = (*last.tool_calls, *calls)
    messages.append(Message("assistant", text, calls))


def _results(content: _Content, waiting: list[ToolCall]) -> Iterator[Message]:
    for part in content.parts:
        if "functionResponse" in part:
            given = msgspec.convert(part["functionResponse"], _Response)
            for call in waiting:
                if call.name == given.name and (not call.id or given.id in (None, call.id)):
                    break
            else:
                raise Rejected(
                    "Please ensure that function response turn comes immediately after a function "
                    f"call turn. No call matches the response of {given.name!r}."
                )
            waiting.remove(call)
            # A response must be an object, so plain text travels under one of these keys.
            value = next(iter(given.response.values()), None)
            plain = isinstance(value, str) and list(given.response) in (
                ["output"],
                ["result"],
                ["error"],
            )
            yield result(
                call,
                str(value) if plain else encode(given.response).decode(),
                "error" in given.response,
            )


def _require_answered(waiting: list[ToolCall]) -> None:
    if waiting:
        raise Rejected(
            "Please ensure that the number of function response parts is equal to the number of "
            "function call parts of the function call turn."
        )


def _call_part(call: ToolCall) -> Json | None:
    given = arguments(call.arguments) if isinstance(call.arguments, str) else call.arguments
    if isinstance(given, str):
        return None  # Gemini withholds such a call, and says so in the finish reason
    return {
        "functionCall": {"name": call.name, "args": given} | ({"id": call.id} if call.id else {})
    }


def _finish(reply: Reply) -> str:
    if not all(map(_call_part, reply.tool_calls)):
        return "MALFORMED_FUNCTION_CALL"
    return "SAFETY" if reply.refusal else _FINISH[reply.stop_reason]


def _usage(usage: Usage, share: float = 1) -> Json:
    """The counts so far, when `share` of the answer has been sent. Zeros are left out."""
    made = int((usage.output - usage.reasoning) * share)
    counts = {
        "promptTokenCount": usage.input,
        "cachedContentTokenCount": usage.cache_read,
        "candidatesTokenCount": made,
        "thoughtsTokenCount": usage.reasoning,
        "totalTokenCount": usage.input + usage.reasoning + made,
    }
    return {
        name: count
        for name, count in counts.items()
        if count or name.startswith(("prompt", "total"))
    }


def _response(request: Request, name: str, parts: object, usage: object, **ending: str) -> Json:
    candidate = {
        "content": {"role": "model"} | ({"parts": parts} if parts else {}),
        **ending,
        "index": 0,
    }
    return {
        "candidates": [candidate],
        "usageMetadata": usage,
        "modelVersion": request.model,
        "responseId": name,
    }


def whole(request: Request, reply: Reply, store: Store) -> Json:
    parts: list[Json] = [{"text": reply.reasoning, "thought": True}] if reply.reasoning else []
    if reply.text or reply.refusal:
        parts.append({"text": reply.text or reply.refusal})
    parts += filter(None, map(_call_part, reply.tool_calls))
    return _response(
        request, f"r{serial()}", parts, _usage(reply.usage), finishReason=_finish(reply)
    )


def stream(request: Request, reply: Reply, store: Store) -> Events:
    parts: list[Json | None] = [{"text": text, "thought": True} for text in reply.reasoning_chunks]
    parts += [{"text": text} for text in reply.text_chunks]
    for call in reply.tool_calls:
        parts += [None, _call_part(call)]  # a call arrives whole, in place of its second chunk
    out = Events()
    name = f"r{serial()}"
    form = template(_response(request, name, [SLOT], SLOT))
    out.mark()
    for number, part in enumerate(parts, 1):
        if part:
            out.events.append(
                form % (encode(part), encode(_usage(reply.usage, number / len(parts))))
            )
        out.mark()
    out.add(
        _response(request, name, [{"text": ""}], _usage(reply.usage), finishReason=_finish(reply))
    )
    return out


def error(failure: Failure, param: str | None = None) -> tuple[int, Json]:
    status = 503 if failure.status == 529 else failure.status
    name = failure.code or _STATUS.get(status, "INTERNAL" if status >= 500 else "INVALID_ARGUMENT")
    detail: Json = {"code": status, "message": describe(failure), "status": name}
    if failure.retry_after is not None:
        kind = "type.googleapis.com/google.rpc.RetryInfo"
        detail["details"] = [{"@type": kind, "retryDelay": f"{failure.retry_after:g}s"}]
    return status, {"error": detail}


def error_event(failure: Failure, sent: int) -> bytes:
    return event(error(failure)[1])


def read_reply(request: Request, documents: list[Json], store: Store, lost: list[str]) -> Reply:
    candidates: list[Json] = []
    for document in documents:
        candidates += document.get("candidates", ())
    parts: list[Json] = []
    for candidate in candidates:
        parts += candidate.get("content", {}).get("parts", ())
    finish = _finish_reason(documents[0], candidates, request.stream)
    lost += _inexpressible(finish, candidates, parts)
    stop: Stop | None = None
    if finish in _FILTERED:
        stop = "content_filter"
    elif finish == "MAX_TOKENS":
        stop = "length"
    calls = [part["functionCall"] for part in parts if "functionCall" in part]
    return Reply(
        "".join(part.get("text", "") for part in parts if not part.get("thought")),
        [ToolCall(call["name"], call.get("args", {}), call.get("id")) for call in calls],
        _read_usage(documents[-1].get("usageMetadata", {})),
        reasoning="".join(part.get("text", "") for part in parts if part.get("thought")),
        stop=stop,
    )


def _finish_reason(first_document: Json, candidates: list[Json], streamed: bool) -> str:
    if first_document.get("promptFeedback", {}).get("blockReason"):
        return "SAFETY"
    reasons: list[str] = [
        candidate["finishReason"] for candidate in candidates if "finishReason" in candidate
    ]
    require_end(reasons or (candidates and not streamed))
    return reasons[-1] if reasons else "STOP"


def _inexpressible(finish: str, candidates: list[Json], parts: list[Json]) -> Iterator[str]:
    """What the answer holds that a Reply cannot."""
    if finish not in ("STOP", "MAX_TOKENS", *_FILTERED):
        yield f"the finish reason {finish!r}"
    if any(candidate.get("index") for candidate in candidates):
        yield "several candidates"
    for part in parts:
        if other := part.keys() - {"text", "thought", "thoughtSignature", "functionCall"}:
            yield f"a part with {min(other)!r}"


def _read_usage(counts: Json) -> Usage:
    thoughts = counts.get("thoughtsTokenCount", 0)
    return counted(
        counts.get("promptTokenCount", 0),
        counts.get("candidatesTokenCount", 0) + thoughts,
        cache_read=counts.get("cachedContentTokenCount", 0),
        reasoning=thoughts,
    )
