"""A tier of which only what the change reaches is run."""

import io
import os
import sys
import time
from collections.abc import Sequence
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from zlib import crc32

import msgspec

from pinfold.core.errors import BadInput, PinfoldError
from pinfold.gate import Gate, GatePlan, GateRequest, GateResult
from pinfold.tiers.gating.answer import Answer
from pinfold.tiers.gating.process import Order, read_message, write_message
from pinfold.tiers.running.results import TierResult, judge_pytest
from pinfold.tiers.running.tier_run import Context, TierRun
from pinfold.tiers.settings import Tier

NO_TESTS = "no_tests"  # the gate's error code
_GATE = (
    "import sys; from pinfold.gate import hand_over; "
    "hand_over('pinfold.tiers.gating.process:main', sys.argv[2]); "
    "from pinfold.tiers.gating.process import main; sys.exit(main())"
)


def _proves(result: GateResult) -> bool:
    """Has a test passed, now or on record? A part of a tier need not hold one."""
    partial = result.dry_run or result.shard or result.by == "imports"
    return bool(partial or result.passed or result.left_out > result.left_out_skips)


class GatedRun(TierRun):
    """With `optional`, a selection that holds no test is no failure."""

    def __init__(
        self, tier: Tier, context: Context, rerun: str, request: GateRequest, optional: bool
    ) -> None:
        super().__init__(tier, context, rerun)
        self.request = request
        self.optional = optional
        self.usual = None
        self.answer: Answer | None = None
        self.gate_plan: GatePlan | None = None
        self.printed = ""
        self.order_file = os.path.join(context.folder, f"{tier.name}.gate")

    def is_due(self) -> bool:
        """Ask the gate here and now: a tier with nothing to run costs no process and no wait."""
        began = time.monotonic()
        before = dict(os.environ)
        printed = io.StringIO()
        try:
            os.environ.update(self.env)
            with chdir(self.context.root), redirect_stdout(printed), redirect_stderr(printed):
                self.answer = self._answer_from_record()
        finally:
            os.environ.clear()
            os.environ.update(before)
        if self.answer and self.answer.exit_code == BadInput.exit_code:
            raise BadInput(self.answer.message, code=self.answer.code)
        self.result.seconds = round(time.monotonic() - began, 3)
        self.printed = printed.getvalue()
        return self.answer is None

    def _answer_from_record(self) -> Answer | None:
        """None if pytest has to start."""
        cold = msgspec.structs.replace(self.request, warm=False)
        try:
            with Gate(cold, head_start=False) as gate:
                self.gate_plan = gate.plan()
                if self.gate_plan.needs_pytest:
                    return None
                return Answer(0, result=gate.execute())
        except PinfoldError as error:
            return Answer.of_error(error)

    def run(self) -> TierResult:
        if self.answer is None:
            return super().run()
        if (self.context.show_output or self.answer.exit_code) and not self.found_no_tests:
            self.context.progress.say(
                f"{self.tier.name}: {self.printed.strip() or self.answer.message}"
            )
        self.conclude(self.answer.exit_code)
        return self.result

    def announcement(self) -> str:
        what = f"gate, {self.tier.command}" if self.tier.pytest else "gate, the usual tests"
        if self.gate_plan and self.gate_plan.full:
            return f"{what}\npinfold: Full run: {self.gate_plan.full}."
        return what

    def plan(self, cores: int) -> tuple[int, bool]:
        """The gate knows what is due, so its process chooses among the cores."""
        write_message(self.order_file, Order(self.request, self.tier.workers, cores))
        return (cores if isinstance(self.tier.workers, str) else self.tier.workers), False

    def command(self, workers: int) -> Sequence[str]:
        """Tiers that set the same variables share a warm parent."""
        warmth = {True: ["--warm"], False: ["--cold"], None: []}[self.request.warm]
        variant = f"tier {crc32(ascii(sorted(self.tier.env.items())).encode())}"
        return [sys.executable, "-P", "-c", _GATE, self.order_file, variant, *warmth]

    def conclude(self, code: int) -> None:
        result = self.result
        # A process that died has left its order there, which is no answer.
        with suppress(OSError, ValueError, msgspec.ValidationError):
            self.answer = read_message(self.order_file, Answer)
            result.workers = self.answer.workers
        with suppress(OSError):
            os.unlink(self.order_file)
        super().conclude(code)
        answer = self.answer
        result.gate = answer.result if answer else None
        if self.stop:
            return
        if answer is None or answer.exit_code != code:
            self.events.finished = False
            result.status, result.detail = judge_pytest(code, None, self.events)
        elif code == 0 and answer.result and not result.failures:
            self._conclude_green(answer.result)
        elif answer.code == NO_TESTS:
            result.status = "passed" if self.optional else "empty"
            result.detail = "no test was collected"
        elif answer.code != "tests_failed":
            result.status = "crashed" if answer.code == "crashed" else "failed"
            result.detail = answer.message.partition("\n")[0]

    def _conclude_green(self, gate: GateResult) -> None:
        result = self.result
        if not (self.optional or "xfailed" in result.counts or _proves(gate)):
            result.status = "empty"
            result.detail = "every test was skipped"
            return
        words = [f"{count:,} {outcome}" for outcome, count in result.counts.items()]
        if gate.dry_run:
            words = [f"{len(gate.selected):,} would run"]
        words = words or ["nothing to run"]
        if gate.left_out:
            words.append(f"{gate.left_out:,} left out")
        result.status = "passed"
        result.detail = ", ".join(words)

    @property
    def found_no_tests(self) -> bool:
        return self.optional and self.answer is not None and self.answer.code == NO_TESTS

    @property
    def whole(self) -> bool:
        return False
