"""Public names that load at first use."""

from __future__ import annotations

import sys
from importlib import import_module

TYPE_CHECKING = False  # a warm gate's caller waits for every import here
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence


def lazy_names(package: str, homes: Mapping[str, Sequence[str]]) -> Callable[[str], object]:
    """A `__getattr__` for `package`. `homes` maps each of its modules to the names found there."""

    def find(name: str) -> object:
        for home, names in homes.items():
            if name in names:
                return getattr(_load(f"{package}.{home}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find


def _load(module: str) -> object:
    if "pyfakefs" not in sys.modules:
        return import_module(module)
    from pinfold.core.real_files import real_files

    with real_files():  # a module that is imported under pyfakefs would keep the fake `os`
        return import_module(module)
