"""Read a feature file into scenarios, with Cucumber's own parser and compiler."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from gherkin.dialect import Dialect
from gherkin.errors import CompositeParserException, ParserException
from gherkin.parser import Parser
from gherkin.pickles.compiler import Compiler

from pinfold.core.errors import BadInput
from pinfold.core.files import read_text
from pinfold.features.steps import Kind

SIZE_LIMIT = 16 * 2**20
# With each row of an outline, and the background of each scenario, spelt out.
STEP_LIMIT, TEXT_LIMIT = 500_000, 64 * 2**20
# Close to a keyword, and yet the way that a description may begin.
_WORDS = {"the", "they", "them", "than", "thin", "give", "gives", "thence", "whence"}
_KINDS: dict[str, Kind] = {"Context": "given", "Action": "when", "Outcome": "then"}


@dataclass(frozen=True, slots=True)
class Step:
    kind: Kind
    keyword: str
    text: str
    line: int
    table: tuple[tuple[str, ...], ...] | None
    docstring: str | None
    media_type: str | None


@dataclass(frozen=True, slots=True)
class Scenario:
    """One test: a scenario, or one row of an outline. `line` is then the row's."""

    name: str
    line: int
    row: tuple[str, ...] | None
    tags: tuple[str, ...]
    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Feature:
    file: str
    language: str
    scenarios: list[Scenario]
    blocks: list[Any]  # as written: the feature, its rules, backgrounds and scenarios


class Unparsable(BadInput):
    def __init__(self, file: str, problems: list[tuple[int, str]]) -> None:
        super().__init__("\n".join(f"{file}:{line}: {problem}" for line, problem in problems))
        self.problems = problems


class _Compiler(Compiler):
    file, characters = "", 0

    def _interpolate(self, name: Any, variable_cells: Any, value_cells: Any) -> Any:
        # The original reads a column's name as a regular expression, and so leaves
        # `<price (EUR)>` unfilled.
        if name is not None:
            for variable, value in zip(variable_cells, value_cells, strict=True):
                slot = f"<{variable['value']}>"
                if (
                    self.characters + len(name) + name.count(slot) * len(value["value"])
                    > TEXT_LIMIT
                ):
                    raise _too_large(self.file)
                name = name.replace(slot, value["value"])
            self.characters += len(name) if variable_cells else 0
        return name


def _too_large(file: str) -> Unparsable:
    limits = f"{STEP_LIMIT:,} steps and table cells, or {TEXT_LIMIT >> 20} MiB"
    return Unparsable(file, [(1, f"Spelt out, it is over the limit of {limits}. Split it.")])


def _spelt_out(block: Any, background: int = 0) -> int:
    """How many steps and table cells the scenarios of a feature or rule come to."""
    total = 0
    for kind, inner in (pair for child in block["children"] for pair in child.items()):
        steps = inner.get("steps", ())
        rows = [row for step in steps for row in step.get("dataTable", {}).get("rows", ())]
        own = len(steps) + sum(len(row["cells"]) for row in rows)
        if kind == "background":
            background += own
        elif kind == "rule":
            total += _spelt_out(inner, background)
        else:
            total += (background + own) * (
                sum(len(one["tableBody"]) for one in inner["examples"]) or 1
            )
    return total


def read_feature(path: Path, shown: str) -> Feature:
    try:
        text = read_text(path, limit=SIZE_LIMIT)
    except BadInput as error:
        raise Unparsable(shown, [(1, str(error))]) from None
    return parse_feature(text, shown)


def parse_feature(text: str, file: str) -> Feature:
    try:
        document: Any = Parser().parse(text)
    except (CompositeParserException, ParserException) as error:
        errors = getattr(error, "errors", [error])
        problems = [(one.location["line"], str(one).partition(": ")[2]) for one in errors]
        raise Unparsable(file, problems) from None
    if not document.get("feature"):
        return Feature(file, "en", [], [])
    language = document["feature"]["language"]
    blocks = list(_blocks(document["feature"]))
    if problems := list(_misread(blocks, language, text)):
        raise Unparsable(file, problems)
    nodes = {node["id"]: node for block in blocks for node in _nodes(block)}
    if _spelt_out(document["feature"]) > STEP_LIMIT:
        raise _too_large(file)
    compiler = _Compiler()
    compiler.file = file
    pickles = compiler.compile({**document, "uri": file})  # type: ignore[typeddict-item]
    return Feature(file, language, [_scenario(pickle, nodes) for pickle in pickles], blocks)


