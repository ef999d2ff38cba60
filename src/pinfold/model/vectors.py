"""Made-up embeddings: unit vectors of the text alone, which lie close if words are shared.

Each word adds a few signed places of its own. The whole text adds a little, so no two are equal.
"""

import math
import re
import struct
from collections import Counter
from collections.abc import Sequence
from hashlib import shake_128

from pinfold.model.calls import Request
from pinfold.model.replies import Reply, Usage
from pinfold.model.script import Unexpected

_PLACES = 32  # for each word: enough that two words which share a place hardly matter
# Chinese and Japanese put no space between words, so there each character counts as one.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\u3040-\u30ff\u4e00-\u9fff]+")


def usual(request: Request) -> Reply:
    """What embeddings answer without a rule: a token is charged for each word."""
    return Reply(usage=Usage(input=len(request.text.split())))


def vectors_for(request: Request, reply: Reply, size: int) -> Sequence[Sequence[float]]:
    if not reply.vectors:
        return [embed(message.text, size) for message in request.messages]
    if len(reply.vectors) != len(request.messages):
        raise Unexpected(
            f"The reply has {len(reply.vectors)} vectors for {len(request.messages)} inputs."
        )
    return reply.vectors


def embed(text: str, size: int) -> list[float]:
    counts = Counter(_WORD.findall(text.casefold()))
    weights = {word: 1 + math.log(count) for word, count in counts.items()}
    weights[f"whole text: {text}"] = 0.1
    vector = [0.0] * size
    for word, weight in weights.items():
        digest = shake_128(word.encode()).digest(4 * _PLACES)
        for number in struct.unpack(f"<{_PLACES}i", digest):
            vector[number % size] += math.copysign(weight, number)
    length = math.hypot(*vector) or 1
    # In single precision, so that they are the same as numbers and as base64.
    packed = struct.pack(f"<{size}f", *[number / length for number in vector])
    return list(struct.unpack(f"<{size}f", packed))
