import signal
import subprocess

import pytest

from pinfold.harness import eventually

TESTS = """
    import os, pathlib, time
    import app

    def test_app():
        pathlib.Path("output.txt").write_text(str(time.time()))
        assert app.value() == pathlib.Path("expected.txt").read_text()
"""


@pytest.fixture
def screen(project, tmp_path):
    project.write({"pytest.ini": "[pytest]\npythonpath = .", "test_app.py": TESTS})
    project.write({"app.py": "def value():\n    return 'a'\n", "expected.txt": "a"})
    with (tmp_path / "screen").open("w") as file:
        process = subprocess.Popen(
            ["pinfold", "watch"],
            cwd=project.root,
            env=project.env,
            stdout=file,
            stderr=file,
            # A shell's background job inherits an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def read(waits):
        def settled():
            text = (tmp_path / "screen").read_text()
            assert text.count("Waiting for a change") == waits, text
            return text

        return eventually(settled, timeout=60)

    yield read
    process.send_signal(signal.SIGINT)
    try:
        assert process.wait(60) == 130
    finally:
        process.kill()


def test_each_save_runs_the_gate_once(project, screen):
    assert "Green" in screen(1)

    project.write({"expected.txt": "b"})
    lines = screen(2).partition("Saved expected.txt.\n")[2].splitlines()
    assert lines[0].startswith("FAILED test_app.py::test_app: ")
    assert lines[-2] == "pinfold: Red."

    before = (project.root / "output.txt").read_text()
    project.write({"app.py": "import time\ndef value():\n    time.sleep(600)\n"})
    eventually(lambda: (project.root / "output.txt").read_text() != before, timeout=60)
    project.write({"app.py": "def value():\n    return 'b'\n"})
    text = screen(3)
    assert "That run is out of date" in text
    assert text.splitlines()[-2] == "pinfold: Green."
    assert "Saved output.txt" not in text
