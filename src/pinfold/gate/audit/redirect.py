"""Make Python import the scratch copy where an install points at the original, and prove it."""

import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from pinfold.core.errors import BadInput, Missing
from pinfold.core.processes import run
from pinfold.gate.imports.modules import Modules
from pinfold.gate.imports.tree import folder_of

# Asks where each top-level name would be imported from, without importing it.
_PROBE = """
import importlib.util, json, sys

def places(name):
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return []
    return list(spec.submodule_search_locations or filter(None, [spec.origin])) if spec else []

print("\\n" + json.dumps([sys.path, {name: places(name) for name in json.load(sys.stdin)}]))
"""


def counterpart(path: str, original: Path, copy: Path) -> str | None:
    """Where an absolute `path` of the original lies in the copy, if it was copied."""
    real = Path(os.path.realpath(path))
    if not os.path.isabs(path) or not real.is_relative_to(original) or real.is_relative_to(copy):
        return None
    twin = copy / real.relative_to(original)
    return str(twin) if os.path.lexists(twin) else None


def redirect(
    python: str, original: Path, copy: Path, files: list[str], env: Mapping[str, str]
) -> dict[str, str]:
    """`env` with a PYTHONPATH under which every package of the project comes from the copy."""
    modules = Modules(files)
    names = {modules.name_of(one).partition(".")[0] for one in modules.files}
    names.update(one.rpartition("/")[2] for one in modules.packages)
    names = set(filter(str.isidentifier, names)) - sys.stdlib_module_names - {"__main__"}
    packages = {modules.name_of(one): one for one in modules.packages}

    entries, found = _probe(python, copy, names, env)
    wanted = [twin for entry in entries if (twin := counterpart(entry, original, copy))]
    ours = set()
    for name, places in found.items():
        twins = [twin for place in places if (twin := counterpart(place, original, copy))]
        if not twins and name in packages and folder_of(packages[name]) in modules.roots:
            twins = [str(copy / packages[name])] if places else []  # installed, but not editable
        wanted += map(os.path.dirname, twins)
        ours.update([name] if twins else [])
    paths = dict.fromkeys([*filter(None, env.get("PYTHONPATH", "").split(os.pathsep)), *wanted])
    env = {**env, "PYTHONPATH": os.pathsep.join(paths)} if paths else dict(env)

    for name, places in _probe(python, copy, ours, env)[1].items() if ours else ():
        if not places or not Path(os.path.realpath(places[0])).is_relative_to(copy):
            raise BadInput(
                f"`{name}` is imported from {places[0] if places else 'nowhere'} even with the "
                "scratch copy first on PYTHONPATH, so changes to the copy would go untested. "
                "Install the project in an editable mode that adds a folder to sys.path.",
                code="copy_not_imported",
            )
    return env


def _probe(
    python: str, cwd: Path, names: set[str], env: Mapping[str, str]
) -> tuple[list[str], dict[str, list[str]]]:
    asked = json.dumps(sorted(names)).encode()
    try:
        done = run([python, "-P", "-c", _PROBE], cwd=cwd, env=env, input=asked, timeout=120)
    except OSError as error:
        raise Missing(f"Cannot start {python}: {error.strerror}.") from None
    if not done.ok:
        raise Missing(f"Cannot start {python}: {done.stderr.decode(errors='replace').strip()}")
    entries, found = json.loads(done.stdout.splitlines()[-1])
    return entries, found
