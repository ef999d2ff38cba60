"""Keep each file's scan under the hash of its content."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha1
from itertools import islice

from pinfold.core.files import write_atomically
from pinfold.core.git import Workspace
from pinfold.gate.imports.scan import Mention, scan

_FILE = "imports-v1.json"  # a change to what `scan` returns needs a new name
_SPARE = 1000  # scans kept beyond the current tree's, for other branches and worktrees


def scan_files(workspace: Workspace, files: Iterable[str]) -> dict[str, list[Mention]]:
    """The mentions in each readable file. The cache only saves time: any fault in it is ignored."""
    path = os.path.join(workspace.state_dir, _FILE)
    known = _load(path)
    current: dict[str, list[Mention]] = {}
    scans = {}
    for name in files:
        try:
            with open(f"{workspace.root}/{name}", "rb", buffering=0) as file:
                source = file.read()
        except OSError:
            continue
        key = sha1(source, usedforsecurity=False).hexdigest()
        scans[name] = current[key] = known[key] if key in known else scan(source)
    if current.keys() - known.keys():
        spare = islice((item for item in known.items() if item[0] not in current), _SPARE)
        body = json.dumps(current | dict(spare), separators=(",", ":")).encode()
        with suppress(OSError):
            workspace.make_state_dir()
            write_atomically(path, b'["%s",%s]' % (_checksum(body), body))
    return scans


def _load(path: str) -> dict[str, list[Mention]]:
    try:
        with open(path, "rb") as file:
            head, _, body = file.read()[:-1].partition(b",")
    except OSError:
        return {}
    return json.loads(body) if head == b'["%s"' % _checksum(body) else {}


def _checksum(body: bytes) -> bytes:
    return sha1(body, usedforsecurity=False).hexdigest().encode()
