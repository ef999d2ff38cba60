"""Characterise an agent: its tool loop, its metering, and both ends of its MCP."""

from pinfold.agents.adapter import Adapter, Tool, Turn, Unsupported
from pinfold.agents.loop.scenarios import LOOP_SCENARIOS, LoopScenario, loop_scenarios
from pinfold.agents.mcp.credentials import McpRequest
from pinfold.agents.mcp.endpoint import McpEndpoint
from pinfold.agents.mcp.fake import FakeMcpServer
from pinfold.agents.mcp.protocols import MCP_PROTOCOLS
from pinfold.agents.metering.meters import Meter, Remaining, Rows, Spent, Totals
from pinfold.agents.metering.scenarios import (
    METERING_SCENARIOS,
    MeteringScenario,
    metering_scenarios,
)
from pinfold.agents.observation import Observation

__all__ = [
    "LOOP_SCENARIOS",
    "MCP_PROTOCOLS",
    "METERING_SCENARIOS",
    "Adapter",
    "FakeMcpServer",
    "LoopScenario",
    "McpEndpoint",
    "McpRequest",
    "Meter",
    "MeteringScenario",
    "Observation",
    "Remaining",
    "Rows",
    "Spent",
    "Tool",
    "Totals",
    "Turn",
    "Unsupported",
    "loop_scenarios",
    "metering_scenarios",
]
