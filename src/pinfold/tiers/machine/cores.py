"""Count the cores that this process can really use."""

import math
import os
from collections.abc import Iterator

from pinfold.core.errors import BadInput


def allowed_cpus() -> list[int]:
    affinity = getattr(os, "sched_getaffinity", None)  # macOS has none
    return sorted(affinity(0)) if affinity else list(range(os.cpu_count() or 1))


def available_cores() -> int:
    """The lesser of the CPU affinity and the cgroup quota. PINFOLD_CORES overrides both."""
    if given := os.environ.get("PINFOLD_CORES"):
        if not (given.isdecimal() and int(given)):
            raise BadInput(f"PINFOLD_CORES is `{given}`. Set it to a whole number above zero.")
        return int(given)
    return min([len(allowed_cpus()), *quotas()])


def quotas(root: str = "/") -> Iterator[int]:
    """The CPU quota, in cores rounded up, of this process's cgroups and all their parents."""
    for line in _read(root, "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        steps = [step for step in group.split("/") if step]
        # A container sees its own group at the top of the mount, so missing folders are normal.
        for depth in range(len(steps) + 1):
            folder = os.path.join(root, "sys/fs/cgroup", controllers, *steps[:depth])
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            numbers = [word for name in files for word in _read(folder, name).split()]
            if len(numbers) == 2 and numbers[0].isdecimal():  # else "max" or -1
                yield max(1, math.ceil(int(numbers[0]) / int(numbers[1])))


def _read(folder: str, name: str) -> str:
    try:
        with open(os.path.join(folder, name), errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""
