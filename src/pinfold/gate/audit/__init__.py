"""Check the gate's promise: try changes in a scratch copy, and compare with the full suite."""

from pinfold.gate.audit.change import Change, applied
from pinfold.gate.audit.mutate import mutations
from pinfold.gate.audit.scratch import Scratch
from pinfold.gate.audit.seeding import BENCHMARK, LADDER, Seeder

__all__ = ["BENCHMARK", "LADDER", "Change", "Scratch", "Seeder", "applied", "mutations"]
