"""Calls that no model answers: lists of models, counts of tokens, and new conversations."""

from urllib.parse import unquote

import msgspec

from pinfold.model.calls import Request
from pinfold.model.providers.base import Json, Store, serial
from pinfold.model.providers.openai import error as error
from pinfold.model.replies import Reply

_DATE = "2025-01-01T00:00:00Z"
_SECONDS = 1735689600
_COUNT_NAMES = {
    "/count_tokens": "input_tokens",
    "/input_tokens": "input_tokens",
    ":countTokens": "totalTokens",
    "/count-tokens": "inputTokens",
}
_NOT_COUNTED = ("model", "role", "type")


def read(request: Request, store: Store) -> None:
    if request.raw:
        request.model = str(msgspec.json.decode(request.raw, type=dict).get("model", ""))


def creates_conversation(request: Request) -> bool:
    return request.path.endswith("/conversations")


def answer(request: Request, names: list[str], store: Store) -> Json:
    path = request.path
    for ending, field in _COUNT_NAMES.items():
        if path.endswith(ending):
            extra = {"object": "response.input_tokens"} if ending == "/input_tokens" else {}
            return {field: _count_words(request.body), **extra}
    if creates_conversation(request):
        name = f"conv_{serial()}"
        _begin_conversation(request, name, store)
        return {"id": name, "object": "conversation", "created_at": _SECONDS, "metadata": {}}
    if path.endswith("/api/tags"):
        return {"models": [{"name": name, "model": name, "modified_at": _DATE} for name in names]}
    if path.endswith("/api/show"):
        return {"template": "", "model_info": {}, "capabilities": ["completion", "tools"]}
    if not path.endswith("/models"):
        return _model(request, unquote(path.partition("/models/")[2]))
    models = [_model(request, name) for name in names]
    if _is_gemini(request):
        return {"models": models}
    return {"object": "list", "data": models, "has_more": False}


def _is_gemini(request: Request) -> bool:
    return "x-goog-api-key" in request.headers or "/v1beta/" in request.path


def _model(request: Request, name: str) -> Json:
    if "anthropic-version" in request.headers:
        return {"id": name, "type": "model", "display_name": name, "created_at": _DATE}
    if _is_gemini(request):
        methods = ["generateContent", "countTokens", "embedContent"]
        return {"name": f"models/{name}", "supportedGenerationMethods": methods}
    return {"id": name, "object": "model", "created": _SECONDS, "owned_by": "pinfold"}


def _count_words(value: object) -> int:
    if isinstance(value, dict):
        return sum(_count_words(item) for key, item in value.items() if key not in _NOT_COUNTED)
    if isinstance(value, list):
        return sum(map(_count_words, value))
    return len(value.split()) if isinstance(value, str) else 0


def _begin_conversation(request: Request, name: str, store: Store) -> None:
    from pinfold.model.providers.responses import extend

    store[name] = []
    if request.raw:
        extend(store[name], request.body.get("items") or [], store)


def read_reply(request: Request, documents: list[Json], store: Store, lost: list[str]) -> Reply:
    if creates_conversation(request):
        _begin_conversation(request, documents[0]["id"], store)
    return Reply()
