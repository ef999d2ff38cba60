"""Hold an eval to its baseline: find the file, fail on a regression, or write it anew."""

import os
import zlib
from dataclasses import dataclass
from pathlib import Path

from pinfold.core import eval_session
from pinfold.core.errors import BadInput
from pinfold.evals.baselines import SCHEMA, Baseline, as_baseline, save_baseline
from pinfold.evals.comparing import SIGNIFICANCE, UPDATE, compare, objections
from pinfold.evals.options import Options
from pinfold.evals.report import Report
from pinfold.evals.results import RunInfo
from pinfold.evals.stored import SLUG_LIMIT, schema_of, slug

FOLDER = "evals/baselines"


@dataclass(frozen=True)
class BaselineGuard:
    """What to do with a finished report. With no field set, nothing."""

    baseline: Baseline | None = None  # compare with this
    significance: float = SIGNIFICANCE
    renew: Path | None = None  # write the baseline here
    absent: Path | None = None  # say that there is none here

    def apply(self, report: Report) -> None:
        notes = report.run.notes
        if self.renew and report.passed:
            save_baseline(report, self.renew)
            notes.append(f"wrote the baseline {_shown(self.renew)}")
        elif self.renew:
            notes.append("a failed eval does not become the baseline")
        elif self.absent:
            notes.append(f"no baseline at {_shown(self.absent)}")
        elif self.baseline and not report.run.stopped:
            report.comparison = compare(self.baseline, report, self.significance)
            for objection in objections(self.baseline, report, report.comparison):
                report.fail(objection)


def find_baseline(run: RunInfo, options: Options) -> BaselineGuard:
    """Call this before anything is paid for, and where the gate sees which file it reads."""
    session = eval_session.current()
    by_default = "baseline" not in options
    source = options.get("baseline", _default_path(run.name, session))
    if source is None:
        return BaselineGuard()
    if not isinstance(source, Report):
        source = Path(source).absolute()
        exists = source.exists()
        # A whole report that serves as a baseline is never written over.
        if session and session.update_baselines and not _is_a_report(source):
            return BaselineGuard(renew=source)
        if not exists and by_default:
            return BaselineGuard(absent=source)
        if not exists:
            raise BadInput(f"There is no baseline {source}. Write it with pytest {UPDATE}.")
    baseline = as_baseline(source)
    if by_default and baseline.name != run.name:
        raise BadInput(f"{source} is the baseline of {baseline.name}. Rename an eval.")
    _check_alike(baseline, run)
    return BaselineGuard(baseline, options.get("significance", SIGNIFICANCE))


def _default_path(name: str, session: eval_session.EvalSession | None) -> Path:
    stem = slug(name)
    if len(stem) == SLUG_LIMIT:  # long names may differ only in what was cut
        stem += f"-{zlib.crc32(name.encode()):08x}"
    return Path(session.root if session else "", FOLDER, f"{stem}.json")


def _is_a_report(path: Path) -> bool:
    try:
        return schema_of(path) != SCHEMA
    except BadInput:  # missing, or in conflict after a merge
        return False


def _check_alike(baseline: Baseline, run: RunInfo) -> None:
    """The worst of three is lower than the worst of one, with no change to the application."""
    before = _scoring(baseline.repeat_score, baseline.repeats)
    now = _scoring(run.repeat_score, run.repeats)
    if before != now:
        raise BadInput(
            f"The baseline scored each case by {before}, and this run would by {now}. "
            f"Renew it with pytest {UPDATE}."
        )


def _scoring(repeat_score: str, repeats: int) -> str:
    return "one attempt" if repeats == 1 else f"{repeat_score} of {repeats} repeats"


def _shown(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
