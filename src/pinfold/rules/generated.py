"""Check that generated files are what their generator makes today."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest

from pinfold.core import processes
from pinfold.core.diffs import diff
from pinfold.core.errors import Invalid
from pinfold.core.files import write_atomically
from pinfold.core.real_files import with_real_files
from pinfold.core.settings import StrPath
from pinfold.core.shell import strict_command
from pinfold.core.walking import is_environment
from pinfold.rules.tree import Patterns, Tree, listed

__tracebackhide__ = True

_DIFF_LINES = 200


@with_real_files
def assert_generated(
    outputs: Patterns,
    command: str | Sequence[StrPath],
    *,
    render: Callable[[], str | bytes] | None = None,
    inputs: Patterns = (),
    in_place: bool = False,
    timeout: float = 120,
    root: StrPath | None = None,
) -> None:
    """Run `command` in a copy of the project, and compare the `outputs` there with the real ones.

    The copy holds `inputs`, or else all that git does not ignore. It lacks the outputs, unless
    the generator edits them `in_place`. With `render`, which returns the content of the one
    output, nothing is copied and `command` is only shown.
    """
    tree = Tree(root)
    script = command if isinstance(command, str) else shlex.join(listed(command))
    patterns = [tree.name(pattern) for pattern in listed(outputs)]
    if not patterns or (render and len(patterns) > 1) or any(map(_is_outside, patterns)):
        raise Invalid("Name outputs inside the project: one file with `render`, or any without.")
    committed = {name: tree.read(name) for pattern in patterns for name in tree.match(pattern)}
    if render:
        content = render()
        fresh = {patterns[0]: content.encode() if isinstance(content, str) else content}
    else:
        names = tree.require(inputs, suffix="") if inputs else list(tree.walk())
        copied = {*names, *committed} if in_place else set(names) - set(committed)
        fresh = _generate(tree, script, patterns, copied, committed, timeout)
    if problems := list(_compare(tree, committed, fresh)):
        advice = f"To regenerate, run in {tree.root}:\n  {script}"
        raise AssertionError("\n".join([*problems, advice]))


def _generate(
    tree: Tree,
    script: str,
    patterns: list[str],
    copied: set[str],
    committed: dict[str, bytes],
    timeout: float,
) -> dict[str, bytes]:
    """The outputs that `script` makes in a folder that holds the `copied` files."""
    with tempfile.TemporaryDirectory(prefix="pinfold-generated-") as folder:
        copy = Tree(folder, ignoring=False)
        _copy(tree, copy, copied, list(committed))
        _run(tree, copy, script, timeout, committed)
        return _collect(copy, patterns, script)


def _is_outside(name: str) -> bool:
    return name.startswith("../")


def _copy(tree: Tree, copy: Tree, names: set[str], outputs: list[str]) -> None:
    for folder in {os.path.dirname(name) for name in (*names, *outputs)}:
        os.makedirs(copy.path(folder), exist_ok=True)
    for name in names:
        source, target = tree.path(name), copy.path(name)
        if os.path.islink(source) and not _is_outside(
            inside := tree.name(os.path.realpath(source))
        ):
            os.symlink(copy.path(inside), target)  # a write through it must stay in the copy
        elif os.path.isfile(source):
            shutil.copy(source, target)
    for name in os.listdir(tree.root):  # installed tools are lent, not copied
        is_tools = name == "node_modules" or is_environment(tree.path(name))
        if is_tools and not os.path.lexists(copy.path(name)):
            os.symlink(tree.path(name), copy.path(name))


def _run(tree: Tree, copy: Tree, script: str, timeout: float, committed: dict[str, bytes]) -> None:
    # An editable install points at the real tree, where a generator would then write.
    own = [tree.name(os.path.abspath(path)) for path in sys.path if "site-packages" not in path]
    python_path = [copy.path(name) for name in own if not name.startswith("..")]
    settings = {
        "PYTHONPATH": os.pathsep.join(filter(None, [*python_path, os.environ.get("PYTHONPATH")])),
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")]),
        "PYTHONDONTWRITEBYTECODE": "1",
        "UV_NO_SYNC": "1",  # or `uv run` would point the lent environment at the copy
    }
    # Through `env`, since copying os.environ makes the test depend on every variable.
    line = [
        "env",
        *(f"{name}={value}" for name, value in settings.items()),
        *strict_command(script),
    ]
    try:
        done = processes.run(line, cwd=copy.root, timeout=timeout, merge=True)
    finally:
        escaped = [name for name, old in committed.items() if _content(tree, name) != old]
        for name in escaped:
            write_atomically(tree.path(name), committed[name])
    if escaped:
        raise AssertionError(
            f"`{script}` wrote to the real {escaped[0]}, not to the copy. It has been put back. "
            "Make the generator write relative to its working directory."
        )
    if not done.ok:
        how = f"ran for over {timeout:g} s" if done.timed_out else f"exited with {done.returncode}"
        output = done.stdout.decode(errors="replace")[-10_000:]
        raise AssertionError(f"`{script}` {how} in a copy of the project:\n{output}")


def _collect(copy: Tree, patterns: list[str], script: str) -> dict[str, bytes]:
    fresh = {}
    for pattern in patterns:
        if not (names := copy.match(pattern)):
            raise AssertionError(f"`{script}` made no file that matches `{pattern}`.")
        fresh.update({name: copy.read(name) for name in names})
    return fresh


def _compare(tree: Tree, committed: dict[str, bytes], fresh: dict[str, bytes]) -> Iterator[str]:
    for name in sorted(committed.keys() | fresh.keys()):
        old, new = _content(tree, name), fresh.get(name)
        if old is None:
            yield f"{name} is missing."
        elif new is None:
            yield f"{name} is no longer generated. Delete it."
        elif old != new and b"\0" in old + new:
            yield f"{name} is out of date (binary: {len(old):,} bytes, now {len(new):,})."
        elif (was := _text(old)) != (now := _text(new)):
            pairs = zip_longest(was.split("\n"), now.split("\n"))
            line = next(at for at, (before, after) in enumerate(pairs, 1) if before != after)
            lines = diff(was, now, names=(name, "regenerated")).split("\n")
            more = [f"[{len(lines) - _DIFF_LINES:,} more lines]"] * (len(lines) > _DIFF_LINES)
            yield f"{name}:{line} is out of date:"
            yield from (line[:500] for line in (*lines[:_DIFF_LINES], *more))


def _content(tree: Tree, name: str) -> bytes | None:
    return tree.read(name) if os.path.isfile(tree.path(name)) else None


def _text(content: bytes) -> str:
    """With LF line ends, since git may check text out with CRLF."""
    return content.replace(b"\r\n", b"\n").decode(errors="backslashreplace")
