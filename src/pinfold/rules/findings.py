"""What a rule finds, and a search that finds text."""

import re
from dataclasses import dataclass, field

from pinfold.core.errors import BadInput
from pinfold.core.real_files import with_real_files
from pinfold.core.settings import StrPath
from pinfold.core.sources import source_encoding
from pinfold.rules.tree import Patterns, Tree

__tracebackhide__ = True


@dataclass(frozen=True)
class Finding:
    """A ratchet knows a finding by `path` and `message`. `line` and `detail` are only shown."""

    path: StrPath
    line: int
    message: str
    detail: str = field(default="", kw_only=True)

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else str(self.path)
        head = f"{place}: {self.message}" if place else self.message
        return "\n    ".join([head, *self.detail.splitlines()])


@with_real_files
def search(
    regex: str | re.Pattern[str],
    *patterns: StrPath,
    exclude: Patterns = (),
    root: StrPath | None = None,
) -> list[Finding]:
    """A finding for each match of `regex` in the files of `find_files(*patterns)`.

    Its message is the text of the line. In a string, `^` and `$` match at each line.
    """
    compiled = re.compile(regex, re.MULTILINE) if isinstance(regex, str) else regex
    tree = Tree(root)
    found = []
    for name in tree.require(patterns, exclude):
        raw = tree.read(name)
        if raw.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise BadInput(f"{name} is UTF-16, in which nothing would match. Save it as UTF-8.")
        encoding = source_encoding(raw) if name.endswith((".py", ".pyi")) else "utf-8-sig"
        text = raw.decode(encoding, "replace")
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        lines: list[str] = []
        line = counted = 0
        for match in compiled.finditer(text):
            lines = lines or [line.strip()[:200] for line in text.split("\n")]
            line += text.count("\n", counted, match.start())
            counted = match.start()
            # `^\s*print` starts at the blank lines above, which say nothing about the finding.
            blank = match[0][: len(match[0]) - len(match[0].lstrip())] if match[0].strip() else ""
            at = line + blank.count("\n")
            found.append(Finding(name, at + 1, lines[at]))
    return found
