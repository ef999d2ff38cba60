"""OpenAI embeddings."""

import struct
from base64 import b64decode, b64encode
from typing import Annotated, Literal

import msgspec

from pinfold.model.calls import Message, Request
from pinfold.model.providers.base import Json, Rejected, Store
from pinfold.model.providers.openai import error as error
from pinfold.model.providers.openai import read_usage
from pinfold.model.replies import Reply
from pinfold.model.vectors import vectors_for


class _Body(msgspec.Struct):
    model: str
    input: str | list[str | int | list[int]]
    dimensions: Annotated[int, msgspec.Meta(ge=1, le=8192)] | None = None
    encoding_format: Literal["float", "base64"] | None = None


_decode = msgspec.json.Decoder(_Body).decode


def _inputs(given: str | list[str | int | list[int]]) -> list[str]:
    """Tokens, which LangChain sends in place of text, become one word each."""
    if isinstance(given, str):
        return [given]
    if all(isinstance(element, int) for element in given):
        return [" ".join(map(str, given))]
    return [
        " ".join(map(str, element)) if isinstance(element, list) else str(element)
        for element in given
    ]


def read(request: Request, store: Store) -> None:
    body = _decode(request.raw)
    request.model = body.model
    texts = _inputs(body.input)
    if not all(texts) or len(texts) > 2048:
        raise Rejected("'$.input' is invalid: give 1 to 2048 inputs, none empty.", param="input")
    request.messages = [Message("user", text) for text in texts]


def whole(request: Request, reply: Reply, store: Store) -> Json:
    size = request.body.get("dimensions") or (3072 if request.model.endswith("3-large") else 1536)
    data = []
    for index, vector in enumerate(vectors_for(request, reply, size)):
        shown: object = vector
        if request.body.get("encoding_format") == "base64":
            shown = b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
        data.append({"object": "embedding", "index": index, "embedding": shown})
    usage = {"prompt_tokens": reply.usage.input, "total_tokens": reply.usage.input}
    return {"object": "list", "data": data, "model": request.model, "usage": usage}


def read_reply(request: Request, documents: list[Json], store: Store, lost: list[str]) -> Reply:
    vectors = []
    for item in documents[0]["data"]:
        vector = item["embedding"]
        if isinstance(vector, str):
            packed = b64decode(vector)
            vector = struct.unpack(f"<{len(packed) // 4}f", packed)
        vectors.append(vector)
    usage = read_usage(documents[0].get("usage"), "prompt", "completion")
    return Reply(usage=usage, vectors=vectors)
