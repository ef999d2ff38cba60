"""What the caller asks of one gate run, and the surroundings in which it is answered."""

import os
from functools import cached_property
from typing import Literal

import msgspec

from pinfold.core.errors import BadInput
from pinfold.core.git import Workspace
from pinfold.core.settings import find_settings, section
from pinfold.gate.environment import Installation, describe
from pinfold.gate.model import SETTINGS_FILES, storable
from pinfold.gate.run.arguments import sort_arguments
from pinfold.gate.store.database import Store, pack, unpack
from pinfold.gate.world import Stamps, World


class GateSettings(msgspec.Struct, forbid_unknown_fields=True):
    always: list[str] = []
    ignore: list[str] = []
    marker_expression: str | None = None
    escalate: list[str] = []
    volatile: list[str] = []
    warm: bool = False
    workers: int | Literal["auto"] = 1


class GateRequest(msgspec.Struct, kw_only=True):
    """The options of `pinfold gate`. Plain data, so that it can go to another process."""

    arguments: list[str] = []
    everything: bool = False
    dry_run: bool = False
    by_imports: bool = False
    base: str | None = None
    add: list[str] = []
    shard: tuple[int, int] | None = None
    budget: float | None = None
    warm: bool | None = None


class Setting:
    """One run's surroundings. pytest runs in `folder`, the nearest that has project settings, so
    that the gate judges the same suite from anywhere. With `stay`, pytest has started already."""

    def __init__(self, request: GateRequest, *, stay: bool = False) -> None:
        self.request, self.started = request, stay
        self.here = here = os.path.realpath(os.getcwd())
        self.workspace = Workspace(here)
        self.root = self.workspace.root
        self.folder = here if stay else project_folder(here, self.root)
        self.arguments = sort_arguments(request.arguments, here, self.folder)
        self.settings = section(self.folder, "gate", GateSettings) or GateSettings()
        self.installed = Installation(self.workspace)
        self.territory = self.installed.territory
        records = not (request.dry_run or os.environ.get("PINFOLD_NO_RECORD"))
        self.store = Store(self.workspace, writable=records)
        rows = self.store.query("SELECT data FROM stamps WHERE worktree = ?", self.worktree)
        stamps = unpack(rows[0][0], Stamps) if rows else None
        junit = self.arguments.junit
        outputs = [self.territory.name(os.path.join(self.folder, junit)) or ""] if junit else []
        self.world = World(
            self.workspace, self.territory, stamps or {}, self.settings.volatile, outputs
        )
        self.world.installed = self.installed.versions
        self.world.metadata = self.installed.folders
        self.world.ignored = self._from_the_root(self.settings.ignore)
        self._environments: dict[bytes, dict[str, str]] = {}

    @property
    def worktree(self) -> str:
        return storable(self.root)

    @property
    def has_waves(self) -> bool:
        """Can a test wait for what another shows? Each shard must be told its tests at once."""
        return hasattr(os, "fork") and not self.request.shard

    @cached_property
    def branch(self) -> str:
        return storable(self.workspace.branch or "")

    @cached_property
    def home(self) -> str:
        """The record's name for `folder`."""
        return self.territory.name(self.folder) or ""

    def environment(self, salt: bytes) -> dict[str, str]:
        if salt not in self._environments:
            altering = self.arguments.altering
            self._environments[salt] = describe(self.world, self.home, altering, salt)
        return self._environments[salt]

    def view(self, salt: bytes) -> str:
        """Names what pytest is asked to collect."""
        asked = (self.arguments.selecting, self.marker_expression, self.installed.twins)
        return self.world.keyed(ascii(asked), salt)

    @property
    def marker_expression(self) -> str | None:
        return None if "-m" in self.arguments.options else self.settings.marker_expression

    @cached_property
    def always(self) -> list[str]:
        base = os.path.dirname(find_settings(self.folder)[0] or "")
        names = []
        for one in self.settings.always:
            name = self.territory.name(path := os.path.join(base, one.replace("\\", "/")))
            if name is None or not os.path.exists(path):
                message = f"tool.pinfold.gate.always: {one} does not exist in {base}."
                raise BadInput(message, code="bad_settings")
            names.append(name)
        return names

    def _from_the_root(self, patterns: list[str]) -> list[str]:
        """They are written from the folder of the settings."""
        if not patterns:
            return []
        base = os.path.dirname(find_settings(self.folder)[0] or "")
        paths = (os.path.join(base, pattern.replace("\\", "/")) for pattern in patterns)
        return [self.territory.name(path) or os.path.normpath(path) for path in paths]

    def shown(self, path: str, name: str = "") -> str:
        """A test's id as pytest takes it in `folder`."""
        relative = os.path.relpath(path, self.home).replace(os.sep, "/") if self.home else path
        return f"{relative}::{name}" if name else relative

    def save_stamps(self) -> None:
        if self.world.restamped:
            self.world.restamped = False
            stamps = {name: one for name, one in self.world.stamps.items() if name.isprintable()}
            row = (self.worktree, pack(stamps))
            self.store.write(("INSERT OR REPLACE INTO stamps VALUES (?, ?)", [row]))


def project_folder(here: str, root: str) -> str:
    while here != root and not any(os.path.isfile(f"{here}/{one}") for one in SETTINGS_FILES):
        here = os.path.dirname(here)
    return here
