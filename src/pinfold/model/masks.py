"""The parts of a call that vary between runs and machines: masked values and secrets.

A cassette holds a placeholder for each. In a prompt, `<masked>` stands for a match of a mask and
`<secret NAME>` for one word. In a reply, `<masked 2>` is the prompt's second `<masked>`. At replay
each takes today's value.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pinfold.core.secrets import scrub
from pinfold.model.environment import DUMMY_KEY

MASKED = "<masked>"
SECRET = re.compile(r"<secret ([^<>\s]+)>")
_PLACEHOLDER = re.compile(r"(<masked>|<secret [^<>\s]+>)")
_IN_REPLY = re.compile(r"<masked (\d+)>|<secret ([^<>\s]+)>")
_AS_NUMBER = re.compile(r"(<masked \d+>) as a number")
_ARGUMENTS = ("arguments", "args", "input")
# The provider's own words, which only by chance hold a value of the prompt.
_STRUCTURE = re.compile(
    r"(?i:type|role|object|status|stop|name|model.*|.*id|.*reason|.*signature|created_at|data"
    r"|embedding|encrypted_content|system_fingerprint)"
)
_STREAMED = re.compile(
    "content|text|delta|arguments|partial_json|thinking|reasoning(_content)?|refusal|input"
    "|response|transcript"
)
_STREAM_PLACE = ("type", "index", "item_id", "content_index", "summary_index", "contentBlockIndex")


@dataclass
class Values:
    """What today's call has in the places of a recording's placeholders."""

    masked: list[str] = field(default_factory=list)
    secrets: dict[str, str] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)  # by masks newer than the recording

    def fill(self, value: str | int) -> str | int:
        if isinstance(value, int):
            today = self.renamed.get(str(value), "")
            return int(today) if today.isdecimal() else value
        if number := _AS_NUMBER.fullmatch(value):
            today = _IN_REPLY.sub(self._today, number[1])
            return int(today) if today.isdecimal() else today
        return _IN_REPLY.sub(self._today, _replace_words(value, self.renamed))

    def _today(self, placeholder: re.Match[str]) -> str:
        if name := placeholder[2]:
            return self.secrets.get(name) or os.environ.get(name) or DUMMY_KEY
        index = int(placeholder[1]) - 1
        return self.masked[index] if 0 <= index < len(self.masked) else placeholder[0]


class Masks:
    def __init__(self, patterns: Sequence[re.Pattern[str]]) -> None:
        self._patterns = patterns

    def hide(self, text: str) -> str:
        return self.split(text)[0]

    def split(self, text: str) -> tuple[str, list[str]]:
        """The masked text, and what stood in the place of each `<masked>`."""
        pieces = [(piece, piece) for piece in _PLACEHOLDER.split(text)]  # shown, and original
        for pattern in self._patterns:
            pieces = [part for piece in pieces for part in _cut(pattern, *piece)]
        masked = "".join(shown for shown, _ in pieces)
        return masked, [original for shown, original in pieces if shown == MASKED]

    def fits(self, recorded: str, today: str, secrets: Mapping[str, str], values: Values) -> bool:
        """Is today's text the recorded one? If so, what varies in it is added to `values`."""
        expected, old_values = self.split(recorded)
        names = SECRET.findall(expected)
        for candidate in (today, scrub(today, secrets)):
            masked, new_values = self.split(candidate)
            if names:
                match = _with_any_secret(expected).fullmatch(masked)
                if not match:
                    continue
                new_values = _outside_secrets(match, new_values)
                for name, word in zip(names, match.groups(), strict=True):
                    if not _PLACEHOLDER.search(word):
                        values.secrets.setdefault(name, word)
            elif masked != expected:
                continue
            for old, new in zip(old_values, new_values, strict=False):
                if old == MASKED:
                    values.masked.append(new)
                elif old != new:
                    values.renamed.setdefault(old, new)
            return True
        return False


