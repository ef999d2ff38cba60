"""Judge findings: none at all, or none but those in a baseline that can only shrink."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pinfold.core.errors import BadInput, Misuse
from pinfold.core.files import read_text, write_atomically
from pinfold.core.real_files import with_real_files
from pinfold.core.settings import StrPath
from pinfold.rules.findings import Finding
from pinfold.rules.tree import Tree

__tracebackhide__ = True

FLAG = "--ratchet-update"
updating: list[bool] = [False]  # one entry for each pytest session, pushed by the plugin

_VERSION = 1
_HEADER = f"# pinfold ratchet v{_VERSION}. Fix an entry, then run pytest {FLAG}."
_SHOWN = 100
# As linters and compilers print it: `path:line: text`, `path:line:column: text`, `path(3,1): text`.
_PRINTED = re.compile(
    r"(.+?)(?::(\d{1,9})(?::\d+){0,9}(?::|\s|$)|\((\d{1,9}),\d+\):)\s*(.*)", re.DOTALL
)

Findings = Iterable[Finding | str | os.PathLike[str]]


@with_real_files
def assert_none(findings: Findings, *, reason: str = "", root: StrPath | None = None) -> None:
    """Fail with the place of each finding, if there are any."""
    judge(Tree(root), findings, reason, None)


@with_real_files
def assert_ratchet(
    findings: Findings, baseline: StrPath, *, reason: str = "", root: StrPath | None = None
) -> None:
    """The findings are exactly those in the file `baseline`, wherever their lines have moved.

    A string such as `src/a.py:12:5: text` is read as a linter's finding.
    """
    judge(Tree(root), findings, reason, baseline)


def judge(
    tree: Tree, findings: Findings, reason: str, baseline: StrPath | None, stale: Sequence[str] = ()
) -> None:
    """`stale` tells of exceptions that are no longer needed. No baseline excuses those."""
    printed = findings.splitlines() if isinstance(findings, str) else findings
    found = [_finding(line, tree) for line in printed if not isinstance(line, str) or line.strip()]
    found.sort(key=lambda finding: (str(finding.path), finding.line, finding.message))
    if baseline is None:
        lines = _listing(f"{_count(len(found))}. {reason}", found)
    else:
        lines = _against(tree, found, reason, tree.name(baseline))
    if lines or stale:
        raise AssertionError("\n".join([*lines, *stale]))


def _against(tree: Tree, found: list[Finding], reason: str, name: str) -> list[str]:
    keys = [_key(finding) for finding in found]
    if not os.path.exists(path := tree.path(name)):
        if updating[-1]:
            write_atomically(path, "\n".join([_HEADER, *sorted(keys), ""]))
            return []
        start = f"To start from today's {_count(len(found))}, run pytest {FLAG}"
        return [f"The baseline {name} does not exist. {start}", *_listing("They are:", found)]
    now = Counter(keys)
    known = Counter[str]()
    kept = []
    fixed = []
    for number, line in enumerate(_read(path, name), 1):
        if (entry := _folded(line)) and not entry.startswith("#"):
            known[entry] += 1
            if known[entry] > now[entry]:
                fixed.append(Finding(name, number, entry))
                continue
        kept.append(line)
    if fixed and updating[-1]:
        write_atomically(path, "\n".join(kept))
        fixed = []
    new = []
    for finding, key in zip(found, keys, strict=True):
        if now[key] > known[key]:
            counts = f"  ({now[key]} alike; the baseline has {known[key]})" if known[key] else ""
            new.append(replace(finding, message=finding.message + counts))
    never = f" {FLAG} never adds to a baseline." if updating[-1] else ""
    return [
        *_listing(f"{_count((now - known).total())} not in {name}.{never} {reason}", new),
        *_listing(f"Fixed, but still in the baseline. To drop them, run pytest {FLAG}", fixed),
    ]


def _read(path: str, name: str) -> list[str]:
    lines = read_text(path).split("\n")
    for number, line in enumerate(lines, 1):
        if line.startswith(("<<<<<<< ", ">>>>>>> ")):
            raise BadInput(f"{name}:{number}: resolve this merge conflict first.")
        version = re.match(r"# pinfold ratchet v(\d{1,9})", line)
        if version and int(version[1]) > _VERSION:
            raise BadInput(f"{name} was written by a newer pinfold. Upgrade to read it.")
    return lines


def _finding(reported: object, tree: Tree) -> Finding:
    if isinstance(reported, os.PathLike):
        reported = Finding(reported, 0, "found")
    elif isinstance(reported, str):
        reported = _parse_printed(reported, tree)
    if not isinstance(reported, Finding):
        raise Misuse(f"A finding is a Finding, a string or a path, not {reported!r}.")
    message = reported.message.replace(tree.root + os.sep, "")
    return replace(reported, path=reported.path and tree.name(reported.path), message=message)


def _parse_printed(line: str, tree: Tree) -> Finding:
    if printed := _PRINTED.match(line.strip()):
        path, number, number_in_brackets, message = printed.groups()
        # Only a file has lines: in `port:8080 is open`, the number is the finding.
        if re.search(r"\.[A-Za-z]\w*$", path) or os.path.isfile(tree.path(path)):
            return Finding(path, int(number or number_in_brackets), message)
    return Finding("", 0, line)


def _key(finding: Finding) -> str:
    key = _folded(f"{finding.path}: {finding.message}" if finding.path else finding.message)
    return f"\\{key}" if key.startswith(("#", "<<<", ">>>")) else key


def _folded(text: str) -> str:
    """One line, without what changes when code is moved or indented."""
    text = " ".join(text.split()).encode(errors="backslashreplace").decode()
    return re.sub(r"\b(line) \d+", r"\1 N", text)


def _count(number: int) -> str:
    return f"{number:,} finding{'' if number == 1 else 's'}"


def _listing(headline: str, found: list[Finding]) -> list[str]:
    if not found:
        return []
    lines = [headline.strip(), *(f"  {finding}" for finding in found[:_SHOWN])]
    if len(found) > _SHOWN:
        lines.append(f"  and {len(found) - _SHOWN:,} more")
    return lines
