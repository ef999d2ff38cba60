"""OpenAI embeddings: unit vectors that depend on the input alone."""

import math
import struct
from base64 import b64encode
from hashlib import shake_128
from typing import Annotated, Literal

import msgspec

from pinfold.model.calls import Message, Request
from pinfold.model.providers.base import Json, Rejected, Store
from pinfold.model.providers.openai import error as error
from pinfold.model.providers.openai import heard_usage
from pinfold.model.replies import Reply, Usage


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
    if all(isinstance(one, int) for one in given):
        return [" ".join(map(str, given))]
    return [" ".join(map(str, one)) if isinstance(one, list) else str(one) for one in given]


def read(request: Request, store: Store) -> None:
    body = _decode(request.raw)
    request.model, texts = body.model, _inputs(body.input)
    if not all(texts) or len(texts) > 2048:
        raise Rejected("'$.input' is invalid: give 1 to 2048 inputs, none empty.", param="input")
    request.messages = [Message("user", text) for text in texts]


def usual(request: Request) -> Reply:
    """What embeddings answer without a rule: a token is charged for each word."""
    return Reply(usage=Usage(input=len(request.text.split())))


def _vector(text: str, size: int) -> bytes:
    numbers = struct.unpack(f"<{size}h", shake_128(text.encode()).digest(2 * size))
    length = math.hypot(*numbers) or 1
    return struct.pack(f"<{size}f", *[number / length for number in numbers])


def whole(request: Request, reply: Reply, store: Store) -> Json:
    size = request.body.get("dimensions") or (3072 if request.model.endswith("3-large") else 1536)
    packed = request.body.get("encoding_format") == "base64"
    data = []
    for index, message in enumerate(request.messages):
        vector = _vector(message.text, size)
        shown = b64encode(vector).decode() if packed else struct.unpack(f"<{size}f", vector)
        data.append({"object": "embedding", "index": index, "embedding": shown})
    usage = {"prompt_tokens": reply.usage.input, "total_tokens": reply.usage.input}
    return {"object": "list", "data": data, "model": request.model, "usage": usage}


def hear(request: Request, documents: list[Json], store: Store, lost: list[str]) -> Reply:
    return Reply(usage=heard_usage(documents[0].get("usage"), "prompt", "completion"))
