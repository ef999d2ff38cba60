import contextlib
import glob
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pinfold.harness import no_files


def in_a_thread(path):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(path.read_text)


TOUCHES = {
    "write": lambda path: path.write_text("new"),
    "read": Path.read_bytes,
    "exists": Path.exists,
    "isdir": os.path.isdir,
    "access": lambda path: os.access(path, os.R_OK),
    "list": lambda path: list(path.parent.iterdir()),
    "glob": lambda path: glob.glob(f"{path.parent}/*"),
    "mkdir": lambda path: path.with_name("new").mkdir(),
    "remove": Path.unlink,
    "move": lambda path: shutil.move(path, path.with_name("new")),
    "tempfile": lambda path: tempfile.mkstemp(dir=path.parent),
    "sqlite": lambda path: sqlite3.connect(path.with_name("new")),
    "program": lambda path: subprocess.run(["rm", path]),
    "thread": in_a_thread,
}


@pytest.mark.parametrize("touch", TOUCHES)
def test_a_touch_is_refused_and_fails_even_when_swallowed(touch, tmp_path):
    (path := tmp_path / "file").write_text("old")
    stat = os.stat
    with pytest.raises(AssertionError, match="file system was touched"):  # noqa: SIM117
        with no_files(), contextlib.suppress(Exception):
            TOUCHES[touch](path)
    assert os.listdir(tmp_path) == ["file"] and path.read_text() == "old"
    assert os.stat is stat and stat in os.supports_fd


def test_what_is_not_a_touch(tmp_path, monkeypatch):
    (tmp_path / "lazily_imported.py").write_text("VALUE = 1")
    (allowed := tmp_path / "data").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    with no_files(allow=[allowed]):
        assert __import__("lazily_imported").VALUE == 1
        assert "format_stack" in traceback.format_stack()[-1]
        sqlite3.connect(":memory:").close()
        Path(os.devnull).write_text("x")
        (allowed / "file").write_text("x")
    del sys.modules["lazily_imported"]
    with pytest.raises(AssertionError, match="data2"), no_files(allow=[allowed]):
        (allowed / ".." / "data2").exists()


def test_the_marker_covers_the_test_and_its_fixtures(lean_pytester):
    lean_pytester.makepyfile(
        test_marked="""
        import os, pytest
        pytestmark = pytest.mark.pinfold_no_files

        @pytest.fixture
        def hub():
            return os.path.exists("hub.json")

        def test_clean(tmp_path, capfd): print("fine")
        def test_fixture(hub): pass
        def test_own_failure(): assert [1] == [2]
        def test_writes(tmpdir): tmpdir.join("x").write("x")

        @pytest.mark.pinfold_no_files(allow=["hub.json"])
        def test_allowed(hub): pass
    """
    )
    result = lean_pytester.runpytest("--strict-markers")
    result.assert_outcomes(passed=2, failed=2, errors=1)
    result.stdout.fnmatch_lines(["*test_marked.py:6: os.stat('hub.json')", "E*assert*==*"])
