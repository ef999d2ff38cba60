"""What a test does for itself must not make it, or others, run again."""

import pytest

FILES = {
    "notes.txt": "Unread.",
    "test_it.py": """
        import os, threading

        def test_thread():
            thread = threading.Thread(target=lambda: None)
            thread.start()
            thread.join()

        def test_child_reads_a_temporary_file(tmp_path):
            (tmp_path / "made").write_text("1")
            if not (child := os.fork()):
                os._exit(int((tmp_path / "made").read_text()) - 1)
            assert os.waitpid(child, 0)[1] == 0
            (tmp_path / "made").unlink()

        def test_after(): pass
    """,
}


def test_ended_threads_and_temporary_files_leave_nothing_due(project):
    assert "3 passed" in project.write(FILES).commit().pinfold("gate").stdout
    done = project.write({"notes.txt": "Still unread."}).pinfold("gate", "-v")
    assert done.returncode == 0
    assert "test session starts" not in done.stdout + done.stderr


WARMED = """
    import functools, pathlib
    class Lazy:
        @functools.cached_property
        def n(self): return int(pathlib.Path("n.txt").read_text())
    lazy = Lazy()
    TABLE = {"k": lazy.n}
"""


def test_a_cache_that_an_import_stops_filling_is_still_followed(project):
    test = "import app\ndef test_n(): assert app.lazy.n == 1\n"
    project.write({"app.py": WARMED, "n.txt": "1", "test_it.py": test}).commit()
    assert project.pinfold("gate").returncode == 0
    assert project.write({"app.py": WARMED.replace("lazy.n", "0")}).pinfold("gate").returncode == 0
    assert project.write({"n.txt": "2"}).pinfold("gate").returncode == 1


CACHED = {
    "app.py": """
        import functools, pathlib
        def read(name): return pathlib.Path(name).read_text()
        @functools.cache
        def text(name): return read(name)
    """,
    "a.txt": "1",
    "b.txt": "1",
    "test_a.py": "import app\ndef test_fills(): app.text('a.txt')\n",
    "test_b.py": "import app\ndef test_is_served(): assert app.text('a.txt') == '1'\n",
}


@pytest.mark.parametrize(
    "filler",
    [None, "def test_new(): pass\n", "import app\ndef test_fills(): app.text('b.txt')\n"],
    ids=["file deleted", "test deleted", "another key"],
)
def test_a_cache_is_followed_after_the_test_that_filled_it_is_gone(project, filler):
    assert project.write(CACHED).commit().json("gate")["ok"]
    project.write({"test_a.py": filler}) if filler else (project.root / "test_a.py").unlink()
    assert project.json("gate")["ok"]
    assert project.write({"a.txt": "22"}).json("gate")["data"]["failed"] == 1
