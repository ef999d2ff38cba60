import asyncio

import pytest
from helpdesk.crm import Crm
from helpdesk.tenancy import Caller, caller

from pinfold.agents import MCP_PROTOCOLS


def test_server(app, mcp_endpoint, golden):
    acme = mcp_endpoint(app, headers={"Authorization": "Bearer key-of-acme"})
    acme.check_handshake()
    acme.check_tools(["get_ticket", "find_tickets"], golden)
    acme.check_not_callable("delete_ticket", {"key": "T-1"})
    golden.json("mcp-call", acme.check_call("get_ticket", {"key": "T-1"}))

    globex = mcp_endpoint(acme.url, headers={"Authorization": "Bearer key-of-globex"})
    for result in globex.check_call("get_ticket", {"key": "T-1"}).values():
        assert result["content"][0]["text"] == '{"subject": "globex printer"}'


@pytest.mark.parametrize("protocol", MCP_PROTOCOLS)
def test_client(protocol, fake_mcp_server):
    server = fake_mcp_server(protocol=protocol, tools={"get_customer": "A customer."})

    async def look_up():
        caller.set(Caller("acme", 1))
        return await Crm(server.url, server.token).customer("C-9")

    assert asyncio.run(look_up()) == "A customer."
    server.check_fresh_bearer()
    server.check_static_headers({"X-Tenant": "acme"})
