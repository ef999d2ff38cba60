"""What the agents may do, and the smaller set that MCP clients may."""

import asyncio

from mcp.server import MCPServer

from helpdesk.crm import Crm
from helpdesk.loop import Json, Tool
from helpdesk.schemas import Settings
from helpdesk.tickets import Tickets

_BY_KEY = {"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]}


def agent_tools(tickets: Tickets, crm: Crm) -> list[Tool]:
    async def get_ticket(arguments: Json, settings: Settings) -> str:
        return await asyncio.to_thread(tickets.get_ticket, arguments["key"])

    async def get_customer(arguments: Json, settings: Settings) -> str:
        return await crm.customer(arguments["key"])

    async def hand_over(arguments: Json, settings: Settings) -> str:
        team = settings.labels.get("team", "support")
        return f"Please ask the {team} team about {arguments['key']}."

    return [
        Tool("get_ticket", "Read a ticket.", _BY_KEY, get_ticket),
        Tool("get_customer", "Read a customer's record.", _BY_KEY, get_customer),
        Tool("hand_over", "Refer a ticket to people.", _BY_KEY, hand_over, return_direct=True),
    ]


def mcp_server(tickets: Tickets) -> MCPServer:
    server = MCPServer("helpdesk", log_level=None)
    for read_only in (tickets.get_ticket, tickets.find_tickets):
        server.add_tool(read_only)
    return server
