"""OpenAI Responses."""

import time
from collections.abc import Sequence
from typing import Literal

import msgspec

from pinfold.model.calls import Message, Request, Tool
from pinfold.model.providers.base import (
    NAMED_CONVERSATION,
    SLOT,
    Events,
    Json,
    Rejected,
    Store,
    arguments,
    attachment,
    encode,
    event,
    require_end,
    result,
    serial,
    template,
    text_of,
)
from pinfold.model.providers.openai import error as error
from pinfold.model.providers.openai import read_usage, wire_usage
from pinfold.model.replies import Failure, Reply, Stop, ToolCall

_INCOMPLETE: dict[Stop, str] = {"length": "max_output_tokens", "content_filter": "content_filter"}


class _Said(msgspec.Struct):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[Json]


class _Call(msgspec.Struct):
    call_id: str
    name: str
    arguments: str


class _CustomCall(msgspec.Struct):
    call_id: str
    name: str
    input: str


class _Output(msgspec.Struct):
    call_id: str
    output: str | list[Json]


class _Tool(msgspec.Struct):
    type: str
    name: str | None = None
    description: str | None = None
    parameters: Json | None = None


class _Format(msgspec.Struct):
    schema: Json | None = None


class _Text(msgspec.Struct):
    format: _Format | None = None


class _Body(msgspec.Struct):
    model: str | None = None
    prompt: Json | None = None
    conversation: str | Json | None = None
    input: str | list[Json] | None = None
    instructions: str | None = None
    previous_response_id: str | None = None
    stream: bool | None = None
    tools: list[_Tool] | None = None
    text: _Text | None = None


_decode = msgspec.json.Decoder(_Body).decode


def read(request: Request, store: Store) -> None:
    body = _decode(request.raw)
    request.model = body.model or ""
    request.stream = bool(body.stream)
    if body.model is None and not body.prompt:
        message = "Missing required parameter: 'model'."
        raise Rejected(message, param="model", code="missing_required_parameter")
    if body.conversation and body.previous_response_id:
        raise Rejected("Give only one of 'previous_response_id' and 'conversation'.")
    request.tools += [_read_tool(tool, index) for index, tool in enumerate(body.tools or ())]
    if body.text and body.text.format:
        request.output_schema = body.text.format.schema
    if body.instructions:
        request.messages.append(Message("system", body.instructions))
    _add_stored_history(request, body, store)
    items = [{"role": "user", "content": body.input}] if isinstance(body.input, str) else body.input
    # Of a conversation that was created elsewhere, we may not have seen every call.
    seen_all = request.own_conversation or not body.conversation
    extend(request.messages, items or [], store, seen_all)
    _require_answered(request)


def _read_tool(tool: _Tool, index: int) -> Tool:
    if tool.type == "function" and not tool.name:
        place = f"tools[{index}].name"
        message = f"Missing required parameter: '{place}'."
        raise Rejected(message, param=place, code="missing_required_parameter")
    return Tool(tool.name or tool.type, tool.description or "", tool.parameters or {})


def _add_stored_history(request: Request, body: _Body, store: Store) -> None:
    if previous := body.previous_response_id:
        if previous not in store:
            raise Rejected(
                f"Previous response with id '{previous}' not found.",
                param="previous_response_id",
                code="previous_response_not_found",
            )
        request.messages += store[previous]
    elif conversation := _conversation_key(request, store):
        request.own_conversation = not conversation.startswith(NAMED_CONVERSATION)
        request.messages += store.get(conversation, [])
    elif not body.input and not body.prompt:
        raise Rejected(
            'One of "input" or "previous_response_id" must be provided.',
            code="missing_required_parameter",
        )


def _require_answered(request: Request) -> None:
    answered = {result.call_id for result in request.tool_results}
    for message in request.messages:
        for call in message.tool_calls:
            if call.id not in answered:
                raise Rejected(f"No tool output found for function call {call.id}.", param="input")


def _conversation_key(request: Request, store: Store) -> str | None:
    given = request.body.get("conversation")
    if not given:
        return None
    name = str(given.get("id") if isinstance(given, dict) else given)
    return name if name in store else NAMED_CONVERSATION + name


