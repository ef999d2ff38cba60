"""Objects that a library has among its own globals, such as Django's settings, cache and signals.

They are the library's state and no value of the project's, even where a module imports them. What
an import does to them is followed through its calls; see `purity`.
"""

import sys

from pinfold.gate.observe.loading import namespace
from pinfold.gate.observe.origins import identity
from pinfold.gate.observe.shapes import module_of


class Singletons:
    def __init__(self) -> None:
        self._names: dict[str, dict[int, tuple[str, object]]] = {}  # by package, then by identity
        self._modules = 0

    def name_of(self, thing: object, package: str) -> str:
        """Empty unless a module of the package has it."""
        if self._modules != len(sys.modules):
            self._modules = len(sys.modules)
            self._names = {}
        if package not in self._names:
            self._names[package] = _globals_of(package)
        return self._names[package].get(identity(thing), ("", None))[0]


def _globals_of(package: str) -> dict[int, tuple[str, object]]:
    """Each with the object, so that its identity stays its own."""
    found: dict[int, tuple[str, object]] = {}
    prefix = f"{package}."
    is_its_own: dict[int, bool] = {}  # by the identity of a class
    for module_name, module in list(sys.modules.items()):
        if module_name != package and not module_name.startswith(prefix):
            continue
        for name, value in list(namespace(module).items()):
            cls = type(value)
            if identity(cls) not in is_its_own:
                is_its_own[identity(cls)] = f"{module_of(cls)}.".startswith(prefix)
            if is_its_own[identity(cls)] and name < found.get(identity(value), ("~",))[0]:
                found[identity(value)] = name, value
    return found
