"""What `pinfold doctor` looks at. `fail` stops pinfold from working; `warn` only limits it."""

import os
import platform
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

from packaging.version import Version

from pinfold.cli._apart import advice, made_by_tool, project_environment
from pinfold.cli._needs import checks
from pinfold.core.errors import PinfoldError
from pinfold.core.git import Workspace, git
from pinfold.core.settings import convert, find_settings
from pinfold.gate import warm_parents
from pinfold.tiers import Tiers, available_cores, cpu_slot, find_untiered, load_tiers, unmet_needs


class Finding(NamedTuple):
    name: str
    status: Literal["ok", "warn", "fail"]
    detail: str
    remedy: str | None = None


def examine() -> list[Finding]:
    workspace = Workspace()
    settings, declared = _settings()
    return [
        _python(),
        _pytest(),
        _git(workspace),
        _postgres(declared),
        _store(workspace),
        settings,
        *_needs(declared),
        *_untiered(declared),
        _machine(),
        *_warm(workspace),
    ]


def _python() -> Finding:
    detail = f"{platform.python_implementation()} {platform.python_version()} in {sys.prefix}"
    if (own := project_environment()) or made_by_tool():
        return Finding("python", "warn", f"{detail}, which is not the project's", advice(own))
    return Finding("python", "ok", detail)


def _pytest() -> Finding:
    try:
        version = metadata.version("pytest")
    except metadata.PackageNotFoundError:
        return Finding("pytest", "fail", "not installed", "pip install 'pytest>=8.1'")
    if Version(version) < Version("8.1"):
        return Finding("pytest", "fail", f"{version} is too old", "pip install -U 'pytest>=8.1'")
    named = "pinfold" in os.environ.get("PYTEST_PLUGINS", "")
    if os.environ.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD") and not named:
        detail = f"{version}; PYTEST_DISABLE_PLUGIN_AUTOLOAD keeps pinfold's fixtures out"
        return Finding("pytest", "warn", detail, "Set PYTEST_PLUGINS=pinfold.plugin.")
    return Finding("pytest", "ok", version)


def _git(workspace: Workspace) -> Finding:
    loss = "Without it, worktrees share no record and `--by imports` cannot work."
    try:
        version = git(workspace.root, "--version").strip()
        if workspace.git_dir:
            git(workspace.root, "rev-parse", "--git-dir")
            return Finding("git", "ok", f"{version}, in {workspace.root}")
    except PinfoldError as error:
        return Finding("git", "warn", str(error), f"Make `git status` work here. {loss}")
    return Finding("git", "warn", "this is not a repository", f"Run `git init`. {loss}")


def _postgres(declared: Tiers) -> Finding:
    try:
        return Finding("postgres", "ok", str(checks(declared.root)["postgres"]()))
    except PinfoldError as error:
        users = [name for name, tier in declared.tiers.items() if "postgres" in tier.needs]
        detail = f"not available; needed by {', '.join(users) or 'no tier'}"
        return Finding("postgres", "fail" if users else "warn", detail, str(error))


def _store(workspace: Workspace) -> Finding:
    folder = Path(os.environ.get("PINFOLD_STORE") or workspace.state_dir).absolute()
    nearest = next(ancestor for ancestor in (folder, *folder.parents) if ancestor.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        remedy = "Make it a writable folder: until then, every gate is a full run."
        return Finding("store", "fail", f"cannot write in {nearest}", remedy)
    stores = sorted(folder.glob("*.db"))
    for path in stores:
        try:
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True)) as store:
                verdict = store.execute("PRAGMA quick_check(1)").fetchone()[0]
        except sqlite3.Error as error:
            verdict = str(error)
        if verdict != "ok":
            remedy = "Delete that file. The next `pinfold gate` is a full run that records anew."
            return Finding("store", "fail", f"{path} is damaged: {verdict}", remedy)
    size = sum(path.stat().st_size for path in stores) / 1e6
    state = f"{size:.1f} MB" if stores else "no record yet; the first `pinfold gate` makes one"
    return Finding("store", "ok", f"{folder}: {state}")


def _warm(workspace: Workspace) -> Iterator[Finding]:
    for parent in warm_parents():
        if Path(parent["project"]).is_relative_to(workspace.root):
            detail = (
                f"pid {parent['pid']} holds {parent['modules']} modules for {parent['project']}"
            )
            yield Finding("warm", "ok", f"{detail}; `pinfold warm --stop` ends it")


def _settings() -> tuple[Finding, Tiers]:
    try:
        path, table = find_settings(".")
        declared = load_tiers()
        _other_sections(path, table)
    except PinfoldError as error:
        finding = Finding("settings", "fail", str(error), "Correct that place in pyproject.toml.")
        return finding, Tiers(os.getcwd(), {}, {})
    counts = f"{path}: tiers: {len(declared.tiers)}, profiles: {len(declared.profiles)}"
    detail = counts if path else "none, and none is needed; `pinfold init` proposes some"
    return Finding("settings", "ok", detail), declared


def _other_sections(path: str | None, table: dict[str, object]) -> None:
    """Each part reads its own section, and raises if that is wrong."""
    if "gate" in table:
        from pinfold.gate.run.request import GateSettings

        convert(table["gate"], GateSettings, f"{path}: tool.pinfold.gate")
    if "features" in table:
        from pinfold.features.settings import load_settings

        load_settings(".")
    if "mutants" in table:
        from pinfold.safeguards.mutants.declared import declared_mutants

        declared_mutants(load_tiers(), Path(Workspace().root))


def _needs(declared: Tiers) -> Iterator[Finding]:
    reported = {"postgres": lambda: None}
    for tier in declared.tiers.values():
        for problem in unmet_needs(tier, declared.root, reported):
            detail = f"the tier `{tier.name}` cannot run"
            yield Finding("needs", "fail" if tier.gate else "warn", detail, problem)


def _untiered(declared: Tiers) -> Iterator[Finding]:
    if not declared.tiers:
        return
    untiered = find_untiered(declared)
    if untiered.remark is None:
        yield Finding("tiers", "ok", "every test is in a tier")
    elif untiered.problem:
        yield Finding("tiers", "warn", untiered.remark, "Make `pytest --collect-only` work here.")
    else:
        yield Finding("tiers", "warn", untiered.remark, "Add them to a tier's `pytest` arguments.")


def _machine() -> Finding:
    try:
        with cpu_slot("doctor") as slot:
            detail = f"a run would get {slot.cores} of {available_cores()} cores now"
    except PinfoldError as error:
        return Finding("cpu slots", "fail", "runs cannot share this machine", str(error))
    return Finding("cpu slots", "ok", detail)
