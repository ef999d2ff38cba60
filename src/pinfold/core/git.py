"""Find the work tree, and ask git."""

import os
from collections.abc import Mapping

from pinfold.core.errors import BadInput, Missing
from pinfold.core.settings import StrPath

_PROJECT_FILES = ("pyproject.toml", "pytest.ini", "pytest.toml", "tox.ini", "setup.cfg", "setup.py")


class Workspace:
    """A work tree. `git_dir` and `common_dir` are None outside git.

    Found without starting git: the gate has some 100 ms for its whole answer.
    """

    def __init__(self, start: StrPath = ".") -> None:
        here = os.path.realpath(start)
        self.git_dir: str | None = None
        self.common_dir: str | None = None
        top = _nearest(here, (".git",))
        self.root = top or _nearest(here, _PROJECT_FILES) or _nearest(here, (".pinfold",)) or here
        if top:
            self.git_dir = os.path.join(top, ".git")
            if os.path.isfile(self.git_dir):
                self.git_dir = _follow(top, self.git_dir)
            pointer = os.path.join(self.git_dir, "commondir")
            linked = os.path.isfile(pointer)
            self.common_dir = _follow(self.git_dir, pointer) if linked else self.git_dir

    @property
    def state_dir(self) -> str:
        """Where pinfold keeps what it learns. All worktrees of a repository share it."""
        if self.common_dir:
            return os.path.join(self.common_dir, "pinfold")
        return os.path.join(self.root, ".pinfold")

    def make_state_dir(self) -> str:
        folder = self.state_dir
        if not os.path.isdir(folder):
            os.makedirs(folder, exist_ok=True)
            with open(os.path.join(folder, ".gitignore"), "w") as file:
                file.write("*\n")
        return folder

    @property
    def branch(self) -> str | None:
        """None on a detached HEAD and outside git."""
        if not self.git_dir:
            return None
        with open(os.path.join(self.git_dir, "HEAD"), "rb") as file:
            name = os.fsdecode(file.read()).strip().partition("ref: refs/heads/")[2]
        if name == ".invalid":  # the reftable format keeps HEAD elsewhere
            name = git(self.root, "branch", "--show-current").strip()
        return name or None


def git(
    folder: StrPath, *arguments: str, env: Mapping[str, str] | None = None, input: str = ""
) -> str:
    """What `git arguments` prints. A failure raises BadInput with git's own words."""
    from pinfold.core import processes

    try:
        done = processes.run(["git", "-C", folder, *arguments], env=env, input=os.fsencode(input))
    except FileNotFoundError:
        raise Missing("git is not on PATH. Install it and try again.", code="no_git") from None
    if done.returncode:
        output = done.stderr.decode(errors="replace").strip()
        raise BadInput(f"`git {' '.join(arguments)}` failed: {output}", code="git_failed")
    return os.fsdecode(done.stdout)


def _nearest(folder: str, names: tuple[str, ...]) -> str | None:
    while not any(os.path.exists(os.path.join(folder, name)) for name in names):
        if folder == (parent := os.path.dirname(folder)):
            return None
        folder = parent
    return folder


def _follow(base: str, pointer: str) -> str:
    with open(pointer, "rb") as file:
        target = os.fsdecode(file.read()).strip().removeprefix("gitdir: ")
    return os.path.realpath(os.path.join(base, target))
