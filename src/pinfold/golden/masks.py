"""Hide the values that a JSONPath (RFC 9535) selects, in a tree of tokens.

The JSONPath libraries work on decoded JSON, which has lost the duplicate keys that a golden keeps:
a mask would hide only the last of them. They also take 110 ms (jsonpath-ng) to 165 ms
(python-jsonpath) to load, which each run of a masked test would pay.
"""

import json
import operator
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import lru_cache

from pinfold.core.errors import BadInput, Invalid, suggest
from pinfold.golden.tree import Node

UNTYPED = '"<masked>"'  # as pinfold 0.1.0 wrote every mask
_TYPES = {'"': "string", "{": "object", "[": "array", "t": "boolean", "f": "boolean", "n": "null"}

Selector = Callable[[Node], list[Node]]
Step = tuple[bool, list[Selector]]  # whether it looks at all descendants, and what it picks

_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NAME = r"[^\s.\[\]*?()'\"=!<>&|,]+"
_STEP = re.compile(
    rf"(?P<deep>\.\.)?(?:(?(deep)|\.)(?P<name>\*|{_NAME})"
    rf"|\[(?P<list>(?:{_STRING}|\[(?:{_STRING}|[^]'\"])*]|[^][\"'])+)])"
)
_LISTED = re.compile(rf"(?:{_STRING}|[^,'\"])+")
_SLICE = re.compile(r"(-?\d+)?\s*:\s*(-?\d+)?\s*(?::\s*(-?[1-9]\d*)?)?")
_FILTER = re.compile(
    rf"@(?P<path>(?:{_STRING}|[^\s=!<>&|()'\"])*)\s*"
    rf"(?:(?P<test>[=!]=)\s*(?P<value>{_STRING}|true|false|null|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?))?"
)


def apply(root: Node, paths: list[str], *, typed: bool = True) -> None:
    """Each value gives way to the name of its JSON type, which so stays pinned."""
    hidden = []
    for path in paths:  # all look at the unmasked tree, so masks may overlap
        found = [root]
        for step in _compile(path):
            before, found = found, _follow(found, step)
            if not found:
                keys = {child.key for node in before for child in node.children if child.label}
                last = re.findall(r"\w+", path)[-1:]
                hint = f" {suggest(last[0], sorted(keys)[:50])}" if keys and last else ""
                raise BadInput(f"The mask `{path}` matches nothing.{hint}")
        hidden += found
    for node in set(hidden):
        kind = _TYPES.get(node.token[0], "number")
        node.token = f'"<masked {kind}>"' if typed else UNTYPED
        node.children = []


def _follow(nodes: list[Node], step: Step) -> list[Node]:
    deep, selectors = step
    scope = _descendants(nodes) if deep else nodes
    return list(
        dict.fromkeys(picked for node in scope for pick in selectors for picked in pick(node))
    )


def _descendants(nodes: list[Node]) -> Iterator[Node]:
    seen = set()
    due = list(nodes)
    while due:
        node = due.pop()
        if node.children and node not in seen:
            seen.add(node)
            due += node.children
            yield node


@lru_cache(maxsize=256)
def _compile(path: str) -> list[Step]:
    try:
        if not isinstance(path, str) or not path.startswith("$"):
            raise Invalid("it must start with `$`")
        return _steps(path[1:])
    except (ValueError, RecursionError) as error:
        raise BadInput(
            f"Cannot read the mask `{path}`: {error}. Masks look like $.id, $['a.b'], $..time, "
            "$.items[*].id, $.items[0,-1], $.items[1:] or $.items[?@.kind == 'x'].id."
        ) from None


def _steps(rest: str) -> list[Step]:
    steps = []
    while rest:
        step = _STEP.match(rest)
        if not step:
            raise Invalid(f"`{rest}` is not understood")
        if name := step["name"]:
            selectors = [_selector("*") if name == "*" else _named(name)]
        else:
            selectors = [_selector(text.strip()) for text in _LISTED.findall(step["list"])]
        if not selectors:
            raise Invalid(f"`{step[0]}` selects nothing")
        steps.append((bool(step["deep"]), selectors))
        rest = rest[step.end() :]
    return steps


def _selector(text: str) -> Selector:
    if text == "*":
        return lambda node: node.children
    if re.fullmatch(_STRING, text):
        return _named(_unquote(text))
    if re.fullmatch(r"-?\d+", text):
        return _sliced(slice(int(text), int(text) + 1 or None))
    if bounds := _SLICE.fullmatch(text):
        return _sliced(slice(*(int(bound) if bound else None for bound in bounds.groups())))
    condition = re.sub(r"^\((.*)\)$", r"\1", text[1:].strip()).strip()
    if text.startswith("?") and (parts := _FILTER.fullmatch(condition)):
        return _filtered(_steps(parts["path"]), parts["test"], parts["value"])
    raise Invalid(f"`{text}` is not understood")


def _named(name: str) -> Selector:
    return lambda node: [child for child in node.children if child.label and child.key == name]


def _sliced(part: slice) -> Selector:
    return lambda node: node.children[part] if node.token == "[" else []


def _filtered(steps: list[Step], test: str | None, literal: str | None) -> Selector:
    wanted = _meaning(literal) if literal else None
    compare = operator.eq if test == "==" else operator.ne

    def holds(child: Node) -> bool:
        found = [child]
        for step in steps:
            found = _follow(found, step)
        if test is None:
            return bool(found)
        return bool(compare([_meaning(node.token) for node in found], [wanted]))

    return lambda node: list(filter(holds, node.children))


def _meaning(token: str) -> object:
    """Equal for two spellings of one scalar, and never for `1` and `"1"` or `true` and `"true"`."""
    if token[0] in "'\"":
        return ("string", _unquote(token))
    with suppress(InvalidOperation):  # an exponent without end, which equals only itself
        return Decimal(token) if token[0] in "-0123456789" else token
    return token


def _unquote(quoted: str) -> str:
    as_json = {"\\'": "'", '"': '\\"'}
    body = re.sub(r'\\.|"', lambda found: as_json.get(found[0], found[0]), quoted[1:-1])
    return str(json.loads(f'"{body}"'))
