"""One finished call of a program, and how it is shown."""

import os
import shlex
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from pinfold.harness.sandbox import Sandbox, clip, describe_status


@dataclass(frozen=True, eq=False)
class Run:
    """What a program did. `stdout` and `stderr` are UTF-8 text, with line ends as printed."""

    command: list[str]
    returncode: int
    stdout: str
    stderr: str
    stdout_bytes: bytes = field(repr=False)
    stderr_bytes: bytes = field(repr=False)
    seconds: float = field(repr=False)
    cwd: Path = field(repr=False)
    _stdin: bytes = field(repr=False)
    _env: dict[str, str] = field(repr=False)
    _sandbox: Sandbox = field(repr=False)

    def __repr__(self) -> str:
        call = self._sandbox.redact(self._call(), self._env)
        return f"<Run `{clip(call, 200)}`: {describe_status(self.returncode)}>"

    @property
    def masked(self) -> "Run":
        """This run with `<project>`, `<home>` and `<tmp>` in `stdout` and `stderr`, for goldens."""
        mask = self._sandbox.mask
        return replace(self, stdout=mask(self.stdout), stderr=mask(self.stderr))

    @property
    def transcript(self) -> str:
        """The call, both streams and the status, masked: one text to pin as a golden."""
        parts = [f"$ {self._call()}\n", self.stdout, self.stderr and f"[stderr]\n{self.stderr}"]
        lines = [part if part[-1] == "\n" else f"{part}\n[no newline]\n" for part in parts if part]
        text = "".join([*lines, f"[{describe_status(self.returncode)}]\n"])
        return self._sandbox.redact(self._sandbox.mask(text), self._env)

    def explain(self, problem: str, status: str | None = None) -> str:
        """`problem`, then all that is needed to understand this run and to repeat it."""
        redact = self._sandbox.redact
        lines = [
            clip(redact(problem, self._env)),
            f"command: {shlex.join(self.command)}",
            f"folder:  {self.cwd}",
            f"status:  {status or describe_status(self.returncode)}",
        ]
        for name, text in (("stdout", self.stdout), ("stderr", self.stderr)):
            shown = clip(redact(text, self._env)).removesuffix("\n").replace("\n", "\n  ")
            lines.append(f"{name}:\n  {shown}" if text else f"{name}:  (empty)")
        paste = self._sandbox.paste(self.command, self.cwd, self._env)
        return redact("\n".join([*lines, "to repeat it:", f"  {self._piped(paste)}"]), self._env)

    def _call(self) -> str:
        # Masked before quoting, so that the quotes do not depend on the temporary path.
        program, *arguments = self.command
        words = ["python" if program == sys.executable else os.path.basename(program), *arguments]
        return shlex.join(map(self._sandbox.mask, words))

    def _piped(self, paste: str) -> str:
        if not self._stdin:
            return paste
        text = self._stdin.decode(errors="replace")
        if len(text) < 500 and text.encode() == self._stdin and "\0" not in text:
            return f"printf %s {shlex.quote(text)} | {paste}"
        saved = self._sandbox.root / f"stdin-{id(self):x}"
        saved.write_bytes(self._stdin)
        return f"cat {shlex.quote(str(saved))} | {paste}"
