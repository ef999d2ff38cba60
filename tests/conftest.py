import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

# Each installed plugin slows every inner pytest down; a test that needs one names it with `-p`.
LEAN = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "pinfold.plugin"}


class Project:
    """A folder in which real `pinfold`, `pytest` and `git` processes run."""

    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)
        foreign = ("GIT_", "PYTEST_", "GITHUB_", "PINFOLD_GUARD")
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(foreign) and name not in ("CI", "PYTHONDONTWRITEBYTECODE")
        }
        self.env |= LEAN | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        self.env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), self.env["PATH"]])

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = textwrap.dedent(content).lstrip("\n").encode()
            path.write_bytes(content)
            # Python would trust a cached file of the same size and second.
            for stale in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
                stale.unlink()
        return self

    def run(self, *command, env=None, cwd=".", input=None, timeout=180):
        return subprocess.run(
            [str(word) for word in command],
            cwd=self.root / cwd,
            env=self.env | (env or {}),
            input=input or "",
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    def pytest(self, *arguments, **options):
        return self.run("pytest", *arguments, **options)

    def pinfold(self, *arguments, **options):
        return self.run("pinfold", *arguments, **options)

    def json(self, *arguments, **options):
        """The envelope of `pinfold --json ...`, checked against the real exit code."""
        done = self.pinfold("--json", *arguments, **options)
        assert done.stdout, done.stderr
        envelope = json.loads(done.stdout)
        assert done.returncode == (0 if envelope["ok"] else envelope["error"]["exit_code"])
        return envelope

    def git(self, *arguments):
        identity = ["-c", "user.name=tests", "-c", "user.email=tests@example.invalid"]
        done = self.run("git", *identity, *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def commit(self, message="change"):
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")
            self.write({".git/info/exclude": "__pycache__/\n.pytest_cache/\n"})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self


@pytest.fixture
def make_project(tmp_path):
    return lambda name: Project(tmp_path / name)


@pytest.fixture(scope="session")
def make_shared_project(tmp_path_factory):
    return lambda: Project(tmp_path_factory.mktemp("shared") / "project")


@pytest.fixture
def project(make_project):
    return make_project("project")


@pytest.fixture
def lean_pytester(pytester, monkeypatch):
    """`pytester` with pinfold as the only installed plugin."""
    for name, value in LEAN.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("CI", raising=False)
    return pytester
