"""Gemini `embedContent` and `batchEmbedContents`."""

from typing import Annotated

import msgspec

from pinfold.model.calls import Message, Request
from pinfold.model.providers.base import Json, Rejected, Store, text_of
from pinfold.model.providers.gemini import camel
from pinfold.model.providers.gemini import error as error
from pinfold.model.replies import Reply
from pinfold.model.vectors import vectors_for


class _Content(msgspec.Struct):
    parts: list[Json]


class _Input(msgspec.Struct, rename="camel"):
    content: _Content
    output_dimensionality: Annotated[int, msgspec.Meta(ge=1, le=8192)] = 3072


class _Batch(msgspec.Struct):
    requests: list[_Input]


def _inputs(request: Request) -> list[_Input]:
    if request.path.endswith(":embedContent"):
        return [msgspec.convert(camel(request.body), _Input)]
    return msgspec.convert(camel(request.body), _Batch).requests


def read(request: Request, store: Store) -> None:
    request.model = request.path.rpartition("/")[2].rpartition(":")[0]
    request.messages = [Message("user", text_of(given.content.parts)) for given in _inputs(request)]
    if not request.messages:
        raise Rejected("* BatchEmbedContentsRequest.requests: must not be empty.\n")


def whole(request: Request, reply: Reply, store: Store) -> Json:
    size = _inputs(request)[0].output_dimensionality
    embeddings = [{"values": vector} for vector in vectors_for(request, reply, size)]
    if request.path.endswith(":embedContent"):
        return {"embedding": embeddings[0]}
    return {"embeddings": embeddings}


def read_reply(request: Request, documents: list[Json], store: Store, lost: list[str]) -> Reply:
    embeddings = documents[0].get("embeddings") or [documents[0]["embedding"]]
    return Reply(vectors=[embedding["values"] for embedding in embeddings])
