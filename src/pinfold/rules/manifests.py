"""Read which packages `pyproject.toml` and requirements files ask for."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from pinfold.core.errors import BadInput
from pinfold.core.settings import parse_toml

# Where a pyproject.toml lists requirements. `*` is any key.
_LISTS = (
    "project.dependencies",
    "project.optional-dependencies.*",
    "dependency-groups.*",
    "build-system.requires",
    "tool.uv.dev-dependencies",
    "tool.pdm.dev-dependencies.*",
    "tool.hatch.envs.*.dependencies",
    "tool.hatch.envs.*.extra-dependencies",
)
_TABLES = (
    "tool.poetry.dependencies",
    "tool.poetry.dev-dependencies",
    "tool.poetry.group.*.dependencies",
)
_FILES = (
    "tool.setuptools.dynamic.dependencies.file",
    "tool.setuptools.dynamic.optional-dependencies.*.file",
    "tool.hatch.metadata.hooks.requirements_txt.files",
    "tool.hatch.metadata.hooks.requirements_txt.optional-dependencies.*",
)
_MARK = "pinfoldmark"


@dataclass
class Manifest:
    """`wanted` holds each package with its line, or with its key in a TOML file."""

    wanted: list[tuple[str, int | str]] = field(default_factory=list)
    includes: list[str] = field(default_factory=list)  # requirements files, from this one's folder
    members: list[str] = field(default_factory=list)  # folders of other projects, as globs
    needed_by: dict[str, list[str]] = field(default_factory=dict)  # from `# via` comments
    declares: bool = True  # False for a pyproject.toml that only configures tools
    is_dynamic: bool = False  # a build step works the dependencies out


def read_pyproject(text: str, place: str) -> Manifest:
    data = parse_toml(text, place)

    def entries(kind: type, *keys: str) -> Iterator[tuple[str, Any]]:
        for key in keys:
            for path, value in _at(data, key.split("."), (), place):
                value = [value] if key.endswith(".file") and isinstance(value, str) else value
                if not isinstance(value, kind):
                    shape = "a list" if kind is list else "a table"
                    raise BadInput(f"{place}: {path} must be {shape}.")
                yield from ((path, item) for item in value)  # type: ignore[attr-defined]

    manifest = Manifest()
    own = [canonicalize_name(str(value)) for _, value in _at(data, ["project", "name"], (), place)]
    for path, item in entries(list, *_LISTS):
        if not (isinstance(item, dict) and "include-group" in item):
            name = requirement_name(str(item).removeprefix("-e "), f"{place}: {path}")
            if name and name not in own:
                manifest.wanted.append((name, path))
    tables = entries(dict, *_TABLES)
    manifest.wanted += [
        (canonicalize_name(name), path) for path, name in tables if name != "python"
    ]
    manifest.includes = [str(file) for _, file in entries(list, *_FILES)]
    manifest.members = [str(glob) for _, glob in entries(list, "tool.uv.workspace.members")]
    dynamic = any("dependencies" in str(key) for _, key in entries(list, "project.dynamic"))
    elsewhere = manifest.includes or "poetry" in data.get("tool", {})
    manifest.declares = bool(elsewhere) or "project" in data
    manifest.is_dynamic = dynamic and not elsewhere
    return manifest


def line_in_pyproject(text: str, name: str, key: str) -> int:
    """tomllib keeps no places. So mark the name on one line at a time, and see if it arrives."""
    spelled = re.compile(rf"(?<![\w.-]){'[-_.]+'.join(name.split('-'))}(?![\w-])", re.IGNORECASE)
    if len(found := list(spelled.finditer(text))) == 1:
        return text.count("\n", 0, found[0].start()) + 1
    lines = text.split("\n")
    for at, line in enumerate(lines):
        if spelled.search(line):
            marked = "\n".join([*lines[:at], spelled.sub(_MARK, line), *lines[at + 1 :]])
            with suppress(BadInput):
                wanted = read_pyproject(marked, "").wanted
                if any(
                    (package, str(path).replace(_MARK, name)) == (_MARK, key)
                    for package, path in wanted
                ):
                    return at + 1
    return 0


def read_requirements(text: str, place: str) -> Manifest:
    manifest = Manifest()
    via: list[str] | None = None
    for number, whole in _joined_lines(text):
        line, *comment = (part.strip() for part in re.split(r"(?:^|\s)#", whole, maxsplit=1))
        if include := re.match(r"(?:-r\s*|--requirement[\s=]+)(.+)", line):
            manifest.includes.append(include[1].strip("\"'"))
        line = re.sub(r"^(-e\s*|--editable[\s=]+)|\s(--[a-z]|-C).*", "", line).strip()
        if line.startswith("-"):
            if not re.match(r"-[rcif]|--[a-z]", line):
                raise BadInput(f"{place}:{number}: this is neither a requirement nor a pip option.")
        elif line:
            via = None
            if name := requirement_name(line, f"{place}:{number}"):
                manifest.wanted.append((name, number))
            if line.startswith((".", "/")):
                manifest.members.append(line.partition("[")[0])
        via = _read_via(manifest, comment[0] if comment else "", via)
    return manifest


def _read_via(manifest: Manifest, comment: str, via: list[str] | None) -> list[str] | None:
    """pip-compile and uv write `# via a`, or `# via` and then one name a line.

    `via` is the list that such names go into, and the result is that list for the next line.
    """
    words = comment.replace(",", " ").split() if manifest.wanted else []
    if words[:1] == ["via"]:
        via = manifest.needed_by.setdefault(manifest.wanted[-1][0], [])
        words = words[1:]
    if via is not None and all(re.fullmatch(r"\w[\w.-]*", word) for word in words):
        via += map(canonicalize_name, words)
    return via


def _joined_lines(text: str) -> Iterator[tuple[int, str]]:
    pieces: list[str] = []
    for number, line in enumerate([*text.splitlines(), ""], 1):
        if line.endswith("\\") and not line.lstrip().startswith("#"):
            pieces.append(line[:-1])
        else:
            yield number - len(pieces), "".join([*pieces, f" {line}" if line[:1] == "#" else line])
            pieces = []


def requirement_name(text: str, place: str) -> str | None:
    """The normalised name. For a bare URL or path, the name that its last part suggests."""
    text = re.sub(r"^file:(?=\.)", "", text.strip())  # as Rye writes the project itself
    text = re.sub(r"\$\{\w+\}|\{root:\w+\}", "0", text)
    if not re.match(r"[^\s@;]*\.(whl|zip|tar\.gz)\b", text):
        with suppress(InvalidRequirement, RecursionError):
            return canonicalize_name(Requirement(text).name)
    if not re.match(r"[./~]|[^\s;]*([/\\]|\.whl|\.zip|\.tar\.gz)", text):
        shown = re.sub(r"://\S*", "://…", text)[:80]  # a URL may hold a password
        raise BadInput(f"{place}: cannot read the requirement {shown!r}.")
    if egg := re.search(r"[#&]egg=([\w.-]+)|^([\w.-]+)(?:\[.*?\])?\s*@\s*\S+:", text):
        return canonicalize_name(egg[1] or egg[2])
    if part := re.search(r"[#&]subdirectory=([^&\s]+)", text):
        text = part[1]
    path = unquote(re.split(r"[#?;\[]", text)[0]).strip().replace("\\", "/")
    path = re.sub(r"^[\w+]+://[^/]*", "", path).partition("@")[0]
    path = re.split(r"/(?:-/)?archive/", path)[0]
    name = re.split(r"-v?\d+[.-]|\.(?:git|zip|tar\.gz)$", os.path.basename(path.rstrip("/")))[0]
    return canonicalize_name(name) if name.strip(".") else None


def _at(data: Any, keys: list[str], path: tuple[str, ...], place: str) -> Iterator[tuple[str, Any]]:
    if not keys:
        yield ".".join(path), data
        return
    if not isinstance(data, dict):
        raise BadInput(f"{place}: {'.'.join(path)} must be a table.")
    for key, value in data.items():
        if keys[0] in ("*", key):
            yield from _at(value, keys[1:], (*path, key), place)
        elif canonicalize_name(key.strip()) == canonicalize_name(keys[0]):
            raise BadInput(f"{place}: write `{'.'.join((*path, key))}` as `{keys[0]}`.")
