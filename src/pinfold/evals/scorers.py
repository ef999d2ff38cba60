"""Ready-made scorers. A scorer is any function of `(case, output)`, sync or async.

It returns a bool, a share of a pass from 0 to 1, or a `Score` with its reason. These are built
from functions at the top of the module, so that an executor can send them to another process.
"""

import math
import numbers
import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from functools import partial
from typing import Any

import msgspec

from pinfold.core import plain_json
from pinfold.core.errors import Invalid, Misuse
from pinfold.evals.calling import is_async, then
from pinfold.evals.cases import Case
from pinfold.evals.labels import exact_key, label
from pinfold.evals.texts import as_text

Scorer = Callable[[Case, Any], Any]


@dataclass(frozen=True, slots=True)
class Score:
    """`value` is a bool or a number from 0 to 1. `measured` is a number to show in its place."""

    value: bool | float
    reason: str = ""
    _: KW_ONLY
    measured: float | None = None


class Check(partial[Score]):
    """A scorer that never waits, and so needs no thread of its own."""


def as_score(returned: object) -> Score:
    """Raises for anything else than a score: truthy text such as "no" must not pass."""
    score = returned if isinstance(returned, Score) else Score(returned)  # type: ignore[arg-type]
    value = _number(score.value)
    if not 0 <= value <= 1:
        raise Invalid(
            f"A score is from 0 to 1, not {value:g}. Give it a bound with at_least() or at_most()."
        )
    return Score(value, str(score.reason), measured=score.measured)


def _number(value: object) -> float:
    if getattr(value, "shape", None) == ():  # NumPy's scalars, whose bool is no number
        value = value.item()  # type: ignore[attr-defined]
    if not isinstance(value, numbers.Real | Decimal) or math.isnan(value):
        raise Misuse(f"A scorer returns a bool, a number or a Score, not {value!r}.")
    return float(value)


def _reference(case: Case) -> Any:
    if case.reference is None or case.reference == "":
        raise Misuse(f"This scorer needs a reference answer, and the case `{case.id}` has none.")
    return case.reference


def equals() -> Scorer:
    """The output is the reference answer, compared as labels are."""
    return Check(_equals)


def _equals(case: Case, output: Any) -> Score:
    wanted = label(_reference(case))
    if exact_key(label(output)) == exact_key(wanted):
        return Score(True)
    return Score(False, f"expected {wanted}")


def contains(*texts: str) -> Scorer:
    """The output holds each text, or else the reference answer: as whole words, in any case."""
    _require_texts("contains", texts)
    return Check(_contains, texts)


def _contains(texts: tuple[str, ...], case: Case, output: Any) -> Score:
    said = _folded(as_text(output))
    for text in texts or (label(_reference(case)),):
        if not re.search(_whole(_folded(text)), said):
            return Score(False, f"lacks `{text}`")
    return Score(True)


def _whole(text: str) -> str:
    """A pattern that finds `4` in neither `42` nor `4.5`. Scripts without spaces have no edges."""
    before = after = ""
    if text[0].isdigit():
        before = r"(?<![0-9a-z])(?<![0-9][.,])"
    elif _is_spaced_letter(text[0]):
        before = r"(?<![0-9a-zà-ӿ])"
    if text[-1].isdigit():
        after = r"(?![.,]?[0-9])"
    elif _is_spaced_letter(text[-1]):
        after = r"(?![0-9a-zà-ӿ])"
    return before + re.escape(text) + after


def _is_spaced_letter(letter: str) -> bool:
    return letter.isalpha() and letter <= "ӿ"  # Latin, Greek and Cyrillic


def excludes(*texts: str) -> Scorer:
    """The output holds none of these texts, in any case, even inside a word."""
    if not texts:
        raise Misuse("excludes() needs at least one text.")
    _require_texts("excludes", texts)
    return Check(_excludes, texts)


def _excludes(texts: tuple[str, ...], case: Case, output: Any) -> Score:
    said = _folded(as_text(output))
    for text in texts:
        if _folded(text) in said:
            return Score(False, f"holds `{text}`")
    return Score(True)


def _folded(text: str) -> str:
    return " ".join(label(text).casefold().split())


def _require_texts(scorer: str, texts: tuple[object, ...]) -> None:
    for text in texts:
        if not isinstance(text, str) or not text.strip():
            raise Misuse(f"{scorer}() takes pieces of text, not {text!r}.")


