"""What a task returns, and the plain data that is kept of one attempt at a case."""

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import msgspec

from pinfold.evals.cases import Case


@dataclass(frozen=True, slots=True)
class Outcome:
    """What the application made of one case.

    `stages` holds its label for each stage. Each entry of `critical` describes a failure that
    blocks the eval by itself. `output` is what scorers see, and is shown in the report.
    """

    stages: Mapping[str, Any] = field(default_factory=dict)
    critical: Sequence[str] = ()
    _: KW_ONLY
    output: object = None
    input_tokens: int | None = None
    output_tokens: int | None = None


Task = Callable[[Case], Any]  # sync or async; it returns an Outcome, or only the output


class Grade(enum.StrEnum):
    """From best to worst."""

    EXACT = "exact"
    ACCEPTABLE = "acceptable"
    PARTIAL = "partial"
    WRONG = "wrong"
    ERROR = "error"


PASSING = (Grade.EXACT, Grade.ACCEPTABLE)
SEVERITY = {grade: rank for rank, grade in enumerate(Grade)}


class Mark(msgspec.Struct, omit_defaults=True, gc=False):
    """A case at one stage. `expected` is empty where a scorer gave the mark."""

    expected: str
    actual: str
    grade: Grade
    share: float = 0  # of a pass, where the grade is partial
    reason: str = ""

    @property
    def credit(self) -> float:
        return 1.0 if self.grade in PASSING else self.share


class ModelCall(msgspec.Struct, omit_defaults=True):
    """From the scripted model's ledger. The cache's tokens are parts of `input_tokens`."""

    model: str
    input_tokens: int
    output_tokens: int
    cache_read: int = 0
    cache_write: int = 0
    live: bool = False
    prompt: str = ""
    reply: str = ""


class Attempt(msgspec.Struct, omit_defaults=True):
    """One call of the task, and its marks. With an `error`, the task crashed or timed out."""

    seconds: float
    stages: dict[str, str] = {}
    critical: list[str] = []
    error: str | None = None
    timed_out: bool = False
    output: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    marks: dict[str, Mark] = {}
    calls: list[ModelCall] = []
