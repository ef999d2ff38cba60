"""A baseline: the marks of one run, in a small file that is committed and reads well in a diff."""

import msgspec

from pinfold.core.errors import BadInput
from pinfold.core.files import write_atomically
from pinfold.core.settings import StrPath
from pinfold.evals.attempts import Mark
from pinfold.evals.results import ReportData
from pinfold.evals.stored import decode_file, read_report, schema_of

SCHEMA = "pinfold.baseline.v1"


class Entry(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    id: str
    variant: str = ""
    digest: str = ""
    critical: bool = False
    marks: dict[str, Mark]


class Baseline(msgspec.Struct, tag_field="schema", tag=SCHEMA, forbid_unknown_fields=True):
    name: str
    started: str
    repeats: int
    repeat_score: str
    cases: list[Entry]


def as_baseline(source: ReportData | StrPath) -> Baseline:
    if not isinstance(source, ReportData):
        if schema_of(source) == SCHEMA:
            return decode_file(source, Baseline)
        source = read_report(source)
    run = source.run
    if run.stopped:
        raise BadInput(f"The run of {run.name} is incomplete, so it cannot be a baseline.")
    entries = [
        Entry(
            id=result.id,
            variant=result.variant,
            digest=result.digest,
            critical=bool(result.critical),
            marks={
                stage: msgspec.structs.replace(mark, reason="")
                for stage, mark in result.marks.items()
            },
        )
        for result in source.cases
    ]
    return Baseline(run.name, run.started, run.repeats, run.repeat_score, entries)


def save_baseline(report: ReportData, path: StrPath) -> None:
    baseline = as_baseline(report)
    entries = sorted(baseline.cases, key=lambda entry: (entry.id, entry.variant))
    baseline.cases = []
    head = _one_line(baseline).removesuffix(b"]}")
    write_atomically(path, b"%s\n%s\n]}\n" % (head, b",\n".join(map(_one_line, entries))))


def _one_line(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=0)
