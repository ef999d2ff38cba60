"""A mutant, and what became of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from pinfold.tiers import Tier

Status = Literal["killed", "survived", "timed_out", "broken", "stale"]


@dataclass(frozen=True)
class Mutant:
    """`files` maps paths from the work tree's root to their new content. With a `flaw`, none."""

    name: str
    tiers: tuple[Tier, ...]
    files: Mapping[str, bytes | None] = field(default_factory=dict)
    diff: str = ""
    declared: bool = True
    function: str = ""  # set if only the body of this function differs
    flaw: tuple[Status, str] | None = None


class Verdict(msgspec.Struct):
    name: str
    status: Status
    detail: str = ""
    tier: str | None = None
    test: str | None = None  # the one that killed it
    tests_run: int = 0
    seconds: float = 0
    diff: str = ""
    text_readers: list[str] = []  # tests that failed on its text alone, and so do not count
    prefix: list[str] | None = None  # the tests that ran up to the kill; None is the whole tier
