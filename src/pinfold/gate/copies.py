"""Can a library that has copied the whole environment make anything of one variable?

What is read from a copy cannot be observed. But the library can ask only for a name that its source
has, whole or as a prefix or a suffix: tqdm looks for "TQDM_", and urllib for "_proxy".
"""

import os
import re
import sys
from collections.abc import Collection, Iterator
from pathlib import Path


def variable_known_to(package: str, names: Collection[str]) -> str | None:
    """One of the names, if the package can ask for any of them."""
    sources = list(_sources_of(package))
    for name in sorted(names):
        pattern = _ways_to_write(name, package)
        if not sources or any(pattern.search(source) for source in sources):
            return name
    return None


def _ways_to_write(name: str, package: str) -> re.Pattern[bytes]:
    parts = [re.escape(part) for part in name.split("_")]
    if name.upper().startswith(f"{package.upper()}_"):
        return re.compile(b"")  # it may work its prefix out from its own name
    whole = "_".join(parts)
    ways = [f"""["']{whole}["']"""]
    for cut in range(1, len(parts)):
        if not (any(parts[:cut]) and any(parts[cut:])):
            continue  # as for a leading underscore
        ways.append(f"""(?i:["']{"_".join(parts[:cut])}_["'{{%])""")
        ways.append(f"""(?i:["'}}s]_{"_".join(parts[cut:])}["'])""")
    return re.compile(os.fsencode("|".join(ways)))


def _sources_of(package: str) -> Iterator[bytes]:
    for folder in filter(os.path.isabs, sys.path):
        for file in (*Path(folder).glob(f"{package}.py"), *Path(folder, package).rglob("*.py")):
            yield file.read_bytes()
