"""Read which packages `setup.py`, `setup.cfg`, a Pipfile or conda's `environment.yml` asks for."""

import ast
import configparser
import re
from collections.abc import Callable, Iterator

from packaging.utils import canonicalize_name

from pinfold.core.errors import BadInput
from pinfold.core.settings import parse_toml
from pinfold.rules.manifests import Manifest, read_requirements, requirement_name

_SETUP_KEYS = ("install_requires", "extras_require", "setup_requires", "tests_require")


def _read_setup_py(text: str, place: str) -> Manifest:
    """Only literals: the file is not run. Anything else leaves the dependencies unknown."""
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError) as error:
        raise BadInput(f"{place} does not parse: {error}") from None
    manifest = Manifest(declares=False)
    for node in nodes:
        if not (isinstance(node, ast.keyword) and node.arg in _SETUP_KEYS):
            continue
        try:
            value = ast.literal_eval(node.value)
        except (ValueError, TypeError):
            manifest.is_dynamic = True
            continue
        manifest.declares = True
        _want(manifest, _strings(value), text, place)
    return manifest


def _read_setup_cfg(text: str, place: str) -> Manifest:
    parser = configparser.ConfigParser(
        interpolation=None, strict=False, inline_comment_prefixes="#"
    )
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise BadInput(f"{place} does not parse: {type(error).__name__}.") from None
    values = [parser.get("options", key, fallback="") for key in _SETUP_KEYS]
    if parser.has_section("options.extras_require"):
        values += parser["options.extras_require"].values()
    manifest = Manifest(declares=any(values))
    for value in values:
        if value.startswith("file:"):
            manifest.includes += [name.strip() for name in value.removeprefix("file:").split(",")]
        else:  # as in setuptools, a value of one line is a list with semicolons
            _want(manifest, _strings(value if "\n" in value else value.split(";")), text, place)
    return manifest


def _read_pipfile(text: str, place: str) -> Manifest:
    manifest = Manifest()
    for section, members in parse_toml(text, place).items():
        if isinstance(members, dict) and section not in ("requires", "scripts", "pipenv"):
            _want(manifest, iter(members), text, place)
    return manifest


def _read_conda(text: str, place: str) -> Manifest:
    manifest = Manifest(declares=False)
    if not re.search(r"^dependencies\s*:", text, re.MULTILINE):  # some other tool's environment
        return manifest
    from pinfold.core.plain_yaml import load_documents

    manifest.declares = True
    for entry in load_documents(text, place, limit=2**24)[0]["dependencies"] or ():
        if isinstance(entry, dict):
            for_pip = read_requirements("\n".join(_strings(entry.get("pip"))), place)
            manifest.includes += for_pip.includes
            names = [name for name, _ in for_pip.wanted]
        else:  # channel::name=version
            names = re.findall(r"^[\w.-]+", str(entry).rpartition("::")[2])
        manifest.wanted += [(canonicalize_name(name), _line_of(name, text)) for name in names]
    return manifest


def _strings(value: object) -> Iterator[str]:
    """The requirements in a text, or in lists and tables of texts."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple | set):
        for member in value:
            yield from _strings(member)
    elif isinstance(value, str):
        lines = (line.partition(" #")[0].strip() for line in value.split("\n"))
        yield from (line for line in lines if line and not line.startswith("#"))


def _want(manifest: Manifest, requirements: Iterator[str], text: str, place: str) -> None:
    for requirement in requirements:
        if name := requirement_name(requirement, place):
            manifest.wanted.append((name, _line_of(name, text)))


def _line_of(name: str, text: str) -> int:
    spellings = "[-_.]+".join(map(re.escape, canonicalize_name(name).split("-")))
    found = re.search(rf"(?<![\w.-]){spellings}(?![\w-])", text, re.IGNORECASE)
    return text.count("\n", 0, found.start()) + 1 if found else 0


READERS: dict[str, Callable[[str, str], Manifest]] = {
    "setup.py": _read_setup_py,
    "setup.cfg": _read_setup_cfg,
    "Pipfile": _read_pipfile,
    "environment.yml": _read_conda,
    "environment.yaml": _read_conda,
}
