"""A case, and the checks that every dataset passes before a model is paid."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from pinfold.core.errors import BadInput
from pinfold.core.text import some
from pinfold.evals.labels import critical_key, label

NO_CATEGORY = "uncategorised"


@dataclass(frozen=True, slots=True)
class Case:
    """`expected` has a label for each stage at which the case is scored by label.

    By stage, `acceptable` lists other labels that pass, and `critical` those that block the eval.
    `reference` is a right answer, for scorers to compare an output with.
    """

    id: str
    category: str = NO_CATEGORY
    input: Any = None
    expected: Mapping[str, Any] = field(default_factory=dict)
    acceptable: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    critical: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    metadata: Mapping[str, Any] = field(default_factory=dict)
    place: str = field(default="", compare=False)
    reference: Any = field(default=None, kw_only=True)


def question_digest(case: Case) -> str:
    """Equal in two runs if the case asked the same question, and wanted the same answer."""
    return digest_of(case.input, case.expected, case.acceptable, case.reference)[:12]


def _without_address(value: object) -> str:
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


_STABLE_JSON = msgspec.json.Encoder(enc_hook=_without_address, order="deterministic")


def digest_of(*values: object) -> str:
    try:
        encoded = _STABLE_JSON.encode(values)
    except (TypeError, ValueError, RecursionError):
        encoded = _without_address(ascii(values)).encode()
    return hashlib.sha256(encoded).hexdigest()[:24]


def check_cases(cases: Iterable[Case]) -> None:
    places: dict[str, str] = {}
    problems = []
    for number, case in enumerate(cases, 1):
        if not isinstance(case, Case):
            raise BadInput(f"Case {number} is a {type(case).__name__}. Use Case or load_cases().")
        place = case.place or f"case {number}"
        if case.id in places:
            problems.append(f"{place}: duplicate id `{case.id}`, first used in {places[case.id]}.")
        places.setdefault(case.id, place)
        try:
            for problem in _problems(case):
                problems.append(f"{place}: `{case.id}` {problem}.")
        except (TypeError, ValueError, RecursionError) as error:
            problems.append(f"{place}: {error}")
    if problems:
        raise BadInput("\n".join(some(problems)))


def _problems(case: Case) -> Iterator[str]:
    if not (isinstance(case.id, str) and isinstance(case.category, str)):
        yield "needs text as its id and its category"
    f"{case.id}{case.category}".encode()  # half a surrogate pair would fail only in the report
    if not isinstance(case.expected, (dict, Mapping)):
        yield "must name the stages in `expected`. Give a lone answer as `reference`"
        return
    for stage, value in case.expected.items():
        if not isinstance(stage, str) or not stage.encode():
            yield f"has the stage {stage!r}, which is not a name"
        elif value is None or not label(value).encode():
            yield f"is missing its expected label for `{stage}`"
    if case.acceptable or case.critical:
        yield from _problems_of_other_labels(case)


def _problems_of_other_labels(case: Case) -> Iterator[str]:
    for stage, others in (*case.acceptable.items(), *case.critical.items()):
        if stage not in case.expected:
            yield f"lists other labels for `{stage}`, but is missing its expected label there"
        elif isinstance(others, str):
            yield f"must give its other labels for `{stage}` as a list"
        else:
            for other in others:
                label(other)  # raises for what cannot be a label
    for stage, banned in case.critical.items():
        banned_keys = {critical_key(label(value)) for value in banned}
        for passing in map(label, [case.expected.get(stage), *case.acceptable.get(stage, ())]):
            if critical_key(passing) in banned_keys:
                yield f"has `{passing}` both passing and critical for `{stage}`"
