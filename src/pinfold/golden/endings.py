"""Whether each text golden's value ended in a newline.

The golden itself cannot say: editors and commit hooks add and drop a file's last newline. So one
file in each folder lists it. A golden that is not listed leaves the question open.
"""

import os
import re

from pinfold.core.errors import BadInput
from pinfold.core.files import read_text, write_atomically

FILE = ".endings"
# The last line of such a text wherever it is compared or shown, but never in its file.
NO_NEWLINE = "\\ The text does not end in a newline\n"

_VERSION = 1
_HEADER = f"# pinfold endings v{_VERSION}. Whether each text ended in a newline. Commit this file."
_WORDS = {True: "newline", False: "no newline"}


def ends_in_newline(path: str) -> bool | None:
    folder, name = os.path.split(path)
    return _read(folder).get(name)


def record(path: str, has_newline: bool | None) -> None:
    """None takes the golden off the list."""
    folder, name = os.path.split(path)
    endings = _read(folder)
    if endings.get(name) == has_newline:
        return
    if has_newline is None:
        del endings[name]
    else:
        endings[name] = has_newline
    lines = [f"{name}: {_WORDS[ending]}" for name, ending in sorted(endings.items())]
    if lines:
        write_atomically(os.path.join(folder, FILE), "\n".join([_HEADER, *lines, ""]))
    else:
        os.unlink(os.path.join(folder, FILE))


def _read(folder: str) -> dict[str, bool]:
    path = os.path.join(folder, FILE)
    if not os.path.exists(path):
        return {}
    endings = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        version = re.match(r"# pinfold endings v(\d{1,9})", line)
        if version and int(version[1]) > _VERSION:
            raise BadInput(f"{path} was written by a newer pinfold. Upgrade to read it.")
        if version or not line.strip():
            continue
        name, _, words = line.rstrip().rpartition(": ")
        if words not in _WORDS.values():
            raise BadInput(f"{path}:{number}: expected `NAME: newline` or `NAME: no newline`.")
        endings[name] = words == _WORDS[True]
    return endings
