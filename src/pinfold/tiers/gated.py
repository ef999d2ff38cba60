"""A tier of which only what the change reaches is run."""

import io
import json
import os
import sys
import time
from collections.abc import Sequence
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from typing import Any
from zlib import crc32

from pinfold.core.errors import BadInput
from pinfold.tiers.gate_call import Answer, ask
from pinfold.tiers.results import TierResult, judge_pytest
from pinfold.tiers.settings import Tier
from pinfold.tiers.tier_run import Context, TierRun

NO_TESTS = "no_tests"  # the gate's error code
_GATE = (
    "import sys; from pinfold.gate import hand_over; "
    "hand_over('pinfold.tiers.gate_call:main', sys.argv[2]); "
    "from pinfold.tiers.gate_call import main; sys.exit(main())"
)


class _Due(Exception):
    pass


def _proves(data: dict[str, Any]) -> bool:
    """Has a test passed, now or on record? A part of a tier need not hold one."""
    partial = data["dry_run"] or data["shard"] or data["by"] == "imports"
    return bool(partial or data["passed"] or data["left_out"] > data["left_out_skips"])


class GatedRun(TierRun):
    """With `optional`, a selection that holds no test is no failure."""

    def __init__(
        self, tier: Tier, context: Context, rerun: str, request: dict[str, Any], optional: bool
    ) -> None:
        super().__init__(tier, context, rerun)
        self.request = request
        self.optional = optional
        self.usual = None
        self.answer: Answer | None = None
        self.said = ""
        self.order = os.path.join(context.folder, f"{tier.name}.gate")

    def is_due(self) -> bool:
        """Ask the gate here and now: a tier with nothing to run costs no process and no wait."""

        def starting(work: float | None) -> list[str]:
            raise _Due

        began, before, said = time.monotonic(), dict(os.environ), io.StringIO()
        self.answer = None
        try:
            os.environ.update(self.env)
            with (
                chdir(self.context.root),
                redirect_stdout(said),
                redirect_stderr(said),
                suppress(_Due),
            ):
                self.answer = ask(self.request | {"warm": False}, starting)
        finally:
            os.environ.clear()
            os.environ.update(before)
        if self.answer and self.answer.exit_code == BadInput.exit_code:
            raise BadInput(self.answer.message, code=self.answer.code)
        self.result.seconds = round(time.monotonic() - began, 3)
        self.said = said.getvalue()
        return self.answer is None

    def run(self) -> TierResult:
        if self.answer is None:
            return super().run()
        if (self.context.show_output or self.answer.exit_code) and not self.hollow:
            self.context.progress.say(
                f"{self.tier.name}: {self.said.strip() or self.answer.message}"
            )
        self.conclude(self.answer.exit_code)
        return self.result

    def announcement(self) -> str:
        what = f"gate, {self.tier.command}" if self.tier.pytest else "gate, the usual tests"
        return "\n".join([what, *(one for one in self.said.splitlines() if "Full run" in one)])

    def plan(self, cores: int) -> tuple[int, bool]:
        """The gate knows what is due, so its process chooses among the cores."""
        with open(self.order, "w") as file:
            json.dump({"request": self.request, "workers": self.tier.workers, "cores": cores}, file)
        return (cores if isinstance(self.tier.workers, str) else self.tier.workers), False

    def command(self, workers: int) -> Sequence[str]:
        """Tiers that set the same variables share a warm parent."""
        warmth = {True: ["--warm"], False: ["--cold"], None: []}[self.request.get("warm")]
        variant = f"tier {crc32(ascii(sorted(self.tier.env.items())).encode())}"
        return [sys.executable, "-P", "-c", _GATE, self.order, variant, *warmth]

    def conclude(self, code: int) -> None:
        result = self.result
        with suppress(OSError, ValueError, KeyError), open(self.order) as file:
            os.unlink(self.order)
            found = json.load(file)
            self.answer, result.workers = Answer(*found["answer"]), found["workers"]
        super().conclude(code)
        answer = self.answer
        result.gate = answer.data if answer else None
        if self.stop:
            return
        if answer is None or answer.exit_code != code:
            self.events.finished = False
            result.status, result.detail = judge_pytest(code, None, self.events)
        elif code == 0 and not result.failures:
            ran = [f"{count:,} {outcome}" for outcome, count in result.counts.items()]
            if answer.data["dry_run"]:
                ran = [f"{len(answer.data['selected']):,} would run"]
            spared = [f"{count:,} left out"] if (count := answer.data["left_out"]) else []
            result.status, result.detail = (
                "passed",
                ", ".join([*(ran or ["nothing to run"]), *spared]),
            )
            if not (self.optional or "xfailed" in result.counts or _proves(answer.data)):
                result.status, result.detail = "empty", "every test was skipped"
        elif answer.code == NO_TESTS:
            result.status = "passed" if self.optional else "empty"
            result.detail = "no test was collected"
        elif answer.code != "tests_failed":
            result.status = "crashed" if answer.code == "crashed" else "failed"
            result.detail = answer.message.partition("\n")[0]

    @property
    def hollow(self) -> bool:
        return self.optional and self.answer is not None and self.answer.code == NO_TESTS

    @property
    def whole(self) -> bool:
        return False
