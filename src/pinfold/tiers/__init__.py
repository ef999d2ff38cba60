"""Tiers, profiles, CPU slots and the velocity report.

Each name is imported at first use: `pinfold run` and the gate count their milliseconds.
"""

from typing import TYPE_CHECKING

from pinfold.core.lazy import lazy_names

if TYPE_CHECKING:
    from pinfold.tiers.gating.alone import gate_alone
    from pinfold.tiers.gating.by_tier import gate_tiers
    from pinfold.tiers.machine.cores import available_cores
    from pinfold.tiers.machine.heavy import heavy_lock
    from pinfold.tiers.machine.slots import Slot, cpu_slot
    from pinfold.tiers.needs import require_needs, unmet_needs
    from pinfold.tiers.running.runner import Options, run_tiers
    from pinfold.tiers.running.summary import tiers_table
    from pinfold.tiers.settings import Tier, Tiers, load_tiers
    from pinfold.tiers.untiered import Untiered, find_untiered
    from pinfold.tiers.velocity.measure import measure_velocity
    from pinfold.tiers.velocity.views import velocity_html, velocity_text


__all__ = [
    "Options",
    "Slot",
    "Tier",
    "Tiers",
    "Untiered",
    "available_cores",
    "cpu_slot",
    "find_untiered",
    "gate_alone",
    "gate_tiers",
    "heavy_lock",
    "load_tiers",
    "measure_velocity",
    "require_needs",
    "run_tiers",
    "tiers_table",
    "unmet_needs",
    "velocity_html",
    "velocity_text",
]

_HOMES = {
    "settings": ("Tier", "Tiers", "load_tiers"),
    "needs": ("require_needs", "unmet_needs"),
    "untiered": ("Untiered", "find_untiered"),
    "machine.cores": ("available_cores",),
    "machine.heavy": ("heavy_lock",),
    "machine.slots": ("Slot", "cpu_slot"),
    "running.runner": ("Options", "run_tiers"),
    "running.summary": ("tiers_table",),
    "gating.alone": ("gate_alone",),
    "gating.by_tier": ("gate_tiers",),
    "velocity.measure": ("measure_velocity",),
    "velocity.views": ("velocity_html", "velocity_text"),
}

if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__, _HOMES)
