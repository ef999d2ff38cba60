"""Read a feature file into scenarios, with Cucumber's own parser and compiler."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gherkin.dialect import Dialect
from gherkin.errors import CompositeParserException, ParserException
from gherkin.parser import Parser
from gherkin.pickles.compiler import Compiler

from pinfold.core.errors import BadInput
from pinfold.core.files import read_text
from pinfold.features import outlines
from pinfold.features.misread import misread
from pinfold.features.steps import Kind

SIZE_LIMIT = 16 * 2**20
# With each row of an outline, and the background of each scenario, spelt out.
STEP_LIMIT = 500_000
TEXT_LIMIT = 64 * 2**20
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
    problems: tuple[outlines.Problem, ...] = ()  # with any, it must not run


@dataclass(frozen=True)
class Feature:
    file: str
    language: str
    scenarios: list[Scenario]
    blocks: list[Any]  # as written: the feature, its rules, backgrounds and scenarios


class Unparsable(BadInput):
    """`kind` is what `pinfold features check` calls it."""

    def __init__(
        self, file: str, problems: list[tuple[int, str]], kind: str = "parse-error"
    ) -> None:
        super().__init__("\n".join(f"{file}:{line}: {problem}" for line, problem in problems))
        self.problems = problems
        self.kind = kind


class _Compiler(Compiler):
    file = ""
    characters = 0

    def _interpolate(self, name: Any, variable_cells: Any, value_cells: Any) -> Any:
        # The original reads a column's name as a regular expression, and so leaves
        # `<price (EUR)>` unfilled. It also fills a `<n>` that came from another cell.
        if name is None or not variable_cells:
            return name
        values: dict[str, str] = {}
        for variable, value in zip(variable_cells, value_cells, strict=True):
            values.setdefault(f"<{variable['value']}>", value["value"])
        self.characters += len(name) + sum(name.count(slot) * len(values[slot]) for slot in values)
        if self.characters > TEXT_LIMIT:
            raise _too_large(self.file)
        return re.sub("|".join(map(re.escape, values)), lambda slot: values[slot[0]], name)


def _too_large(file: str) -> Unparsable:
    limits = f"{STEP_LIMIT:,} steps and table cells, or {TEXT_LIMIT >> 20} MiB"
    return Unparsable(file, [(1, f"Spelt out, it is over the limit of {limits}. Split it.")])


def _expanded_size(block: Any, background: int = 0) -> int:
    """How many steps and table cells the scenarios of a feature or rule come to."""
    total = 0
    for kind, inner in (pair for child in block["children"] for pair in child.items()):
        steps = inner.get("steps", ())
        rows = [row for step in steps for row in step.get("dataTable", {}).get("rows", ())]
        own = len(steps) + sum(len(row["cells"]) for row in rows)
        if kind == "background":
            background += own
        elif kind == "rule":
            total += _expanded_size(inner, background)
        else:
            example_rows = sum(len(examples["tableBody"]) for examples in inner["examples"])
            total += (background + own) * (example_rows or 1)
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
        problems = [(cause.location["line"], str(cause).partition(": ")[2]) for cause in errors]
        raise Unparsable(file, problems) from None
    if not document.get("feature"):
        return Feature(file, "en", [], [])
    language = document["feature"]["language"]
    blocks = list(_blocks(document["feature"]))
    if problems := misread(blocks, language, text):
        raise Unparsable(file, problems)
    if rowless := list(filter(outlines.lacks_rows, blocks)):
        raise Unparsable(file, list(map(outlines.without_examples, rowless)), "empty")
    nodes = {node["id"]: node for block in blocks for node in _nodes(block)}
    if _expanded_size(document["feature"]) > STEP_LIMIT:
        raise _too_large(file)
    compiler = _Compiler()
    compiler.file = file
    pickles = compiler.compile({**document, "uri": file})  # type: ignore[typeddict-item]
    problems_by_id = dict(_outline_problems(document["feature"], [], _outline_keywords(language)))
    return Feature(
        file, language, [_scenario(pickle, nodes, problems_by_id) for pickle in pickles], blocks
    )


def _outline_keywords(language: str) -> set[str]:
    dialect: Any = Dialect.for_name(language)
    return set(dialect.scenario_outline_keywords) - set(dialect.scenario_keywords)


def _outline_problems(
    block: Any, background: list[Any], outline_keywords: set[str]
) -> Iterator[tuple[str, tuple[outlines.Problem, ...]]]:
    """The problems of a feature's or rule's outlines, by the id of the outline or of its row.

    Cucumber accepts these files, so they parse, and it is the scenario that fails.
    """
    for child in block["children"]:
        if "background" in child:
            background = background + child["background"]["steps"]
        elif "rule" in child:
            yield from _outline_problems(child["rule"], background, outline_keywords)
        else:
            scenario = child["scenario"]
            if scenario["keyword"] in outline_keywords and not scenario["examples"]:
                yield scenario["id"], (outlines.without_examples(scenario),)
            for table in scenario["examples"]:
                if table["tableBody"]:
                    problems = tuple(outlines.unfilled(scenario["steps"], background, table))
                    yield from ((row["id"], problems) for row in table["tableBody"])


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


def _scenario(
    pickle: Any, nodes: dict[str, Any], problems_by_id: dict[str, tuple[outlines.Problem, ...]]
) -> Scenario:
    written = nodes[pickle["astNodeIds"][0]]
    own = nodes[pickle["astNodeIds"][-1]]
    return Scenario(
        pickle["name"] or written["keyword"],
        own["location"]["line"],
        None if own is written else _cells(own),
        tuple(dict.fromkeys(tag["name"][1:] for tag in pickle["tags"])),
        tuple(_step(step, nodes[step["astNodeIds"][0]]) for step in pickle["steps"]),
        problems_by_id.get(own["id"], ()),
    )


def _step(step: Any, written: Any) -> Step:
    argument = step.get("argument", {})
    table = argument.get("dataTable")
    docstring = argument.get("docString", {})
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
