"""Find which of many markers a text holds, in time that does not grow with their number.

A marker counts only where it is not part of a longer word or number, so `case-1` is not found in
`case-17`. Each marker is filed under one of its words; a search looks up the text's words.
"""

import re
from collections.abc import Iterable

_WORD = re.compile(r"[A-Za-z0-9]+")
_FEW = 32  # up to here, trying each marker beats splitting the text into words


def holds(text: str, marker: str) -> bool:
    start = text.find(marker)
    while start >= 0:
        end = start + len(marker)
        if not (_joined(text, start) or _joined(text, end)):
            return True
        start = text.find(marker, start + 1)
    return False


def _joined(text: str, place: int) -> bool:
    return 0 < place < len(text) and bool(_WORD.fullmatch(text, place - 1, place + 1))


class Markers:
    def __init__(self) -> None:
        self._order: dict[str, int] = {}
        self._by_word: dict[str, list[str]] = {}

    def add(self, marker: str) -> None:
        if marker not in self._order:
            self._order[marker] = len(self._order)
            words = _WORD.findall(marker) or [""]
            rarest = min(words, key=lambda word: len(self._by_word.get(word, ())))
            self._by_word.setdefault(rarest, []).append(marker)

    def find(self, text: str) -> list[str]:
        """In the order added, but a marker that is part of another one found comes last."""
        candidates: Iterable[str] = self._order
        if len(self._order) > _FEW:
            words = self._by_word.keys() & {"", *_WORD.findall(text)}
            candidates = [marker for word in words for marker in self._by_word[word]]
        found = [marker for marker in candidates if holds(text, marker)]
        if len(found) < 2:
            return found
        inner = {
            marker
            for marker in found
            for other in found
            if marker != other and holds(other, marker)
        }
        return sorted(found, key=lambda marker: (marker in inner, self._order[marker]))
