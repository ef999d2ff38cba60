"""A scripted language model: a real HTTP server on loopback that unmodified SDKs talk to."""

from pinfold.model.calls import Charge, Ledger, Message, Request, Tool, ToolResult
from pinfold.model.replies import Failure, Hold, Reply, ToolCall, Usage
from pinfold.model.scripted import ScriptedModel, When

__all__ = [
    "Charge",
    "Failure",
    "Hold",
    "Ledger",
    "Message",
    "Reply",
    "Request",
    "ScriptedModel",
    "Tool",
    "ToolCall",
    "ToolResult",
    "Usage",
    "When",
]