def extend(messages: list[Message], items: list[Json], store: Store, seen_all: bool = True) -> None:
    calls = {call.id: call for message in messages for call in message.tool_calls}
    for item in items:
        kind = item.get("type") or ("message" if "role" in item else "item_reference")
        if kind in ("function_call_output", "custom_tool_call_output"):
            output = msgspec.convert(item, _Output)
            if not seen_all:
                calls.setdefault(output.call_id, ToolCall("", id=output.call_id))
            if output.call_id not in calls:
                problem = (
                    f"No tool call found for function call output with call_id {output.call_id}."
                )
                raise Rejected(problem, param="input")
            messages.append(result(calls[output.call_id], text_of(output.output)))
            continue
        for message in _messages(kind, item, store):
            calls |= {call.id: call for call in message.tool_calls}
            if message.tool_calls and messages and (last := messages[-1]).role == "assistant":
                messages[-1] = Message(
                    "assistant", last.text, (*last.tool_calls, *message.tool_calls)
                )
            else:
                messages.append(message)


def _messages(kind: str, item: Json, store: Store) -> list[Message]:
    if kind == "message":
        said = msgspec.convert(item, _Said)
        return [Message("system" if said.role == "developer" else said.role, text_of(said.content))]
    if kind == "function_call":
        call = msgspec.convert(item, _Call)
        return [
            Message(
                "assistant", "", (ToolCall(call.name, arguments(call.arguments), call.call_id),)
            )
        ]
    if kind == "custom_tool_call":
        custom = msgspec.convert(item, _CustomCall)
        return [Message("assistant", "", (ToolCall(custom.name, custom.input, custom.call_id),))]
    if kind == "item_reference":
        if (name := str(item.get("id"))) not in store:
            raise Rejected(f"Item with id '{name}' not found.", param="input")
        return store[name]
    return [] if kind == "reasoning" else [Message("assistant", attachment(item))]


def _remember(request: Request, response: Json, store: Store) -> None:
    conversation = _conversation_key(request, store)
    if conversation or request.body.get("store") is not False:
        # As at OpenAI, instructions do not carry over to the next response.
        history = request.messages[1 if request.body.get("instructions") else 0 :]
        extend(history, response["output"], store, seen_all=False)
        store[response["id"]] = history
        if conversation:
            store[conversation] = history
        for item in response["output"]:
            store[item.get("id", "")] = _messages(item["type"], item, store)


def _call_item(request: Request, call: ToolCall, status: str) -> Json:
    """In the shape that the request's own tool of that name asks for."""
    item: Json = {"id": f"fc_{serial()}", "status": status, "call_id": call.id, "name": call.name}
    kind = "function"
    for tool in request.body.get("tools") or ():
        nested = tool.get("tools") if tool["type"] == "namespace" else None
        for candidate in nested or [tool]:
            if candidate.get("name") == call.name:
                kind = candidate.get("type")
                if nested:
                    item["namespace"] = tool["name"]
    if kind == "custom":
        return item | {"type": "custom_tool_call", "input": call.arguments_text}
    return item | {"type": "function_call", "arguments": call.arguments_text}


def whole(request: Request, reply: Reply, store: Store) -> Json:
    reason = _INCOMPLETE.get(reply.stop_reason)
    status = "incomplete" if reason else "completed"
    output: list[Json] = []
    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        output.append({"id": f"rs_{serial()}", "type": "reasoning", "summary": summary})
    if reply.text or reply.refusal or not reply.tool_calls:
        part: Json = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
        if reply.refusal:
            part = {"type": "refusal", "refusal": reply.refusal}
        output.append(
            {
                "id": f"msg_{serial()}",
                "type": "message",
                "role": "assistant",
                "status": status,
                "content": [part],
            }
        )
    output += [_call_item(request, call, status) for call in reply.tool_calls]
    asked = request.body
    response = {
        "id": f"resp_{serial()}",
        "object": "response",
        "created_at": int(time.time()),
        "status": status,
        "error": None,
        "incomplete_details": {"reason": reason} if reason else None,
        "model": request.model,
        "output": output,
        "instructions": asked.get("instructions"),
        "previous_response_id": asked.get("previous_response_id"),
        "parallel_tool_calls": asked.get("parallel_tool_calls") is not False,
        "tool_choice": asked.get("tool_choice") or "auto",
        "tools": asked.get("tools") or [],
        "metadata": asked.get("metadata") or {},
        "usage": wire_usage(reply.usage, "input", "output"),
    }
    _remember(request, response, store)
    return response


