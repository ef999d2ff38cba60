"""Follow the scripted model's ledger, and give each call to the attempt that made it.

The ledger is read whenever an attempt begins or ends, so each new call was made by one of the
attempts then under way. Among several, it is the one whose input the prompt quotes. A call that
fits no single case is kept apart: it counts in the totals, and is never guessed at.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pinfold.evals.attempts import ModelCall
from pinfold.evals.cases import Case
from pinfold.evals.texts import Cleaner, as_text

ScriptedModel = Any  # parts stand alone, so pinfold.model is not imported
_DEPTH = 10  # of an input, in which to seek its texts


@dataclass
class OpenAttempt:
    case: Case
    calls: list[ModelCall] = field(default_factory=list)
    refused: bool = False  # the cap on calls was met while it ran, so its answer says nothing
    _texts: set[str] | None = None

    def quoted_in(self, prompt: str) -> int:
        """How many characters of the case's own texts the prompt holds."""
        if self._texts is None:
            self._texts = {self.case.id, *_texts_of(self.case.input, _DEPTH)}
        return sum(len(text) for text in self._texts if _quotes(prompt, text))


def _texts_of(value: object, depth: int) -> Iterator[str]:
    if depth and isinstance(value, Mapping):
        value = list(value.values())
    if depth and isinstance(value, list | tuple):
        for part in value:
            yield from _texts_of(part, depth - 1)
    elif value is not None and (text := as_text(value).strip()):
        yield text


def _quotes(prompt: str, text: str) -> bool:
    """As it is or inside JSON, and not as a part of a longer word: `q1` is not in `q17`."""
    for form in {text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}:
        start = prompt.find(form)
        while start >= 0:
            before = prompt[start - 1 : start] + form[0]
            after = form[-1] + prompt[start + len(form) : start + len(form) + 1]
            if not (_inside_a_word(before) or _inside_a_word(after)):
                return True
            start = prompt.find(form, start + 1)
    return False


def _inside_a_word(pair: str) -> bool:
    return len(pair) == 2 and pair.isascii() and pair.isalnum()


class _Cursor:
    """What is new in one scripted model."""

    def __init__(self, model: ScriptedModel) -> None:
        self._model = model
        self._charges_seen = len(model.ledger.calls)
        self._requests_seen = len(model.requests)
        self._pending: list[Any] = []

    def new_charges(self) -> list[Any]:
        charges: list[Any] = self._model.ledger.calls[self._charges_seen :]
        self._charges_seen += len(charges)
        return charges

    def met_the_cap(self) -> bool:
        requests = self._model.requests[self._requests_seen :]
        self._requests_seen += len(requests)
        outcomes = [(request, request.outcome) for request in self._pending + requests]
        self._pending = [request for request, outcome in outcomes if outcome == "pending"]
        # It was meant for the provider, and was not sent.
        return any(request.forwarded and outcome == "unexpected" for request, outcome in outcomes)


class LedgerWatch:
    """Not safe for threads: its caller holds a lock."""

    def __init__(self, models: Sequence[ScriptedModel], cleaner: Cleaner) -> None:
        self._cursors = [_Cursor(model) for model in models]
        self._cleaner = cleaner
        self._open: dict[tuple[str, int], OpenAttempt] = {}
        self._new_calls: list[ModelCall] = []
        self._other_calls: list[ModelCall] = []
        self.met_the_cap = False
        self.has_stragglers = False  # an attempt timed out, and may still be making calls

    def begin(self, case: Case, repeat: int) -> None:
        self._read()
        self._open[case.id, repeat] = OpenAttempt(case)

    def end(self, case: Case, repeat: int) -> OpenAttempt:
        self._read()
        ended = self._open.pop((case.id, repeat))
        if ended.refused:
            self._other_calls += ended.calls
        return ended

    def take_new_calls(self) -> list[ModelCall]:
        calls = self._new_calls
        self._new_calls = []
        return calls

    def take_other_calls(self) -> list[ModelCall]:
        self._read()
        calls = self._other_calls
        self._other_calls = []
        return calls

    def _read(self) -> None:
        for cursor in self._cursors:
            for charge in cursor.new_charges():
                call = self._cleaner.call(_as_call(charge))
                self._new_calls.append(call)
                owner = self._owner(charge.request.text)
                (owner.calls if owner else self._other_calls).append(call)
            if cursor.met_the_cap():
                self.met_the_cap = True
                for attempt in self._open.values():  # the application may have hidden the error
                    attempt.refused = True

    def _owner(self, prompt: str) -> OpenAttempt | None:
        attempts = list(self._open.values())
        if len(attempts) == 1 and not self.has_stragglers:
            return attempts[0]
        quoted = [attempt.quoted_in(prompt) for attempt in attempts]
        most = max(quoted, default=0)
        best = [attempt for attempt, size in zip(attempts, quoted, strict=True) if size == most]
        if not most or len({attempt.case.id for attempt in best}) > 1:
            return None
        return min(best, key=lambda attempt: len(attempt.calls))  # among repeats of one case


def _as_call(charge: Any) -> ModelCall:
    request = charge.request
    usage = charge.usage
    return ModelCall(
        request.model,
        usage.input,
        usage.output,
        usage.cache_read,
        usage.cache_write,
        live=request.forwarded,
        prompt="\n\n".join(f"{message.role}: {_text_of(message)}" for message in request.messages),
        reply=_text_of(request.reply),
    )


def _text_of(message: Any) -> str:
    """A message or a reply: its text, and the tools that it calls."""
    parts = [getattr(message, "text", ""), getattr(message, "refusal", "")]
    for call in getattr(message, "tool_calls", ()):
        parts.append(f"{call.name}({as_text(call.arguments)})")
    return "\n".join(filter(None, parts))
