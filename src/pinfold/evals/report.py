"""The report that `evaluate` returns."""

import msgspec

from pinfold.core import eval_session
from pinfold.core.settings import StrPath
from pinfold.evals.baselines import as_baseline, save_baseline
from pinfold.evals.comparing import compare
from pinfold.evals.results import SCHEMA, Comparison, ReportData
from pinfold.evals.stored import read_report
from pinfold.evals.views.terminal import summary


class Report(ReportData, tag=SCHEMA):
    """What an eval found. `ReportData` describes the fields."""

    def assert_passed(self) -> None:
        """Fail here and now. Without this, a failed eval fails its test when the test ends."""
        __tracebackhide__ = True
        if session := eval_session.current():
            session.withdraw(self)
        if not self.passed:
            raise AssertionError(str(self))

    def compare(self, earlier: "Report | StrPath") -> Comparison:
        """What changed since `earlier`: a report, its JSON file, or a baseline's file."""
        return compare(as_baseline(earlier), self)

    def save_baseline(self, path: StrPath) -> None:
        """Write the marks alone, a case to a line, as a file to commit."""
        save_baseline(self, path)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return summary(self)

    __repr__ = __str__


def load_report(path: StrPath) -> Report:
    return Report(**msgspec.structs.asdict(read_report(path)))
