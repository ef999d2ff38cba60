"""Does this project use the scripted model? Asked before anything is collected or imported.

The answer must not depend on which tests a run collects, so it comes from the text of the project's
test files. PYTEST_DONT_REWRITE
"""

import os
import re
import sys
from collections import deque
from collections.abc import Iterator
from fnmatch import translate
from importlib.machinery import PathFinder

import pytest

_CLIENTS = ("openai", "anthropic", "litellm", "ollama", "botocore", "google")
_VARIABLE_ENDINGS = ("_API_KEY", "_API_BASE", "_BASE_URL")
_TEST_FOLDERS = ("test", "tests", "testing", "features", "evals")
_FOLDER_LIMIT = 5000  # without a settings file, the root may be a whole home folder
# As a parameter, or as a name in quotes.
_REQUEST = rb"""[(,"']\s*(pinfold_)?scripted_model(?:_module|_session)?\s*[,):"']"""
_OWN_FIXTURE = rb"def scripted_model\((?![^)]*scripted_model)"


def project_uses_model(config: pytest.Config) -> bool:
    if not _could_call_a_provider(config):
        return False
    has_own_fixture = False
    for path in _test_files(config):
        try:
            with open(path, "rb") as file:
                source = file.read()
        except OSError:
            continue  # pytest will say so, if it needs the file
        if b"scripted_model" not in source:
            continue
        has_own_fixture |= bool(re.search(_OWN_FIXTURE, source))
        for request in re.finditer(_REQUEST, source):
            if request[1] or not has_own_fixture:
                return True
    return False


def _could_call_a_provider(config: pytest.Config) -> bool:
    """Spares the search in projects with no SDK, no key and no address."""
    names = map(os.fsdecode, os.environ._data)  # type: ignore[attr-defined]
    if any(name.endswith(_VARIABLE_ENDINGS) for name in names):
        return True
    if os.path.exists(config.rootpath / ".env"):
        return True
    return any(PathFinder.find_spec(client, sys.path) for client in _CLIENTS)


def _test_files(config: pytest.Config) -> Iterator[str]:
    """Nearest first, with a folder's conftest.py before its other files."""
    skipped = _any_of([*config.getini("norecursedirs"), "__pycache__"])
    test_name = _any_of(config.getini("python_files"))
    pending = deque([(str(config.rootpath), False)])
    for _ in range(_FOLDER_LIMIT):
        if not pending:
            return
        folder, holds_tests = pending.popleft()
        for entry in _entries(folder):
            if entry.name.endswith(".py"):
                if holds_tests or entry.name == "conftest.py" or test_name.match(entry.name):
                    yield entry.path
            elif entry.is_dir(follow_symlinks=False) and not skipped.match(entry.name):
                if holds_tests or entry.name in _TEST_FOLDERS:
                    pending.appendleft((entry.path, True))
                else:
                    pending.append((entry.path, False))


def _entries(folder: str) -> list[os.DirEntry[str]]:
    """With conftest.py first. Empty for an environment, and for a folder that cannot be listed."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name != "conftest.py")
    except OSError:
        return []
    if any(entry.name in ("pyvenv.cfg", "conda-meta") for entry in entries):
        return []
    return entries


def _any_of(patterns: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)))
