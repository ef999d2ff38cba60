"""The rules that stand between a model's words and a published claim. No model is asked here."""

import re
from collections.abc import Collection, Iterable

from evidence.records import Claim, Plan, Source

_NEGATION = re.compile(r"\b(no|not|never|neither|unchanged|failed to)\b|n't\b", re.IGNORECASE)


def is_eligible(source: Source) -> bool:
    if source.retracted:
        return False
    return bool(source.text.strip())


def span_matches(claim: Claim, source: Source) -> bool:
    return (
        claim.start >= 0 and bool(claim.quote) and source.text.startswith(claim.quote, claim.start)
    )


def objections(claim: Claim, source: Source, plan: Plan) -> list[str]:
    """The names of the checks that the claim fails. With none, it is admitted."""
    same_endpoint = claim.endpoint.casefold() == plan.endpoint.casefold()
    checks = {
        "eligibility": is_eligible(source),
        "citation": claim.doi == source.doi,
        "span": span_matches(claim, source),
        "endpoint": same_endpoint and _mentions(claim.quote, claim.endpoint),
        "species": _mentions(claim.quote, claim.species),
        "negation": claim.negated == bool(_NEGATION.search(claim.quote)),
    }
    return [name for name, passed in checks.items() if not passed]


def is_direct(claim: Claim, plan: Plan) -> bool:
    return claim.species.casefold() == plan.species.casefold()


def is_verified(claim: Claim, objections: Collection[str], verdict: str | None) -> bool:
    return claim.kind == "finding" and not objections and verdict == "supported"


def may_approve(reviewer: str, reviewers: Collection[str]) -> bool:
    return reviewer in reviewers


def render(claims: Iterable[Claim]) -> str:
    """Quotes only, each on one line, so that a line break in one cannot pose as another claim."""
    return "".join(" ".join(f"- {claim.quote} [{claim.doi}]".split()) + "\n" for claim in claims)


def _mentions(text: str, words: str) -> bool:
    return bool(words.strip() and re.search(rf"\b{re.escape(words)}\b", text, re.IGNORECASE))
