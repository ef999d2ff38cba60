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
        self._packages: dict[str, _Package] = {}

    def name_of(self, thing: object, package: str) -> str:
        """Empty unless a module of the package has it."""
        known = self._packages.get(package) or self._packages.setdefault(package, _Package(package))
        known.catch_up()
        return known.names.get(identity(thing), ("", None))[0]


class _Package:
    def __init__(self, name: str) -> None:
        # By identity, with the object, so that the identity stays its own.
        self.names: dict[int, tuple[str, object]] = {}
        self._prefix = f"{name}."
        self._module_count = 0
        self._searched: set[str] = set()

    def catch_up(self) -> None:
        if self._module_count == len(sys.modules):
            return
        self._module_count = len(sys.modules)
        for name in sys.modules.keys() - self._searched:
            space = namespace(sys.modules.get(name))
            if f"{name}.".startswith(self._prefix):
                self._search(space)
            if not getattr(space.get("__spec__"), "_initializing", False):
                self._searched.add(name)

    def _search(self, space: dict[str, object]) -> None:
        for name, value in list(space.items()):
            if f"{module_of(type(value))}.".startswith(self._prefix):
                # Of several names, the same one whatever the order of the imports.
                other = self.names.get(identity(value), (name,))[0]
                self.names[identity(value)] = min(name, other), value
