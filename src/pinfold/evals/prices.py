"""From tokens to money, at the prices that the user gives."""

import math
from collections.abc import Mapping, Sequence

import msgspec

from pinfold.core.errors import BadInput, Invalid
from pinfold.evals.attempts import Attempt, ModelCall
from pinfold.evals.results import Cost, Spending

UNNAMED_MODEL = "(unnamed)"


class Price(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """For a million tokens, in any one currency. The cache's tokens default to `input`."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None

    def __post_init__(self) -> None:
        cache = [price for price in (self.cache_read, self.cache_write) if price is not None]
        for price in (self.input, self.output, *cache):
            if not isinstance(price, int | float) or not 0 <= price < math.inf:
                raise Invalid(f"A price is a number, 0 or more, not {price!r}.")

    def of(self, call: ModelCall) -> float:
        read_price = self.input if self.cache_read is None else self.cache_read
        write_price = self.input if self.cache_write is None else self.cache_write
        uncached = call.input_tokens - call.cache_read - call.cache_write
        return (
            uncached * self.input
            + call.cache_read * read_price
            + call.cache_write * write_price
            + call.output_tokens * self.output
        ) / 1e6


Prices = Mapping[str, Price]


def read_prices(given: object) -> Prices:
    try:
        return msgspec.convert(given, dict[str, Price])
    except msgspec.ValidationError as error:
        raise BadInput(
            f'`prices` must be like {{"some-model": Price(input=0.4, output=1.6)}}: {error}'
        ) from None


def has_tokens(call: ModelCall) -> bool:
    return bool(call.input_tokens or call.output_tokens)


def reported_call(attempt: Attempt, model: str | None) -> ModelCall | None:
    """The tokens that the task gave in its Outcome, as if they were one call."""
    if attempt.input_tokens is None and attempt.output_tokens is None:
        return None
    return ModelCall(model or UNNAMED_MODEL, attempt.input_tokens or 0, attempt.output_tokens or 0)


def billed_calls(
    attempts: Sequence[Attempt], other_calls: Sequence[ModelCall], model: str | None
) -> list[ModelCall]:
    """The ledger's calls, or else what the task reported. Both would count each token twice."""
    calls = [*(call for attempt in attempts for call in attempt.calls), *other_calls]
    if any(map(has_tokens, calls)):
        return calls
    reported = (reported_call(attempt, model) for attempt in attempts)
    return [call for call in reported if call] or calls


def cost_of(attempts: Sequence[Attempt], calls: Sequence[ModelCall], prices: Prices) -> Cost:
    by_model: dict[str, Spending] = {}
    for call in calls:
        spending = by_model.setdefault(call.model, Spending())
        spending.calls += 1
        spending.input_tokens += call.input_tokens
        spending.output_tokens += call.output_tokens
        if price := prices.get(call.model):
            spending.money = (spending.money or 0) + price.of(call)
    metered = sum(
        bool(attempt.calls) or reported_call(attempt, None) is not None for attempt in attempts
    )
    cost = Cost(len(attempts), metered, None, None, _latency(attempts), by_model=by_model)
    if calls:
        cost.input_tokens = sum(call.input_tokens for call in calls)
        cost.output_tokens = sum(call.output_tokens for call in calls)
        if by_model.keys() <= prices.keys():  # a sum that left a model out would mislead
            cost.money = sum(spending.money or 0 for spending in by_model.values())
    return cost


def _latency(attempts: Sequence[Attempt]) -> dict[str, float]:
    seconds = sorted(attempt.seconds for attempt in attempts)
    if not seconds:
        return {}
    shares = {"median": 0.5, "p95": 0.95, "max": 1}
    return {name: seconds[math.ceil(share * len(seconds)) - 1] for name, share in shares.items()}