def matches(pattern: str | re.Pattern[str]) -> Scorer:
    """The regular expression is found in the output."""
    try:
        return Check(_matches, re.compile(pattern))
    except (re.error, TypeError) as error:
        raise Invalid(f"{pattern!r} is no regular expression: {error}.") from None


def _matches(pattern: re.Pattern[str], case: Case, output: Any) -> Score:
    if pattern.search(as_text(output)):
        return Score(True)
    return Score(False, f"does not match {pattern.pattern}")


def valid_json(shape: Any = None) -> Scorer:
    """The output is JSON, of this type if given: a dataclass, TypedDict or pydantic model."""
    return Check(_valid_json, shape)


def _valid_json(shape: Any, case: Case, output: Any) -> Score:
    text = as_text(output)
    try:
        plain_json.decode(text)  # refuses a key that comes twice
        msgspec.json.decode(text)  # refuses NaN
        if hasattr(shape, "model_validate_json"):
            shape.model_validate_json(text)
        elif shape is not None:
            msgspec.json.decode(text, type=shape)
    except (ValueError, msgspec.DecodeError) as error:
        return Score(False, str(error))
    return Score(True)


def json_includes(wanted: Mapping[str, Any] | None = None) -> Scorer:
    """The output is JSON with these keys and values, or else those of the reference answer."""
    return Check(_json_includes, wanted)


def _json_includes(wanted: Any, case: Case, output: Any) -> Score:
    wanted = _reference(case) if wanted is None else wanted
    if isinstance(wanted, str):
        wanted = plain_json.decode(wanted)
    if not wanted or not isinstance(wanted, Mapping):
        raise Misuse(f"json_includes() needs an object with a key to look for, not {wanted!r}.")
    try:
        given = plain_json.decode(as_text(output))
    except ValueError as error:
        return Score(False, f"not JSON: {error}")
    difference = _first_difference(wanted, given, "$")
    return Score(not difference, difference)


def _first_difference(wanted: Any, given: Any, path: str) -> str:
    if not (isinstance(wanted, Mapping) and isinstance(given, dict)):
        if label([wanted]) == label([given]):  # in a list, the text "1" is not the number 1
            return ""
        return f"{path} is {given!r}, expected {wanted!r}"
    for key, value in wanted.items():
        if key not in given:
            return f"{path}.{key} is missing"
        if difference := _first_difference(value, given[key], f"{path}.{key}"):
            return difference
    return ""


def within(tolerance: float) -> Scorer:
    """The output is a number at most this far from the reference answer."""
    if _number(tolerance) < 0:
        raise Invalid(f"A tolerance is 0 or more, not {tolerance!r}.")
    return Check(_within, Decimal(label(tolerance)))


def _within(tolerance: Decimal, case: Case, output: Any) -> Score:
    # In decimals, where 1.1 is exactly 0.1 from 1.
    wanted = _decimal(_reference(case))
    if wanted is None:
        raise Misuse(f"The reference answer {case.reference!r} is not a number.")
    given = _decimal(output)
    if given is None:
        return Score(False, "not a number")
    reason = f"expected {wanted}, give or take {tolerance}"
    return Score(wanted - tolerance <= given <= wanted + tolerance, reason, measured=float(given))


def _decimal(value: object) -> Decimal | None:
    try:
        number = Decimal(label(value))
    except ArithmeticError:
        return None
    return number if number.is_finite() else None


@dataclass(frozen=True)
class _Bounded:
    measure: Scorer
    low: float = -math.inf
    high: float = math.inf

    def __post_init__(self) -> None:
        if not callable(self.measure):
            raise Misuse(f"The measure must be a function of (case, output), not {self.measure!r}.")

    @property
    def is_async(self) -> bool:
        return is_async(self.measure)

    def __call__(self, case: Case, output: Any) -> Any:
        return then(self.measure(case, output), self._score)

    def _score(self, returned: Any) -> Score:
        score = returned if isinstance(returned, Score) else Score(returned)
        number = _number(score.value)
        bound = f"at most {self.high:g}" if self.low == -math.inf else f"at least {self.low:g}"
        reason = f"expected {bound}. {score.reason}" if score.reason else f"expected {bound}"
        return Score(self.low <= number <= self.high, reason, measured=number)


def at_least(bound: float, measure: Scorer) -> Scorer:
    """Passes where `measure(case, output)`, any number, reaches the bound."""
    return _Bounded(measure, low=_number(bound))


def at_most(bound: float, measure: Scorer) -> Scorer:
    """Passes where `measure(case, output)`, any number, stays within the bound."""
    return _Bounded(measure, high=_number(bound))
