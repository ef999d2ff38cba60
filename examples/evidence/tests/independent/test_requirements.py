"""One property for each line of REQUIREMENTS.md. Each also shows that "always no" would fail."""

from dataclasses import replace

from evidence import gates
from evidence.records import Claim, Plan, Source
from hypothesis import assume, given, settings
from hypothesis import strategies as st

repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=50)
words = st.text("abcxyz", min_size=1, max_size=8)
texts = st.text("abc xyz\n\r\u2028-[]", max_size=20)
claims = st.builds(
    Claim, words, texts, st.integers(), words, words, st.booleans(), st.just("finding")
)


@repeatable
@given(words, words)
def test_a_retracted_source_is_never_eligible(doi, text):
    assert not gates.is_eligible(Source(doi, text, retracted=True))
    assert gates.is_eligible(Source(doi, text, retracted=False))


@repeatable
@given(claims, words)
def test_a_species_mismatch_is_never_direct(claim, other):
    assume(other != claim.species)
    assert not gates.is_direct(claim, Plan(claim.endpoint, other))
    assert gates.is_direct(claim, Plan(claim.endpoint, claim.species.upper()))


@repeatable
@given(texts, words, words, st.integers(-60, 60), words)
def test_a_mismatched_span_is_never_admitted(before, endpoint, species, shift, extra):
    quote = f"It raised {endpoint} in {species}."
    source, plan = Source("doi", before + quote, retracted=False), Plan(endpoint, species)
    exact = Claim("doi", quote, len(before), endpoint, species, negated=False, kind="finding")
    assert not gates.objections(exact, source, plan)
    assert gates.objections(replace(exact, start=exact.start + (shift or 1)), source, plan)
    assert gates.objections(replace(exact, quote=f"{quote} {extra}"), source, plan)


@repeatable
@given(claims, st.sampled_from(["supported", "refuted", "insufficient", None]))
def test_a_hypothesis_is_never_verified(claim, verdict):
    assert not gates.is_verified(replace(claim, kind="hypothesis"), [], verdict)
    assert gates.is_verified(claim, [], "supported")


@repeatable
@given(texts, st.lists(texts))
def test_an_unlisted_reviewer_never_approves(reviewer, others):
    assert not gates.may_approve(reviewer, [one for one in others if one != reviewer])
    assert gates.may_approve(reviewer, [*others, reviewer])


@repeatable
@given(st.lists(claims, max_size=4))
def test_a_rendering_never_adds_a_claim(given_claims):
    lines = gates.render(given_claims).splitlines()
    assert len(lines) == len(given_claims)
    for line, claim in zip(lines, given_claims, strict=True):
        assert set(claim.quote.split()) <= set(line.split())
        assert set(line.split()) <= {"-", f"[{claim.doi}]", *claim.quote.split()}
