"""What every wire format provides, and the pieces that they share."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import msgspec

from pinfold.core.errors import Invalid
from pinfold.model.calls import Message, Request, ToolResult
from pinfold.model.replies import Failure, Reply, ToolCall, Usage

Json = dict[str, Any]
# The Responses API's memory: the conversation behind each response id, and each item by its id.
Store = dict[str, list[Message]]
NAMED_CONVERSATION = "conversation "  # begins the key of one that was created elsewhere

encode = msgspec.json.Encoder().encode
serial = itertools.count(1).__next__

SLOT = "\0slot\0"
_ENCODED_SLOT = encode(SLOT)


class Rejected(Exception):
    """The provider would refuse this request."""

    def __init__(
        self, message: str, *, param: str | None = None, code: str | None = None, status: int = 400
    ) -> None:
        super().__init__(message)
        self.failure = Failure(status, message, code=code)
        self.param = param


class Events:
    """Server-sent events. `marks[n]` is how many of them carry the reply's first n chunks."""

    def __init__(self) -> None:
        self.events: list[bytes] = []
        self.marks: list[int] = []

    def add(self, data: Json, name: str = "") -> None:
        self.events.append(event(data, name))

    def mark(self) -> None:
        self.marks.append(len(self.events))

    def add_chunks(self, events: Iterable[bytes]) -> None:
        before = len(self.events)
        self.events += events
        self.marks += range(before + 1, len(self.events) + 1)

    def add_texts(self, data: Json, texts: Sequence[str], name: str = "") -> None:
        """An event for each text, which takes the place of SLOT in `data`."""
        form = template(data, name)
        self.add_chunks([form % encode(text) for text in texts])


def event(data: Json, name: str = "") -> bytes:
    return b"%bdata: %b\n\n" % (b"event: %b\n" % name.encode() if name else b"", encode(data))


def template(data: Json, name: str = "") -> bytes:
    """An event with `%b` for each SLOT: a stream's envelope is encoded once, not for each chunk."""
    return event(data, name).replace(b"%", b"%%").replace(_ENCODED_SLOT, b"%b")


class Format(Protocol):
    """A module of this package."""

    def read(self, request: Request, store: Store) -> None:
        """Fill in the request from its raw body, or raise Rejected."""

    def whole(self, request: Request, reply: Reply, store: Store) -> Json: ...

    def stream(self, request: Request, reply: Reply, store: Store) -> Events: ...

    def error(self, failure: Failure, param: str | None = None) -> tuple[int, Json]: ...

    def error_event(self, failure: Failure, sent: int) -> bytes: ...

    def read_reply(
        self, request: Request, documents: list[Json], store: Store, lost: list[str]
    ) -> Reply:
        """A real provider's answer in neutral form: its one body, or the data of its events.

        What a Reply cannot express is named in `lost`. An answer that broke off raises.
        """


def describe(failure: Failure) -> str:
    usual = {429: "Rate limit exceeded.", 503: "Overloaded", 529: "Overloaded"}
    return failure.message or usual.get(failure.status, f"Scripted error {failure.status}.")


def require_end(ended: object) -> None:
    if not ended:
        raise Invalid("The answer stops before its end.")


def counted(
    input_tokens: int,
    output_tokens: int,
    cache_read: int = 0,
    cache_write: int = 0,
    reasoning: int = 0,
) -> Usage:
    """Some servers count cached or reasoning tokens beside the totals, and not inside them."""
    if cache_read + cache_write > input_tokens:
        input_tokens += cache_read + cache_write
    if reasoning > output_tokens:
        output_tokens += reasoning
    return Usage(
        input=input_tokens,
        output=output_tokens,
        cache_read=cache_read,
        cache_write=cache_write,
        reasoning=reasoning,
    )


def arguments(text: str) -> Json | str:
    """A JSON object as a dict, and anything else as it was written."""
    try:
        return msgspec.json.decode(text, type=dict)
    except (msgspec.DecodeError, RecursionError):
        return text


def attachment(part: Json) -> str:
    """Stands for an image, sound or file, and changes when that does."""
    from hashlib import sha256

    content = {key: value for key, value in part.items() if key != "cache_control"}
    return f"[attachment {sha256(msgspec.json.encode(content, order='sorted')).hexdigest()[:12]}]"


def text_of(content: str | list[Json] | None) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    texts = (part.get("text", part.get("refusal")) for part in content)
    return "\n".join(
        text if isinstance(text, str) else attachment(part)
        for text, part in zip(texts, content, strict=True)
    )


def result(call: ToolCall, content: str, is_error: bool = False) -> Message:
    return Message("tool", content, tool_result=ToolResult(call.id, call.name, content, is_error))
