"""For golden_checks.py and postgres_start.py: a scratch environment, and timed pytest runs."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@contextmanager
def environment(*peers: str) -> Iterator[tuple[Path, Path]]:
    """A Python with pinfold's wheel and the peers, and a folder to work in.

    BENCH_PYTHON names the interpreter, if not this one.
    """
    with tempfile.TemporaryDirectory() as scratch:
        os.chmod(scratch, 0o755)
        base = os.environ.get("BENCH_PYTHON", sys.executable)
        subprocess.run(["uv", "venv", "-q", "--python", base, f"{scratch}/env"], check=True)
        python = Path(scratch, "env/bin/python")
        install = ["uv", "pip", "install", "-q", "--compile-bytecode", "--python", python]
        subprocess.run([*install, "--reinstall-package", "pinfold", ROOT, *peers], check=True)
        Path(scratch, "work").mkdir()
        yield python, Path(scratch, "work")


def pytest(
    python: Path,
    folder: Path,
    *arguments: str,
    code: int = 0,
    limit: float = 600,
    user: str | None = None,
) -> float:
    """Seconds for a whole run with only the named plugins; infinity if it is over `limit`."""
    unset = ("CI", "PYTHONDONTWRITEBYTECODE", "PINFOLD_POSTGRES_URL")
    env = {k: v for k, v in os.environ.items() if k not in unset and not k.startswith("PYTEST_")}
    env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    if user:
        env |= {"USER": user, "LOGNAME": user}
    command = [python, "-m", "pytest", "-q", *arguments]
    start = time.perf_counter()
    try:
        done = subprocess.run(
            command, cwd=folder, env=env, user=user, capture_output=True, timeout=limit
        )
    except subprocess.TimeoutExpired:
        return float("inf")
    if done.returncode != code:
        sys.exit(f"{command} exited with {done.returncode}:\n{done.stdout.decode()[-3000:]}")
    return time.perf_counter() - start
