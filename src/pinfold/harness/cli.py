"""Run a command-line program, in any language, as its users do."""

import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from pinfold.core import processes
from pinfold.core.errors import Misuse
from pinfold.core.settings import StrPath
from pinfold.harness import envelope, helptext
from pinfold.harness.runs import Run
from pinfold.harness.sandbox import Sandbox, Variables, Word, text, words

__tracebackhide__ = True

_MAX_DEPTH = 8  # of subcommands
recent: deque[Run] = deque(maxlen=3)  # shown when a test's own assertion fails


class RunOptions(TypedDict, total=False):
    stdin: str | bytes
    env: Variables
    cwd: StrPath
    timeout: float


class Cli:
    """A program with a project `folder` and a `home` of its own, which last from call to call.

    The `cli_harness` fixture makes one for a test. For a wider scope, use it in a `with` block.
    `inherit` names the variables that it gets from our environment. `envelope` and
    `error_envelope` replace the standard envelope with a dataclass, TypedDict, msgspec or
    pydantic type.
    """

    def __init__(
        self,
        command: str | StrPath | Sequence[Word],
        *,
        schema: str | None = None,
        envelope: Any = None,
        error_envelope: Any = None,
        env: Variables | None = None,
        inherit: Iterable[str] = (),
        timeout: float = 60,
        root: StrPath | None = None,
        python_path: Iterable[StrPath] = (),
    ) -> None:
        self.command = words(command)
        self._schema = schema
        self._timeout = timeout
        self._shapes = {True: envelope, False: error_envelope or envelope}
        self._temporary = root is None
        root = root or tempfile.mkdtemp(prefix="pinfold-cli-")
        self._sandbox = Sandbox(root, env, inherit, python_path)
        self.folder = self._sandbox.folder
        self.home = self._sandbox.home
        self.env = self._sandbox.env
        """Variables for every later call."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if error is not None:
            self._temporary = False  # keep the folder, which the failure names
        self.close()

    def close(self) -> None:
        """End what the program left running in the background."""
        self._sandbox.sweep()
        if self._temporary:
            shutil.rmtree(self._sandbox.root, ignore_errors=True)

    def write(self, files: Mapping[str, str | bytes]) -> Self:
        """Put files into the project folder, or with `~/` into the home folder."""
        for name, content in files.items():
            path = self.home / name[2:] if name.startswith("~/") else self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return self

    def run(self, *arguments: Word, **options: Unpack[RunOptions]) -> Run:
        """Run to the end, whatever the exit status. A timeout ends the process tree and fails."""
        if unknown := sorted(options.keys() - RunOptions.__optional_keys__):
            raise Misuse(f"Unknown option `{unknown[0]}`. Known: cwd, env, stdin, timeout.")
        command = [*self.command, *map(text, arguments)]
        cwd = Path(self.folder, options["cwd"]) if "cwd" in options else self.folder
        env = self._sandbox.environment(options.get("env"))
        stdin = options.get("stdin") or b""
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        timeout = options.get("timeout") or self._timeout
        try:
            done = processes.run(command, cwd=cwd, env=env, input=stdin, timeout=timeout, grace=1)
        except OSError as error:
            run = Run(command, 127, "", "", b"", b"", 0, cwd, stdin, env, self._sandbox)
            raise AssertionError(run.explain(f"Cannot start: {error}", "not started")) from None
        raw = done.stdout, done.stderr
        out, err = (stream.decode(errors="replace") for stream in raw)
        run = Run(
            command, done.returncode, out, err, *raw, done.seconds, cwd, stdin, env, self._sandbox
        )
        if done.timed_out:
            self._sandbox.sweep(grace=0)
            problem = f"Still running after {timeout:g} s, so its process tree was ended."
            raise AssertionError(run.explain(problem, "timed out"))
        recent.append(run)
        return run

    def run_ok(self, *arguments: Word, **options: Unpack[RunOptions]) -> Run:
        """`run`, which must exit with 0."""
        run = self.run(*arguments, **options)
        if run.returncode:
            raise _failure(run, "Expected success, but the command failed.")
        return run

    def run_json_ok(self, *arguments: Word, **options: Unpack[RunOptions]) -> Any:
        """A `Success` (or your `envelope`): exit 0, and nothing but the envelope on stdout."""
        return self._read(self.run(*arguments, **options), ok=True)

    def run_json_err(self, *arguments: Word, **options: Unpack[RunOptions]) -> Any:
        """A `Failure` (or your `error_envelope`), from stdout or, if that is empty, stderr."""
        return self._read(self.run(*arguments, **options), ok=False)

    def smoke(
        self,
        *,
        flag: str = "--help",
        skip: Iterable[str] = (),
        subcommands: Callable[[str], Iterable[str]] = helptext.subcommands,
    ) -> dict[str, Run]:
        """Ask every subcommand, at any depth, for its help. Returns each run, as in `"task add"`.

        `subcommands` reads the names from a help text whose layout pinfold does not know.
        """
        runs: dict[str, Run] = {}
        problems: dict[str, str] = {}
        skipped = {skip} if isinstance(skip, str) else set(skip)
        queue: deque[tuple[tuple[str, ...], str]] = deque([((), "")])
        while queue:
            path, parent_help = queue.popleft()
            if (name := " ".join(path)) in skipped:
                continue
            runs[name] = run = self.run(*path, flag)
            help_text = run.stdout if run.stdout.strip() else run.stderr
            if problem := _help_problem(run, len(path)):
                problems[name] = run.explain(problem)
            elif help_text != parent_help:  # the same help again: that was an argument's choice
                queue += [((*path, word), help_text) for word in subcommands(help_text)]
        if problems:
            recent.clear()
            names = ", ".join(f"`{name or flag}`" for name in problems)
            raise AssertionError("\n\n".join([f"Help is broken for {names}.", *problems.values()]))
        if len(runs) < 2:
            advice = f"Pass `subcommands=` to read its layout, or just call run_ok({flag!r})."
            raise _failure(run, f"Found no subcommands in the help. {advice}")
        return runs

    def mask(self, output: str) -> str:
        """`output`, such as a file that the program wrote, without the temporary paths."""
        return self._sandbox.mask(output)

    def _read(self, run: Run, *, ok: bool) -> Any:
        try:
            return envelope.read(run, ok=ok, schema=self._schema, shape=self._shapes[ok])
        except envelope.Broken as problem:
            raise _failure(run, str(problem)) from None


def _help_problem(run: Run, depth: int) -> str | None:
    if run.returncode:
        return "Asking for help failed."
    if not (run.stdout + run.stderr).strip():
        return "The help is empty."
    if "Traceback (most recent call last)" in run.stderr:
        return "The help came with a traceback."
    return f"Subcommands nest over {_MAX_DEPTH} deep." if depth > _MAX_DEPTH else None


def _failure(run: Run, problem: str) -> AssertionError:
    recent.clear()  # or the report would show the run twice
    return AssertionError(run.explain(problem))
