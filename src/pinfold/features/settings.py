"""`[tool.pinfold.features]`, and the files that it leads to."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated

import msgspec

from pinfold.core.errors import BadInput
from pinfold.core.settings import StrPath, convert, find_settings
from pinfold.core.walking import walk_visible


class _Section(msgspec.Struct, forbid_unknown_fields=True):
    paths: Annotated[list[str], msgspec.Meta(min_length=1)] = msgspec.field(
        default_factory=lambda: ["features"]
    )
    steps: list[str] | None = None
    glossary: str = "GLOSSARY.md"
    forbid_imports: list[str] = []


@dataclass(frozen=True)
class Settings:
    root: Path
    paths: list[Path]
    steps: list[Path] | None
    glossary: Path
    forbid_imports: list[str]

    def home_of(self, path: Path) -> Path | None:
        """The configured path that holds `path`."""
        return next((home for home in self.paths if path.is_relative_to(home)), None)

    def shown(self, path: StrPath) -> str:
        return Path(os.path.relpath(path, self.root)).as_posix()

    def feature_files(self) -> list[Path]:
        return sorted({path for path in _files(self.paths, []) if is_feature(path)})

    def step_files(self, test_names: Sequence[str]) -> tuple[list[Path], list[str]]:
        """The modules to import for their steps, and the folders that were listed to find them."""
        found: set[Path] = set()
        listed: list[str] = []
        homes = self.paths if self.steps is None else self.steps
        for home in homes:
            for path in _files([home], listed):
                if path.suffix != ".py" or path.name in ("conftest.py", "__main__.py"):
                    continue
                # Importing runs code, so beside tests and in the project's top folder, with its
                # scripts, only a name can ask for it.
                crowded = home == self.root or any(
                    fnmatch(path.name, pattern) for pattern in test_names
                )
                if self.steps is not None or not crowded or "step" in self.shown(path).lower():
                    found.add(path)
        return sorted(found), listed


def is_feature(path: Path) -> bool:
    return path.suffix.lower() == ".feature"


def load_settings(start: StrPath) -> Settings:
    file, table = find_settings(start)
    if file is None or "features" not in table:
        raise BadInput(
            'No features are configured. Add [tool.pinfold.features] with paths = ["features"] '
            "to pyproject.toml.",
            code="bad_settings",
        )
    place = f"{file}: tool.pinfold.features"
    section = convert(table["features"], _Section, place)
    root = Path(file).parent

    def existing(key: str, names: list[str]) -> list[Path]:
        for name in names:
            if not (root / name).exists():
                raise BadInput(f"{place}.{key}: `{name}` does not exist.", code="bad_settings")
        return [Path(os.path.normpath(root / name)) for name in names]

    return Settings(
        root,
        existing("paths", section.paths),
        None if section.steps is None else existing("steps", section.steps),
        root / section.glossary,
        section.forbid_imports,
    )


def _files(homes: list[Path], listed: list[str]) -> Iterator[Path]:
    for home in homes:
        if home.is_file():
            yield home
        for folder, names in walk_visible(home):
            listed.append(folder)
            yield from (Path(folder, name) for name in names if name[0] != ".")
