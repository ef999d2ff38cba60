"""Tiers, profiles, CPU slots and the velocity report.

Each name is imported at first use: `pinfold run` and the gate count their milliseconds.
"""

from typing import TYPE_CHECKING

from pinfold.core.lazy import lazy_names

if TYPE_CHECKING:
    from pinfold.tiers.cores import available_cores
    from pinfold.tiers.gate import gate_tiers
    from pinfold.tiers.gate_call import gate_alone
    from pinfold.tiers.heavy import heavy_lock
    from pinfold.tiers.init.proposal import propose
    from pinfold.tiers.needs import require_needs, unmet_needs
    from pinfold.tiers.run import Options, run_tiers
    from pinfold.tiers.settings import Tier, Tiers, load_tiers
    from pinfold.tiers.slots import Slot, cpu_slot
    from pinfold.tiers.summary import tiers_table
    from pinfold.tiers.unheld import Unheld, find_unheld
    from pinfold.tiers.velocity.measure import measure_velocity
    from pinfold.tiers.velocity.views import velocity_html, velocity_text


__all__ = [
    "Options",
    "Slot",
    "Tier",
    "Tiers",
    "Unheld",
    "available_cores",
    "cpu_slot",
    "find_unheld",
    "gate_alone",
    "gate_tiers",
    "heavy_lock",
    "load_tiers",
    "measure_velocity",
    "propose",
    "require_needs",
    "run_tiers",
    "tiers_table",
    "unmet_needs",
    "velocity_html",
    "velocity_text",
]

_HOMES = {
    "cores": ("available_cores",),
    "gate": ("gate_tiers",),
    "gate_call": ("gate_alone",),
    "unheld": ("Unheld", "find_unheld"),
    "heavy": ("heavy_lock",),
    "init.proposal": ("propose",),
    "needs": ("require_needs", "unmet_needs"),
    "run": ("Options", "run_tiers"),
    "settings": ("Tier", "Tiers", "load_tiers"),
    "slots": ("Slot", "cpu_slot"),
    "summary": ("tiers_table",),
    "velocity.measure": ("measure_velocity",),
    "velocity.views": ("velocity_html", "velocity_text"),
}

if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__, _HOMES)
