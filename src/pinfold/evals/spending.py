"""The spending limit. Where spending cannot be told, the eval stops too: it must not run blind."""

from collections.abc import Sequence

from pinfold.evals.attempts import Attempt, ModelCall
from pinfold.evals.prices import Prices, has_tokens, reported_call

_UNMETERED_ATTEMPTS = 5  # a few cases may be answered with no model, from a cache say


class Budget:
    """What this run has spent. Answers kept from an earlier run were paid for by that one."""

    def __init__(self, limit: float, prices: Prices) -> None:
        self._limit = limit
        self._prices = prices
        self._spent = 0.0
        self._attempts = 0
        self._saw_tokens = False
        self._ledger_has_tokens = False
        self._blind: str | None = None

    def add(self, calls: Sequence[ModelCall], attempt: Attempt, model: str | None) -> None:
        """When an attempt ends: the ledger's new calls, whichever case they belong to."""
        self._attempts += 1
        self._ledger_has_tokens |= any(map(has_tokens, calls))
        reported = reported_call(attempt, model)
        if reported and not self._ledger_has_tokens:
            calls = [reported]
        for call in calls:
            if not has_tokens(call):
                if call.live:
                    self._blind = f"`{call.model}` reported no tokens for a call"
            elif call.model in self._prices:
                self._saw_tokens = True
                self._spent += self._prices[call.model].of(call)
            else:
                self._blind = f"`prices` lacks the model `{call.model}`"

    @property
    def reason_to_stop(self) -> str | None:
        if self._blind:
            return f"its spending limit cannot be kept, since {self._blind}"
        if self._attempts >= _UNMETERED_ATTEMPTS and not self._saw_tokens:
            return (
                "its spending limit cannot be kept, since no tokens were seen. "
                "Use the scripted model, or give them in the Outcome"
            )
        if self._spent >= self._limit:
            return f"it spent {self._spent:.4g}, and its limit is {self._limit:g}"
        return None
