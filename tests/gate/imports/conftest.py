import os

import pytest

from pinfold.core.git import Workspace
from pinfold.gate import select_by_imports

SHOP = {
    "pyproject.toml": "",
    "README.md": "",
    "src/shop/__init__.py": "",
    "src/shop/tax.py": "RATE = 1\n",
    "src/shop/cart.py": "from . import tax\n",
    "src/shop/db.py": "",
    "src/shop/mail/__init__.py": "",
    "src/shop/mail/send.py": "",
    "tests/test_cart.py": "import shop.cart\n",
    "tests/test_other.py": "",
    "tests/mail/test_send_retries.py": "",
    "tests/store/conftest.py": "from shop import db\n",
    "tests/store/deep/test_rows.py": "",
    "tests/architecture/test_layers.py": "",
}


@pytest.fixture
def shop(project, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return project.write(SHOP).commit()


@pytest.fixture
def decide():
    return lambda project, *base, **rules: select_by_imports(
        Workspace(project.root), *base, **rules
    )
