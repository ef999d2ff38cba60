"""Split a table of routes into cells, whatever framework it belongs to.

A route can match a request only if each of its literal words is in the request's path. So a test's
footprint gets the hashed words of its requests, and a route's cell is read by the tests that have
all of its words. That holds for a route which did not exist yet, and no path is ever stored.

A second cell of each route is read by the tests that reversed its name.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from pinfold.gate import model
from pinfold.gate.model import Cell

VARIABLE = "\0"  # in a pattern: any text, even none

_WORDS = re.compile(r"\w+").findall
_WHOLE_WORDS = re.compile(r"(?<![\w\0])\w++(?!\0)").findall
_LAST_WORD = re.compile(r"(?<![\w\0])(\w++)/*+\Z").search
_NO_WORDS = "$"
_REGEX_TOKENS = re.compile(r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{[\d,]*\}|.").findall
_HAS_FLAGS = re.compile(r"\(\?[a-zA-Z]+\)").search


@dataclass
class Route:
    label: str  # for people
    pattern: str  # the text that a path must have, with VARIABLE for all that is not literal
    names: list[str] | None  # by which it can be reversed; None if those are not known
    address: object  # all that decides which path a reversal gives
    target: object  # all that decides what a request does
    endpoint: object = None

    @cached_property
    def start(self) -> str:
        return self.pattern.partition(VARIABLE)[0]

    @cached_property
    def last_word(self) -> str:
        found = _LAST_WORD(self.pattern)
        return found[1] if found else ""

    def may_overlap(self, other: "Route") -> bool:
        if self.last_word and other.last_word and self.last_word != other.last_word:
            return False
        return self.start.startswith(other.start) or other.start.startswith(self.start)


@dataclass
class Table:
    routes: list[Route]
    # The owner's attributes that hold the routes, each with what is left of it without them.
    rest: dict[str, object] = field(default_factory=dict)
    key: str = ""  # a word of each request that gets to this table, if not all do
    has_whole_paths: bool = False  # nothing can come before its patterns
    # The answer to any other question that an adapter has split off, by the word that asks it.
    answers: dict[str, object] = field(default_factory=dict)
    parts: list[object] = field(default_factory=list)  # while these are the same, so is the table


def cells_of(path: str, table: Table) -> Iterator[tuple[Cell, object]]:
    """Each with its value. The first route that matches wins, so earlier rivals are part of it."""
    for question, answer in table.answers.items():
        yield model.route(path, question.strip(), {model.asked(question)}), answer
    for number, route in enumerate(table.routes):
        rivals = [other.pattern for other in table.routes[:number] if route.may_overlap(other)]
        yield model.route(path, route.label, _words_of(route, table)), (route.target, rivals)
        if route.names is None:
            yield model.route(path, route.label, {model.ANY_REVERSAL}), route.target
        for name in route.names or ():
            yield model.route(path, name, {_name(name)}), route.address


def _words_of(route: Route, table: Table) -> set[Cell]:
    words = _WHOLE_WORDS(route.pattern)
    if route.last_word:
        words.append(f"{route.last_word}$")
    if table.has_whole_paths and not route.pattern.strip("/"):
        words.append(_NO_WORDS)
    if table.key:
        words.append(table.key)
    return {model.ANY_REQUEST, *map(model.asked, words)}


@lru_cache(maxsize=1024)
def requested(path: str) -> frozenset[Cell]:
    """What a request for `path` adds to a footprint."""
    words = _WORDS(path)
    words.append(f"{words[-1]}$" if words else _NO_WORDS)
    return frozenset((model.ANY_REQUEST, *map(model.asked, words)))


def can_lead_to(prefix: str, path: str) -> bool:
    return set(_WHOLE_WORDS(prefix)).issubset(_WORDS(path))


def reversed_name(name: str) -> list[Cell]:
    """Namespaces are part of the route's address, so only the name's last part is asked for."""
    return [model.ANY_REVERSAL, _name(name)]


def _name(name: str) -> Cell:
    return model.asked("name " + re.split("[:.]", name)[-1])


def from_placeholders(text: str) -> str:
    """The pattern of "/items/<int:id>" or "/items/{id}"."""
    return re.sub(r"<.*?>(?![^/<]*>)|\{.*?\}", VARIABLE, text)


def from_regex(regex: str, *, is_end: bool) -> str:
    """The pattern of a regular expression that is searched for. `is_end`: no other follows it."""
    if _HAS_FLAGS(regex):
        return VARIABLE
    tokens = _REGEX_TOKENS(regex)
    start = "" if tokens[:1] == ["^"] else VARIABLE
    is_closed = tokens[-1:] in (["$"], [r"\Z"])
    tokens = tokens[not start : len(tokens) - is_closed]
    if is_closed and tokens[-2:] == ["/", "?"]:
        del tokens[-2:]  # a last slash makes no difference to the words
    parts: list[str] = []
    depth = 0
    for token in tokens:
        depth += (token == "(") - (token == ")")
        if depth:
            continue
        if token == "|":
            return VARIABLE
        if token in "?*+" or (token.startswith("{") and len(token) > 1):
            parts[-1:] = [VARIABLE]  # what is repeated may be left out
        else:
            parts.append(_literal(token))
    return start + "".join(parts) + (VARIABLE if is_end and not is_closed else "")


def _literal(token: str) -> str:
    if token.startswith("\\"):
        # Digits may follow in an escape such as \x41. They touch the variable, so make no word.
        return VARIABLE if token[-1].isalnum() else token[-1]
    return VARIABLE if token[0] in ".[)^$" else token
