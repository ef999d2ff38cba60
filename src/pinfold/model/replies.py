"""What a script can answer, in no provider's terms."""

import re
import threading
from collections.abc import Sequence
from typing import Any, Literal, get_args

import msgspec

from pinfold.core.errors import CheckFailed, Invalid, suggest

Stop = Literal["end", "tool_calls", "length", "content_filter"]

_WORD = re.compile(r"\S+\s*|\s+")
_STOPS = get_args(Stop)


def _require(value: object, kinds: type | tuple[type, ...], name: str, wanted: str) -> None:
    if not isinstance(value, kinds):
        raise Invalid(f"{name} must be {wanted}, not {value!r}.")


def _require_count(value: object, name: str) -> None:
    if type(value) is not int or value < 0:
        raise Invalid(f"{name} must be a whole number, 0 or more, not {value!r}.")


class Usage(
    msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """Tokens. `cache_read` and `cache_write` are parts of `input`, and `reasoning` of `output`."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            _require_count(getattr(self, name), f"Usage.{name}")
        if self.cache_read + self.cache_write > self.input:
            raise Invalid(f"{self}: `input` counts every input token, cached ones included.")
        if self.reasoning > self.output:
            raise Invalid(f"{self}: `output` counts every output token, reasoning included.")

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{n: getattr(self, n) + getattr(other, n) for n in self.__struct_fields__})

    @property
    def total(self) -> int:
        return self.input + self.output


class ToolCall(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """`arguments` given as a string are sent as they are, JSON or not."""

    name: str
    arguments: dict[str, Any] | str = {}
    id: str | None = None

    def __post_init__(self) -> None:
        _require(self.name, str, "ToolCall.name", "a string")
        _require(self.arguments, (dict, str), "ToolCall.arguments", "a dict or a string")

    @property
    def arguments_text(self) -> str:
        given = self.arguments
        return given if isinstance(given, str) else msgspec.json.encode(given).decode()

    @property
    def chunks(self) -> tuple[str, str]:
        """Split in two, so that a client which parses arguments too early is found out."""
        text = self.arguments_text
        return text[: len(text) // 2], text[len(text) // 2 :]


class Failure(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """An HTTP error in the provider's own shape. `retry_after` is in seconds."""

    status: int = 500
    message: str = ""
    retry_after: float | None = None
    code: str | None = None

    def __post_init__(self) -> None:
        if type(self.status) is not int or not 400 <= self.status <= 599:
            raise Invalid(f"Failure.status must be from 400 to 599, not {self.status!r}.")
        _require(self.message, str, "Failure.message", "a string")
        wait = self.retry_after
        if wait is not None and not (isinstance(wait, int | float) and 0 <= wait < 1e9):
            raise Invalid(f"Failure.retry_after must be a number of seconds, not {wait!r}.")

    @classmethod
    def rate_limit(cls, retry_after: float = 0.001) -> "Failure":
        """429. SDKs obey `retry_after`, so the default keeps their retries quick."""
        return cls(429, retry_after=retry_after)

    @classmethod
    def overloaded(cls, retry_after: float | None = None) -> "Failure":
        """529 from Anthropic and 503 from the others."""
        return cls(529, retry_after=retry_after)


class Hold:
    """Pauses a reply after `at` chunks, until the test releases it or the client hangs up.

    A reply that is not streamed is held before its first byte. A hold that lasts `timeout`
    seconds fails the test, which would otherwise hang.
    """

    def __init__(self, at: int = 0, *, timeout: float = 60) -> None:
        _require_count(at, "Hold.at")
        self.at = at
        self.timeout = timeout
        self.reached = threading.Event()
        self.released = threading.Event()
        self.disconnected = threading.Event()

    def wait(self) -> None:
        """Block until a reply stands at the hold. In async code, use `asyncio.to_thread`."""
        if not self.reached.wait(self.timeout):
            raise CheckFailed(f"No reply reached {self} within {self.timeout} s.")

    def wait_for_disconnect(self) -> None:
        if not self.disconnected.wait(self.timeout):
            raise CheckFailed(f"The client did not hang up at {self} within {self.timeout} s.")

    def release(self) -> None:
        self.released.set()

    def __repr__(self) -> str:
        return f"Hold(at={self.at})"


class Reply(
    msgspec.Struct, omit_defaults=True, repr_omit_defaults=True, forbid_unknown_fields=True
):
    """One answer of the model.

    A stream carries the reasoning and the text word by word (or the text as `chunks`), then each
    tool call in two chunks. `cut_at=N` drops the connection after N of these, or ends the stream
    with the error event `cut_with`.
    """

    text: str = ""
    tool_calls: Sequence[ToolCall] = ()
    usage: Usage = Usage()
    chunks: Sequence[str] = ()
    reasoning: str = ""
    refusal: str = ""
    stop: Stop | None = None
    cut_at: int | None = None
    cut_with: Failure | None = None
    hold: Hold | None = None
    vectors: Sequence[Sequence[float]] = ()  # for embeddings: one for each input

    def __post_init__(self) -> None:
        self._check_types()
        self._check_text()
        self._check_ending()

    def _check_types(self) -> None:
        for name in ("text", "reasoning", "refusal"):
            _require(getattr(self, name), str, f"Reply.{name}", "a string")
        _require(self.usage, Usage, "Reply.usage", "a Usage")
        _require(self.hold, (Hold, type(None)), "Reply.hold", "a Hold")
        _require(self.cut_with, (Failure, type(None)), "Reply.cut_with", "a Failure")
        for name, kind in (("tool_calls", ToolCall), ("chunks", str)):
            _require(items := getattr(self, name), (list, tuple), f"Reply.{name}", "a list")
            for item in items:
                _require(item, kind, f"Each of Reply.{name}", f"a {kind.__name__}")
        for vector in self.vectors:
            _require(vector, (list, tuple), "Each of Reply.vectors", "a list of numbers")

    def _check_text(self) -> None:
        if self.chunks:
            if self.text not in ("", joined := "".join(self.chunks)):
                raise Invalid(f"Reply.chunks spell {joined!r}, but the text is {self.text!r}.")
            self.text = joined
        if self.refusal and self.text:
            raise Invalid("A Reply has text or a refusal, not both.")

    def _check_ending(self) -> None:
        if self.stop is not None and self.stop not in _STOPS:
            raise Invalid(f"Unknown Reply.stop {self.stop!r}. {suggest(str(self.stop), _STOPS)}")
        if self.cut_with and self.cut_at is None:
            raise Invalid("Reply.cut_with needs cut_at, the number of chunks before the error.")
        self._check_place("Reply.cut_at", self.cut_at)
        self._check_place("Hold.at", self.hold.at if self.hold else None)
        if self.hold and self.cut_at is not None and self.hold.at > self.cut_at:
            raise Invalid(f"{self.hold} is never reached: the reply is cut at {self.cut_at}.")

    def _check_place(self, name: str, place: int | None) -> None:
        if place is not None:
            _require_count(place, name)
            count = len(self.reasoning_chunks) + len(self.text_chunks) + 2 * len(self.tool_calls)
            if place > count:
                raise Invalid(f"{name} is {place}, but the reply has only {count} chunks.")

    @property
    def text_chunks(self) -> Sequence[str]:
        """The chunks of the text, or of the refusal."""
        return self.chunks or _WORD.findall(self.text or self.refusal)

    @property
    def reasoning_chunks(self) -> Sequence[str]:
        return _WORD.findall(self.reasoning)

    @property
    def stop_reason(self) -> Stop:
        return self.stop or ("tool_calls" if self.tool_calls else "end")
