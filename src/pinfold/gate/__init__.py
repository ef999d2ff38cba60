"""The gate: run only the tests that a change can reach.

Names load at first use, because a gate with nothing to run must import next to nothing.
"""

TYPE_CHECKING = False  # spares the import of `typing`
if TYPE_CHECKING:
    from pinfold.gate.audit import Change, Scratch, Seeder, mutations
    from pinfold.gate.imports import (
        Import,
        ImportIndex,
        ImportSelection,
        SuiteLayout,
        select_by_imports,
    )
    from pinfold.gate.request import GateRequest
    from pinfold.gate.result import GateResult
    from pinfold.gate.run import run_gate

__all__ = [
    "Change",
    "GateRequest",
    "GateResult",
    "Import",
    "ImportIndex",
    "ImportSelection",
    "Scratch",
    "Seeder",
    "SuiteLayout",
    "mutations",
    "run_gate",
    "select_by_imports",
]

_HOMES = {
    "request": ("GateRequest",),
    "result": ("GateResult",),
    "run": ("run_gate",),
    "audit": ("Change", "Scratch", "Seeder", "mutations"),
    "imports": ("Import", "ImportIndex", "ImportSelection", "SuiteLayout", "select_by_imports"),
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
