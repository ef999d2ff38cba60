"""Which of a file's own columns, or keys, hold a case's input, answer, id and category."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from pinfold.core.errors import BadInput, suggest

FIELDS = ("id", "category", "input", "expected", "acceptable", "critical")
_USUAL_INPUTS = ("question", "prompt", "query", "user input")
_USUAL_ANSWERS = (
    *("answer", "expected answer", "expected output", "correct answer", "reference answer"),
    *("reference", "ground truth", "target", "ideal", "label"),
)


def plain_name(title: str) -> str:
    """The same for `Expected Answer` and `expected_answer`."""
    return re.sub(r"[\s_-]+", " ", title).strip().casefold()


@dataclass(frozen=True)
class Layout:
    """The keys of a row that hold each part of its case."""

    id: str | None
    category: str | None
    input: str | Mapping[str, str] | None  # or a key for each part of the input
    expected: str | Mapping[str, str] | None  # or a key for each stage
    metadata: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Columns:
    """What the user named. Where that is None, pinfold's own name or a usual one serves."""

    id: str | None = None
    category: str | None = None
    input: str | Sequence[str] | None = None
    expected: str | Mapping[str, str] | None = None
    sheet: str | None = None

    @property
    def named(self) -> set[str]:
        titles = [self.id, self.category]
        titles += [self.input] if isinstance(self.input, str | None) else self.input
        if isinstance(self.expected, Mapping):
            titles += self.expected.values()
        else:
            titles.append(self.expected)
        return {plain_name(title) for title in titles if title}

    def mark_a_header(self, titles: Iterable[str]) -> bool:
        """Whether a row with these cells can be a table's header."""
        known = {"id", "input", *_USUAL_INPUTS, *self.named}
        names = map(plain_name, titles)
        return any(name in known or name.startswith("input.") for name in names)

    def lay_out(self, keys: Sequence[str], place: str) -> Layout:
        by_name = {plain_name(key): key for key in keys}

        def find(title: str) -> str:
            if title in keys:
                return title
            if plain_name(title) not in by_name:
                raise BadInput(f"{place} has no `{title}`. {suggest(title, keys)}")
            return by_name[plain_name(title)]

        def choose(part: str, title: str | None, usual: Sequence[str] = ()) -> str | None:
            if title is not None:
                return find(title)
            if part in keys:
                return part
            found = [key for key in keys if plain_name(key) in set(usual) - self.named]
            if len(found) > 1 and not _is_complete(keys):
                raise BadInput(
                    f"{place}: `{found[0]}` and `{found[1]}` could each be the {part} value. "
                    f'Choose, as in load_cases(..., {part}="{found[0]}").'
                )
            return found[0] if len(found) == 1 else None

        inputs: str | Mapping[str, str] | None
        if isinstance(self.input, str | None):
            inputs = choose("input", self.input, _USUAL_INPUTS)
        else:
            inputs = {title: find(title) for title in self.input}
        expected: str | Mapping[str, str] | None
        if isinstance(self.expected, str | None):
            expected = choose("expected", self.expected, _USUAL_ANSWERS)
        else:
            expected = {stage: find(title) for stage, title in self.expected.items()}
        metadata = [key for key in keys if key not in FIELDS]
        for key in metadata:
            if plain_name(key) not in {*self.named, *_USUAL_INPUTS, *_USUAL_ANSWERS}:
                _refuse_a_typo(key, place)
        if inputs is None and "id" not in keys:
            raise BadInput(
                f"{place}: which of {', '.join(keys) or 'its keys'} is the input? "
                'Name it, as in load_cases(..., input="question").'
            )
        return Layout(
            choose("id", self.id), choose("category", self.category), inputs, expected, metadata
        )


def _is_complete(keys: Sequence[str]) -> bool:
    """Such a row is in pinfold's own form, and its other keys are only metadata."""
    return {"id", "category", "expected"} <= set(keys)


def _refuse_a_typo(key: str, place: str) -> None:
    for meant in get_close_matches(key.partition(".")[0].strip().lower(), FIELDS, 1, 0.75):
        raise BadInput(f"{place}: unknown key `{key}`. Did you mean `{meant}`?")
