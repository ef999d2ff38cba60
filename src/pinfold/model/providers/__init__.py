"""The wire formats. Each module is a `Format`, and is imported when a request first needs it."""

import re
from functools import cache
from importlib import import_module
from typing import cast

from pinfold.model.calls import Api, Headers
from pinfold.model.providers.base import Format

_ENDINGS: dict[str, tuple[Api, str]] = {
    "/chat/completions": ("chat", "chat"),
    "/responses": ("responses", "responses"),
    "/api/embeddings": ("embeddings", "ollama_embeddings"),
    "/api/embed": ("embeddings", "ollama_embeddings"),
    "/embeddings": ("embeddings", "embeddings"),
    "/v1/messages": ("anthropic", "anthropic"),
    ":generateContent": ("gemini", "gemini"),
    ":streamGenerateContent": ("gemini", "gemini"),
    ":embedContent": ("embeddings", "gemini_embeddings"),
    ":batchEmbedContents": ("embeddings", "gemini_embeddings"),
    "/converse": ("bedrock", "bedrock"),
    "/converse-stream": ("bedrock", "bedrock"),
    "/api/chat": ("ollama", "ollama"),
    "/api/generate": ("ollama", "ollama"),
}
RECORDED_FORMATS = sorted({wire for _, wire in _ENDINGS.values()})
_CLAUDE_IN_A_CLOUD = (
    r"(anthropic|claude).*(:(rawP|streamRawP)redict|/invoke(-with-response-stream)?)$"
)
_LOOKUPS = {
    "POST": r"(/count_tokens|/input_tokens|:countTokens|/count-tokens|/conversations|/api/show)$",
    "GET": r"(/models(/.+)?|/api/tags)$",
}


def route(method: str, path: str) -> tuple[Api, str] | None:
    """The API and its module, by the path's end, so that a base URL may have any prefix."""
    if method == "POST":
        for ending, found in _ENDINGS.items():
            if path.endswith(ending):
                return found
        if re.search(_CLAUDE_IN_A_CLOUD, path):
            return "anthropic", "anthropic"
    if method in _LOOKUPS and re.search(_LOOKUPS[method], path):
        return "lookup", "lookups"
    return None


def guess(path: str, headers: Headers) -> tuple[Api, str]:
    """Whose kind of error the client of an unknown path will understand."""
    if ":" in path:
        return "gemini", "gemini"
    return ("anthropic", "anthropic") if "anthropic-version" in headers else ("chat", "chat")


@cache
def format_of(wire: str) -> Format:
    return cast(Format, import_module(f"{__name__}.{wire}"))
