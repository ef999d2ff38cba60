import contextlib
import os
import signal
import subprocess
import time

import pytest

SHOP = {
    "pyproject.toml": "[tool.pytest.ini_options]\npythonpath = ['.']\n",
    "tax.py": "def rate():\n    return 20\n",
    "cart.py": "def size():\n    return 1\n",
    "tests/test_cart.py": "import cart\n\ndef test_size():\n    assert cart.size() == 1\n",
    "tests/test_tax.py": """
        import tax

        def test_rate():
            assert tax.rate() == 20

        def test_other():
            pass
    """,
}


class Gate:
    """`pinfold gate` in a project. A call checks the error's code, and returns the data."""

    def __init__(self, project):
        self.project = project

    def __call__(self, *arguments, error=None, **options):
        self.envelope = envelope = self.project.json("gate", *arguments, **options)
        assert (None if envelope["ok"] else envelope["error"]["code"]) == error, envelope
        return envelope["data"]

    def ran(self, *arguments, **options):
        """The selected tests, without their files."""
        return sorted(one.partition("::")[2] for one in self(*arguments, **options)["selected"])

    def edit(self, name, old, new):
        text = (self.project.root / name).read_text()
        assert old in text
        self.project.write({name: text.replace(old, new)})

    def settings(self, text):
        self.project.write(
            {"pyproject.toml": f"{SHOP['pyproject.toml']}{text}\n"},
        )

    @contextlib.contextmanager
    def started(self, *arguments, until=None):
        """A gate in a process group of its own, once the file `until` exists."""
        process = subprocess.Popen(
            ["pinfold", "--json", "gate", *arguments],
            cwd=self.project.root,
            env=self.project.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        with process:
            try:
                deadline = time.monotonic() + 120
                while until and not until.exists():
                    assert process.poll() is None
                    assert time.monotonic() < deadline
                    time.sleep(0.01)
                yield process
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def make_gate():
    return Gate


@pytest.fixture
def shop_gate(project):
    """The gate of a committed project with three tests, and no record yet."""
    return Gate(project.write(SHOP).commit())
