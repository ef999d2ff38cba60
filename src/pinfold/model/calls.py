"""What the application sent and what it was charged, in no provider's terms."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal

import msgspec

from pinfold.core.secrets import scrub
from pinfold.model.replies import Failure, Reply, ToolCall, Usage

Api = Literal[
    "chat", "responses", "embeddings", "anthropic", "gemini", "bedrock", "ollama", "lookup"
]
Mode = Literal["replay", "record", "live"]
Role = Literal["system", "user", "assistant", "tool"]
Outcome = Literal["pending", "complete", "failed", "cut", "disconnected", "rejected", "unexpected"]

_SECRET = re.compile("auth|(?<!idempotency-)key|cookie|token|secret|signature|password")


class Headers(dict[str, str]):
    """Names are in lower case. Credentials can be read, but are never shown."""

    def secrets(self) -> dict[str, str]:
        return {name: value for name, value in self.items() if _SECRET.search(name)}

    def secret_words(self) -> dict[str, str]:
        """Each credential and each long word of one, with its header's name."""
        found: dict[str, str] = {}
        for name, value in self.secrets().items():
            # Shorter words are placeholders or cookies' names, and may be words of a prompt.
            words = re.findall(r"[^\s;=,\"]{12,}", value)
            found |= dict.fromkeys(words or [value.removeprefix("Bearer ")], name)
        return found

    def __repr__(self) -> str:
        return repr({**self, **dict.fromkeys(self.secrets(), "<hidden>")})


class Tool(msgspec.Struct, frozen=True):
    name: str
    description: str = ""
    parameters: dict[str, Any] = {}


class ToolResult(msgspec.Struct, frozen=True):
    call_id: str | None
    name: str
    content: str
    is_error: bool = False


class Message(msgspec.Struct, frozen=True, repr_omit_defaults=True):
    """Each tool result is a message of its own, with the role `tool` and its content as `text`."""

    role: Role
    text: str = ""
    tool_calls: Sequence[ToolCall] = ()
    tool_result: ToolResult | None = None


class Request(msgspec.Struct, eq=False, dict=True):
    """One call. `messages` includes the system prompt and what `previous_response_id` names."""

    api: Api
    path: str
    headers: Headers
    raw: bytes
    model: str = ""
    stream: bool = False
    messages: list[Message] = []
    tools: list[Tool] = []
    output_schema: dict[str, Any] | None = None
    reply: Reply | Failure | None = None
    outcome: Outcome = "pending"
    forwarded: bool = False  # left to the real provider, in record or live mode
    wire: str = ""  # the module of `providers` that speaks its format
    provider: str = ""  # the name in a path that begins with `/to/<name>`
    own_conversation: bool = False  # it names a conversation that this server created

    @cached_property
    def body(self) -> Any:
        """The JSON as the provider would have received it."""
        return msgspec.json.decode(self.raw)

    @cached_property
    def text(self) -> str:
        """All that was said, tool arguments and results included. Markers are sought here."""
        said = []
        for message in self.messages:
            said.append(message.text)
            said += [call.arguments_text for call in message.tool_calls]
        return "\n".join(said)

    @property
    def system(self) -> str:
        return "\n".join(message.text for message in self.messages if message.role == "system")

    @property
    def tool_results(self) -> list[ToolResult]:
        return [message.tool_result for message in self.messages if message.tool_result]

    @property
    def disconnected(self) -> bool:
        return self.outcome == "disconnected"

    def __repr__(self) -> str:
        messages = scrub(repr(self.messages))  # pytest shows this when an assertion fails
        return f"Request({self.api}, {self.model!r}, {self.outcome}, messages={messages})"


class Charge(msgspec.Struct, frozen=True):
    request: Request
    usage: Usage


class Ledger:
    """One charge for each reply that began, whether or not the client saw its end."""

    def __init__(self) -> None:
        self.calls: list[Charge] = []

    @property
    def total(self) -> Usage:
        return sum((charge.usage for charge in self.calls), Usage())

    @property
    def by_model(self) -> dict[str, Usage]:
        totals: dict[str, Usage] = {}
        for charge in self.calls:
            totals[charge.request.model] = totals.get(charge.request.model, Usage()) + charge.usage
        return totals

    def __iter__(self) -> Iterator[Charge]:
        return iter(self.calls)

    def __len__(self) -> int:
        return len(self.calls)

    def __getitem__(self, index: int) -> Charge:
        return self.calls[index]

    def __repr__(self) -> str:
        return f"Ledger({len(self)} calls, {self.total})"
