"""Ollama's own API: `/api/chat` and `/api/generate`."""

import time
from collections.abc import Iterator

import msgspec

from pinfold.model.calls import Message, Request, Role, Tool
from pinfold.model.providers.base import (
    Events,
    Json,
    Store,
    arguments,
    attachment,
    counted,
    describe,
    event,
    require_end,
    result,
)
from pinfold.model.replies import Failure, Reply, ToolCall


class _Function(msgspec.Struct):
    name: str
    arguments: Json = {}
    description: str | None = None
    parameters: Json | None = None


class _Wrapped(msgspec.Struct):
    function: _Function


class _Message(msgspec.Struct):
    role: Role
    content: str | None = None
    images: list[str] | None = None
    tool_calls: list[_Wrapped] | None = None
    tool_name: str | None = None


class _Body(msgspec.Struct):
    model: str
    messages: list[_Message] | None = None
    system: str | None = None
    prompt: str | None = None
    tools: list[_Wrapped] | None = None
    format: str | Json | None = None
    stream: bool | None = None


def read(request: Request, store: Store) -> None:
    """Ollama hands any history to the model's template, so there is little to reject."""
    body = msgspec.json.decode(request.raw, type=_Body)
    request.model = body.model
    request.stream = body.stream is not False
    for tool in body.tools or ():
        given = tool.function
        request.tools.append(Tool(given.name, given.description or "", given.parameters or {}))
    if isinstance(body.format, dict):
        request.output_schema = body.format
    if body.system:
        request.messages.append(Message("system", body.system))
    if body.prompt:
        request.messages.append(Message("user", body.prompt))
    request.messages += _conversation(body.messages or [])


def _conversation(messages: list[_Message]) -> Iterator[Message]:
    waiting: list[ToolCall] = []  # Ollama's calls have no ids, so results are matched in order
    for message in messages:
        images = [attachment({"image": image}) for image in message.images or ()]
        text = "\n".join(filter(None, [message.content, *images]))
        if message.role == "tool":
            call = waiting.pop(0) if waiting else ToolCall("")
            yield result(ToolCall(message.tool_name or call.name), text)
        else:
            made = [call.function for call in message.tool_calls or ()]
            waiting = [ToolCall(function.name, function.arguments) for function in made]
            yield Message(message.role, text, tuple(waiting))


def _piece(request: Request, text: str = "", **more: object) -> Json:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    piece: Json = {"model": request.model, "created_at": now, "done": False}
    said = {name: value for name, value in more.items() if value}
    if request.path.endswith("/generate"):
        return piece | {"response": text, **said}
    return piece | {"message": {"role": "assistant", "content": text, **said}}


def _call(call: ToolCall) -> Json:
    given = arguments(call.arguments_text)
    as_object = {"INVALID_JSON": given} if isinstance(given, str) else given
    return {"function": {"name": call.name, "arguments": as_object}}


def _ending(reply: Reply) -> Json:
    return {
        "done": True,
        "done_reason": "length" if reply.stop == "length" else "stop",
        "prompt_eval_count": reply.usage.input,
        "eval_count": reply.usage.output,
    }


def whole(request: Request, reply: Reply, store: Store) -> Json:
    calls = [_call(call) for call in reply.tool_calls]
    text = reply.text or reply.refusal
    return _piece(request, text, thinking=reply.reasoning, tool_calls=calls) | _ending(reply)


def stream(request: Request, reply: Reply, store: Store) -> Events:
    out = Events()
    out.mark()
    out.add_chunks(event(_piece(request, thinking=text)) for text in reply.reasoning_chunks)
    out.add_chunks(event(_piece(request, text)) for text in reply.text_chunks)
    for call in reply.tool_calls:
        out.mark()  # a call arrives whole, in place of its second chunk
        out.add_chunks([event(_piece(request, tool_calls=[_call(call)]))])
    out.add(_piece(request) | _ending(reply))
    return out


def error(failure: Failure, param: str | None = None) -> tuple[int, Json]:
    return 503 if failure.status == 529 else failure.status, {"error": describe(failure)}


def error_event(failure: Failure, sent: int) -> bytes:
    return event(error(failure)[1])


def read_reply(request: Request, documents: list[Json], store: Store, lost: list[str]) -> Reply:
    last = documents[-1]
    require_end(last.get("done"))
    pieces = [document.get("message", document) for document in documents]
    made = [call["function"] for piece in pieces for call in piece.get("tool_calls") or ()]
    return Reply(
        "".join(piece.get("content") or piece.get("response") or "" for piece in pieces),
        [ToolCall(function["name"], function.get("arguments") or {}) for function in made],
        counted(last.get("prompt_eval_count", 0), last.get("eval_count", 0)),
        reasoning="".join(piece.get("thinking") or "" for piece in pieces),
        stop="length" if last.get("done_reason") == "length" else None,
    )
