"""Tiers, profiles, CPU slots and the velocity report.

Each name is imported at first use: `pinfold run` and the gate count their milliseconds.
"""

from typing import TYPE_CHECKING

from pinfold.core.lazy import lazy_names

if TYPE_CHECKING:
    from pinfold.tiers._cores import available_cores
    from pinfold.tiers._gate import gate_tiers
    from pinfold.tiers._gate_call import gate_alone
    from pinfold.tiers._heavy import heavy_lock
    from pinfold.tiers._init.proposal import propose
    from pinfold.tiers._needs import require_needs, unmet_needs
    from pinfold.tiers._partition import Partition
    from pinfold.tiers._run import Options, run_tiers
    from pinfold.tiers._settings import Tier, Tiers, load_tiers
    from pinfold.tiers._slots import Slot, cpu_slot
    from pinfold.tiers._summary import tiers_table
    from pinfold.tiers._velocity.measure import velocity
    from pinfold.tiers._velocity.views import velocity_html, velocity_text


__all__ = [
    "Options",
    "Partition",
    "Slot",
    "Tier",
    "Tiers",
    "available_cores",
    "cpu_slot",
    "gate_alone",
    "gate_tiers",
    "heavy_lock",
    "load_tiers",
    "propose",
    "require_needs",
    "run_tiers",
    "tiers_table",
    "unmet_needs",
    "velocity",
    "velocity_html",
    "velocity_text",
]

_HOMES = {
    "_cores": ("available_cores",),
    "_gate": ("gate_tiers",),
    "_gate_call": ("gate_alone",),
    "_partition": ("Partition",),
    "_heavy": ("heavy_lock",),
    "_init.proposal": ("propose",),
    "_needs": ("require_needs", "unmet_needs"),
    "_run": ("Options", "run_tiers"),
    "_settings": ("Tier", "Tiers", "load_tiers"),
    "_slots": ("Slot", "cpu_slot"),
    "_summary": ("tiers_table",),
    "_velocity.measure": ("velocity",),
    "_velocity.views": ("velocity_html", "velocity_text"),
}

if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__, _HOMES)
