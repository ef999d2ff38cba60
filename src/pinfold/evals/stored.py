"""Reports on disk: their names, and reading them back from any version of the format."""

import re
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from pinfold.core.errors import BadInput
from pinfold.core.files import read_text
from pinfold.core.settings import StrPath
from pinfold.evals.results import SCHEMA, ReportData, RunInfo, Tally, VariantScores

T = TypeVar("T")
SLUG_LIMIT = 60
TREND_LENGTH = 30
_FIRST_SCHEMA = "pinfold.eval.v1"
_SIZE_LIMIT = 2**31


class _Tagged(msgspec.Struct):
    schema: str


class _FirstReport(ReportData, tag=_FIRST_SCHEMA):
    """Its fields mean what they still do. It had one task, and marks only for whole cases."""


class _PastVariant(msgspec.Struct):
    stages: dict[str, Tally]


class Past(msgspec.Struct):
    """As much of a report as the trend needs, which is far quicker to read than all of it."""

    schema: str
    run: RunInfo
    stages: dict[str, Tally]
    variants: dict[str, _PastVariant] = {}

    def tally(self, variant: str, stage: str) -> Tally | None:
        if not self.variants:
            return None if variant else self.stages.get(stage)
        return self.variants[variant].stages.get(stage) if variant in self.variants else None


def slug(name: str) -> str:
    return re.sub(r"[^\w@]+", "-", name).strip("-")[:SLUG_LIMIT] or "eval"


def decode_file(path: StrPath, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(read_text(path, limit=_SIZE_LIMIT), type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not an eval report or baseline: {error}") from None


def schema_of(path: StrPath) -> str:
    return decode_file(path, _Tagged).schema


def read_report(path: StrPath) -> ReportData:
    schema = schema_of(path)
    if schema == SCHEMA:
        return decode_file(path, ReportData)
    if schema != _FIRST_SCHEMA:
        raise BadInput(f"{path} is {schema}. This pinfold opens reports up to {SCHEMA}.")
    report = ReportData(**msgspec.structs.asdict(decode_file(path, _FirstReport)))
    report.variants = {"": VariantScores(report.stages, report.cost, report.run.model)}
    return report


def earlier_runs(folder: Path, name: str) -> list[Past]:
    """The latest complete runs of this eval, oldest first."""
    found: list[Past] = []
    for path in sorted(folder.glob(f"{slug(name)}.*.json"), reverse=True):
        with suppress(BadInput):  # a damaged report costs the trend a point, and no more
            past = decode_file(path, Past)
            known = past.schema in (SCHEMA, _FIRST_SCHEMA)
            if known and past.run.name == name and not past.run.stopped:
                found.append(past)
        if len(found) == TREND_LENGTH:
            break
    return found[::-1]
