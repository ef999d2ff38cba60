"""The one file to edit when the loop moves to a framework."""

from helpdesk.loop import MAX_ROUNDS, Tool
from helpdesk.tenancy import Caller, caller

from pinfold.agents import Adapter


class HelpdeskAdapter(Adapter):
    max_rounds = MAX_ROUNDS

    def __init__(self, loop, users):
        self.loop, self.users = loop, users

    async def run(self, turn):
        return "".join([text async for text in self.stream(turn, stream=False)])

    async def stream(self, turn, stream=True):
        caller.set(Caller(turn.tenant, self.users[turn.tenant]))
        tools = [
            Tool(tool.name, tool.description, tool.parameters, tool.acall, tool.return_direct)
            for tool in turn.tools
        ]
        messages = [{"role": "user", "content": turn.prompt}]
        async for text in self.loop.turn(messages, tools, turn.context, stream=stream):
            yield text

    def current_tenant(self):
        return caller.get().tenant
