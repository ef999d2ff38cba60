"""How one call of the gate ended, and how many workers it should have."""

from collections.abc import Callable

import msgspec

from pinfold.core.errors import PinfoldError
from pinfold.gate import GateResult

Workers = int | str  # a number, or "auto"


class Answer(msgspec.Struct):
    """How a gate ended. There is no `result` if it stopped before it could judge."""

    exit_code: int
    code: str | None = None
    message: str = ""
    result: GateResult | None = None
    workers: int = 1

    @classmethod
    def of_error(cls, error: PinfoldError) -> "Answer":
        result = error.data if isinstance(error.data, GateResult) else None
        return cls(error.exit_code, error.code, str(error), result)

    @property
    def full(self) -> bool:
        """Whether every test that was asked for was due."""
        result = self.result
        if result is None or result.shard:
            return False
        spared = result.left_out or result.files_left_out > 0
        return bool(result.full or (result.selected and not spared))

    @property
    def checked(self) -> dict[str, int] | None:
        """For the run log: what the gate would have made of a run with `--all`."""
        found = self.result.checked if self.result else None
        if not found:
            return None
        return {"tests": found.tests, "would_run": found.would_run, "missed": len(found.missed)}

    @property
    def escalations(self) -> list[dict[str, str | None]]:
        """Why everything was due, with the changed file that this names, if any."""
        result = self.result
        if result is None or not self.full:
            return []
        why = result.full or next(iter(result.reasons), "")
        cause = result.escalated_by or why
        words = f" {cause.replace(': ', ' ')} "
        named = [path for path in result.changed if f" {path} " in words]
        if not named and len(result.changed) == 1:
            named = result.changed
        return [{"file": min(named, key=len, default=result.escalated_by), "reason": why}]


def answer_of(work: Callable[[], GateResult]) -> Answer:
    """A red verdict is an answer too."""
    try:
        return Answer(0, result=work())
    except PinfoldError as error:
        return Answer.of_error(error)


def worker_arguments(workers: Workers, work: float | None, cores: int) -> tuple[int, list[str]]:
    """The workers that suit `work` seconds of due tests (None: unknown), and their option."""
    if workers == 1:
        return 1, []
    if isinstance(workers, str):
        from pinfold.tiers.running.timings import Timings

        workers = cores if work is None else Timings.load(".").worth(work, cores, cores)
    return workers, ["-n", str(workers if workers > 1 else 0)]
