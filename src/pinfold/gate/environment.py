"""What every record silently assumes: the interpreter, its encodings, and how pytest is called."""

import os
import sys
from collections.abc import Iterable

import msgspec

from pinfold.core.git import Workspace
from pinfold.gate import frameworks
from pinfold.gate.model import distribution
from pinfold.gate.territory import Territory
from pinfold.gate.volatile import is_volatile
from pinfold.gate.world import World, digest_of

# The interpreter, the C library and pytest read these where no hook sees it.
_READ_EARLY = ("PYTHON", "PYTEST_", "LD_PRELOAD", "LD_AUDIT", "DYLD_")
_READ_BY_C = ("TZ",)


class _Folder(msgspec.Struct):
    editable: bool = False


class _Origin(msgspec.Struct):
    """`direct_url.json`, which installers leave for what did not come from an index."""

    url: str = ""
    dir_info: _Folder | None = None


class Installation:
    """The distributions on `sys.path`, read from their folders' names rather than through
    `importlib.metadata`, which takes longer to import than the gate has."""

    def __init__(self, workspace: Workspace) -> None:
        self.root = workspace.root
        self.versions: dict[str, str] = {}
        self.folders: dict[str, str] = {}  # the `.dist-info` of each
        self.roots = {self.root: ""}
        self.twins: list[str] = []  # other checkouts of this project that imports could lead to
        for folder in dict.fromkeys(sys.path):
            is_site = "-packages" in folder
            if is_site or not (folder + os.sep).startswith(self.root + os.sep):
                self._scan(folder, is_site)
        for index, folder in enumerate(os.environ.get("PYTHONPATH", "").split(os.pathsep)):
            if folder and "-packages" not in folder:
                self._add_root(os.path.realpath(folder), f"path{index}")
        self.territory = Territory(self.roots)

    def _scan(self, folder: str, is_site: bool) -> None:
        try:
            names = sorted(os.listdir(folder)) if folder else []
        except OSError:
            return
        for name in names:
            stem, _, suffix = name.rpartition(".")
            if suffix == "dist-info" or (is_site and suffix in ("egg-info", "egg-link", "egg")):
                package, _, version = stem.partition("-")
                info = f"{folder}{os.sep}{name}"
                version = self._inspect(info, package.lower(), version)
                self.versions.setdefault(distribution(package), version or "unknown")
                self.folders.setdefault(distribution(package), info)

    def _inspect(self, info: str, package: str, version: str) -> str:
        try:
            origin = msgspec.json.decode(_read(f"{info}/direct_url.json") or b"{}", type=_Origin)
        except msgspec.MsgspecError:
            origin = _Origin("unknown")
        if not origin.url:
            return version
        if not (origin.dir_info and origin.dir_info.editable):
            # Built from a folder or a commit, so the version need not have moved with the code.
            own = (line for line in _read(f"{info}/RECORD").splitlines() if _is_code(line))
            return f"{version}+{digest_of(b' '.join(sorted(own)))[:8]}"
        folder = origin.url.removeprefix("file://")
        if "%" in folder:
            from urllib.parse import unquote

            folder = unquote(folder)
        if package != "pinfold":
            self._add_root(
                os.path.realpath(folder.lstrip("/") if os.sep != "/" else folder), package
            )
        return f"editable+{digest_of(_read(f'{info}/entry_points.txt'))[:8]}"

    def _add_root(self, folder: str, label: str) -> None:
        if not (folder + os.sep).startswith(self.root + os.sep):
            self.roots.setdefault(folder, f"@{label}/")
            self.twins += [folder] if self._is_twin(folder) else []

    def _is_twin(self, folder: str) -> bool:
        inside = os.path.relpath(folder, Workspace(folder).root)
        for sources in ("", "src"):
            there = os.path.join(folder, sources)
            for name in os.listdir(there) if os.path.isdir(there) else ():
                places = (there, os.path.join(self.root, inside, sources))
                if name not in ("tests", "test", "docs") and all(
                    os.path.isfile(os.path.join(place, name, "__init__.py")) for place in places
                ):
                    return True
        return False


def describe(world: World, folder: str, arguments: Iterable[str], salt: bytes) -> dict[str, str]:
    """The environment, entry by entry, so that two of them can say how they differ."""
    main = getattr(sys.modules.get("__main__"), "__spec__", None)
    flags = sys.flags
    entries = {
        "Python": f"{sys.implementation.name} {sys.version.split()[0]}",
        "ABI": getattr(sys, "abiflags", ""),
        "platform": f"{sys.platform} {os.uname().machine if hasattr(os, 'uname') else ''}",
        "folder": folder,
        "encoding": _encodings(),
        "interpreter options": repr(
            (flags.optimize, flags.dev_mode, flags.bytes_warning, sys.warnoptions)
        ),
        "`python -m`": str(bool(main) and not flags.safe_path),
        "pytest arguments": world.keyed("\0".join(arguments), salt),
    }
    if world.environ.get(frameworks.SWITCH) == "off":
        entries[f"${frameworks.SWITCH}"] = "off"
    for name, value in world.environ.items():
        if (name.startswith(_READ_EARLY) or name in _READ_BY_C) and not is_volatile(name):
            entries[f"${name}"] = world.keyed(value, salt)
    return entries


def _encodings() -> str:
    """Of text files, and of the names of files. That is all that Python takes from the locale."""
    from _locale import getencoding  # type: ignore[attr-defined,unused-ignore]
    from codecs import lookup

    text = "utf-8" if sys.flags.utf8_mode else getencoding()
    return f"{lookup(text).name}/{sys.getfilesystemencoding()}"


def key_of(environment: dict[str, str]) -> str:
    return digest_of(repr(sorted(environment.items())).encode(errors="replace"))


def differences(recorded: dict[str, str], today: dict[str, str]) -> list[str]:
    found = []
    for name in sorted(recorded.keys() | today.keys()):
        if (old := recorded.get(name)) != (new := today.get(name)):
            if name.startswith("$"):
                name += " (Python or pytest reads it as it starts; each value has its own record)"
            elif name in ("Python", "platform", "folder", "encoding"):
                name += f" ({old or 'none'} → {new or 'none'})"
            found.append(name)
    return found


def _is_code(line: bytes) -> bool:
    return not line.startswith(b"..") and b".dist-info/" not in line and b".pyc," not in line


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""
