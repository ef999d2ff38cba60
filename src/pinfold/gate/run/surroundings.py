"""What a change outside the tree reaches: of variables, installed packages or shared libraries."""

import os

from pinfold.core.text import listed
from pinfold.gate import model
from pinfold.gate.model import Cell, Kind
from pinfold.gate.store.records import UNSTABLE, Details, Distribution
from pinfold.gate.world import World

Reasons = dict[Cell, str]  # the cells that differ

_OF_THE_LOCALE = ("LANG", "LANGUAGE", "LC_")
_REMEDY = "`volatile` in the gate's settings rules that out"


def entries_of(value: str) -> set[str]:
    return set(value.removeprefix(UNSTABLE).split("\0")) - {"", "/"}


def differing(old: str, new: str) -> dict[str, tuple[str, str]]:
    """Of two lists of `name=value`: each name whose value differs, with both."""
    before, after = (dict(entry.partition("=")[::2] for entry in entries_of(s)) for s in (old, new))
    names = sorted(name for name, _ in before.items() ^ after.items())
    return {name: (before.get(name, ""), after.get(name, "")) for name in names}


def bulk_reason(old: str, new: str) -> str:
    names = listed([f"${name}" for name in differing(old, new)], 3)
    return f"{names} (read along with all other variables; {_REMEDY})"


def variables_changed(old: str, new: str, details: Details) -> Reasons:
    """For the readers that no event shows: compiled code, and libraries that made a copy."""
    from pinfold.gate.binaries import readers_of_variables
    from pinfold.gate.copies import variable_known_to

    names = set(differing(old, new))
    cells = {}
    for package, name in readers_of_variables(names, details.binaries).items():
        reader = f"compiled code of {package}" if package else "a library of the system"
        cells[Kind.LIBRARY.of(package or "sys")] = f"${name} ({reader} has that name; {_REMEDY})"
    for package in details.copiers:
        if known := variable_known_to(package, names):
            reader = f"{package} copies the environment, and has that name"
            cells[Kind.LIBRARY.of(package)] = f"${known} ({reader}; {_REMEDY})"
    for name in names:
        if details.copiers:  # a library may hand its copy on to the project
            cells[model.asking_for(name)] = f"${name} (the code has that name; {_REMEDY})"
        if name.startswith(_OF_THE_LOCALE):
            cells |= dict.fromkeys(map(model.asking_for, model.ASKING_THE_LOCALE), f"${name}")
    return cells


def libraries_changed(old: str, new: str, details: Details) -> Reasons:
    """Another file on `LD_LIBRARY_PATH` matters only if the tests load a library of that name."""
    loaded = {os.path.basename(path).partition(".so")[0] for path in details.binaries}
    for name in differing(old, new):
        if name.partition(".so")[0] in loaded:
            return {Kind.LIBRARY.of("sys"): f"$LD_LIBRARY_PATH (it has another {name})"}
    return {}


def packages_changed(old: str, new: str, details: Details, world: World) -> Reasons:
    cells: Reasons = {}
    for name, (before, after) in differing(old, new).items():
        reason = describe_package(name, before, after)
        versions = [details.distributions.pop(name, Distribution())] if before else []
        if after:
            versions.append(details.distributions.setdefault(name, world.distribution(name)))
        packages = _with_their_users({top for known in versions for top in known.packages}, details)
        plugins = (known for known in details.distributions.values() if known.reaches_all)
        is_used_by_all = any(not packages.isdisjoint(plugin.packages) for plugin in plugins)
        if is_used_by_all or any(known.reaches_all for known in versions):
            cells[Kind.LIBRARY.of("sys")] = f"{reason}, which pytest or Python loads for every test"
            continue
        reached = [Kind.PACKAGE.of(name), model.ANY_PACKAGE, *_importers(packages, details)]
        reached += map(Kind.LIBRARY.of, packages)
        if any(known.has_entry_points for known in versions):
            reached.append(model.ENTRY_POINTS)
        cells = dict.fromkeys(reached, reason) | cells
    return cells


def describe_package(name: str, before: str, after: str) -> str:
    return f"package {name} ({before or 'none'} → {after or 'none'})"


def _with_their_users(packages: set[str], details: Details) -> set[str]:
    queue = list(packages)
    found = set(packages)
    for package in queue:
        users = set(details.used_by.get(package, ())) - found
        found |= users
        queue += users
    return found


def _importers(packages: set[str], details: Details) -> set[Cell]:
    """The project's modules whose import leads to one of the packages."""
    found: set[Cell] = set()
    fresh = set(map(Kind.IMPORT.of, packages))
    while fresh:
        modules = details.modules.items()
        using = (path for path, module in modules if not fresh.isdisjoint(module.footprint))
        fresh = set(map(Kind.MODULE.of, using)) - found
        found |= fresh
    return found