def _cut(pattern: re.Pattern[str], shown: str, original: str) -> Iterator[tuple[str, str]]:
    if _PLACEHOLDER.fullmatch(shown):
        yield shown, original
        return
    start = 0
    for match in pattern.finditer(shown):
        yield shown[start : match.start()], shown[start : match.start()]
        yield MASKED, match[0]
        start = match.end()
    yield shown[start:], shown[start:]


def _with_any_secret(recorded: str) -> re.Pattern[str]:
    """Another machine's secret may be too short to be known as one, so any word will do."""
    literals = SECRET.split(recorded)[::2]
    return re.compile(r"(<secret [^<>\s]+>|\S+?)".join(map(re.escape, literals)))


def _outside_secrets(match: re.Match[str], masked_values: list[str]) -> list[str]:
    """A mask may match inside today's secret, where the recording has no `<masked>`."""
    places = [found.start() for found in re.finditer(MASKED, match.string)]
    secrets = [range(*match.span(group)) for group in range(1, match.re.groups + 1)]
    return [
        value
        for place, value in zip(places, masked_values, strict=True)
        if not any(place in secret for secret in secrets)
    ]


def _replace_words(text: str, replacements: Mapping[str, str]) -> str:
    present = sorted((word for word in replacements if word and word in text), key=len)
    if not present:
        return text
    words = "|".join(map(re.escape, reversed(present)))
    pattern = rf"<secret [^<>\s]+>|<masked \d+>|(?<![A-Za-z0-9])(?:{words})(?![A-Za-z0-9])"
    return re.sub(pattern, lambda match: replacements.get(match[0], match[0]), text)


def referring_to(masked_values: Sequence[str]) -> Callable[[str | int], str | int]:
    """A change for `rewrite` that puts `<masked N>` in the place of each of the prompt's values."""
    references: dict[str, str] = {}
    for number, value in enumerate(masked_values, 1):
        references.setdefault(value, f"<masked {number}>")

    def refer(value: str | int) -> str | int:
        if isinstance(value, str):
            return _replace_words(value, references)
        return f"{references[str(value)]} as a number" if str(value) in references else value

    return refer


def rewrite(
    documents: list[Any], change: Callable[[str | int], str | int], *, everywhere: bool = False
) -> None:
    """Change, in place, what a reply says: its texts, and the numbers in its tools' arguments.

    A stream may split a value between events, so the pieces of one text are changed as a whole.
    """
    streamed: dict[tuple[object, ...], list[tuple[Any, Any]]] = {}

    def visit(holder: Any, place: tuple[object, ...], in_arguments: bool) -> None:
        if isinstance(holder, dict):
            place += (*(str(holder.get(key)) for key in _STREAM_PLACE), "thought" in holder)
        keys = holder if isinstance(holder, dict) else range(len(holder))
        for key in keys:
            value = holder[key]
            if isinstance(value, dict | list):
                visit(value, (*place, key), in_arguments or key in _ARGUMENTS)
            elif in_arguments:
                if type(value) in (str, int):
                    holder[key] = change(value)
            elif isinstance(value, str):
                if _STREAMED.fullmatch(str(key)):
                    streamed.setdefault((*place, key), []).append((holder, key))
                elif everywhere or not _STRUCTURE.fullmatch(str(key)):
                    holder[key] = change(value)

    for document in documents:
        visit(document, (), False)
    for slots in streamed.values():
        _rewrite_pieces(slots, change)


def _rewrite_pieces(slots: list[tuple[Any, Any]], change: Callable[[str | int], str | int]) -> None:
    """Keep the pieces apart if that gives the same text. Otherwise the first takes all of it."""
    pieces = [holder[key] for holder, key in slots]
    whole = str(change("".join(pieces)))
    changed = [str(change(piece)) for piece in pieces]
    if "".join(changed) != whole:
        changed = [whole] + [""] * (len(pieces) - 1)
    for (holder, key), piece in zip(slots, changed, strict=True):
        holder[key] = piece
