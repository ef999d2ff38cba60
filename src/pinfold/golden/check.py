"""Compare a value with its golden."""

import os
import re
import shlex
from collections.abc import Callable, Iterable
from typing import TypedDict

import pytest

from pinfold.core.errors import BadInput
from pinfold.core.real_files import real_files
from pinfold.golden import endings, files
from pinfold.golden.jsontext import pretty
from pinfold.golden.messages import conflict, describe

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
    text: str | None  # only if the file holds something else, or is `loose`
    loose: bool  # the file matches, but does not pin the masks' types or the final newline


class Golden:
    """The `golden` fixture."""

    def __init__(self, item: pytest.Item, update: bool, taken: dict[str, tuple[str, str]]) -> None:
        self._item = item
        self._folder = os.path.join(os.path.dirname(item.path), files.FOLDER)
        self._update = update
        self._taken = taken  # by all tests of this process: path -> (digest, test)
        self._own: dict[str, str] = {}
        self._claims: list[Claim] = []
        self._skip_reason: str | None = None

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
        paths = [mask] if isinstance(mask, str) else list(mask or ())

        def matches_untyped(stored: bytes) -> bool:
            if not paths or b'"<masked>"' not in stored:
                return False
            return stored == pretty(value, mask=paths, sort_keys=sort_keys, typed=False).encode()

        try:
            with real_files():
                path = files.path_for(self._folder, name, ".json")
                self._compare(path, pretty(value, mask=paths, sort_keys=sort_keys), matches_untyped)
        except BadInput as error:
            raise BadInput(f"golden {name!r:.80}: {error}") from None

    def text(self, name: str, text: str | bytes) -> None:
        """Compare with `golden/<name>.txt`."""
        __tracebackhide__ = True

        def matches_but_for_ending(stored: bytes) -> bool:
            is_open = endings.ends_in_newline(path) is None
            return is_open and stored == files.as_pinned(path, lines).encode()

        try:
            with real_files():
                path = files.path_for(self._folder, name, ".txt")
                lines = _as_lines(text)
                self._compare(path, lines, matches_but_for_ending)
        except BadInput as error:
            raise BadInput(f"golden {name!r:.80}: {error}") from None

    def skip_if_passed(self, reason: str) -> None:
        """What was pinned is that nothing could be checked. The test goes on, but cannot pass."""
        self._skip_reason = reason

    def _compare(self, path: str, text: str, matches_loosely: Callable[[bytes], bool]) -> None:
        """A golden that pinfold 0.1.0 wrote pins less, and passes as it did until updated."""
        __tracebackhide__ = True
        content = text.encode()
        stored = files.read(path)
        digest = files.digest(content)
        loose = stored is not None and matches_loosely(stored)
        same = loose or content == stored
        if not same:
            files.check_inside(self._folder, path)
        found = digest if same else files.digest(stored)
        self._claims.append(
            Claim(
                path=path,
                folder=self._folder,
                digest=digest,
                found=found,
                text=None if same and not loose else text,
                loose=loose,
            )
        )
        rival = self._find_rival(path, digest, matches_file=same)
        if not rival and (same or self._update):
            return
        lines = []
        if not same:
            lines.append(describe(self._shown(path), stored, files.as_pinned(path, text)))
        if rival:
            lines.append(conflict(self._shown(path), rival, self._item.nodeid))
        else:
            lines.append(self._how_to_accept())
        raise GoldenMismatch("\n".join(lines))

    def _find_rival(self, path: str, digest: str, *, matches_file: bool) -> str | None:
        """Note this test's claim. Returns a test that has claimed other content for the golden."""
        test = self._item.nodeid
        earlier_digest, earlier_test = self._taken.setdefault(path, (digest, test))
        if self._own.setdefault(path, digest) != digest:
            return test
        # A test that is run again is no rival to itself, and one that matches its file is right.
        if earlier_digest == digest or earlier_test == test or (matches_file and not self._update):
            return None
        return earlier_test

    def _how_to_accept(self) -> str:
        local = self._item.nodeid.partition("::")[2]
        test = shlex.quote(f"{self._shown(str(self._item.path))}::{local}")
        return f"To accept it: pytest {test} --golden-update (or: pinfold review)"

    def _shown(self, path: str) -> str:
        return files.shown(path, str(self._item.config.invocation_params.dir))


def _as_lines(text: str | bytes) -> str:
    if isinstance(text, bytes | bytearray):
        text = text.decode(errors="backslashreplace")
    if not isinstance(text, str):
        raise BadInput(f"golden.text takes str or bytes, not a {type(text).__name__}.")
    text = text.encode(errors="backslashreplace").decode()
    for character, sign in _SIGNS.items():
        text = text.replace(character, sign)
    return text if text.endswith("\n") else f"{text}\n{endings.NO_NEWLINE}"
