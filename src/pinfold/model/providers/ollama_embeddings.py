"""Ollama's `/api/embed`, and the older `/api/embeddings`."""

from typing import Annotated

import msgspec

from pinfold.model.calls import Message, Request
from pinfold.model.providers.base import Json, Store
from pinfold.model.providers.ollama import error as error
from pinfold.model.replies import Reply, Usage
from pinfold.model.vectors import vectors_for


class _Body(msgspec.Struct):
    model: str
    input: str | list[str] | None = None
    prompt: str | None = None
    dimensions: Annotated[int, msgspec.Meta(ge=1, le=8192)] | None = None


def read(request: Request, store: Store) -> None:
    body = msgspec.json.decode(request.raw, type=_Body)
    given = body.input or body.prompt or []
    texts = [given] if isinstance(given, str) else given
    request.model = body.model
    request.messages = [Message("user", text) for text in texts]


def whole(request: Request, reply: Reply, store: Store) -> Json:
    vectors = vectors_for(request, reply, request.body.get("dimensions") or 768)
    if request.path.endswith("/embeddings"):
        return {"embedding": vectors[0] if vectors else []}
    return {"model": request.model, "embeddings": vectors, "prompt_eval_count": reply.usage.input}


def read_reply(request: Request, documents: list[Json], store: Store, lost: list[str]) -> Reply:
    body = documents[0]
    vectors = body["embeddings"] if "embeddings" in body else [body["embedding"]]
    return Reply(usage=Usage(input=body.get("prompt_eval_count", 0)), vectors=vectors)
