"""JSON as a tree of its own tokens, with duplicate keys and every spelling kept.

Indented JSON has one token or bracket to a line, so the tree is read from lines.
"""

import json
import re
from dataclasses import dataclass

_KEY = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*": ')
_CLOSING = {"{": "}", "[": "]"}


@dataclass(slots=True, eq=False)
class Node:
    label: str  # `"key": ` as written; empty outside an object
    token: str  # a scalar, an empty container, or the bracket that opens `children`
    children: list["Node"]

    @property
    def key(self) -> str:
        return json.loads(self.label[:-2]) if "\\" in self.label else self.label[1:-3]


def parse(indented: str) -> Node:
    open_nodes = [top := Node("", "[", [])]
    for line in indented.split("\n"):
        line = line.lstrip(" ").removesuffix(",")
        if line in ("}", "]"):
            open_nodes.pop()
            continue
        key = _KEY.match(line)
        label = key[0] if key else ""
        node = Node(label, line[len(label) :], [])
        open_nodes[-1].children.append(node)
        if node.token in _CLOSING:
            open_nodes.append(node)
    return top.children[0]


def render(node: Node, *, sort_keys: bool = False, indent: str = "") -> str:
    head = indent + node.label + node.token
    if not node.children:
        return head
    children = node.children
    if sort_keys and node.token == "{":
        children = sorted(children, key=lambda child: child.key)
    inner = indent + "  "
    body = ",\n".join([render(child, sort_keys=sort_keys, indent=inner) for child in children])
    return f"{head}\n{body}\n{indent}{_CLOSING[node.token]}"
