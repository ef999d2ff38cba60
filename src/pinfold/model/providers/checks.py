"""What a provider refuses in a request that is well-formed: its tools, schemas, parts and budgets.

Invariant: only what the provider is known to refuse is refused. Servers that merely speak OpenAI's
format accept more than OpenAI does, so its rules are not applied to them.
"""

import re
from collections.abc import Iterator
from typing import Any

from pinfold.model.calls import Request
from pinfold.model.providers.base import Json, Rejected

# OpenAI's SDK says 64 characters, but the API has been seen to take 128.
_NAME = r"[a-zA-Z0-9_-]{1,128}"
_TOOL_NAMES = {
    "gemini": r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}",
    "bedrock": r"[a-zA-Z0-9_-]{1,64}",
}
_CHAT_PARTS = ("text", "image_url", "input_audio", "refusal", "audio", "file")
_RESPONSES_INPUT = ("input_text", "input_image", "input_file", "input_audio")
_RESPONSES_OUTPUT = ("output_text", "refusal")
# Anthropic adds kinds of block often, so only those that are surely OpenAI's are refused.
_NOT_ANTHROPICS = ("image_url", "input_text", "input_image", "input_audio", "output_text")
_CACHE_BREAKPOINTS = 4
_SMALLEST_BUDGET = 1024


def objection(request: Request) -> Rejected | None:
    if request.wire in ("chat", "responses"):
        if request.provider not in ("", "azure"):
            return None
        faults = _chat(request) if request.wire == "chat" else _responses(request)
    elif request.wire == "anthropic":
        faults = _anthropic(request)
    elif request.wire == "gemini":
        faults = _gemini(request)
    elif request.wire == "bedrock":
        faults = _tool_names(request)
    else:
        return None
    fault = next(faults, None)
    return Rejected(fault) if fault else None


def _tool_names(request: Request) -> Iterator[str]:
    pattern = _TOOL_NAMES.get(request.wire, _NAME)
    for tool in request.tools:
        if not re.fullmatch(pattern, tool.name):
            yield f"Invalid tool name {tool.name!r}: it must match the pattern '^{pattern}$'."


def _parts(message: Json) -> list[Json]:
    content = message.get("content")
    return content if isinstance(content, list) else []


def _chat(request: Request) -> Iterator[str]:
    body = request.body
    yield from _tool_names(request)
    for tool in body.get("tools") or ():
        if tool["type"] not in ("function", "custom"):
            yield f"Invalid tool type {tool['type']!r}. Supported: 'function' and 'custom'."
        yield from _strict(tool.get("function") or {}, "parameters")
    if output := body.get("response_format"):
        yield from _strict(output.get("json_schema") or {}, "schema")
        yield from _json_mode(request, output)
    if body.get("tool_choice") not in (None, "none", "auto") and not request.tools:
        yield "'tool_choice' is only allowed when 'tools' are specified."
    for index, message in enumerate(body["messages"]):
        for part in _parts(message):
            if part.get("type") not in _CHAT_PARTS:
                yield _wrong_part(f"messages[{index}]", part, _CHAT_PARTS)


def _responses(request: Request) -> Iterator[str]:
    body = request.body
    yield from _tool_names(request)
    for tool in body.get("tools") or ():
        for function in (tool, *(tool.get("tools") or ())):
            yield from _strict(function, "parameters")
    stored = body.get("prompt") or body.get("conversation")  # may hold tools and words unseen
    if output := (body.get("text") or {}).get("format"):
        yield from _strict(output, "schema")
        if not stored:
            yield from _json_mode(request, output)
    if body.get("tool_choice") == "required" and not (request.tools or stored):
        yield "Tool choice 'required' must be specified with 'tools' parameter."
    if isinstance(body.get("input"), list):
        yield from _responses_parts(body["input"])


def _responses_parts(items: list[Json]) -> Iterator[str]:
    for index, item in enumerate(items):
        if "role" not in item:
            continue
        allowed = _RESPONSES_OUTPUT if item["role"] == "assistant" else _RESPONSES_INPUT
        for part in _parts(item):
            if part.get("type") not in (*_RESPONSES_INPUT, *allowed):
                yield _wrong_part(f"input[{index}]", part, allowed)


def _wrong_part(place: str, part: Json, allowed: tuple[str, ...]) -> str:
    supported = ", ".join(map(repr, allowed))
    return f"Invalid type {part.get('type')!r} in {place}.content. Supported: {supported}."


