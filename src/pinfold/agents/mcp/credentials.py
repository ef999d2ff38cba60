"""The client contract: judge the credentials on recorded requests. No message holds a token."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pinfold.agents.mcp.headers import Headers, fingerprint
from pinfold.agents.mcp.protocols import SESSION
from pinfold.core.errors import BadInput

__tracebackhide__ = True

_OPENING = ("initialize", "server/discover")


@dataclass(frozen=True)
class McpRequest:
    verb: str
    headers: Headers
    message: dict[str, Any] | None

    @property
    def method(self) -> str | None:
        method = (self.message or {}).get("method")
        return method if isinstance(method, str) else None

    def __str__(self) -> str:
        return f"{self.verb} {self.method or ''}".strip()


@dataclass(frozen=True)
class Read:
    """One read of the token source, made `after` so many requests had arrived."""

    number: int
    after: int


def check_bearers(
    requests: Sequence[McpRequest], reads: Mapping[str, Read], verbs: Iterable[str]
) -> None:
    faults = _bearer_faults(requests, reads)
    if faults:
        raise _failure("did not send a freshly read bearer on every request", requests, faults)
    if len(requests) < 2:
        raise AssertionError(
            f"The MCP client sent {len(requests)} request(s): it takes two to see a token change."
        )
    if unseen := {verb.upper() for verb in verbs} - {request.verb for request in requests}:
        raise AssertionError(
            f"The MCP client sent no {' or '.join(sorted(unseen))}, so that went unchecked."
            " Call a tool and close the client first. If it never sends one, name what it does"
            " send in `verbs=`."
        )


def _bearer_faults(requests: Sequence[McpRequest], reads: Mapping[str, Read]) -> dict[int, str]:
    """What is wrong with each request's token, by the request's index."""
    first_use: dict[str, int] = {}
    faults = {}
    for index, request in enumerate(requests):
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            faults[index] = "no bearer token"
        elif token not in reads:
            faults[index] = f"a token that did not come from `token()`: {fingerprint(token)}"
        elif reads[token].after == 0 and index and request.method not in _OPENING:
            faults[index] = f"the token from connect time (read {reads[token].number})"
        elif request.verb == "DELETE" and _overtaken(request, requests[reads[token].after : index]):
            faults[index] = "a token that was read before the session's last call"
        elif first_use.setdefault(token, index) != index:
            faults[index] = f"the token of request {first_use[token] + 1} again"
    return faults


def _overtaken(request: McpRequest, since_read: Sequence[McpRequest]) -> bool:
    """Calls may overtake each other, but a session is ended only after its last one."""
    return any(
        other.method is not None
        and "id" in (other.message or {})
        and other.headers.get(SESSION) == request.headers.get(SESSION)
        for other in since_read
    )


def check_static(requests: Sequence[McpRequest], expected: Headers) -> None:
    if not expected:
        raise BadInput("No headers were given, so there is nothing to check.")
    if not requests:
        raise AssertionError("The MCP client sent no request, so there is nothing to check.")
    faults = {}
    for index, request in enumerate(requests):
        wrong = [
            f"{name} is {fingerprint(request.headers[name])}, not {fingerprint(value)}"
            if name in request.headers
            else f"{name} is missing"
            for name, value in expected.items()
            if request.headers.get(name) != value
        ]
        if wrong:
            faults[index] = "; ".join(wrong)
    if faults:
        raise _failure("did not send its static headers unchanged", requests, faults)


def _failure(what: str, requests: Sequence[McpRequest], faults: dict[int, str]) -> AssertionError:
    lines = [f"  {i + 1}. {request}: {faults.get(i, 'ok')}" for i, request in enumerate(requests)]
    return AssertionError("\n".join([f"The MCP client {what}:", *lines]))
