"""The real projects that the gate is measured on, and a checkout of one for each tool."""

import os
import shutil
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pinfold.core import processes
from pinfold.gate.audit.change import forget_bytecode

PYTEST = "pytest==9.2.0"
_ALGORITHMS = ("bipartite", "centrality", "components", "operators", "shortest_paths", "tree")
_NETWORKX = " ".join(["networkx/readwrite", *(f"networkx/algorithms/{a}" for a in _ALGORITHMS)])


@dataclass(frozen=True)
class Project:
    name: str
    version: str
    package: str
    needs: str
    arguments: str = "tests"
    changed: str = ""  # where changes are drawn, if not everywhere


PROJECTS = {
    project.name: project
    for project in (
        Project(
            "jinja2",
            "3.1.6",
            "src/jinja2",
            "trio",
            "tests --deselect "
            "tests/test_loader.py::TestLoaders::test_filesystem_loader_overlapping_names",
        ),
        Project(
            "starlette",
            "1.11.2",
            "starlette",
            "trio==0.35.0 anyio==4.16.0 httpx==0.29.0 httpx2[zstd]==2.18.2 itsdangerous jinja2 "
            "pyyaml python-multipart==0.0.37 opentelemetry-sdk==1.46.2 blockbuster==1.5.29",
            "tests --deselect "
            "tests/test_staticfiles.py::test_staticfiles_with_invalid_dir_permissions",
        ),
        Project("pygments", "2.21.1", "pygments", "wcag-contrast-ratio"),
        Project("networkx", "3.7", "networkx", "numpy==2.6.0 scipy==1.18.1", _NETWORKX, _NETWORKX),
        Project(
            "pydantic-settings",
            "2.16.4",
            "pydantic_settings",
            "pytest-mock pyyaml",
            # These need cloud SDKs or a formatter.
            "tests --ignore=tests/test_docs.py --ignore-glob=*_aws_* --ignore-glob=*_azure_* "
            "--ignore-glob=*_gcp_*",
        ),
        Project(
            "marshmallow-sqlalchemy", "1.6.0", "src/marshmallow_sqlalchemy", "pytest-lazy-fixtures"
        ),
    )
}
USUAL = list(PROJECTS)[:4]  # the other two are for audits


class Checkout:
    """`home/tree` is a git repository, installed editable in the environment `home/env`."""

    def __init__(self, project: Project, home: Path) -> None:
        self.project, self.home = project, home
        self.tree, self.bin = home / "tree", home / "env/bin"
        dropped = ("PYTHONDONTWRITEBYTECODE", "PYTEST_", "PINFOLD_", "GIT_")
        self.env = {key: value for key, value in os.environ.items() if not key.startswith(dropped)}
        self.env["PATH"] = f"{self.bin}{os.pathsep}{self.env['PATH']}"

    def build(self, python: str, packages: list[str], downloads: Path) -> None:
        """Does nothing if an earlier call made the same checkout."""
        stamp, wanted = self.home / "built", repr((self.project.needs, packages))
        if stamp.exists() and stamp.read_text() == wanted:
            self.clean()
            return
        print(f"building {self.home}", flush=True)
        shutil.rmtree(self.home, ignore_errors=True)
        self.home.mkdir(parents=True)
        with tarfile.open(_sdist(self.project, python, downloads)) as archive:
            archive.extractall(self.home, filter="data")
        next(self.home.iterdir()).rename(self.tree)
        self.install(python, [*packages, "-e", str(self.tree)])
        self.start_repository()
        stamp.write_text(wanted)

    def install(self, python: str, packages: list[str]) -> None:
        _call("uv", "venv", "-q", "--clear", "--python", python, self.home / "env")
        wanted = [PYTEST, *self.project.needs.split(), *packages]
        _call("uv", "pip", "install", "-q", "--python", self.bin / "python", *wanted)

    def add_pinfold(self, source: Path) -> None:
        """An editable install does not follow these two files, so a change to them reinstalls."""
        copied = ((source / name).read_text() for name in ("pyproject.toml", "src/pinfold.pth"))
        stamp, wanted = self.home / "env/pinfold-source", repr([str(source.resolve()), *copied])
        if not stamp.exists() or stamp.read_text() != wanted:
            again = ("--reinstall-package", "pinfold", "-e", source)
            _call("uv", "pip", "install", "-q", "--python", self.bin / "python", *again)
            stamp.write_text(wanted)

    def start_repository(self) -> None:
        self.git("init", "-q", "-b", "main")
        litter = ("__pycache__/", ".pytest_cache/", "*.egg-info/", ".testmondata*", ".coverage*")
        (self.tree / ".git/info/exclude").write_text("\n".join(litter) + "\n")
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "Source distribution")

    def arguments(self) -> list[str]:
        # testmon crashes on a test file whose name has no dot.
        examples = self.tree.glob("tests/examplefiles/*/*")
        dotless = {path.parent for path in examples if "." not in path.name and path.is_file()}
        ignored = (f"--ignore={folder.relative_to(self.tree)}" for folder in sorted(dotless))
        return [*self.project.arguments.split(), *ignored]

    def run(
        self, command: list[str], env: dict[str, str] | None = None, timeout: float | None = None
    ) -> processes.Finished:
        program = [str(self.bin / command[0]), *command[1:]]
        merged = self.env | (env or {})
        return processes.run(program, cwd=self.tree, env=merged, timeout=timeout, merge=True)

    def clean(self) -> None:
        """Undo what a run, or a benchmark that was cut short, did to the tree."""
        if status := self.git("status", "--porcelain", "-z", "--no-renames"):
            self.git("reset", "-q", "--hard")
            self.git("clean", "-q", "-fd")
        for entry in status.split("\0")[:-1]:
            forget_bytecode(self.tree / entry[3:])

    def git(self, *arguments: str) -> str:
        identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
        command = ["git", *identity, *arguments]
        return subprocess.check_output(command, cwd=self.tree, env=self.env, text=True)


def python_version(python: str) -> str:
    found = subprocess.check_output(["uv", "python", "find", python], text=True).strip()
    code = "import sys; print(*sys.version_info[:2], sep='.')"
    return subprocess.check_output([found, "-c", code], text=True).strip()


def _sdist(project: Project, python: str, downloads: Path) -> Path:
    path = downloads / f"{project.name.replace('-', '_')}-{project.version}.tar.gz"
    if not path.exists():
        with tempfile.TemporaryDirectory() as folder:
            _call("uv", "venv", "-q", "--seed", "--python", python, folder)
            options = ("-q", "--no-deps", "--no-binary", project.name, "-d", downloads)
            _call(f"{folder}/bin/pip", "download", *options, f"{project.name}=={project.version}")
    return path


def _call(*command: str | Path) -> None:
    subprocess.run(command, check=True)
