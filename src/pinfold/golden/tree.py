"""JSON as a tree of its own tokens, with duplicate keys and every spelling kept.

In indented JSON the indent shows where a container's members part. So a container is split only
when somebody looks inside it, and the others are written back as they came.
"""

import json
import re
from functools import cache

import msgspec

_KEY = re.compile(r'^("[^"\\]*(?:\\.[^"\\]*)*": )')
_CLOSING = {"{": "}", "[": "]"}


class Node(msgspec.Struct, eq=False, gc=False):  # a tree has no cycles to collect
    label: str  # `"key": ` as written; empty outside an object
    token: str  # a scalar, an empty container, or the bracket that opens `children`
    _text: str = ""  # of a container that has not been split
    _children: "list[Node] | None" = None

    @property
    def key(self) -> str:
        return json.loads(self.label[:-2]) if "\\" in self.label else self.label[1:-3]

    @property
    def children(self) -> "list[Node]":
        if self._text:
            self._children = _members(self._text)
            self._text = ""
        return self._children or []

    @children.setter
    def children(self, nodes: "list[Node]") -> None:
        self._children = nodes
        self._text = ""


def parse(indented: str, label: str = "") -> Node:
    return Node(label, indented[0], indented) if indented[1:2] == "\n" else Node(label, indented)


def _members(text: str) -> list[Node]:
    end = text.rindex("\n")
    indent = len(text) - end  # the closing bracket's, and two more
    members = _parting(indent).split(text[2 + indent : end])
    if text[0] == "[":
        return list(map(parse, members))
    return [
        parse(value, label) for _, label, value in (_KEY.split(member, 1) for member in members)
    ]


@cache
def _parting(indent: int) -> re.Pattern[str]:
    return re.compile(f",\n{' ' * indent}(?! )")


def render(node: Node, *, sort_keys: bool = False, indent: str = "") -> str:
    if node.token not in _CLOSING or (node._text and not sort_keys):
        return indent + node.label + (node._text or node.token)
    children = node.children
    if sort_keys and node.token == "{":
        children = sorted(children, key=lambda child: child.key)
    inner = indent + "  "
    body = ",\n".join([render(child, sort_keys=sort_keys, indent=inner) for child in children])
    return f"{indent}{node.label}{node.token}\n{body}\n{indent}{_CLOSING[node.token]}"
