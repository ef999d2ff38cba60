import os
import subprocess
import sys
import venv

import pytest

from pinfold.core.errors import BadInput
from pinfold.core.git import Workspace
from pinfold.gate import Scratch
from pinfold.gate.audit import copying

FINDER = """
import sys
from importlib.machinery import PathFinder

class Finder:
    def find_spec(name, path=None, target=None):
        return PathFinder.find_spec(name, [{src!r}]) if name == "shop" else None

sys.meta_path.{where}Finder)
"""


@pytest.fixture
def shop(project):
    return project.write({"src/shop/__init__.py": "RATE = 1\n", "pyproject.toml": ""})


@pytest.fixture
def install(tmp_path, shop):
    """An environment with these files in its site-packages."""

    def make(files):
        venv.create(tmp_path / "env", symlinks=True)
        [site] = tmp_path.glob("env/lib/*/site-packages")
        for name, text in files.items():
            (site / name).parent.mkdir(exist_ok=True)
            (site / name).write_text(text.replace("{src!r}", repr(str(shop.root / "src"))))
        return str(tmp_path / "env/bin/python")

    return make


def rate(scratch):
    return scratch.run([scratch.python, "-c", "import shop; print(shop.RATE)"]).stdout.strip()


@pytest.mark.parametrize(
    "files",
    [
        {"shop.pth": "import sys; sys.path.append({src!r})"},
        {"shop.pth": "import finder", "finder.py": FINDER.replace("{where}", "append(")},
        {"shop/__init__.py": "RATE = 0"},
    ],
    ids=["path", "finder", "not editable"],
)
def test_copy_is_imported_and_no_bytecode_hides_an_edit(shop, install, files):
    with Scratch(Workspace(shop.root), python=install(files)) as scratch:
        module = scratch.root / "src/shop/__init__.py"
        stamp = module.stat().st_mtime
        assert rate(scratch) == b"1"
        with scratch.changed({"src/shop/__init__.py": b"RATE = 2\n"}):
            os.utime(module, (stamp, stamp))
            assert rate(scratch) == b"2"
        assert rate(scratch) == b"1"
    assert not scratch.root.exists()
    assert [path.name for path in (shop.root / "src/shop").iterdir()] == ["__init__.py"]


def test_install_that_cannot_be_redirected_is_refused(shop, install):
    files = {"shop.pth": "import finder", "finder.py": FINDER.replace("{where}", "insert(0, ")}
    with pytest.raises(BadInput, match="`shop` is imported from"):
        Scratch(Workspace(shop.root), python=install(files))


def test_what_is_copied(shop, monkeypatch):
    monkeypatch.setattr(copying, "IGNORED_LIMIT", 50_000)
    shop.write({".gitignore": "_version.py\ndump/\n", "gone.py": "", "big": "x" * 60_000})
    shop.commit().git("tag", "v1")
    (shop.root / "gone.py").unlink()
    shop.write({"new é.py": "", "src/shop/_version.py": "", "env/pyvenv.cfg": ""})
    shop.write({"dump/rows": "x" * 60_000, "src/shop/__init__.py": "RATE = 3"})
    with Scratch(Workspace(shop.root)) as scratch:
        names = {path.name for path in scratch.root.iterdir()}
        assert names == {".git", ".gitignore", "big", "new é.py", "pyproject.toml", "src"}
        assert (scratch.root / "src/shop/_version.py").exists()
        assert (scratch.root / "src/shop/__init__.py").read_text() == "RATE = 3"
        assert scratch.left_out == ["dump"]
        assert scratch.git("describe", "--tags", "--dirty").startswith("v1-1-")
        assert scratch.git("status", "--short") == scratch.git("remote") == ""


def test_nothing_reaches_the_original(shop, tmp_path, monkeypatch):
    (tmp_path / "outside.py").write_text("kept")
    (shop.root / "out.py").symlink_to("../outside.py")
    (shop.root / "in.py").symlink_to(shop.root / "src/shop/__init__.py")
    head = shop.commit().git("rev-parse", "HEAD")
    monkeypatch.setenv("GIT_DIR", str(shop.root / ".git"))
    monkeypatch.setenv("DATA", str(shop.root / "src"))
    with Scratch(Workspace(shop.root)) as scratch:
        assert scratch.env["DATA"] == str(scratch.root / "src")
        with scratch.changed({"in.py": b"RATE = 2"}):
            assert (shop.root / "in.py").read_text() == "RATE = 1\n"
        with pytest.raises(BadInput, match="leads out"), scratch.changed({"out.py": b""}):
            pass
        assert (scratch.root / "out.py").read_text() == "kept"
    assert shop.git("rev-parse", "HEAD") == head
    assert shop.git("status", "--short") == ""


def test_what_a_run_did_to_the_copy_is_undone(shop):
    shop.write({"rows.txt": b"a\r\n", ".gitattributes": "* text eol=lf"}).git("init", "-q")
    with Scratch(Workspace(shop.root)) as scratch:
        with scratch.changed({"added/a.py": b"", "pyproject.toml": None}):
            assert scratch.run("echo b > rows.txt; touch litter").ok
        assert (scratch.root / "rows.txt").read_bytes() == b"a\r\n"
        left = [
            (scratch.root / name).exists() for name in ("litter", "added/a.py", "pyproject.toml")
        ]
        assert left == [False, False, True]


def test_gate_package_loads_its_parts_only_when_asked():
    code = "import sys, pinfold.gate; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not [name for name in loaded if name.startswith("pinfold.gate.")]
