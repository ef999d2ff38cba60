"""Recording changes no outcome, and still selects, beside other tools."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

XDIST = "-p", "xdist.plugin"
STYLES = '''
    import asyncio, unittest, pytest, tax
    from hypothesis import given, settings, strategies

    @pytest.fixture
    def anyio_backend():
        return "asyncio"

    @pytest.mark.asyncio
    async def test_asyncio():
        await asyncio.sleep(0)
        assert tax.rate() == 20

    @pytest.mark.anyio
    async def test_anyio():
        assert tax.rate() == 20

    @settings(max_examples=3, deadline=None, database=None, phases=["generate"])
    @given(strategies.booleans())
    def test_hypothesis(flag):
        assert tax.rate() == 20

    class Case(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            cls.rate = tax.rate()

        def test_first(self):
            assert self.rate == 20

        def test_subtests(self):
            with self.subTest(one=1):
                assert self.rate == 20

    def documented():
        """
        >>> tax.rate()
        20
        """
'''


@pytest.fixture
def gate(shop_gate):
    return shop_gate


def test_every_style_of_test(gate, project):
    project.write({"tests/test_styles.py": STYLES})
    plugins = ["pytest_asyncio.plugin", "anyio.pytest_plugin", "pytest_randomly"]
    words = [*(f"-p{one}" for one in plugins), "--doctest-modules", "tests"]
    assert gate(*words)["passed"] == 9
    assert gate.ran(*words) == []
    gate.edit("tax.py", "20", "21")
    assert gate(*words, error="tests_failed")["failed"] == 7
    assert gate(*words, error="tests_failed")["failed"] == 7


def test_coverage_is_measured_and_judges_only_full_runs(gate, project):
    words = "-p", "pytest_cov.plugin", "--cov=tax", "--cov=cart", "--cov-fail-under=100"
    assert gate(*words)["passed"] == 3
    gate.edit("tax.py", "20", "10 + 10")
    assert gate.ran(*words) == ["test_rate"]
    gate.edit("tax.py", "def rate", "def unused():\n    return 0\n\ndef rate")
    assert project.pinfold("gate", "--all", *words).returncode == 1
    assert project.pinfold("gate", *words).returncode == 1


def test_a_debugger_gets_the_terminal(gate, project):
    gate.edit("tax.py", "    return", "    breakpoint()\n    return")
    done = project.pinfold("gate", input="p 6 * 7000\ncontinue\n")
    assert (done.returncode, "42000" in done.stdout) == (0, True)
    gate.edit("tax.py", "breakpoint()", "return 21")
    done = project.pinfold("gate", "--pdb", input="p 6 * 7000\ncontinue\n")
    assert (done.returncode, "42000" in done.stdout) == (1, True)


def test_xdist_and_a_crashing_worker(gate):
    words = *XDIST, "-n2"
    assert gate(*words)["passed"] == 3
    assert gate.ran(*words) == []
    gate.edit("tax.py", "return 20", "import os; os._exit(0)")
    for _ in range(2):
        (failure,) = gate(*words, error="tests_failed")["failures"]
        assert failure["id"] == "tests/test_tax.py::test_rate"


SERVER = """
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver

socketserver.execmodel = get_execmodel("main_thread_only")
listener = socketserver.bind_and_listen(("127.0.0.1", 0), socketserver.execmodel)
print("port", listener.getsockname()[1], flush=True)
socketserver.startserver(listener, loop=False)
"""


@pytest.mark.parametrize("differs", [False, True])
def test_socket_workers_in_folders_of_their_own(gate, project, tmp_path, differs):
    def remotely():
        words = [*XDIST, "--dist=load"]
        with ExitStack() as stack:
            for folder in folders:
                server = subprocess.Popen(
                    [sys.executable, "-c", SERVER],
                    cwd=folder,
                    env=project.env,
                    stdout=subprocess.PIPE,
                    text=True,
                )
                stack.enter_context(server)
                stack.callback(server.kill)
                port = next(one for one in server.stdout if one.startswith("port")).split()[1]
                words += ["--tx", f"socket=127.0.0.1:{port}//chdir={folder}"]
            done = project.pinfold("--json", "gate", *words)
        envelope = json.loads(done.stdout)
        assert envelope["data"]["passed"] == 3, done.stderr
        return envelope

    folders = [shutil.copytree(project.root, tmp_path / name) for name in ("one", "two")]
    if differs:
        gate.edit("tax.py", "20", "21")
    first = remotely()
    if differs:
        assert first["error"]["code"] == "worker_differs"
        assert "test_rate" in gate.ran(*XDIST, error="tests_failed")
    else:
        assert first["ok"]
        assert gate.ran(*XDIST) == []
        gate.edit("tax.py", "20", "21")
        assert gate.ran(*XDIST, error="tests_failed") == ["test_rate"]