def _blocks(block: Any) -> Iterator[Any]:
    yield block
    for child in block.get("children", ()):
        for inner in child.values():
            yield from _blocks(inner)


def _nodes(block: Any) -> Iterator[Any]:
    if "steps" in block:
        yield block
        yield from block["steps"]
        for examples in block.get("examples", ()):
            yield from examples["tableBody"]


def _scenario(pickle: Any, nodes: dict[str, Any]) -> Scenario:
    written, own = nodes[pickle["astNodeIds"][0]], nodes[pickle["astNodeIds"][-1]]
    return Scenario(
        pickle["name"] or written["keyword"],
        own["location"]["line"],
        None if own is written else _cells(own),
        tuple(dict.fromkeys(tag["name"][1:] for tag in pickle["tags"])),
        tuple(_step(step, nodes[step["astNodeIds"][0]]) for step in pickle["steps"]),
    )


def _step(step: Any, written: Any) -> Step:
    argument = step.get("argument", {})
    table, docstring = argument.get("dataTable"), argument.get("docString", {})
    return Step(
        _KINDS.get(step["type"], "step"),
        written["keyword"],
        step["text"],
        written["location"]["line"],
        table and tuple(_cells(row) for row in table["rows"]),
        docstring.get("content"),
        docstring.get("mediaType"),
    )


def _cells(row: Any) -> tuple[str, ...]:
    return tuple(cell["value"] for cell in row["cells"])


def _is_typo(line: str, dialect: Any) -> bool:
    """Does it begin with nearly a step's keyword, as in `Gvien a source`?"""
    first = line.split()[0].casefold()
    keywords = {
        word.strip().casefold()
        for word in dialect.given_keywords + dialect.when_keywords + dialect.then_keywords
    }
    near = [word for word in keywords if word[0] == first[0] and len(word) > 3]
    return first not in keywords | _WORDS and bool(get_close_matches(first, near, cutoff=0.75))


def _misread(blocks: list[Any], language: str, text: str) -> Iterator[tuple[int, str]]:
    """Gherkin takes a mistyped keyword for prose, and the steps under it silently never run."""
    described = [block for block in blocks if block.get("description")]
    dialect: Any = Dialect.for_name(language)
    if not described:
        return
    kinds = ("given", "when", "then", "and", "but")
    keywords = {word for kind in kinds for word in dialect.spec[kind]} - {"* "}
    starts = tuple(word.casefold() for word in keywords)
    titles = dialect.scenario_keywords + dialect.scenario_outline_keywords
    title = re.compile("|".join(map(re.escape, titles + dialect.background_keywords)), re.I)
    lines = [line.strip() for line in text.split("\n")]
    for block in described:
        prose = [line.strip() for line in block["description"].split("\n") if line.strip()]
        steplike = [" ".join(line.casefold().split()).startswith(starts) for line in prose]
        if "steps" in block and all(steplike):
            wrong = prose[:1]
        elif "steps" in block and (typos := [one for one in prose if _is_typo(one, dialect)]):
            wrong = typos
        else:
            followed = zip(prose, prose[1:], steplike[1:], strict=False)
            wrong = [
                line
                for line, after, step in followed
                if step and title.match(line) and (":" in line or after.startswith(tuple(keywords)))
            ]
        for line in wrong:
            number = lines.index(line, block["location"]["line"]) + 1
            advice = (
                "Mind the keyword's spelling, capitals, colon and space, or reword the description."
            )
            yield number, f"`{line}` would be read as a description and never run. {advice}"
