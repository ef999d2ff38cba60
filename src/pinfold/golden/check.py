"""Compare a value with its golden."""

import os
import re
import shlex
from collections.abc import Iterable
from itertools import pairwise
from typing import TypedDict

import pytest

from pinfold.core.errors import BadInput
from pinfold.golden import files
from pinfold.golden.jsontext import pretty

_SHOWN_LINES = 200
_SHOWN_WIDTH = 400

# What a checkout or an editor may add or drop is written as a sign that they leave alone.
_SIGNS = {"\r": "\u240d", "\ufeff": "<U+FEFF>"}


class GoldenMismatch(AssertionError):
    """The golden differs, is missing, or is claimed with two contents."""


class Claim(TypedDict):
    """One test's word on what one golden should hold. Plain data: it travels in test reports."""

    path: str
    folder: str
    digest: str
    found: str  # the digest of what the file held; empty if there was none
    text: str | None  # only if the file holds something else


class Golden:
    """The `golden` fixture."""

    def __init__(self, item: pytest.Item, update: bool, taken: dict[str, tuple[str, str]]) -> None:
        self._item = item
        self._folder = os.path.join(os.path.dirname(item.path), files.FOLDER)
        self._update = update
        self._taken = taken  # by all tests of this process: path -> (digest, test)
        self._own: dict[str, str] = {}
        self._claims: list[Claim] = []

    @property
    def test_name(self) -> str:
        """A golden name that is this test's alone, parameters included."""
        local = self._item.nodeid.partition("::")[2].replace("::", ".")
        name = f"{self._item.path.stem}.{local}"
        plain = re.sub(r"[^\w.\[\]=+-]", "_", name, flags=re.ASCII)[:150]
        return name if plain == name else f"{plain}-{files.digest(ascii(name).encode())[:8]}"

    def json(
        self, name: str, value: object, *, mask: Iterable[str] = (), sort_keys: bool = False
    ) -> None:
        """Compare with `golden/<name>.json`. A str or bytes `value` is JSON text, kept as written.

        `mask` lists JSONPaths whose values are hidden; each must match something.
        """
        __tracebackhide__ = True
        try:
            path = files.path_for(self._folder, name, ".json")
            self._compare(path, pretty(value, mask=mask, sort_keys=sort_keys))
        except BadInput as error:
            raise BadInput(f"golden {name!r:.80}: {error}") from None

    def text(self, name: str, text: str | bytes) -> None:
        """Compare with `golden/<name>.txt`."""
        __tracebackhide__ = True
        try:
            self._compare(files.path_for(self._folder, name, ".txt"), _as_lines(text))
        except BadInput as error:
            raise BadInput(f"golden {name!r:.80}: {error}") from None

    def _compare(self, path: str, text: str) -> None:
        __tracebackhide__ = True
        content, stored = text.encode(), files.read(path)
        digest = files.digest(content)
        same = content == stored
        if not same:
            files.check_inside(self._folder, path)
        found = digest if same else files.digest(stored)
        self._claims.append(
            Claim(
                path=path,
                folder=self._folder,
                digest=digest,
                found=found,
                text=None if same else text,
            )
        )
        test = self._item.nodeid
        earlier, rival = self._taken.setdefault(path, (digest, test))
        if self._own.setdefault(path, digest) != digest:
            raise GoldenMismatch(conflict(self._shown(path), test, test))
        # A test that is run again is no rival to itself, and one that matches its file is right.
        if earlier != digest and rival != test and (self._update or not same):
            raise GoldenMismatch(conflict(self._shown(path), rival, test))
        if not same and not self._update:
            raise GoldenMismatch(self._explain(path, stored, text))

    def _explain(self, path: str, stored: bytes | None, text: str) -> str:
        from pinfold.core.diffs import diff

        if stored is None:
            verdict = "is missing. It would hold:"
            lines = ["+" + line for line in text[:-1].split("\n", _SHOWN_LINES)]
        else:
            verdict = "differs:"
            changes = diff(
                stored.decode(errors="replace")[:-1], text[:-1], names=("golden", "actual")
            )
            lines = changes.split("\n", _SHOWN_LINES)
            if not changes or b"\0" in stored:
                lines = ["The file is not UTF-8 text.", *lines]
        rest = lines.pop().count("\n") + 1 if len(lines) > _SHOWN_LINES else 0
        lines = _narrowed(lines)
        if rest:
            lines.append(f"... and {rest:,} more lines, which `pinfold review` shows.")
        local = self._item.nodeid.partition("::")[2]
        test = shlex.quote(f"{self._shown(str(self._item.path))}::{local}")
        accept = f"To accept it: pytest {test} --golden-update (or: pinfold review)"
        return "\n".join([f"{self._shown(path)} {verdict}", *lines, accept])

    def _shown(self, path: str) -> str:
        return files.shown(path, str(self._item.config.invocation_params.dir))


def conflict(path: str, first: str, second: str) -> str:
    who = f"{first} gives" if first == second else f"{first} and {second} give"
    return (
        f"Conflict: {who} different content to one golden, {path}. Give each content a name of "
        "its own; in a parametrised test, golden.test_name is one."
    )


def _as_lines(text: str | bytes) -> str:
    if isinstance(text, bytes | bytearray):
        text = text.decode(errors="backslashreplace")
    if not isinstance(text, str):
        raise BadInput(f"golden.text takes str or bytes, not a {type(text).__name__}.")
    text = text.encode(errors="backslashreplace").decode()
    for character, sign in _SIGNS.items():
        text = text.replace(character, sign)
    return text if text.endswith("\n") else text + "\n"


def _narrowed(lines: list[str]) -> list[str]:
    """Cut very long lines down to the place where they part from the line that they replace."""
    starts = dict.fromkeys(range(len(lines)), 1)
    for at, (old, new) in enumerate(pairwise(lines)):
        if old[:1] + new[:1] == "-+" and max(len(old), len(new)) > _SHOWN_WIDTH:
            shared = len(os.path.commonprefix([old[1:], new[1:]]))  # noqa: RUF071
            starts[at] = starts[at + 1] = max(1, shared - _SHOWN_WIDTH // 4)
    return [
        line[:1]
        + "..." * (start > 1)
        + line[start : start + _SHOWN_WIDTH]
        + "..." * (len(line) > start + _SHOWN_WIDTH)
        for line, start in zip(lines, starts.values(), strict=True)
    ]
