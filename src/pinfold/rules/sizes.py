"""Limit the length of files and functions."""

import ast
import functools
import warnings
from collections.abc import Iterator, Mapping

from pinfold.core.content_cache import ContentCache
from pinfold.core.errors import BadInput, Misuse
from pinfold.core.real_files import with_real_files
from pinfold.core.settings import StrPath
from pinfold.rules.findings import Finding
from pinfold.rules.ratchet import judge
from pinfold.rules.tree import Patterns, Tree

__tracebackhide__ = True

_Function = tuple[str, int, int]  # qualified name, first line, length
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


@with_real_files
def assert_sizes(
    *patterns: StrPath,
    file_lines: int | None = None,
    function_lines: int | None = None,
    exempt: Mapping[str, str | int] | None = None,
    exclude: Patterns = (),
    root: StrPath | None = None,
) -> None:
    """No file, and no Python function, is longer than its limit. Every line counts.

    `exempt` maps `path` or `path::Class.method` to a reason, or to a higher limit of its own. An
    exemption that is not needed fails.
    """
    if file_lines is None and function_lines is None:
        raise Misuse("Give `file_lines`, `function_lines` or both.")
    tree = Tree(root)
    names = tree.require(patterns, exclude)
    if file_lines is None and not any(name.endswith((".py", ".pyi")) for name in names):
        raise AssertionError("None of these files is Python, so no function was checked.")
    too_long = _over(tree, names, file_lines, function_lines)
    findings, stale = _apply_exemptions(too_long, exempt or {})
    judge(tree, findings, "Split what is too long.", None, stale)


def _apply_exemptions(
    too_long: Iterator[tuple[str, _Function, int]], exempt: Mapping[str, str | int]
) -> tuple[list[Finding], list[str]]:
    """What is still too long, and a line for each exemption that is not needed."""
    findings = []
    needed = set()
    for name, (function, line, length), limit in too_long:
        key = f"{name}::{function}" if function else name
        if key in exempt:
            needed.add(key)
            if isinstance(own := exempt[key], str) or length <= own:
                continue
            limit = own
        what = f"`{function}`" if function else "the file"
        findings.append(Finding(name, line, f"{what} has {length} lines; the limit is {limit}"))
    stale = [
        f"Remove the exemption for {key}: it is within the limit, or no longer there."
        for key in exempt
        if key not in needed
    ]
    return findings, stale


def _over(
    tree: Tree, names: list[str], file_lines: int | None, function_lines: int | None
) -> Iterator[tuple[str, _Function, int]]:
    cache_name = f"rules-sizes-v1-{function_lines}"
    with ContentCache[list[_Function]](tree.workspace, cache_name, list[_Function]) as cache:
        for name in names:
            source = tree.read(name)
            length = len(source.splitlines())
            if file_lines is not None and length > file_lines:
                yield name, ("", file_lines + 1, length), file_lines
            is_python = name.endswith((".py", ".pyi"))
            if is_python and function_lines is not None and length > function_lines:
                measure = functools.partial(_long_functions, name, source, function_lines)
                for function in cache.get(source, measure):
                    yield name, function, function_lines


def _long_functions(name: str, source: bytes, limit: int) -> list[_Function]:
    try:
        with warnings.catch_warnings(action="ignore"):  # bad escapes are not this rule's business
            module = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        place = f"{name}:{getattr(error, 'lineno', None) or 1}"
        raise BadInput(f"{place}: cannot measure its functions: {error}") from None
    found = []
    stack: list[tuple[ast.AST, str]] = [(module, "")]
    while stack:
        node, scope = stack.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            if (length := (node.end_lineno or 0) - node.lineno + 1) <= limit:
                continue
            scope = f"{scope}.{node.name}".lstrip(".")
            if not isinstance(node, ast.ClassDef):
                found.append((scope, node.lineno, length))
        stack += [(child, scope) for block in _BLOCKS for child in getattr(node, block, ())]
    return found
