"""The two families of MCP: with a handshake and a session, and (2026-07-28) with neither."""

from pinfold.core.errors import BadInput, suggest

HANDSHAKE = "2025-11-25"
STATELESS = "2026-07-28"
# Streamable HTTP came with 2025-03-26.
HANDSHAKES = ("2025-03-26", "2025-06-18", HANDSHAKE)
MCP_PROTOCOLS = (HANDSHAKE, STATELESS)

SESSION = "mcp-session-id"
VERSION = "mcp-protocol-version"


def known(protocol: str) -> str:
    versions = (*HANDSHAKES, STATELESS)
    if protocol not in versions:
        raise BadInput(f"Unknown MCP protocol {protocol!r}. {suggest(str(protocol), versions)}")
    return protocol
