"""Collects `.feature` files, but only in a project that has `[tool.pinfold.features]`.

PYTEST_DONT_REWRITE
"""

from pathlib import Path

import pytest

_WANTED = pytest.StashKey[bool]()


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() != ".feature":
        return None
    from pinfold.core.errors import BadInput
    from pinfold.core.settings import find_settings

    config = parent.config
    try:
        if _WANTED not in config.stash:
            config.stash[_WANTED] = "features" in find_settings(config.rootpath)[1]
    except BadInput as error:
        raise pytest.UsageError(str(error)) from None
    if not config.stash[_WANTED]:
        return None
    from pinfold.features.collection import collect_file

    return collect_file(file_path, parent)
