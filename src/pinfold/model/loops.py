"""Notice a script that answers its own tool's result with the same call, without end."""

from pinfold.model.calls import Request
from pinfold.model.replies import Reply
from pinfold.model.script import Unexpected

REPEAT_LIMIT = 250  # well above the caps on rounds that applications set for themselves


class Loops:
    def __init__(self) -> None:
        self._repeats: dict[str | None, int] = {}  # by call id, for a history that gets trimmed

    def check(self, request: Request, reply: Reply) -> None:
        result = request.messages[-1].tool_result if request.messages else None
        if result is None:
            return
        call = reply.tool_calls[0]
        repeats = 0
        for message in reversed(request.messages):
            if message.role == "user":
                break
            repeats += any(
                earlier.name == call.name and earlier.arguments_text == call.arguments_text
                for earlier in message.tool_calls
            )
        if repeats and result.call_id:
            repeats = max(repeats, self._repeats.get(result.call_id, 0) + 1)
            self._repeats |= {made.id: repeats for made in reply.tool_calls}
        if repeats >= REPEAT_LIMIT:
            raise Unexpected(
                f"The script has answered the result of {call.name} with the same call "
                f"{repeats} times in one turn, and would go on without end. A standing rule "
                "matches again after the tool's result: use .once(the call).reply(the answer)."
            )
