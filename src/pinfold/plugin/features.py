"""Collects `.feature` files, but only in a project that has `[tool.pinfold.features]`.

PYTEST_DONT_REWRITE
"""

from pathlib import Path

import pytest


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() != ".feature":
        return None
    from pinfold.core.errors import BadInput
    from pinfold.core.settings import find_settings

    try:
        if "features" not in find_settings(parent.config.rootpath)[1]:
            return None
    except BadInput as error:
        raise pytest.UsageError(str(error)) from None
    from pinfold.features.collection import collect_file

    return collect_file(file_path, parent)
