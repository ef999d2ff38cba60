"""The wire formats. Each module is a `Format`, and is imported when a request first needs it."""

from functools import cache
from importlib import import_module
from typing import cast

from pinfold.model.calls import Api
from pinfold.model.providers.base import Format

_ENDINGS: dict[str, Api] = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/embeddings": "embeddings",
    "/v1/messages": "anthropic",
    ":generateContent": "gemini",
    ":streamGenerateContent": "gemini",
}


def route(path: str) -> Api | None:
    """By the path's end, so that a base URL works with `/v1`, without it, or with a prefix."""
    for ending, api in _ENDINGS.items():
        if path.endswith(ending):
            return api
    return None


@cache
def format_of(api: Api) -> Format:
    return cast(Format, import_module(f"{__name__}.{api}"))