class _Numbered(Events):
    def say(self, kind: str, **data: object) -> None:
        name = f"response.{kind}"
        self.add({"type": name, "sequence_number": len(self.events), **data}, name)

    def deltas(self, kind: str, texts: Sequence[str], done: Json, **at: object) -> None:
        name = f"response.{kind}.delta"
        form = template({"type": name, "sequence_number": SLOT, **at, "delta": SLOT}, name)
        numbered = enumerate(texts, len(self.events))
        self.add_chunks([form % (b"%d" % number, encode(text)) for number, text in numbered])
        self.say(f"{kind}.done", **at, **done)


def stream(request: Request, reply: Reply, store: Store) -> Events:
    response = whole(request, reply, store)
    begun: Json = response | {
        "status": "in_progress",
        "output": [],
        "usage": None,
        "incomplete_details": None,
    }
    out = _Numbered()
    out.say("created", response=begun)
    out.say("in_progress", response=begun)
    out.mark()
    calls = iter(reply.tool_calls)
    for index, item in enumerate(response["output"]):
        at = {"item_id": item["id"], "output_index": index}
        if item["type"] == "reasoning":
            out.say("output_item.added", output_index=index, item=item | {"summary": []})
            part = item["summary"][0]
            at["summary_index"] = 0
            out.say("reasoning_summary_part.added", **at, part=part | {"text": ""})
            out.deltas(
                "reasoning_summary_text", reply.reasoning_chunks, {"text": part["text"]}, **at
            )
            out.say("reasoning_summary_part.done", **at, part=part)
        elif item["type"] == "message":
            empty = item | {"status": "in_progress", "content": []}
            out.say("output_item.added", output_index=index, item=empty)
            part = item["content"][0]
            at["content_index"] = 0
            key = "refusal" if reply.refusal else "text"
            extra: Json = {} if reply.refusal else {"logprobs": []}
            out.say("content_part.added", **at, part=part | {key: ""})
            out.deltas(part["type"], reply.text_chunks, {key: part[key]}, **at, **extra)
            out.say("content_part.done", **at, part=part)
        elif item["type"] == "custom_tool_call":
            empty = item | {"status": "in_progress", "input": ""}
            out.say("output_item.added", output_index=index, item=empty)
            out.deltas("custom_tool_call_input", next(calls).chunks, {"input": item["input"]}, **at)
        else:
            empty = item | {"status": "in_progress", "arguments": ""}
            out.say("output_item.added", output_index=index, item=empty)
            done = {"name": item["name"], "arguments": item["arguments"]}
            out.deltas("function_call_arguments", next(calls).chunks, done, **at)
        out.say("output_item.done", output_index=index, item=item)
    out.say(response["status"], response=response)
    return out


def error_event(failure: Failure, sent: int) -> bytes:
    # The SDK's type has the fields at the top; the API also nests them, which makes the SDK raise.
    detail = error(failure)[1]["error"]
    return event(detail | {"type": "error", "sequence_number": sent, "error": detail}, "error")


def read_reply(request: Request, documents: list[Json], store: Store, lost: list[str]) -> Reply:
    snapshots = [document["response"] for document in documents if "response" in document]
    response = snapshots[-1] if request.stream else documents[0]
    require_end(response.get("status", "completed") in ("completed", "incomplete"))
    _remember(request, response, store)
    texts, calls = _read_output(response["output"], lost)
    reason = (response.get("incomplete_details") or {}).get("reason")
    return Reply(
        texts["output_text"],
        calls,
        read_usage(response.get("usage"), "input", "output"),
        reasoning=texts["summary_text"] or texts["reasoning_text"],
        refusal="" if texts["output_text"] else texts["refusal"],
        stop=next((stop for stop, name in _INCOMPLETE.items() if name == reason), None),
    )


def _read_output(output: list[Json], lost: list[str]) -> tuple[dict[str, str], list[ToolCall]]:
    """The text of each type of part, and the tool calls."""
    texts = {"output_text": "", "refusal": "", "summary_text": "", "reasoning_text": ""}
    calls = []
    for item in output:
        if item["type"] == "function_call":
            calls.append(ToolCall(item["name"], arguments(item["arguments"]), item["call_id"]))
        elif item["type"] == "custom_tool_call":
            calls.append(ToolCall(item["name"], item["input"], item["call_id"]))
        elif item["type"] in ("message", "reasoning"):
            for part in (item.get("summary") or []) + (item.get("content") or []):
                if part["type"] in texts:
                    texts[part["type"]] += text_of([part])
                else:
                    lost.append(f"a part of type {part['type']!r}")
        else:
            lost.append(f"an item of type {item['type']!r}")
    return texts, calls
