"""Turn module names into files, given only the tree's paths.

`sys.path` is unknown here, so a name is looked up in every place that could be on it: the roots
(the top, each project's folder, their `src`), and the folders above the importer that are no
packages, as pytest adds those. Failing that, in any other folder that is no package.
"""

import sys
from collections.abc import Collection, Iterator

from pinfold.gate.imports.tree import folder_of, folders_above, join

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


class Modules:
    def __init__(self, paths: Collection[str]) -> None:
        self.files = {path for path in paths if path.endswith(".py")}
        self.folders: set[str] = set()
        for folder in {folder_of(path) for path in self.files}:
            self.folders.update((folder, *folders_above(folder)))
        self.packages = {one for one in self.folders if join(one, "__init__.py") in self.files}
        projects = {folder_of(path) for path in paths if path.rpartition("/")[2] in _PROJECT_FILES}
        roots = {join(one, sub) for one in projects | {""} for sub in ("", "src", "lib")}
        self.roots = (roots & self.folders) - self.packages | {""}
        self._homes: dict[str, set[str]] = {}
        for stem in {path[:-3] for path in self.files} | self.folders:
            home, _, top = stem.rpartition("/")
            if home in self.roots or home not in self.packages:
                self._homes.setdefault(top, set()).add(home)
        self._found: dict[tuple[str, str], list[str]] = {}

    def name_of(self, path: str) -> str:
        """The dotted name of a file or folder, from the nearest root or else its top package."""
        above = list(folders_above(path))
        home = next((one for one in above if one in self.roots), "")
        top = next((one for one in reversed(above) if one and one in self.packages), "")
        if top and not all(part.isidentifier() for part in top[len(home) :].strip("/").split("/")):
            home = folder_of(top)
        stem = path[len(home) :].strip("/").removesuffix(".py").removesuffix("/__init__")
        return stem.replace("/", ".")

    def package_above(self, path: str) -> str | None:
        """The `__init__.py` that Python runs just before this file."""
        for folder in folders_above(path.removesuffix("/__init__.py")):
            if folder in self.roots:
                break
            if folder in self.packages:
                return f"{folder}/__init__.py"
        return None

    def absolute(self, name: str, folder: str) -> str:
        if not name.startswith("."):
            return name
        home, rest = _climb(name, folder)
        return f"{self.name_of(home)}.{rest}".strip(".")

    def find(self, name: str, folder: str) -> list[str]:
        """The files that `name` may mean in `folder`; `a.b.c` may be `c` in `a/b.py`."""
        if name.startswith("."):
            return self._deepest(*_climb(name, folder))
        top = name.partition(".")[0]
        if not (homes := self._homes.get(top)):
            return []
        if (name, folder) not in self._found:
            near = homes & self.roots
            if top not in sys.stdlib_module_names:
                near |= homes.intersection((folder, *folders_above(folder)))
            files = [file for home in near for file in self._deepest(home, name)]
            if not files and top not in sys.stdlib_module_names:
                files = [file for home in homes - near for file in self._deepest(home, name)]
            self._found[name, folder] = sorted(files)
        return self._found[name, folder]

    def members(self, name: str, folder: str) -> Iterator[str]:
        """The modules directly inside the package `name`, which ends in a dot."""
        if name.startswith("."):
            places = [_climb(name, folder)]
        else:
            places = [(home, name) for home in self._homes.get(name.partition(".")[0], ())]
        packages = {join(home, rest.rstrip(".").replace(".", "/")) for home, rest in places}
        if packages & self.folders:
            for path in sorted(self.files):
                if folder_of(path.removesuffix("/__init__.py")) in packages:
                    yield path

    def _deepest(self, home: str, name: str) -> list[str]:
        stem, package = home, join(home, "__init__.py")
        found = [package] if home and package in self.files else []
        for part in name.split("."):
            stem = join(stem, part)
            # Both count: one of the two may be the deleted half of a module turned package.
            both = [path for path in (f"{stem}/__init__.py", f"{stem}.py") if path in self.files]
            found = both or found
            if stem not in self.folders:
                break
        return found


def _climb(name: str, folder: str) -> tuple[str, str]:
    rest = name.lstrip(".")
    for _ in range(len(name) - len(rest) - 1):
        folder = folder_of(folder)
    return folder, rest
