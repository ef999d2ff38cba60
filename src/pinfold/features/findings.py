"""Hold scenarios to the glossary and to each other. Pure functions over parsed files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from pinfold.features.glossary import Glossary, Term, Vocabulary, words_of
from pinfold.features.parsing import Feature, Scenario, Step

_QUOTED = (
    r'"(?:[^"\\]|\\.)*"|`[^`]*`|\u201c[^\u201c\u201d]*\u201d|\u00ab[^\u00ab\u00bb]*\u00bb'
    r"|(?<!\w)['\u2018][^'\u2018\u2019]*['\u2019](?!\w)"
)
# Quoted text, placeholders, and bare addresses and paths.
_VALUE = re.compile(rf"{_QUOTED}|<[^<>]+>|(?<!\S)(?:/|\w+://|[^\s@]+@)\S+")


@dataclass(frozen=True, order=True)
class Finding:
    file: str
    line: int
    kind: str
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.kind}: {self.message}"


class _Role(Enum):
    """What a text is in its feature file, which decides how strictly it is read."""

    STEP = auto()  # every word must be in the glossary
    TITLE = auto()  # only refused synonyms are reported
    VALUE = auto()  # it only counts as a use of a term


def check_words(features: list[Feature], glossary: Glossary, file: str) -> Iterator[Finding]:
    vocabulary = Vocabulary(glossary)
    used: set[Term] = set()
    for feature in features:
        for line, text, role in _sentences(feature):
            used.update(
                phrase.term for _, phrase in vocabulary.read(text) if phrase and not phrase.refused
            )
            if role is not _Role.VALUE:
                for kind, advice in _word_problems(text, role, vocabulary, file):
                    yield Finding(feature.file, line, kind, advice)
    yield from _check_terms(glossary, used, file)


def _word_problems(
    text: str, role: _Role, vocabulary: Vocabulary, file: str
) -> Iterator[tuple[str, str]]:
    """The kind of each finding in one sentence, and its advice."""
    readings = (reading for part in _VALUE.split(text) for reading in vocabulary.read(part))
    for words, phrase in dict.fromkeys(readings):
        if phrase and phrase.refused:
            yield "refused-synonym", f"`{words}` is refused: write `{phrase.term.name}`."
        elif not phrase and role is _Role.STEP:
            advice = f"`{words}` is not in {file}. Define it, or add it to Everyday words."
            yield "undefined-term", advice


def _check_terms(glossary: Glossary, used: set[Term], file: str) -> Iterator[Finding]:
    first: dict[tuple[str, ...], Term] = {}
    for term in glossary.terms:
        if (earlier := first.setdefault(tuple(words_of(term.name)), term)) is not term:
            advice = f"`{term.name}` is already defined on line {earlier.line}."
            yield Finding(file, term.line, "repeated-term", advice)
        elif term not in used:
            yield Finding(file, term.line, "unused-term", f"No scenario uses `{term.name}`.")


def _sentences(feature: Feature) -> Iterator[tuple[int, str, _Role]]:
    """The text as written, so that an outline's step is read once and not once for each row."""
    for block in feature.blocks:
        yield block["location"]["line"], block["name"], _Role.TITLE
        rows: list[Any] = []
        for step in block.get("steps", ()):
            yield step["location"]["line"], step["text"], _Role.STEP
            rows += step.get("dataTable", {}).get("rows", ())
        for examples in block.get("examples", ()):
            rows += examples["tableBody"]
        yield from ((0, cell["value"], _Role.VALUE) for row in rows for cell in row["cells"])


def check_scenarios(features: list[Feature]) -> Iterator[Finding]:
    by_premise: dict[object, dict[frozenset[object], tuple[str, Scenario]]] = {}
    for feature in features:
        yield from _empty(feature)
        problems = {problem for scenario in feature.scenarios for problem in scenario.problems}
        for line, message in problems:
            yield Finding(feature.file, line, "unfilled", message)
        for scenario in feature.scenarios:
            premise, outcome = _meaning(scenario)
            seen = by_premise.setdefault(premise, {})
            same = seen.get(outcome)
            rival = next((earlier for thens, earlier in seen.items() if thens), None)
            seen.setdefault(outcome, (feature.file, scenario))
            if same and scenario.steps:
                message = f"`{scenario.name}` has the same steps as {_cite(*same)}."
                yield Finding(feature.file, scenario.line, "repeated-scenario", message)
            elif rival and premise and outcome:
                message = (
                    f"`{scenario.name}` has the same Given and When as {_cite(*rival)}, "
                    "but a different Then."
                )
                yield Finding(feature.file, scenario.line, "contradiction", message)


def _empty(feature: Feature) -> Iterator[Finding]:
    written = [block for block in feature.blocks if "examples" in block]
    if not written:
        yield Finding(feature.file, 1, "empty", "The file has no scenario.")
    for block in written:
        line = block["location"]["line"]
        name = block["name"]
        if not block["steps"]:
            yield Finding(feature.file, line, "empty", f"`{name}` has no steps.")


def _meaning(scenario: Scenario) -> tuple[tuple[object, ...], frozenset[object]]:
    """What is done, in order, and what is then expected at each point, in any order."""
    premise: list[object] = []
    outcome: set[object] = set()
    for step in scenario.steps:
        if step.kind == "then":
            outcome.add((len(premise), _plain(step)))
        else:
            premise.append(_plain(step))
    return tuple(premise), frozenset(outcome)


def _plain(step: Step) -> object:
    """Case and spacing count only inside quotes."""
    parts = re.split(f"({_QUOTED})", step.text)
    parts[::2] = [" ".join(part.casefold().split()) for part in parts[::2]]
    return tuple(parts), step.table, step.docstring


def _cite(file: str, scenario: Scenario) -> str:
    return f"`{scenario.name}` ({file}:{scenario.line})"
