"""Find the steps that Gherkin would take for prose.

Whatever follows a title and is no keyword is that block's description. So after a mistyped
keyword, steps can vanish without any error.
"""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import pairwise
from typing import Any, NamedTuple

from gherkin.dialect import Dialect

# Close to a keyword, and yet the way that a description may begin.
_WORDS = {"the", "they", "them", "than", "thin", "give", "gives", "thence", "whence"}
_SENTENCE_ENDS = (".", "!", "?", "\u3002")
_ADVICE = (
    "Mind the keyword's spelling, capitals, colon and space. If it is prose, end its sentence "
    "with a full stop, or reword it."
)


class _Line(NamedTuple):
    number: int
    text: str


class _Keywords:
    """One language's keywords, and what comes close to them."""

    def __init__(self, language: str) -> None:
        dialect: Any = Dialect.for_name(language)
        main = dialect.given_keywords + dialect.when_keywords + dialect.then_keywords
        self.main = tuple(set(main) - {"* "})
        self.steps = tuple({*main, *dialect.and_keywords, *dialect.but_keywords} - {"* "})
        titles = dialect.scenario_keywords + dialect.scenario_outline_keywords
        self._titles = [title.casefold() for title in titles + dialect.background_keywords]

    def starts_like_a_step(self, line: str) -> bool:
        """In any case and spacing."""
        folded = " ".join(line.casefold().split())
        return folded.startswith(tuple(word.casefold() for word in self.steps))

    def is_mistyped_step(self, line: str) -> bool:
        """As in `Gvien a source`."""
        first = line.split()[0].casefold()
        keywords = {word.strip().casefold() for word in self.main}
        if first in keywords | _WORDS:
            return False
        near = [word for word in keywords if word[0] == first[0] and len(word) > 3]
        return bool(get_close_matches(first, near, cutoff=0.75))

    def is_mistyped_title(self, line: str) -> bool:
        """As in `Senario: a`, `Scenario 1: a` or `Scenario a`."""
        label = line.casefold().partition(":")[0]
        if label.startswith(tuple(self._titles)):
            return True
        guesses = [label, *label.split()[:1]]
        return any(get_close_matches(guess, self._titles, cutoff=0.75) for guess in guesses)


def misread(blocks: list[Any], language: str, text: str) -> list[tuple[int, str]]:
    """Each line that was meant to run and never would, with what to say about it."""
    examples = [table for block in blocks for table in block.get("examples", ())]
    described = [block for block in blocks + examples if block.get("description")]
    if not described:
        return []
    keywords = _Keywords(language)
    source = [line.strip() for line in text.split("\n")]
    wrong: set[_Line] = set()
    for block in described:
        prose = _description(block, source)
        wrong.update(_under_mistyped_titles(prose, keywords))
        if "steps" in block:
            wrong.update(_before_the_first_step(prose, keywords))
        else:
            wrong.update(_outside_any_scenario(prose, keywords))
    return [
        (line.number, f"`{line.text}` would be read as a description and never run. {_ADVICE}")
        for line in sorted(wrong)
    ]


def _description(block: Any, source: list[str]) -> list[_Line]:
    lines = []
    number = block["location"]["line"]
    for written in block["description"].split("\n"):
        if text := written.strip():
            number = source.index(text, number) + 1
            lines.append(_Line(number, text))
    return lines


def _under_mistyped_titles(prose: list[_Line], keywords: _Keywords) -> Iterator[_Line]:
    for line, following in pairwise(prose):
        is_step = following.text.startswith(keywords.steps)
        if ":" in line.text:  # surely a title, so a loosely spelt step is enough
            is_step |= keywords.starts_like_a_step(following.text)
            is_step |= keywords.is_mistyped_step(following.text)
            # A list of bullets may well stand under `Examples:` or `Scenarios:`.
            is_step |= following.text.startswith("* ") and not re.match(r"\w+s:$", line.text)
        if is_step and keywords.is_mistyped_title(line.text):
            yield line
            yield following


def _before_the_first_step(prose: list[_Line], keywords: _Keywords) -> Iterator[_Line]:
    if all(keywords.starts_like_a_step(line.text) for line in prose):
        yield from prose[:1]
    else:
        yield from (line for line in prose if keywords.is_mistyped_step(line.text))


def _outside_any_scenario(prose: list[_Line], keywords: _Keywords) -> Iterator[_Line]:
    """A line that begins with Given, When or Then is a step, unless it begins a sentence."""
    in_sentence = False  # whether the lines below run on to a full stop
    step_follows = False
    for line in reversed(prose):
        is_step = line.text.startswith(keywords.steps)
        in_sentence |= line.text.endswith(_SENTENCE_ENDS)
        if line.text.startswith(keywords.main) and (step_follows or not in_sentence):
            yield line
        in_sentence &= not is_step
        step_follows = is_step
