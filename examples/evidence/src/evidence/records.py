from dataclasses import dataclass
from typing import Literal

Verdict = Literal["supported", "refuted", "insufficient"]


@dataclass(frozen=True)
class Source:
    doi: str
    text: str
    retracted: bool


@dataclass(frozen=True)
class Plan:
    endpoint: str
    species: str


@dataclass(frozen=True)
class Claim:
    doi: str
    quote: str
    start: int
    endpoint: str
    species: str
    negated: bool
    kind: Literal["finding", "hypothesis"]
