"""A parsed Python file, and edits to it that leave every other byte alone."""

import ast
import io
import tokenize
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from pinfold.gate.audit.change import Change, file_diff

Function = ast.FunctionDef | ast.AsyncFunctionDef
Located = ast.expr | ast.stmt | ast.arg | ast.alias


class Edit(NamedTuple):
    """Offsets count UTF-8 bytes, as `ast` does."""

    start: int
    end: int
    text: str


class Source:
    """Raises SyntaxError or ValueError for a file that does not parse."""

    def __init__(self, path: str, content: bytes) -> None:
        self.path, self.content = path, content
        self._encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
        text = content.decode(self._encoding)
        with warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse(text, path)
        self.utf8 = text.encode()
        self.newline = "\r\n" if "\r\n" in text else "\n"
        self.starts = [0, *accumulate(map(len, self.utf8.splitlines(keepends=True)))]

    def start(self, node: Located) -> int:
        return self.starts[node.lineno - 1] + node.col_offset

    def end(self, node: Located) -> int:
        return self.starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)

    def line(self, offset: int) -> int:
        return bisect_right(self.starts, offset)

    def text(self, node: Located) -> str:
        return self.utf8[self.start(node) : self.end(node)].decode()

    def replace(self, node: Located, text: str) -> Edit:
        return Edit(self.start(node), self.end(node), text)

    def before(self, statement: ast.stmt, line: str) -> Edit:
        """A new line above `statement` and its decorators."""
        first = min(one.lineno for one in (statement, *getattr(statement, "decorator_list", ())))
        start = self.starts[first - 1]
        rest = self.utf8[start : self.starts[first]]
        indent = rest[: len(rest) - len(rest.lstrip())].decode()
        return Edit(start, start, f"{indent}{line}{self.newline}")

    def at_end(self, *lines: str) -> Edit:
        gap = "" if self.utf8.endswith(b"\n") or not self.utf8 else self.newline
        end = len(self.utf8)
        return Edit(end, end, gap + "".join(line + self.newline for line in lines))

    @cached_property
    def functions(self) -> dict[Function, str]:
        """With their qualified names, outer ones first."""

        def find(node: ast.AST, prefix: str) -> Iterator[tuple[Function, str]]:
            for child in ast.iter_child_nodes(node):
                if isinstance(child, Function):
                    yield child, prefix + child.name
                    yield from find(child, f"{prefix}{child.name}.<locals>.")
                elif isinstance(child, ast.ClassDef):
                    yield from find(child, f"{prefix}{child.name}.")
                elif not isinstance(child, ast.expr):
                    yield from find(child, prefix)

        return dict(find(self.tree, ""))

    @cached_property
    def classes(self) -> list[ast.ClassDef]:
        return [node for node in ast.walk(self.tree) if isinstance(node, ast.ClassDef)]

    def change(self, kind: str, edit: Edit) -> Change | None:
        """None if the result would not compile, or is no different."""
        old = self.utf8[edit.start : edit.end].decode()
        text = self.utf8[: edit.start].decode() + edit.text + self.utf8[edit.end :].decode()
        try:
            content = text.encode(self._encoding)
            with warnings.catch_warnings(action="ignore"):
                compile(content, self.path, "exec", dont_inherit=True)
        except (SyntaxError, ValueError):
            return None
        if content == self.content:
            return None
        holders = [
            name
            for node, name in self.functions.items()
            if self.start(node.body[0]) <= edit.start < self.end(node)
        ]
        was, now = _brief(old), _brief(edit.text)
        return Change(
            kind,
            f"`{was}` → `{now}`" if was and now else f"add `{now}`" if now else f"drop `{was}`",
            {self.path: content},
            file_diff(self.path, self.content, content),
            self.path,
            self.line(edit.start),
            holders[-1] if holders else "",
        )


def is_docstring(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _brief(text: str) -> str:
    words = " ".join(text.split())
    return words if len(words) <= 50 else words[:49] + "…"