def _json_mode(request: Request, output: Json) -> Iterator[str]:
    if output.get("type") == "json_object" and "json" not in request.text.lower():
        yield "The messages must contain the word 'json' in some form, to use 'json_object'."


def _strict(definition: Json, schema_field: str) -> Iterator[str]:
    schema = definition.get(schema_field)
    if not (definition.get("strict") and isinstance(schema, dict) and schema):
        return
    start = f"Invalid strict schema for {definition.get('name')!r}:"
    if schema.get("type", "object") != "object" or "anyOf" in schema:
        yield f"{start} its top level must be of type 'object'."
    for place, inner in _schemas(schema, "$"):
        if inner.get("type") != "object" and "properties" not in inner:
            continue
        if inner.get("additionalProperties") is not False:
            yield f"{start} at {place}, 'additionalProperties' must be supplied and be false."
        for name in inner.get("properties") or ():
            if name not in (inner.get("required") or ()):
                yield f"{start} at {place}, 'required' must list every property. Missing {name!r}."


def _schemas(schema: Any, place: str) -> Iterator[tuple[str, Json]]:
    if not isinstance(schema, dict):
        return
    yield place, schema
    for keyword in ("properties", "$defs", "definitions"):
        for name, inner in (schema.get(keyword) or {}).items():
            yield from _schemas(inner, f"{place}.{name}")
    for inner in (schema.get("items"), *(schema.get("anyOf") or ())):
        yield from _schemas(inner, place)


def _anthropic(request: Request) -> Iterator[str]:
    body = request.body
    tools = body.get("tools") or []
    yield from _anthropic_tools(tools)
    if isinstance(body.get("tool_choice"), str):
        yield "tool_choice: Input should be a valid dictionary or object."
    yield from _thinking_budget(request)
    blocks = [block for message in body["messages"] for block in _parts(message)]
    blocks += [inner for block in blocks for inner in _parts(block)]
    for block in blocks:
        if block.get("type") in _NOT_ANTHROPICS:
            yield f"messages: Input tag {block['type']!r} does not match any of the expected tags."
    system = _parts({"content": body.get("system")})
    marked = sum(bool(block.get("cache_control")) for block in (*tools, *system, *blocks))
    if marked > _CACHE_BREAKPOINTS:
        yield f"A maximum of 4 blocks with cache_control may be provided. Found {marked}."


def _anthropic_tools(tools: list[Json]) -> Iterator[str]:
    for index, tool in enumerate(tools):
        if tool.get("type") == "function":
            yield f"tools.{index}: Input tag 'function' does not match any of the expected tags."
        if tool.get("type") not in (None, "custom"):
            continue  # one of Anthropic's own
        if "input_schema" not in tool:
            yield f"tools.{index}.custom.input_schema: Field required"
        if not re.fullmatch(_NAME, tool.get("name", "")):
            yield f"tools.{index}.custom.name: String should match pattern '^{_NAME}$'"
    names = [tool["name"] for tool in tools if "name" in tool]
    if len(set(names)) < len(names):
        yield "tools: Tool names must be unique."


def _thinking_budget(request: Request) -> Iterator[str]:
    body = request.body
    thinking = body.get("thinking")
    if not isinstance(thinking, dict) or thinking.get("type") != "enabled":
        return
    budget = thinking.get("budget_tokens")
    # With this beta the budget is for the whole turn, and may exceed one answer's limit.
    betas = f"{request.headers.get('anthropic-beta')} {body.get('anthropic_beta')}"
    if not isinstance(budget, int) or budget < _SMALLEST_BUDGET:
        yield "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024"
    elif budget >= body["max_tokens"] and "interleaved-thinking" not in betas:
        yield "`max_tokens` must be greater than `thinking.budget_tokens`."


def _gemini(request: Request) -> Iterator[str]:
    from pinfold.model.providers.gemini import camel

    body = camel(request.body)
    yield from _tool_names(request)
    for tool in body.get("tools") or ():
        for field in sorted(tool.keys() & {"type", "function", "name", "inputSchema"}):
            yield f"Invalid JSON payload received. Unknown name \"{field}\" at 'tools'."
    for content in body["contents"]:
        if any("type" in part for part in content["parts"]):
            yield "Invalid JSON payload received. Unknown name \"type\" at 'contents.parts'."
