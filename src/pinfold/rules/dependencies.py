"""Keep banned packages out of the project's manifests and lock files."""

import functools
import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from packaging.utils import canonicalize_name

from pinfold.core.content_cache import ContentCache
from pinfold.core.errors import BadInput, Invalid, Misuse
from pinfold.core.files import read_text
from pinfold.core.real_files import with_real_files
from pinfold.core.settings import StrPath
from pinfold.core.sources import source_encoding
from pinfold.rules.findings import Finding
from pinfold.rules.locks import Chains, Package, is_lock, is_mutex, read_lock
from pinfold.rules.manifests import Manifest, line_in_pyproject, read_pyproject, read_requirements
from pinfold.rules.older_manifests import READERS
from pinfold.rules.ratchet import judge
from pinfold.rules.tree import Patterns, Tree

__tracebackhide__ = True

Verdict = Callable[[str], str | None]  # why a package is banned, or None

_MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|([^/]*[-_.])?requirements([-_.][^/]*|/.*)?\.(txt|in|lock))$",
    re.IGNORECASE,
)


@with_real_files
def assert_dependencies(
    banned: Mapping[str, str],
    *,
    allow: Mapping[str, str] | None = None,
    transitive: bool = True,
    files: Patterns = (),
    exclude: Patterns = (),
    baseline: StrPath | None = None,
    root: StrPath | None = None,
) -> None:
    """No manifest or lock file in the project has a banned package.

    `banned` maps a name, or a prefix such as `"langchain*"`, to the reason. `allow` takes single
    packages out of a prefix, and fails once it is not needed. `files` replaces the search.
    """
    if not banned:
        raise Invalid("`banned` is empty, so this would check nothing.")
    bans = _Bans(_normalised(banned), _normalised(allow or {}))
    why = functools.cache(bans.reason)
    tree = Tree(root)
    names = tree.require(files, exclude, suffix="") if files else _discover(tree, exclude)
    locks = [
        name for name in names if is_lock(name) and transitive and not is_mutex(tree.path(name))
    ]
    manifests = _read_manifests(tree, [name for name in names if not is_lock(name)], exclude)
    if not manifests and not locks:
        raise AssertionError(
            f"Found no pyproject.toml, requirements or lock file to check in {tree.root}."
        )
    if not files:
        _require_complete(tree, manifests, locks)
    findings: list[Finding] = []
    for name, manifest in manifests.items():
        findings += _in_manifest(tree, name, manifest, why, transitive)
    findings += _in_locks(tree, locks, manifests, why)
    judge(tree, findings, "These dependencies are banned.", baseline, bans.stale_exceptions())


@dataclass
class _Bans:
    """Patterns of names, each with its reason."""

    banned: dict[str, str]
    exceptions: dict[str, str]
    used_exceptions: set[str] = field(default_factory=set)

    def reason(self, name: str) -> str | None:
        reason = next((why for ban, why in self.banned.items() if fnmatchcase(name, ban)), None)
        if reason is None:
            return None
        excused_by = [pattern for pattern in self.exceptions if fnmatchcase(name, pattern)]
        self.used_exceptions.update(excused_by)
        return None if excused_by else reason

    def stale_exceptions(self) -> list[str]:
        unused = (name for name in self.exceptions if name not in self.used_exceptions)
        return [f"Remove `{name}` from `allow`: the rule holds without it." for name in unused]


def _in_locks(
    tree: Tree, locks: list[str], manifests: dict[str, Manifest], why: Verdict
) -> list[Finding]:
    findings: list[Finding] = []
    cache = ContentCache[list[Package]](tree.workspace, "rules-locks-v2", list[Package], spare=8)
    with cache:
        for name in locks:
            text = read_text(tree.path(name))
            content = f"{os.path.basename(name)}\n{text}".encode()
            packages = cache.get(content, functools.partial(read_lock, text, name))
            beside = manifests.get(_sibling(name, "pyproject.toml"), Manifest())
            findings += _in_lock(name, packages, [wanted for wanted, _ in beside.wanted], why)
    return findings


