"""What an eval found, as it is stored in JSON."""

from typing import Literal

import msgspec

from pinfold.core.errors import BadInput
from pinfold.core.files import read_text
from pinfold.core.settings import StrPath
from pinfold.evals.attempts import Attempt

SCHEMA = "pinfold.eval.v1"
Grade = Literal["exact", "acceptable", "wrong", "error"]
PASSING = ("exact", "acceptable")


class Mark(msgspec.Struct):
    """A case at one stage. Of several repeats, the worst counts."""

    expected: str
    actual: str
    grade: Grade


class Result(msgspec.Struct):
    id: str
    category: str
    marks: dict[str, Mark]
    attempts: list[Attempt]
    unstable: bool
    critical: list[str]

    @property
    def status(self) -> str:
        grades = {mark.grade for mark in self.marks.values()}
        worst = next(one for one in ("error", "wrong", "acceptable", "exact") if one in grades)
        return "critical" if self.critical else worst


class Score(msgspec.Struct):
    """`acceptable` counts only the alternatives. The intervals are Wilson's, at 95%."""

    total: int
    exact: int
    acceptable: int
    wrong: int
    errors: int
    interval: tuple[float, float]
    exact_interval: tuple[float, float]

    @property
    def passed(self) -> int:
        return self.exact + self.acceptable

    @property
    def rate(self) -> float:
        return self.passed / self.total


class Stage(Score):
    threshold: float
    categories: dict[str, Score]
    confusion: dict[str, dict[str, int]]  # expected label -> actual label -> cases


class Critical(msgspec.Struct):
    case: str
    category: str
    reason: str


class Flip(msgspec.Struct):
    """`stage` is None where the case gained or lost its critical failure."""

    case: str
    stage: str | None
    before: str
    after: str


class Comparison(msgspec.Struct):
    earlier: str
    regressed: list[Flip]
    fixed: list[Flip]
    changed: list[Flip]  # another label, with the same pass or fail
    added: list[str]
    removed: list[str]


class Cost(msgspec.Struct):
    """Tokens are None where the task reported none. Latency is per attempt, in seconds."""

    attempts: int
    metered: int
    input_tokens: int | None
    output_tokens: int | None
    latency: dict[str, float]


class Run(msgspec.Struct):
    name: str
    started: str
    model: str | None = None
    prompts: list[str] = []
    commit: str | None = None
    dirty: bool = False
    repeats: int = 1
    resumed: int = 0
    seconds: float = 0


class Report(msgspec.Struct, tag_field="schema", tag=SCHEMA):
    critical: list[Critical]
    passed: bool
    reasons: list[str]  # why it did not pass
    stages: dict[str, Stage]
    unstable: list[str]
    comparison: Comparison | None
    cost: Cost
    run: Run
    cases: list[Result]
    files: dict[str, str] = {}

    def assert_passed(self) -> None:
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(str(self))

    def compare(self, earlier: "Report | StrPath") -> Comparison:
        """Which cases flipped since `earlier`, a report or its JSON file."""
        from pinfold.evals.scoring import compare

        return compare(earlier if isinstance(earlier, Report) else load_report(earlier), self)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        from pinfold.evals.rendering import summary

        return summary(self)

    __repr__ = __str__


def load_report(path: StrPath) -> Report:
    try:
        return msgspec.json.decode(read_text(path, limit=2**31), type=Report)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not an eval report ({SCHEMA}): {error}") from None
