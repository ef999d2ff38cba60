"""Make any value into text that a report can hold: without secrets, and of a bounded size."""

import dataclasses
import enum
import json
from functools import lru_cache

from pinfold.evals.attempts import Attempt, ModelCall
from pinfold.evals.redaction import Redactor

TEXT_LIMIT = 20_000


def as_text(value: object) -> str:
    """Text as it is, data as JSON, and anything else as it prints."""
    if type(value) in (str, int, float):
        return str(value)
    if isinstance(value, enum.Enum):
        return as_text(value.value)
    return as_json(value) or str(value)


def as_json(value: object) -> str | None:
    """None unless the value is a collection or a record that JSON can hold."""
    try:
        if isinstance(value, dict | list | tuple) or _as_data(value) is not None:
            return json.dumps(value, ensure_ascii=False, default=_json_default)
    except (TypeError, ValueError, RecursionError):
        pass  # keys or fields that JSON cannot hold, or a cycle
    return None


def _as_data(value: object) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        # A field that its class keeps out of repr() may be a secret.
        shown = [field.name for field in dataclasses.fields(value) if field.repr]
        return {name: getattr(value, name) for name in shown}
    if hasattr(type(value), "model_dump"):  # pydantic
        return value.model_dump(mode="json")  # type: ignore[attr-defined]
    return None


def _json_default(value: object) -> object:
    data = _as_data(value)
    return str(value) if data is None else data


class Cleaner:
    """Everything that is stored passes through here, after it has been scored."""

    def __init__(self) -> None:
        self._redactor = Redactor()
        self.text = lru_cache(256)(self._clean)  # the same few labels come again and again

    def _clean(self, text: str) -> str:
        holder = Attempt(0, output=text)
        self._redactor(holder)  # before the cut, which could leave half a secret
        text = holder.output or ""
        if len(text) > TEXT_LIMIT:
            text = f"{text[:TEXT_LIMIT]}... ({len(text) - TEXT_LIMIT:,} more characters)"
        return text.encode(errors="backslashreplace").decode()

    def attempt(self, attempt: Attempt) -> None:
        clean = self.text
        attempt.error = attempt.error and clean(attempt.error)
        attempt.output = attempt.output and clean(attempt.output)
        attempt.critical = [clean(reason) for reason in attempt.critical]
        attempt.stages = {clean(stage): clean(said) for stage, said in attempt.stages.items()}
        for mark in attempt.marks.values():
            mark.expected = clean(mark.expected)
            mark.actual = clean(mark.actual)
            mark.reason = mark.reason and clean(mark.reason)

    def call(self, call: ModelCall) -> ModelCall:
        call.model = self.text(call.model)
        call.prompt = self.text(call.prompt)
        call.reply = self.text(call.reply)
        return call
