"""What OpenAI's APIs have in common."""

from pinfold.model.providers.base import Json, counted, describe
from pinfold.model.replies import Failure, Usage

_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


def error(failure: Failure, param: str | None = None) -> tuple[int, Json]:
    status = 503 if failure.status == 529 else failure.status
    kind = {429: "requests"}.get(
        status, "server_error" if status >= 500 else "invalid_request_error"
    )
    code = failure.code or _CODES.get(status)
    return status, {
        "error": {"message": describe(failure), "type": kind, "param": param, "code": code}
    }


def wire_usage(usage: Usage, given: str, made: str) -> Json:
    """`given` and `made` are the API's words for input and output."""
    return {
        f"{given}_tokens": usage.input,
        f"{made}_tokens": usage.output,
        "total_tokens": usage.total,
        f"{given}_tokens_details": {
            "cached_tokens": usage.cache_read,
            "cache_write_tokens": usage.cache_write,
        },
        f"{made}_tokens_details": {"reasoning_tokens": usage.reasoning},
    }


def read_usage(wire: Json | None, given: str, made: str) -> Usage:
    wire = wire or {}
    cache = wire.get(f"{given}_tokens_details") or {}
    input_tokens = wire.get(f"{given}_tokens") or 0
    output_tokens = wire.get(f"{made}_tokens") or 0
    reasoning = (wire.get(f"{made}_tokens_details") or {}).get("reasoning_tokens") or 0
    if wire.get("total_tokens") == input_tokens + output_tokens + reasoning:
        output_tokens += reasoning  # xAI counts them apart
    cache_read = cache.get("cached_tokens") or 0
    cache_write = cache.get("cache_write_tokens") or 0
    return counted(input_tokens, output_tokens, cache_read, cache_write, reasoning)
