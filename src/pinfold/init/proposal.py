"""What `pinfold init` would add. It creates files and appends to them, and changes no line."""

import json
import os
import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from pinfold.core.diffs import diff
from pinfold.core.errors import BadInput
from pinfold.core.files import read_text, write_atomically
from pinfold.core.git import Workspace, git
from pinfold.core.settings import find_settings, parse_toml
from pinfold.init import texts
from pinfold.init.layout import propose_settings
from pinfold.init.survey import survey

_PROJECT_FILES = ("pyproject.toml", "pytest.ini", "setup.py", "setup.cfg", "tox.ini")


class Addition(NamedTuple):
    path: Path
    text: str
    executable: bool = False

    @property
    def name(self) -> str:
        return os.path.relpath(self.path)

    def diff(self) -> str:
        if not self.path.exists():
            return diff(None, self.text.removesuffix("\n"), names=(os.devnull, self.name))
        before = read_text(self.path)
        after = before + _gap(before) + self.text
        was = before.removesuffix("\n") if before else None
        return diff(was, after.removesuffix("\n"), names=(self.name, self.name))

    def apply(self) -> None:
        """Appends in the file's own line ends; every byte that it had stays."""
        try:
            before = self.path.read_bytes() if self.path.exists() else b""
            text = _gap(read_text(self.path) if before else "") + self.text
            text = text.replace("\n", "\r\n") if b"\r\n" in before else text
            write_atomically(self.path, before + text.encode())
            if self.executable:
                self.path.chmod(0o755)
        except OSError as error:
            raise BadInput(f"Cannot write {self.name}: {error.strerror}.") from None


class Proposal(NamedTuple):
    additions: list[Addition]
    notes: list[str]


def propose(start: str = ".") -> Proposal:
    workspace = Workspace(start)
    top = Path(workspace.root)
    here = Path(start).resolve()
    inner = [folder for folder in (here, *here.parents) if folder.is_relative_to(top)]
    root = next((f for f in inner if any((f / name).exists() for name in _PROJECT_FILES)), top)
    inside = root.relative_to(top).as_posix()
    file = root / "pyproject.toml"
    text = read_text(file) if file.exists() else ""
    pyproject = parse_toml(text, file)
    find_settings(root)  # mistakes in what is there come first
    proposal = Proposal([], [])
    _settings(proposal, file, text, pyproject.get("tool", {}).get("pinfold", {}))
    _hook(proposal, workspace, texts.hook(root, inside))
    workflow = texts.workflow(root, inside, pyproject)
    _create(proposal, Addition(top / ".github/workflows/pinfold.yml", workflow))
    agents = root / "AGENTS.md"
    if not (agents.exists() and "pinfold" in read_text(agents)):
        proposal.additions.append(Addition(agents, texts.agents(root)))
    if proposal.additions and not _depends_on_pinfold(root, pyproject):
        proposal.notes.append("Add pinfold to the development dependencies: CI installs those.")
    return proposal


def _hook(proposal: Proposal, workspace: Workspace, text: str) -> None:
    if not workspace.git_dir:
        proposal.notes.append("No pre-push hook: this is not a git repository.")
        return
    top = Path(workspace.root)
    hooks = (top / git(top, "rev-parse", "--git-path", "hooks").strip()).resolve()
    if hooks.is_relative_to(top) or hooks.is_relative_to(workspace.common_dir or top):
        _create(proposal, Addition(hooks / "pre-push", text, executable=True))
    else:
        proposal.notes.append(f"No hook: core.hooksPath is {hooks}, outside this repository.")


def _depends_on_pinfold(root: Path, pyproject: dict[str, Any]) -> bool:
    declarations = [
        pyproject.get("project"),
        pyproject.get("dependency-groups"),
        pyproject.get("tool", {}).get("poetry"),
        *(file.read_bytes() for file in root.glob("req*.txt")),
    ]
    return "pinfold" in str(declarations)


def _create(proposal: Proposal, addition: Addition) -> None:
    if not os.path.lexists(addition.path):
        proposal.additions.append(addition)
    elif not (addition.path.is_file() and b"pinfold" in addition.path.read_bytes()):
        note = f"{addition.name} exists and is left alone. pinfold's would be:\n\n{addition.text}"
        proposal.notes.append(note)


def _settings(proposal: Proposal, file: Path, text: str, present: dict[str, Any]) -> None:
    if present.get("tiers", {}).get("evals", {"gate": False}).get("gate", True):
        proposal.notes.append(
            "The gate, the hook and the workflow run the tier `evals`. "
            "If it can cost money, give it `gate = false`."
        )
    if {"gate", "tiers"} <= present.keys():
        return
    found = survey(str(file.parent))
    if found.problem:
        proposal.notes.append(
            f"pytest could not collect everything, so the settings may be partial: {found.problem}"
        )
    elif not found.tests:
        proposal.notes.append("pytest found no test, so no tier is proposed.")
    wanted = propose_settings(found)
    tables = {} if "gate" in present else {"gate": wanted["gate"]}
    if "tiers" not in present:
        tables |= {f"tiers.{name}": tier for name, tier in wanted["tiers"].items()}
        if "profiles" not in present:
            tables["profiles"] = wanted["profiles"]
        proposal.notes.extend(
            f"The tier `{name}` can cost money, so only `pinfold run {name}` runs it. "
            "If all its answers are replayed, remove its `gate = false`."
            for name, tier in wanted["tiers"].items()
            if name.startswith("eval") and tier["gate"] is False
        )
    _append_tables(proposal, file, text, tables)


def _append_tables(proposal: Proposal, file: Path, text: str, tables: dict[str, Any]) -> None:
    addition = "\n".join(filter(None, (_toml(name, table) for name, table in tables.items())))
    if not addition:
        return
    try:
        tomllib.loads(f"{text}\n{addition}")
    except tomllib.TOMLDecodeError:  # an inline table cannot be extended
        proposal.notes.append(f"Merge these settings into {file.name} by hand:\n\n{addition}")
    else:
        proposal.additions.append(Addition(file, addition))


def _toml(name: str, table: dict[str, Any]) -> str:
    # JSON's strings, lists and booleans are TOML's too.
    lines = [
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
        for key, value in table.items()
        if value not in (None, [])
    ]
    return f"[tool.pinfold.{name}]\n{''.join(lines)}" if lines else ""


def _gap(before: str) -> str:
    """What it takes to leave one empty line after `before`."""
    ends = re.search(r"\n{0,2}\Z", before)
    return "\n" * (2 - len(ends[0])) if before and ends else ""
