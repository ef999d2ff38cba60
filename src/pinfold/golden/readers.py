"""Notice the files in golden folders that tests read by other means than the fixture."""

import os
import sys
from functools import cache

import pytest

_listeners: list[set[str]] = []  # one for each pytest session in this process


def watch(config: pytest.Config, touched: set[str]) -> None:
    """Until the run ends, add each such path that is opened or handed to a child process."""
    _install()
    _listeners.append(touched)
    config.add_cleanup(_listeners.pop)  # type: ignore[arg-type]


@cache
def _install() -> None:
    sys.addaudithook(_hear)  # it cannot be removed, so there is only one


def _hear(event: str, details: tuple[object, ...]) -> None:
    if event == "open":
        _note(details[0])
    elif event == "subprocess.Popen":
        _, arguments, folder, _ = details
        _note(folder)
        if not isinstance(arguments, list | tuple):
            arguments = [arguments]
        for argument in arguments:
            _note(argument, folder)


def _note(path: object, folder: object = None) -> None:
    if not _listeners or not isinstance(path, str | bytes | os.PathLike):
        return
    name = os.fsdecode(path)
    if "golden" in name or name.endswith((".json", ".txt")):
        start = os.fsdecode(folder) if isinstance(folder, str | bytes | os.PathLike) else ""
        try:
            whole = os.path.abspath(os.path.join(start, name))
        except OSError:  # the current folder is gone
            return
        if "golden" in whole:
            _listeners[-1].add(whole)
