import subprocess
import sys
from pathlib import Path

import pytest

from pinfold.core.git import Workspace
from pinfold.gate import ImportIndex
from pinfold.gate.imports import cache


def index_of(project, files):
    index = ImportIndex(Workspace(project.write({"pyproject.toml": "", **files}).root))
    assert index.files
    return index


@pytest.mark.parametrize(
    ("target", "importer", "source"),
    [
        ("shop/tax.py", "tests/test_a.py", "import shop.tax"),
        ("src/shop/tax.py", "tests/test_a.py", "from shop import tax"),
        ("src/space/shop/tax.py", "tests/test_a.py", "from space.shop.tax import RATE"),
        ("libs/one/src/shop/tax.py", "tests/test_a.py", "import shop.tax"),
        ("tests/helpers.py", "tests/deep/test_a.py", "import helpers"),
        ("tests/helpers.py", "tests/deep/test_a.py", "from tests import helpers"),
        ("shop/tax.py", "shop/a/b.py", "def f():\n    from ..tax import RATE"),
        ("shop/tax.py", "shop/__init__.py", "from . import tax"),
        ("shop/__init__.py", "shop/a.py", "from . import VERSION"),
        ("shop/__init__.py", "shop/deep/a.py", ""),
        ("shop/tax.py", "a.py", "from shop import *"),
        ("plugin.py", "conftest.py", "pytest_plugins = ['plugin']"),
        ("shop/tax.py", "a.py", "patch('shop.tax.RATE')"),
        ("shop/tax.py", "a.py", "import_module(f'shop.{name}')"),
        ("shop/tax.py", "a.py", "import_module('.tax', 'shop')"),
        ("shop/tax.py", "shop/a.py", "import_module(f'.{name}', __package__)"),
        ("shop/__main__.py", "a.py", "run([python, '-m', 'shop'])"),
        ("shop/tax.py", "a.py", "import shop.tax\ndef broken(:"),
    ],
)
def test_importer_is_found(project, target, importer, source):
    index = index_of(project, {target: "", importer: source, "bystander.py": "import os"})
    assert index.importers([target]) == {target: None, importer: target}


def test_same_name_elsewhere_is_not_confused(project):
    files = {
        "one/helpers.py": "",
        "two/helpers.py": "",
        "one/test_a.py": "import helpers, json, click",
        "shop/__init__.py": "",
        "shop/click.py": "import click",
        "space/json.py": "",
    }
    found = index_of(project, files).imports("one/test_a.py")
    assert [one.target for one in found] == ["one/helpers.py", None, None]


def test_package_folder_that_is_itself_on_the_path(project):
    files = {"app/__init__.py": "", "app/routes.py": "", "tests/test_a.py": "import routes"}
    index = index_of(project, files | {"tests/test_b.py": "key = 'routes.first'"})
    assert list(index.importers(["app/routes.py"])) == ["app/routes.py", "tests/test_a.py"]


def test_chains_carry_file_and_line(project):
    files = {
        "src/shop/__init__.py": "",
        "src/shop/domain.py": "\n\nx = 1\nfrom .store import save",
        "src/shop/store.py": "from shop import domain\nfrom sqlalchemy.orm import Session",
    }
    index = index_of(project, files)
    *_, last = index.chains("src/shop/domain.py")
    assert [str(one) for one in last] == [
        "src/shop/domain.py:2 imports shop.store.save",
        "src/shop/store.py:2 imports sqlalchemy.orm.Session",
    ]
    assert index.module_name("src/shop/__init__.py") == "shop"


def test_linked_module_depends_on_its_target(project):
    (project.root / "alias.py").symlink_to("real.py")
    index = index_of(project, {"real.py": "", "a.py": "import alias"})
    assert "a.py" in index.importers(["real.py"])


def test_only_new_content_is_scanned(project, monkeypatch):
    index_of(project, {"a.py": "import b", "b.py": "import c"})
    scanned = []
    scan = cache.scan
    monkeypatch.setattr(cache, "scan", lambda source: scanned.append(source) or scan(source))
    index = index_of(project, {"a.py": "import d", "copy.py": "import c"})
    assert scanned == [b"import d"]
    assert [one.module for one in index.imports("a.py") + index.imports("copy.py")] == ["d", "c"]


def test_damaged_or_unwritable_cache_changes_nothing(project):
    index_of(project, {"a.py": "import b"})
    [path] = Path(Workspace(project.root).state_dir).glob("imports*")
    path.write_bytes(path.read_bytes().replace(b'"b"', b'"x"'))
    assert index_of(project, {}).imports("a.py")[0].module == "b"
    path.unlink()
    path.mkdir()
    assert index_of(project, {}).imports("a.py")[0].module == "b"


def test_deciding_imports_neither_pytest_nor_the_parser():
    code = "import sys; from pinfold.gate import select_by_imports; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pytest", "ast", "msgspec"} & set(loaded)
