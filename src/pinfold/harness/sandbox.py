"""The folders and the environment in which a program under test runs."""

import json
import os
import shlex
import site
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from pinfold.core import connections, processes
from pinfold.core.errors import Invalid, Misuse
from pinfold.core.secrets import find_secrets, is_secret, peek_environment, scrub
from pinfold.core.settings import StrPath

Word = StrPath | int | float
Variables = Mapping[str, Word | None]  # None unsets

MARK = "PINFOLD_SANDBOX"  # by which the daemons that a program leaves behind are found
_FIXED = {
    "COLUMNS": "100",
    "LINES": "40",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "TZ": "UTC",
    "LANG": "C.UTF-8" if sys.platform != "darwin" else "en_US.UTF-8",
    "LC_ALL": "C.UTF-8" if sys.platform != "darwin" else "en_US.UTF-8",
    "PYTHONUTF8": "1",
    "GIT_CONFIG_NOSYSTEM": "1",
}
# In the home folder. They exist from the start, as they do for a real user.
_FOLDERS = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_CACHE_HOME": ".cache",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_RUNTIME_DIR": ".run",
    "TMPDIR": ".tmp",
}
_WINDOWS = {"APPDATA": ".config", "LOCALAPPDATA": ".cache", "TEMP": ".tmp", "TMP": ".tmp"}
# What a program needs in order to start, or to be measured. None of it is secret.
_PASSED = (
    *("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONHOME", "PYTHONPYCACHEPREFIX"),
    *("PYTHONDONTWRITEBYTECODE", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"),
    *("JAVA_HOME", "GOROOT", "NODE_PATH", "RUSTUP_HOME", "PYENV_ROOT", "DOTNET_ROOT"),
    *("SYSTEMROOT", "COMSPEC", "PATHEXT"),
)
_MEASURING = ("PINFOLD_TRACE", "COVERAGE_PROCESS_", "COV_CORE_")


class Sandbox:
    """`folder` is the program's working directory and `home` its HOME, both under `root`."""

    def __init__(
        self,
        root: StrPath,
        env: Variables | None = None,
        inherit: Iterable[str] = (),
        python_path: Iterable[StrPath] = (),
    ) -> None:
        self.root = Path(root).resolve()
        self.folder = self.root / "project"
        self.home = self.root / "home"
        self.env = dict(env or {})
        self.inherit = [inherit] if isinstance(inherit, str) else list(inherit)
        self.folder.mkdir(parents=True, exist_ok=True)
        folders = _FOLDERS | (_WINDOWS if sys.platform == "win32" else {})
        self._base = _FIXED | {name: str(self.home / path) for name, path in folders.items()}
        for name in folders:
            os.makedirs(self._base[name], mode=0o700, exist_ok=True)
        self.mark = os.urandom(8).hex()
        self.census = processes.Census()
        self._base |= {"HOME": str(self.home), "USERPROFILE": str(self.home), MARK: self.mark}
        # A temporary folder may lie inside a repository, which git must not find.
        self._base["GIT_CEILING_DIRECTORIES"] = str(self.root)
        if site.ENABLE_USER_SITE and site.USER_BASE:
            self._base["PYTHONUSERBASE"] = site.USER_BASE
        self._python_path = [os.path.abspath(path) for path in python_path]

    def environment(self, extra: Variables | None = None) -> dict[str, str]:
        """Built afresh for each process, and by name: the gate records what a test reads."""
        names = [*_PASSED, *connections.handed_down, *self.inherit]
        passed = {name: value for name in names if (value := os.environ.get(name)) is not None}
        paths = {
            "PATH": _search_path([os.path.dirname(sys.executable)], "PATH", os.defpath),
            "PYTHONPATH": _search_path(self._python_path, "PYTHONPATH", "") or None,
        }
        merged = {**self._base, **passed, **paths, **measuring(), **self.env, **(extra or {})}
        return {name: text(value) for name, value in merged.items() if value is not None}

    def sweep(self, *, grace: float = processes.GRACE) -> None:
        """End whatever was started in this sandbox and still runs."""
        processes.end(processes.marked(MARK, self.mark, self.census.older), grace=grace)

    def mask(self, output: str) -> str:
        """`output` with `<project>`, `<home>` and `<tmp>` for the paths that differ in each run."""
        places = {self.folder: "<project>", self.home / ".tmp": "<tmp>", self.home: "<home>"}
        for path, name in (places | {self.root: "<sandbox>"}).items():
            escaped = json.dumps(str(path))[1:-1]
            for form in (str(path), escaped, escaped.replace("/", "\\/"), quote(str(path))):
                output = output.replace(form, name)
        return output

    def paste(self, command: Sequence[str], cwd: StrPath, env: Mapping[str, str]) -> str:
        """A shell line that runs `command` again. Secrets are left to the shell's own variables."""
        assignments = [
            f'{name}="${name}"' if self._is_secret(name, value) else shlex.quote(f"{name}={value}")
            for name, value in env.items()
            if not name.startswith((*_MEASURING, MARK)) and not self._is_handed_down(name)
        ]
        return (
            f"(cd {shlex.quote(str(cwd))} && env -i {' '.join(assignments)} {shlex.join(command)})"
        )

    def redact(self, message: str, env: Mapping[str, str]) -> str:
        """`message` without the secrets in `env`, which a program may well have printed."""
        whole_values = {value: name for name, value in env.items() if self._is_secret(name, value)}
        secrets = find_secrets(env) | whole_values
        return scrub(message, secrets, lambda name: "***" if name == "password" else f"<{name}>")

    def _is_secret(self, name: str, value: str) -> bool:
        return name in self.inherit or is_secret(name, value)

    def _is_handed_down(self, name: str) -> bool:
        """The scripted model's variables, which mean nothing once the run is over."""
        return name in connections.handed_down and name not in self.env and name not in self.inherit


def measuring() -> dict[str, str]:
    """The variables by which the gate and coverage.py follow a child process."""
    return {name: os.environ[name] for name in peek_environment() if name.startswith(_MEASURING)}


def words(command: str | StrPath | Sequence[Word]) -> list[str]:
    """A command as a list. A string is split as a shell would, but no shell runs it."""
    if isinstance(command, str):
        command = [command] if os.path.isfile(command) else shlex.split(command)
    elif isinstance(command, os.PathLike):
        command = [command]
    found = [text(word) for word in command]
    if not found:
        raise Invalid("The command is empty. Name a program, as in ['tasks', '--json'].")
    if os.sep in found[0] and os.path.isfile(found[0]):
        found[0] = os.path.abspath(found[0])  # it will run in another folder
    return found


def text(word: Word) -> str:
    if isinstance(word, int | float):
        return str(word)
    if isinstance(word, str | os.PathLike):
        return os.fspath(word)
    raise Misuse(f"Expected a string, a path or a number, not a {type(word).__name__}.")


def clip(output: str, limit: int = 20_000) -> str:
    if len(output) <= limit:
        return output
    head, tail = output[: limit // 4], output[-limit * 3 // 4 :]
    return f"{head}\n[… {len(output) - limit:,} characters left out …]\n{tail}"


def describe_status(returncode: int) -> str:
    import signal

    if -returncode in signal.valid_signals():
        return f"signal {-returncode} ({signal.strsignal(-returncode)})"
    return f"exit status {returncode}"


def _search_path(first: list[str], name: str, default: str) -> str:
    inherited = os.environ.get(name, default).split(os.pathsep)
    entries = [*first, *(os.path.abspath(entry) for entry in inherited if entry)]
    return os.pathsep.join(dict.fromkeys(entries))
