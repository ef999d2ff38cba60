"""Contracts for both ends of MCP's Streamable HTTP transport."""
