"""The folder in which a run's Python children keep their journals."""

import os
from contextlib import suppress


def make_spool() -> str:
    """Private to the user. If it cannot be made, each child counts as one that was not followed."""
    place = next(filter(None, map(os.environ.get, ("TMPDIR", "TEMP", "TMP"))), "/tmp")
    spool = os.path.abspath(os.path.join(place, f"pinfold-trace-{os.urandom(8).hex()}"))
    with suppress(OSError):
        os.mkdir(spool, 0o700)
    return spool


def remove_spool(spool: str) -> None:
    with suppress(OSError):
        for name in os.listdir(spool):
            os.unlink(os.path.join(spool, name))
        os.rmdir(spool)
