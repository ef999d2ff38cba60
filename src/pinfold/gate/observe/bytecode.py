"""Python trusts cached bytecode whose source has the same size and the same second.

After two quick edits it would run the old code while the record names the new.
"""

import sys
from os import listdir, sep, stat, unlink
from os.path import split

_listed: dict[str, dict[str, list[str]]] = {}


def drop_stale_bytecode(source: str, *, changed: bool = False) -> None:
    """Remove the cached forms of `source` that predate its last edit. With `changed`, that is
    judged by a stamp which a tool that restores times cannot set back."""
    folder, name = split(source)
    prefix = sys.pycache_prefix
    cache = f"{prefix}{folder}" if prefix else f"{folder}{sep}__pycache__"
    try:
        if cache not in _listed:
            _listed[cache] = {}
            for one in listdir(cache):
                _listed[cache].setdefault(one.partition(".")[0], []).append(f"{cache}{sep}{one}")
        for cached in _listed[cache].pop(name.partition(".")[0], ()):
            status = stat(source)
            if stat(cached).st_mtime_ns <= (status.st_ctime_ns if changed else status.st_mtime_ns):
                unlink(cached)
    except OSError:
        pass  # no cache, or one that is not ours to clean
