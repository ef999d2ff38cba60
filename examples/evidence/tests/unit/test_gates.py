from dataclasses import replace

import pytest
from evidence import gates
from evidence.records import Claim, Plan, Source

QUOTE = "Velorin lowered blood pressure in mice."
SOURCE = Source("10.5555/a", f"We dosed daily. {QUOTE}", retracted=False)
PLAN = Plan("blood pressure", "mice")
CLAIM = Claim("10.5555/a", QUOTE, 16, "blood pressure", "mice", negated=False, kind="finding")


@pytest.mark.parametrize(
    ("change", "objections"),
    [
        ({}, []),
        ({"doi": "10.5555/b"}, ["citation"]),
        ({"start": 15}, ["span"]),
        ({"start": -len(QUOTE)}, ["span"]),
        ({"endpoint": "heart rate"}, ["endpoint"]),
        ({"species": ""}, ["species"]),
        ({"species": "ice"}, ["species"]),
        ({"negated": True}, ["negation"]),
    ],
)
def test_each_check_objects_to_its_own_flaw(change, objections):
    assert gates.objections(replace(CLAIM, **change), SOURCE, PLAN) == objections


@pytest.mark.parametrize("verdict", ["refuted", "insufficient", None])
def test_only_a_supported_claim_is_verified(verdict):
    assert not gates.is_verified(CLAIM, [], verdict)
