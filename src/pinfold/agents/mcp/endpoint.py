"""The server contract: what an MCP endpoint exposes, checked on the wire in every protocol."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from pinfold.agents.mcp.headers import Headers
from pinfold.agents.mcp.protocols import MCP_PROTOCOLS, STATELESS, known
from pinfold.core.errors import BadInput, missing_extra

if TYPE_CHECKING:
    from pinfold.agents.mcp.wire import Answer, Conversation, Json
    from pinfold.golden import Golden

__tracebackhide__ = True

_INVENTED = "pinfold_invented_name"
_SAYS_UNKNOWN = re.compile(rf"unknown tool|no such tool|tool\W+({_INVENTED}\W+)?(is )?not found")


class McpEndpoint:
    """An MCP server at a URL, or an ASGI application with its endpoint at `path`.

    Each check runs once in each of `protocols`.
    """

    def __init__(
        self,
        target: Any,
        *,
        path: str = "/mcp",
        headers: Mapping[str, str] | None = None,
        protocols: Sequence[str] = MCP_PROTOCOLS,
        timeout: float = 30,
    ) -> None:
        try:
            import httpx2

            from pinfold.agents.mcp import asgi, wire
        except ImportError:
            raise missing_extra("The MCP server contract", "mcp>=2", "mcp") from None
        if isinstance(protocols, str) or not protocols:
            raise BadInput(f"`protocols` is a list of versions, such as {list(MCP_PROTOCOLS)}.")
        versions = [known(protocol) for protocol in protocols]
        if not callable(target) and not str(target).startswith(("http://", "https://")):
            raise BadInput("An MCP endpoint is an http(s) URL or an ASGI application.")
        sent = Headers((headers or {}).items())
        for name, value in sent.items():
            if not (isinstance(value, str) and re.fullmatch(r"[!-~]([ -~]*[!-~])?", value)):
                raise BadInput(
                    f"The header `{name}` must be ASCII, with no blank or line end around."
                )
        self._open = ExitStack()
        self.url = str(target)
        if callable(target):
            address = self._open.enter_context(asgi.served(target, timeout))
            self.url = f"{address}/{path.lstrip('/')}"
        # Proxy variables are for remote servers, and loading certificates is slow.
        remote = httpx2.URL(self.url).host not in ("127.0.0.1", "localhost", "::1")
        secure = self.url.startswith("https:")
        http = httpx2.Client(timeout=timeout, trust_env=remote, verify=secure or remote)
        self._open.enter_context(http)
        self._new = partial(wire.Conversation, http, self.url, sent, timeout=timeout)
        self._protocols = versions
        self._by_protocol: dict[str, Conversation] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._open, suppress(AssertionError):  # a server that is gone has no sessions left
            for conversation in self._by_protocol.values():
                if conversation.session:
                    conversation.send("DELETE")

    def check_handshake(self, *, sessions: bool = True) -> "dict[str, Json]":
        """Each protocol opens as it should. Returns the server's greetings, by protocol.

        With `sessions`, a handshake gives a new session id, which is needed from then on and ends
        with DELETE. Without, and always in 2026-07-28, there must be none.
        """
        for conversation in self._conversations():
            if "tools" not in conversation.greeting["capabilities"]:
                raise conversation.failure("the server does not declare the `tools` capability.")
            if sessions and conversation.protocol != STATELESS:
                self._check_session(conversation)
            elif conversation.session is not None:
                raise conversation.failure("the server gave a session id, and should give none.")
        return {
            conversation.protocol: conversation.greeting for conversation in self._conversations()
        }

    def check_tools(
        self, curated: Iterable[str], golden: "Golden | None" = None, *, name: str = "mcp-tools"
    ) -> None:
        """`tools/list` is exactly `curated`. With `golden`, pins the schemas, a file a protocol."""
        if isinstance(curated, str):
            raise BadInput(f"`curated` is a list of tool names: [{curated!r}].")
        wanted = set(curated)
        listings = {
            conversation: conversation.list_tools() for conversation in self._conversations()
        }
        for conversation, tools in listings.items():
            listed = Counter(tool["name"] for tool in tools)
            faults = {
                "listed but not curated": listed.keys() - wanted,
                "curated but not listed": wanted - listed.keys(),
                "listed more than once": {tool for tool, times in listed.items() if times > 1},
            }
            lines = [f"\n  {what}: {', '.join(sorted(who))}" for what, who in faults.items() if who]
            if lines:
                raise conversation.failure("tools/list is not the curated set." + "".join(lines))
        if golden is not None:
            for conversation, tools in listings.items():
                golden.json(
                    f"{name}-{conversation.protocol}", sorted(tools, key=lambda t: t["name"])
                )

    def check_call(
        self, tool: str, arguments: Mapping[str, Any] | None = None, *, is_error: bool = False
    ) -> "dict[str, Json]":
        """A listed tool answers in the protocol's shape and its own. Returns each result."""
        from jsonschema import Draft202012Validator, validators  # type: ignore[import-untyped]
        from referencing import Registry

        results = {}
        for conversation in self._conversations():
            # An unknown tool answers with `isError` too.
            listed = next(
                (listed for listed in conversation.list_tools() if listed["name"] == tool), None
            )
            if listed is None:
                raise conversation.failure(f"`{tool}` is not in tools/list.")
            answer = conversation.call(tool, arguments, listed["inputSchema"])
            result = results[conversation.protocol] = conversation.result("tools/call", answer)
            if result.get("isError", False) is not is_error:
                raise conversation.failure(
                    f"`{tool}` should {'fail' if is_error else 'succeed'}: {answer}"
                )
            if not is_error and (schema := listed.get("outputSchema")):
                if "structuredContent" not in result:
                    raise conversation.failure(
                        f"`{tool}` has an outputSchema but no structuredContent."
                    )
                # An empty registry keeps the validator from fetching a remote $ref.
                dialect = validators.validator_for(schema, Draft202012Validator)
                validator = dialect(schema, registry=Registry())
                for fault in validator.iter_errors(result["structuredContent"]):
                    where = f"{fault.json_path}: {fault.message}"
                    raise conversation.failure(f"`{tool}` breaks its own outputSchema at {where}")
        return results

    def check_not_callable(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        refusal: str | None = None,
        ran: Callable[[], object] | None = None,
    ) -> None:
        """The server treats `tool` as it treats a name that was never defined.

        `refusal` is the text of a server that turns it down in other words. `ran` looks for the
        tool's effect, and is needed if the server's errors all look alike.
        """
        if refusal is not None and not refusal.strip():
            raise BadInput("`refusal` is empty, so every answer would match it.")
        for conversation in self._conversations():
            if any(listed["name"] == tool for listed in conversation.list_tools()):
                raise conversation.failure(f"`{tool}` is in tools/list.")
            control = conversation.call(_INVENTED, arguments)
            answer = conversation.call(tool, arguments)
            message = answer.message or {}
            result = message.get("result")
            if ran is not None and ran():
                raise conversation.failure(
                    f"`{tool}` is not listed, but it ran. The answer: {answer}"
                )
            if isinstance(result, dict) and not result.get("isError"):
                raise conversation.failure(
                    f"`{tool}` is not listed, but it can be called: {answer}"
                )
            if refusal is not None:
                if refusal not in answer.text and refusal not in answer.gist:
                    raise conversation.failure(
                        f"`{tool}` was not refused with {refusal!r}: {answer}"
                    )
                continue
            _require_unknown(conversation, tool, answer, control, watched=ran is not None)

    def _conversations(self) -> "list[Conversation]":
        for protocol in self._protocols:
            if protocol not in self._by_protocol:
                conversation = self._new(protocol)
                conversation.open()
                self._by_protocol[protocol] = conversation
        return list(self._by_protocol.values())

    def _check_session(self, first: "Conversation") -> None:
        if first.session is None:
            raise first.failure("no session id. For a stateless server, pass `sessions=False`.")
        if not re.fullmatch(r"[!-~]+", first.session):
            raise first.failure("a session id must be visible ASCII, with no spaces.")
        conversation = self._new(first.protocol)
        conversation.open()
        own = conversation.session
        if own in (None, first.session):
            raise conversation.failure("a second client did not get a session id of its own.")

        def expect(status: int, session: str | None, what: str) -> None:
            conversation.session = session
            if (got := conversation.ask("tools/list", {}).status) != status:
                raise conversation.failure(
                    f"a request with {what} must answer {status}, not {got}."
                )

        expect(400, None, "no session id")
        expect(404, "0" * 32, "an invented session id")
        expect(200, own, "its session id")
        ended = conversation.send("DELETE")
        if ended.status != 405:  # a server may keep clients from ending sessions
            if ended.status >= 300:
                raise conversation.failure(f"DELETE did not end the session: {ended}")
            expect(404, own, "the id of an ended session")


def _require_unknown(
    conversation: "Conversation", tool: str, answer: "Answer", control: "Answer", *, watched: bool
) -> None:
    """The answer for `tool` must equal the `control`, the answer for a name that we invented.

    Unless the tool's effect is `watched`, it must also say that the tool is unknown.
    """
    # The invented name occurs nowhere by chance, so it is the one to replace.
    gist = control.gist
    if answer.gist != gist.replace(_INVENTED, tool):
        raise conversation.failure(
            f"`{tool}` is not listed, but the server knows it: it may have run and failed."
            f"\n  `{tool}`: {answer}\n  an invented name: {control}"
            "\nIf that is the server's refusal, pass its text as `refusal=`."
        )
    if not watched and not _SAYS_UNKNOWN.search(gist.lower()):
        raise conversation.failure(
            f"nothing shows that `{tool}` did not run: a failed tool might answer the same."
            f"\n  {answer}\nPass `ran=`, a function that looks for the tool's effect."
        )
