"""Everything in a request that can change the answer and is not in its prompt.

Invariant: a field counts unless it is listed here as part of the prompt or as without effect, so a
field that we have never heard of is matched too. Nested fields get dotted names.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from pinfold.model.calls import Request
from pinfold.model.providers.gemini import camel

Settings = dict[str, Any]

_IN_THE_PROMPT = re.compile(
    r"model|messages|input|instructions|previous_response_id|system|systemInstruction|contents?"
    r"|requests\.\d+\.(model|content)"
    r"|response_format\.json_schema\.schema|(text|output_config)\.format\.schema"
    r"|generationConfig\.response(Json)?Schema|outputConfig\.textFormat\.structure\.jsonSchema\.schema"
)
_WITHOUT_EFFECT = re.compile(
    r"stream|stream_options|user|metadata|requestMetadata|labels|store|safety_identifier"
    r"|prompt_cache_(key|retention)|keep_alive|anthropic_version|(.+\.)?(cache_control|cachePoint)"
)
# What each API calls the settings that they share.
_GROUPS = r"((generationConfig|inferenceConfig|options)\.)?"
_GROUPS_OF_SETTINGS = ("generationConfig", "inferenceConfig", "options", "toolConfig")
_COMMON_NAMES = {
    "max_tokens": r"max_(completion|output)_tokens|max(Output)?Tokens|num_predict",
    "temperature": "temperature",
    "top_p": "top_p|topP",
    "top_k": "top_k|topK",
    "seed": "seed",
    "stop": "stop|stop_sequences|stopSequences",
}
_DEFAULTS = {
    "tool_choice": "auto",
    "tool_choice.type": "auto",
    "toolConfig.functionCallingConfig.mode": "AUTO",
    # These follow from the output schema, which is in the prompt.
    "response_format.type": "json_schema",
    "text.format.type": "json_schema",
    "output_config.format.type": "json_schema",
}
_TOOL_IN_THE_PROMPT = (
    *("name", "description", "parameters"),
    *("input_schema", "inputSchema", "parametersJsonSchema"),
)
_MESSAGE_FIELDS = ("name", "phase", "namespace", "prefix", "partial", "audio")
_REASONING = (
    *("reasoning", "reasoning_content", "reasoning_details", "reasoningContent"),
    *("thinking", "redacted_thinking", "thought", "thoughtSignature"),
)


def _body_and_tools(request: Request) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """A copy of the body without the fields that one API keeps elsewhere, and its tools."""
    body = dict(camel(request.body) if request.wire.startswith("gemini") else request.body)
    tools = list(body.pop("tools", None) or ())
    if request.wire == "bedrock" and body.get("toolConfig"):
        body["toolConfig"] = dict(body["toolConfig"])
        tools = body["toolConfig"].pop("tools", [])
    if request.wire.startswith("ollama"):
        body.pop("prompt", None)
    if request.own_conversation:
        del body["conversation"]  # its id is new in each run, and its history is in the prompt
    return body, tools


def settings_of(request: Request) -> Settings:
    body, tools = _body_and_tools(request)
    fields = [(name, value) for name, value in body.items() if not _says_nothing(name, value)]
    fields += _tool_fields(tools)
    fields += _message_fields(body.get("messages") or body.get("input"))
    fields.append(("reasoning_sent_back", _has_reasoning(body) or None))
    deployment = re.search("/deployments/([^/]+)", request.path)
    fields.append(("deployment", deployment and deployment[1]))
    fields.append(("provider", request.provider or None))
    fields.append(("anthropic-beta", request.headers.get("anthropic-beta")))
    settings = dict(pair for name, value in fields for pair in _flatten(name, value))
    return dict(sorted(settings.items()))


def _says_nothing(name: str, value: object) -> bool:
    """Other empty objects do count: `web_search_options={}` switches the search on."""
    return value == [] or (value == {} and name in _GROUPS_OF_SETTINGS)


def hide_credentials(name: str, value: Any) -> Any:
    """A remote tool's credentials travel in the request's body, under names such as these."""
    if isinstance(value, str) and re.search(r"(?i)(authorization(_token)?|api[_-]?key)$", name):
        scheme, _, _ = value.rpartition(" ")
        return f"{scheme} <secret token>".lstrip()
    return value


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if value is None or _IN_THE_PROMPT.fullmatch(name) or _WITHOUT_EFFECT.fullmatch(name):
        return
    for common, spellings in _COMMON_NAMES.items():
        if re.fullmatch(f"{_GROUPS}({spellings})", name):
            name = common
    if value and isinstance(value, list | dict):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in items:
            yield from _flatten(f"{name}.{key}", item)
    elif name not in _DEFAULTS or _DEFAULTS[name] != value:
        yield name, value


def _tool_fields(tools: list[dict[str, Any]]) -> Iterator[tuple[str, Any]]:
    """What the prompt leaves out of each tool: `strict`, nested tools, a server tool's options."""
    for tool in tools:
        rest = dict(tool)
        if declarations := rest.pop("functionDeclarations", None):
            yield from _tool_fields(declarations)
        for wrapper in ("function", "custom", "toolSpec"):
            rest |= rest.pop(wrapper, None) or {}
        label = rest.get("name") or rest.get("server_label") or rest.get("type")
        prefix = f"tools.{label}" if label else "tools"
        for key, value in rest.items():
            if key not in _TOOL_IN_THE_PROMPT and (key, value) != ("type", "function"):
                yield f"{prefix}.{key}", value


def _message_fields(messages: object) -> Iterator[tuple[str, Any]]:
    """What the prompt leaves out of each message."""
    if not isinstance(messages, list):
        return
    for index, message in enumerate(messages):
        if not isinstance(message, dict):
            continue
        names_a_tool = "call_id" in message or message.get("role") in ("tool", "function")
        for key in _MESSAGE_FIELDS:
            if message.get(key) and not (key == "name" and names_a_tool):
                yield f"messages.{index}.{key}", message[key]
        if message.get("role") == "developer":
            yield f"messages.{index}.role", "developer"


def _has_reasoning(body: dict[str, Any]) -> bool:
    """Does the history hold the model's earlier reasoning, in any API's spelling?"""
    history = body.get("messages") or body.get("input") or body.get("contents")
    if not isinstance(history, list):
        return False
    messages = [message for message in history if isinstance(message, dict)]
    contents = [message.get("content") or message.get("parts") for message in messages]
    parts = [part for content in contents if isinstance(content, list) for part in content]
    return any(
        piece.get("type") in _REASONING or any(map(piece.get, _REASONING))
        for piece in (*messages, *parts)
    )


def is_ignored(name: str, ignore: Sequence[str]) -> bool:
    """`reasoning` covers `reasoning.effort` too."""
    return any(fnmatchcase(name, given) or fnmatchcase(name, f"{given}.*") for given in ignore)


def describe_changes(
    recorded: Mapping[str, Any], today: Mapping[str, Any], names: list[str]
) -> str:
    def shown(settings: Mapping[str, Any], name: str) -> str:
        return repr(hide_credentials(name, settings[name])) if name in settings else "not set"

    lines = [f"  {name}: was {shown(recorded, name)}, is {shown(today, name)}" for name in names]
    return "\n".join(lines)
