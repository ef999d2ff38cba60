"""Read the packages of a lock file, and who needs each. One that is not understood is an error."""

import json
import os
import re
from collections import deque
from collections.abc import Iterable
from typing import Any

import msgspec
from packaging.utils import canonicalize_name

from pinfold.core.errors import BadInput
from pinfold.core.settings import convert, parse_toml
from pinfold.rules.manifests import requirement_name

_KNOWN = re.compile(r"(uv|poetry|pdm(\..+)?|.+\.py|Pipfile)\.lock|pylock\.(.+\.)?toml")
_ANY = re.compile(r".+\.lock|.*conda-lock\.ya?ml")
# They lock no Python package. Requirements files are read as manifests, whatever their ending.
_OTHERS = re.compile(
    r"(yarn|bun|deno|Cargo|Gemfile|gems|composer|flake|mix|rebar|Podfile|pubspec|Chart|Brewfile"
    r"|Berksfile|Gopkg|glide|shard|renv|conan|paket|buf|dvc|devbox|devenv|mise|MODULE\.bazel"
    r"|stack\.yaml|.*requirements.*)\.lock"
)
# Where each format states its version, and the newest major version that is understood.
_VERSIONS = {
    ("version",): 1,  # uv
    ("lock-version",): 1,  # pylock.toml
    ("metadata", "lock-version"): 2,  # Poetry
    ("metadata", "lock_version"): 4,  # PDM
    ("_meta", "pipfile-spec"): 6,
}


class Package(msgspec.Struct, array_like=True):
    name: str
    line: int
    is_own: bool  # the project itself, or a member of its workspace
    needs: list[tuple[str, str]]  # each with the extra or group that asks for it, or ""


class _Named(msgspec.Struct):
    name: str = ""  # pylock.toml may point at a package by other keys


class _Entry(msgspec.Struct, rename="kebab"):
    name: str
    source: dict[str, object] = {}
    directory: dict[str, object] = {}
    dependencies: list[_Named | str] | dict[str, object] = []
    optional_dependencies: dict[str, list[_Named]] = {}
    dev_dependencies: dict[str, list[_Named]] = {}


def is_lock(name: str) -> bool:
    file = os.path.basename(name)
    return bool(_KNOWN.fullmatch(file) or (_ANY.fullmatch(file) and not _OTHERS.fullmatch(file)))


def is_mutex(path: str) -> bool:
    """A `.lock` file of a running program, which holds at most a process id."""
    if _KNOWN.fullmatch(os.path.basename(path)):
        return False
    if not os.path.isfile(path):
        return True
    with open(path, "rb") as file:
        return not file.read(64).strip(b"0123456789 \r\n")


def read_lock(text: str, place: str) -> list[Package]:
    file = os.path.basename(place)
    if not _KNOWN.fullmatch(file):
        raise _not_understood(place, "is in a format that pinfold does not read")
    if file == "Pipfile.lock":
        return _read_pipenv(text, place)
    data = parse_toml(text, place)
    _check_version(data, place)
    key = "packages" if place.endswith(".toml") else "package"
    if key not in data:
        raise BadInput(f"{place} has no `[[{key}]]`, so it is not a lock file that can be checked.")
    lines: dict[str, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if named := re.match(r"""\s*["']?name["']?\s*=\s*["'](.+?)["']""", line):
            lines.setdefault(named[1], number)
    entries = convert(data[key], list[_Entry], f"{place}: {key}")
    return [_package(entry, lines.get(entry.name, 0), place) for entry in entries]


def _read_pipenv(text: str, place: str) -> list[Package]:
    try:
        data = convert(json.loads(text), dict[str, dict[str, object]], place)
    except (ValueError, RecursionError):
        raise _not_understood(place, "is not valid JSON") from None
    if "default" not in data:
        raise _not_understood(place, "has no `default` section")
    _check_version(data, place)
    names = {name for section, members in data.items() if section != "_meta" for name in members}
    lines: dict[str, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if named := re.match(r'\s*"(.+?)":', line):
            lines.setdefault(named[1], number)
    return [
        Package(canonicalize_name(name), lines.get(name, 0), False, []) for name in sorted(names)
    ]


def _check_version(data: Any, place: str) -> None:
    for keys, newest in _VERSIONS.items():
        version = data
        for key in keys:
            version = version.get(key) if isinstance(version, dict) else None
        major = str(version).partition(".")[0]
        if version is not None and not (major.isdecimal() and int(major) <= newest):
            raise _not_understood(place, f"has version {version} of its format, which is too new")


def _not_understood(place: str, why: str) -> BadInput:
    return BadInput(
        f"{place} {why}, so a banned package could hide in it. Export it as pylock.toml or a "
        f'requirements file if it locks Python packages, and pass exclude="{place}".'
    )


def _package(entry: _Entry, line: int, place: str) -> Package:
    needs = []
    for need in entry.dependencies:  # Poetry has names, PDM requirements, and the others tables
        name = (
            requirement_name(need.removeprefix("-e "), place)
            if isinstance(need, str)
            else need.name
        )
        needs.append((name or "", ""))
    for groups in (entry.optional_dependencies, entry.dev_dependencies):
        needs += [(member.name, group) for group, members in groups.items() for member in members]
    folder = entry.source.get("editable") or entry.source.get("virtual")
    directories = entry.directory.get("path"), entry.source.get("directory")
    is_own = folder is not None or "." in directories
    needs = [(canonicalize_name(name), group) for name, group in needs]
    return Package(canonicalize_name(entry.name), line, is_own, needs)


class Chains:
    """How each package comes to be installed, by a shortest way from what the project asks for."""

    def __init__(self, packages: list[Package], asked_for: Iterable[str]) -> None:
        needs: dict[str, list[tuple[str, str]]] = {}
        for package in packages:  # a lock may hold several versions of one
            needs.setdefault(package.name, []).extend(package.needs)
        needed = {name for package in packages for name, _ in package.needs}
        self._parents: dict[str, tuple[str, str] | None] = {}
        own = [package.name for package in packages if package.is_own]
        for starts in (own, asked_for, sorted(needs.keys() - needed)):
            queue = deque(name for name in starts if name not in self._parents)
            self._parents.update(dict.fromkeys(queue))
            while queue:
                for name, group in needs.get(parent := queue.popleft(), ()):
                    if name not in self._parents:
                        self._parents[name] = parent, group
                        queue.append(name)

    def to(self, name: str) -> list[str]:
        chain = [name]
        while step := self._parents.get(name):
            name, group = step
            chain.append(f"{name}[{group}]" if group else name)
        return chain[::-1]
