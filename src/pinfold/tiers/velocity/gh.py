"""Ask GitHub's REST API through `gh`, which owns the host and the credentials."""

import os
import re
import time
from collections.abc import Iterator
from email.message import Message
from email.parser import BytesHeaderParser
from typing import TypeVar
from urllib.parse import urlencode

import msgspec

from pinfold.core import processes
from pinfold.core.errors import Missing

T = TypeVar("T")

_PATIENCE = 60  # the longest wait, in seconds, for a rate limit to lift
_TRIES = 3
_ESCAPES = "--allow-escape-sequences"  # newer releases withhold a coloured log without it
_DECORATION = ("CLICOLOR_FORCE", "GH_FORCE_TTY", "GH_DEBUG", "DEBUG")


class Unavailable(Exception):
    """GitHub did not give this. The message says why."""


class Gh:
    def __init__(self, folder: str, repository: str | None) -> None:
        self.folder = folder
        self.prefix = f"repos/{repository or '{owner}/{repo}'}/"
        self.env = {name: value for name, value in os.environ.items() if name not in _DECORATION}
        self.closed: str | None = None  # once set, nothing more is asked
        self._resume = 0.0  # threads share a pause

    def get(self, path: str, shape: type[T]) -> T:
        return _decode(self._ask(path)[1], shape, path)

    def pages(self, path: str, shape: type[T], **query: str) -> Iterator[T]:
        for page in range(1, 1001):
            headers, body = self._ask(
                f"{path}?{urlencode(query | {'per_page': 100, 'page': page})}"
            )
            yield _decode(body, shape, path)
            if 'rel="next"' not in headers.get("link", ""):
                return
        raise Unavailable(f"{path} has more than 1,000 pages")

    def text(self, path: str) -> str:
        try:
            body = self._ask(path, _ESCAPES)[1]
        except Unavailable as error:
            if "unknown flag" not in str(error):
                raise
            body = self._ask(path)[1]
        return body.decode(errors="replace")

    def _ask(self, path: str, *flags: str) -> tuple[Message, bytes]:
        for tried in range(_TRIES):
            time.sleep(max(0, self._resume - time.monotonic()))
            if self.closed:
                raise Unavailable(self.closed)
            done = self._run(["gh", "api", "--include", *flags, self.prefix + path])
            head, body = [*re.split(rb"\r?\n\r?\n", done.stdout, maxsplit=1), b""][:2]
            status_line, _, fields = head.partition(b"\n")
            headers = BytesHeaderParser().parsebytes(fields)
            if done.ok:
                return headers, body
            said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            status = b"".join(status_line.split()[1:2])
            wait = _rate_limit(status, headers, said)
            if wait is not None and (wait > _PATIENCE or tried == _TRIES - 1):
                until = time.strftime("%H:%M UTC", time.gmtime(time.time() + wait + 59))
                self.closed = said = f"GitHub's rate limit was reached; ask again after {until}"
                break
            if wait is None and not status.startswith(b"5"):
                break
            self._resume = time.monotonic() + (tried if wait is None else wait)
        raise Unavailable("gh did not answer in time" if done.timed_out else said or "gh failed")

    def _run(self, command: list[str]) -> processes.Finished:
        try:
            return processes.run(command, cwd=self.folder, env=self.env, timeout=120)
        except FileNotFoundError:
            raise Missing(
                "gh is not on PATH. Install GitHub's command line (https://cli.github.com), "
                "or give a saved file with --github FILE.",
                code="no_gh",
            ) from None


def _rate_limit(status: bytes, headers: Message, said: str) -> float | None:
    """The seconds to wait, by GitHub's rules, or None if this is another kind of refusal."""
    if status not in (b"403", b"429"):
        return None
    if (after := headers.get("retry-after", "")).isdecimal():
        return int(after)
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(0, int(reset) + 1 - time.time())
    return 60 if status == b"429" or "rate limit" in said.lower() else None


def _decode(body: bytes, shape: type[T], path: str) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except msgspec.DecodeError as error:
        raise Unavailable(f"unexpected answer for {path}: {error}") from None