def _normalised(reasons: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(reasons, Mapping):
        raise Misuse('Give each name its reason, as in {"requests": "We use httpx."}.')
    for name in reasons:
        if not re.fullmatch(r"[A-Za-z0-9*]([\w.*-]*[A-Za-z0-9*])?", name):
            raise Invalid(f"{name!r} is not a package name, or a prefix such as 'langchain*'.")
    return {canonicalize_name(name): str(reason) for name, reason in reasons.items()}


def _discover(tree: Tree, exclude: Patterns) -> list[str]:
    # A library may keep its lock out of git, but that is still what gets installed.
    names = {*tree.walk(), *filter(is_lock, os.listdir(tree.root))}
    found = [name for name in names if _may_list_packages(name)]
    return sorted(tree.without(found, exclude))


def _may_list_packages(name: str) -> bool:
    if name.rpartition("/")[2] in READERS:
        return True
    return not name.endswith(".py") and bool(_MANIFEST.search(name) or is_lock(name))


def _read_manifests(tree: Tree, names: list[str], exclude: Patterns) -> dict[str, Manifest]:
    """These, the files that they include, and their workspace members, wherever those lie."""
    manifests: dict[str, Manifest] = {}
    for name in (todo := list(names)):
        if name in manifests:
            continue
        manifest = _read_manifest(tree, name)
        if os.path.basename(name) in READERS and not (manifest.declares or manifest.is_dynamic):
            continue  # such as a setup.cfg that only configures tools
        manifests[name] = manifest
        for include in manifest.includes:
            if not os.path.isfile(tree.path(included := _sibling(name, include))):
                shown = "a URL" if "://" in include else included
                raise BadInput(f"{name} includes {shown}, which is not a file that can be checked.")
            todo.append(tree.name(os.path.realpath(tree.path(included))))
        for member in manifest.members:
            found = glob.glob(_sibling(name, f"{member}/pyproject.toml"), root_dir=tree.root)
            todo += tree.without(
                [tree.name(os.path.realpath(tree.path(file))) for file in found], exclude
            )
    return manifests


def _read_manifest(tree: Tree, name: str) -> Manifest:
    usual = read_pyproject if name.lower().endswith(".toml") else read_requirements
    read = READERS.get(os.path.basename(name), usual)
    if name.endswith(".py"):
        content = tree.read(name)
        return read(content.decode(source_encoding(content), "replace"), name)
    return read(read_text(tree.path(name)), name)


def _require_complete(tree: Tree, manifests: dict[str, Manifest], locks: list[str]) -> None:
    """A project whose dependencies only running code could list must not pass unread."""
    covered = {
        os.path.dirname(name)
        for name, manifest in manifests.items()
        if not (name.endswith(".toml") or manifest.is_dynamic)
    }
    covered |= {os.path.dirname(name) for name in locks}
    for name, manifest in ({"pyproject.toml": Manifest(declares=False)} | manifests).items():
        if covered & {"", os.path.dirname(name)} or (manifest.declares and not manifest.is_dynamic):
            continue
        has_script = os.path.exists(tree.path(_sibling(name, "setup.py")))
        is_all = list(manifests) == [name] and not manifest.wanted
        if has_script or manifest.is_dynamic or is_all:
            unread = ", and pinfold cannot read setup.py" if has_script else ""
            raise BadInput(
                f"{name} does not list the project's dependencies{unread}. "
                "Add a lock or requirements file, or name the `files` to check."
            )


def _in_manifest(
    tree: Tree, name: str, manifest: Manifest, why: Verdict, transitive: bool
) -> Iterator[Finding]:
    if manifest.needed_by:  # a compiled requirements file is a lock
        packages = {
            package: Package(package, int(line), False, []) for package, line in manifest.wanted
        }
        for child, parents in manifest.needed_by.items():
            for parent in packages.keys() & parents:
                packages[parent].needs.append((child, ""))
        direct = [
            package
            for package in packages
            if not packages.keys() & manifest.needed_by.get(package, ())
        ]
        names = list(packages) if transitive else direct
        checked = [packages[package] for package in names]
        yield from _in_lock(name, checked, direct, why)
        return
    for package, at in dict.fromkeys(manifest.wanted):
        if (reason := why(package)) is None:
            continue
        if isinstance(at, int):
            yield Finding(name, at, f"requires {package}", detail=reason)
        else:
            line = line_in_pyproject(read_text(tree.path(name)), package, at)
            yield Finding(name, line, f"requires {package} in {at}", detail=reason)


def _in_lock(
    name: str, packages: list[Package], asked_for: list[str], why: Verdict
) -> Iterator[Finding]:
    hits = {
        package.name: package.line
        for package in packages
        if not package.is_own and why(package.name) is not None
    }
    chains = Chains(packages if hits else [], asked_for)
    for package, line in hits.items():
        chain = chains.to(package)
        way = f"{' -> '.join(chain)}\n" if len(chain) > 1 else ""
        yield Finding(name, line, f"locks {package}", detail=f"{way}{why(package)}")


def _sibling(name: str, other: str) -> str:
    return os.path.normpath(os.path.join(os.path.dirname(name), other)).replace(os.sep, "/")
