"""The gate: run only the tests that a change can reach.

Names load at first use, because a gate with nothing to run must import next to nothing.
"""

from pinfold.core.lazy import lazy_names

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
    from pinfold.gate.run.gate import Gate, GatePlan, run_gate
    from pinfold.gate.run.request import GateRequest
    from pinfold.gate.run.result import GateResult
    from pinfold.gate.run.watch import watch_tree
    from pinfold.gate.run.why import explain
    from pinfold.gate.store.transfer import export_store, import_store, prune_store
    from pinfold.gate.warm.door import hand_over
    from pinfold.gate.warm.warmth import warm_parents

__all__ = [
    "Change",
    "Gate",
    "GatePlan",
    "GateRequest",
    "GateResult",
    "Import",
    "ImportIndex",
    "ImportSelection",
    "Scratch",
    "Seeder",
    "SuiteLayout",
    "explain",
    "export_store",
    "hand_over",
    "import_store",
    "mutations",
    "prune_store",
    "run_gate",
    "select_by_imports",
    "warm_parents",
    "watch_tree",
]


_HOMES = {
    "run.request": ("GateRequest",),
    "run.result": ("GateResult",),
    "run.gate": ("Gate", "GatePlan", "run_gate"),
    "store.transfer": ("export_store", "import_store", "prune_store"),
    "warm.door": ("hand_over",),
    "warm.warmth": ("warm_parents",),
    "run.watch": ("watch_tree",),
    "run.why": ("explain",),
    "audit": ("Change", "Scratch", "Seeder", "mutations"),
    "imports": ("Import", "ImportIndex", "ImportSelection", "SuiteLayout", "select_by_imports"),
}

if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__, _HOMES)
