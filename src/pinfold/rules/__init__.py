"""Rules that read the tree. Each is a plain function, called from a test, and loads when used."""

from typing import TYPE_CHECKING

from pinfold.core.lazy import lazy_names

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
    "findings": ("Finding", "search"),
    "dependencies": ("assert_dependencies",),
    "generated": ("assert_generated",),
    "imports": ("assert_import_directions", "assert_no_imports"),
    "ratchet": ("assert_none", "assert_ratchet"),
    "sizes": ("assert_sizes",),
    "tree": ("find_files",),
}

if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__, _HOMES)
