"""What an eval found, as it is stored in JSON. `report` adds what a user can do with it."""

import enum

import msgspec

from pinfold.evals.attempts import SEVERITY, Attempt, Mark, ModelCall
from pinfold.evals.statistics import Interval

SCHEMA = "pinfold.eval.v2"
_ROUNDING = 1e-9  # a sum of shares can fall this far short of its true value


class Result(msgspec.Struct, omit_defaults=True):
    """A case under one variant. Its `marks` sum up the repeats."""

    id: str
    category: str
    marks: dict[str, Mark]
    attempts: list[Attempt]
    unstable: bool
    critical: list[str]
    variant: str = ""
    input: str | None = None
    reference: str | None = None
    digest: str = ""  # of its input and its right answers

    @property
    def status(self) -> str:
        if self.critical:
            return "critical"
        return max((mark.grade for mark in self.marks.values()), key=SEVERITY.__getitem__).value


class Tally(msgspec.Struct, kw_only=True):
    """`acceptable` counts only the alternatives. The intervals are Wilson's, at 95%."""

    total: int
    exact: int
    acceptable: int
    wrong: int
    errors: int
    interval: Interval
    exact_interval: Interval
    partial: int = 0
    partial_credit: float = 0

    @property
    def passed(self) -> int:
        return self.exact + self.acceptable

    @property
    def credit(self) -> float:
        return self.passed + self.partial_credit

    @property
    def rate(self) -> float:
        return self.credit / self.total if self.total else 0.0


class Stage(Tally, kw_only=True):
    threshold: float
    categories: dict[str, Tally]
    confusion: dict[str, dict[str, int]]  # expected label -> actual label -> cases

    @property
    def met(self) -> bool:
        return self.rate >= self.threshold - _ROUNDING


class Critical(msgspec.Struct, omit_defaults=True):
    case: str
    category: str
    reason: str
    variant: str = ""


class Flip(msgspec.Struct, omit_defaults=True):
    """`stage` is None where the case gained or lost its critical failure."""

    case: str
    stage: str | None
    before: str
    after: str
    variant: str = ""


class Difference(msgspec.Struct):
    """A variant's score at one stage, less the first variant's or the baseline's, case by case."""

    variant: str
    stage: str
    cases: int
    better: int
    worse: int
    mean: float
    interval: Interval
    chance: float  # that noise alone would lose as much
    regression: bool = False  # against a baseline: too large for noise


class Comparison(msgspec.Struct):
    earlier: str
    regressed: list[Flip] = []
    fixed: list[Flip] = []
    changed: list[Flip] = []  # another label, with the same credit
    added: list[str] = []
    removed: list[str] = []
    edited: list[str] = []  # their input or right answer changed, so they are not compared
    differences: list[Difference] = []
    uncompared: list[str] = []  # stages that the baseline lacks


class Spending(msgspec.Struct):
    """On one model. `money` is None without its price."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    money: float | None = None


class Cost(msgspec.Struct):
    """Tokens and money are None where they are unknown. Latency is the task's, in seconds."""

    attempts: int
    metered: int
    input_tokens: int | None
    output_tokens: int | None
    latency: dict[str, float]
    money: float | None = None
    by_model: dict[str, Spending] = {}


class Source(enum.StrEnum):
    """Where the model's answers came from."""

    LIVE = "live"
    REPLAYED = "replayed"
    MIXED = "live and replayed"
    UNKNOWN = "unknown"  # no call passed through the scripted model


class VariantScores(msgspec.Struct):
    stages: dict[str, Stage]
    cost: Cost
    model: str | None = None
    checked: bool = True
    other_calls: list[ModelCall] = []  # paid for, but of no known case


class Agreement(msgspec.Struct):
    """A judge against labelled cases."""

    rate: float
    interval: Interval
    kappa: float
    false_passes: int
    false_fails: int


class RunInfo(msgspec.Struct):
    name: str
    started: str
    model: str | None = None
    prompts: list[str] = []
    commit: str | None = None
    dirty: bool = False
    repeats: int = 1
    resumed: int = 0
    seconds: float = 0
    repeat_score: str = "worst"
    source: Source = Source.UNKNOWN
    stopped: str | None = None  # why some attempts were not made
    not_run: int = 0  # attempts
    notes: list[str] = []


class ReportData(msgspec.Struct, tag_field="schema", tag=SCHEMA):
    """A lone task is the variant "". `stages` are those of the first variant that is checked."""

    critical: list[Critical]
    passed: bool
    reasons: list[str]  # why it did not pass
    stages: dict[str, Stage]
    unstable: list[str]
    comparison: Comparison | None  # with the baseline
    cost: Cost
    run: RunInfo
    cases: list[Result]
    files: dict[str, str] = {}
    variants: dict[str, VariantScores] = {}
    differences: list[Difference] = []  # from the first variant
    agreement: Agreement | None = None

    def fail(self, reason: str) -> None:
        self.passed = False
        self.reasons.append(reason)


def titled(variant: str, name: str) -> str:
    """The name of a stage or a case, with its variant if it has one."""
    return f"{name} [{variant}]" if variant else name
