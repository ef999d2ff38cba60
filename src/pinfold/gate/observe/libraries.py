"""Which libraries a suite imports, and which of them a warm parent could import in its stead."""

import os
import sys
from types import ModuleType

from pinfold.gate.model import REWRITTEN
from pinfold.gate.observe.origins import STANDARD, Origin
from pinfold.gate.observe.tracer import Note, Tracer

# Importing any part of these is the same whenever it happens.
_SETTLED = frozenset(
    (
        *("numpy", "scipy", "pandas", "pydantic", "sqlalchemy", "trio", "httpx", "httpcore"),
        *("jinja2", "yaml", "openai", "anthropic", "fastapi", "starlette", "pytest", "_pytest"),
    )
)
_PATCHERS = frozenset(("gevent", "eventlet", "typeguard", "beartype"))  # act on later imports
_MODEL_CLIENTS = frozenset(("openai", "litellm", "agents", "ollama"))  # read them at import
_OURS = ("PYTEST_CURRENT_TEST", "PYTEST_VERSION", "PINFOLD_TRACE")


def variables() -> dict[object, object]:
    """The environment, without making a dependency of it."""
    data = dict(os.environ._data)  # type: ignore[attr-defined]
    for name in _OURS:
        data.pop(os.environ.encodekey(name), None)
    return data


class Libraries:
    def __init__(self, tracer: Tracer) -> None:
        self.tracer = tracer
        self.variables = variables()
        self._entered: set[str] = set()  # packages first imported by the import now under way
        self._patched = False
        self._rewritten: tuple[str, ...] = ()

    def expect(self, set_by_gate: dict[str, str]) -> None:
        for name, value in set_by_gate.items():
            self.variables[os.environ.encodekey(name)] = os.environ.encodevalue(value)

    def loading(self, module: ModuleType, kind: Origin) -> None:
        tracer, name = self.tracer, module.__name__
        package = name.partition(".")[0]
        self._patched |= package in _PATCHERS
        by_pytest = tracer.scope is tracer.session
        rewritten = type(module.__loader__).__name__ == "AssertionRewritingHook"
        if rewritten and not f"{name}.".startswith(self._rewritten):
            self._rewritten += (f"{name}.",)
            tracer.note(Note.LOADED, REWRITTEN + name, "")
        if tracer.library_imports and kind != STANDARD:
            return  # it comes with the library that imports it
        if self._patched or self._has_other_variables(package):
            tracer.note(Note.LOADED, name, "the project sets it up before importing it")
        elif kind == STANDARD or package in _SETTLED or (rewritten and by_pytest):
            tracer.note(Note.LOADED, name, "")
        elif not tracer.scope.running and (name == package or package in self._entered):
            # A later import of one of its parts may follow a call that configures it.
            self._entered.add(package)
            tracer.note(Note.LOADED, name, "")

    def _has_other_variables(self, package: str) -> bool:
        """Those that point at the scripted model are of interest only to the models' clients."""
        now = variables()
        if now == self.variables or package in _MODEL_CLIENTS:
            return now != self.variables
        guard = sys.modules.get("pinfold.core.connections")
        ours = set(map(os.environ.encodekey, getattr(guard, "handed_down", ())))
        return any(name not in ours for name, _ in now.items() ^ self.variables.items())

    def import_ended(self) -> None:
        self._entered.clear()
