"""What an installed distribution brings with it, as its `.dist-info` folder tells."""

import os
from collections.abc import Iterator

from pinfold.gate.purity import package_of
from pinfold.gate.store.records import Distribution

# Every run stands on these.
_RUNNERS = frozenset(
    ("pytest", "pluggy", "iniconfig", "packaging", "pygments", "execnet", "pinfold", "msgspec")
)
_SCRIPTS = ("[console_scripts]", "[gui_scripts]")


def distribution_at(folder: str, name: str) -> Distribution:
    files = [line.partition(",")[0] for line in _lines(folder, "RECORD")]
    groups = {line.strip() for line in _lines(folder, "entry_points.txt") if line.startswith("[")}
    tops = {file.partition("/")[0].partition(".")[0] for file in files if ".dist-info" not in file}
    tops.update(_lines(folder, "top_level.txt"))
    starts_with_python = any(file.endswith(".pth") and "/" not in file for file in files)
    return Distribution(
        packages=sorted(package_of(top) for top in tops if top.isidentifier()),
        reaches_all=not files or starts_with_python or "[pytest11]" in groups or name in _RUNNERS,
        has_entry_points=bool(groups.difference(_SCRIPTS)),
    )


def _lines(folder: str, name: str) -> Iterator[str]:
    path = os.path.join(folder, name)
    if os.path.isfile(path):
        with open(path, encoding="utf-8", errors="replace") as file:
            yield from file.read().splitlines()
