"""Rules that read the tree. Each is a plain function, called from a test, and loads when used."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pinfold.rules.dependencies import assert_dependencies
    from pinfold.rules.findings import Finding, search
    from pinfold.rules.generated import assert_generated
    from pinfold.rules.imports import assert_import_directions, assert_no_imports
    from pinfold.rules.ratchet import assert_none, assert_ratchet
    from pinfold.rules.sizes import assert_sizes
    from pinfold.rules.tree import find_files

__all__ = [
    "Finding",
    "assert_dependencies",
    "assert_generated",
    "assert_import_directions",
    "assert_no_imports",
    "assert_none",
    "assert_ratchet",
    "assert_sizes",
    "find_files",
    "search",
]

_HOMES = {
    "Finding": "findings",
    "assert_dependencies": "dependencies",
    "assert_generated": "generated",
    "assert_import_directions": "imports",
    "assert_no_imports": "imports",
    "assert_none": "ratchet",
    "assert_ratchet": "ratchet",
    "assert_sizes": "sizes",
    "find_files": "tree",
    "search": "findings",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
