"""How each API separates the events of a stream. Formats write server-sent events, recast here."""

import re
import struct
from binascii import a2b_base64, b2a_base64, crc32
from collections.abc import Iterable, Iterator
from enum import Enum

import msgspec

from pinfold.core.errors import Invalid
from pinfold.model.calls import Request


class Framing(Enum):
    """The values are the content types."""

    EVENTS = "text/event-stream; charset=utf-8"
    ARRAY = "application/json"
    LINES = "application/x-ndjson"
    AWS = "application/vnd.amazon.eventstream"


def framing_of(request: Request, target: str) -> Framing:
    if request.wire == "gemini" and "alt=sse" not in target:
        return Framing.ARRAY
    if request.wire == "ollama":
        return Framing.LINES
    if request.path.endswith(("/converse-stream", "/invoke-with-response-stream")):
        return Framing.AWS
    return Framing.EVENTS


def recast(events: list[bytes], framing: Framing, request: Request) -> list[bytes]:
    """An array's closing bracket is left to the caller, which may cut the stream before it."""
    if framing is Framing.EVENTS:
        return events
    documents = [event.partition(b"data: ")[2].rstrip() for event in events]
    if framing is Framing.ARRAY:
        return [(b"," if index else b"[") + data for index, data in enumerate(documents)]
    if framing is Framing.LINES:
        return [data + b"\n" for data in documents]
    if request.wire == "anthropic":
        encoded = [b2a_base64(data, newline=False).decode() for data in documents]
        return [_aws_message("chunk", {"bytes": text}) for text in encoded]
    return [_aws_message(*msgspec.json.decode(data).popitem()) for data in documents]


def _aws_message(name: str, payload: object) -> bytes:
    """botocore reads this format, but has nothing that writes it."""
    kind = "exception" if name.endswith("Exception") else "event"
    fields = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    headers = b""
    for field, value in fields.items():
        headers += bytes([len(field)]) + field.encode()
        headers += struct.pack(">BH", 7, len(value)) + value.encode()  # 7 says that it is text
    body = msgspec.json.encode(payload)
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    message = prelude + struct.pack(">I", crc32(prelude)) + headers + body
    return message + struct.pack(">I", crc32(message))


def read_stream(received: Iterable[bytes], content_type: str) -> Iterator[tuple[bytes, bytes]]:
    """Each event of a provider's stream as it came, with its JSON if it has any."""
    if content_type == Framing.AWS.value:
        yield from _read_aws(received)
        return
    by_lines = content_type == Framing.LINES.value
    separator = rb"(?<=\n)" if by_lines else rb"(?<=\n\n)|(?<=\r\n\r\n)"
    rest = b""
    for data in received:
        *events, rest = re.split(separator, rest + data)
        for event in events:
            yield event, event.strip() if by_lines else _data_of(event)
    if rest:
        yield rest, rest.strip() if by_lines else _data_of(rest)


def _data_of(event: bytes) -> bytes:
    lines = [line[5:] for line in event.splitlines() if line.startswith(b"data:")]
    data = b"".join(lines).strip()
    return b"" if data == b"[DONE]" else data


def _read_aws(received: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
    rest = b""
    for data in received:
        rest += data
        while len(rest) >= 16 and len(rest) >= (size := max(16, int.from_bytes(rest[:4]))):
            message = rest[:size]
            rest = rest[size:]
            body_start = 12 + int.from_bytes(message[4:8])
            named = re.search(rb"(?s):(?:event|exception)-type\x07(..)", message[:body_start])
            if not named:
                raise Invalid("An event of the stream has no type.")
            name = message[named.end() : named.end() + int.from_bytes(named[1])]
            body = message[body_start:-4]
            if name == b"chunk":
                yield message, a2b_base64(msgspec.json.decode(body)["bytes"])
            else:
                yield message, b'{"%b":%b}' % (name, body)
