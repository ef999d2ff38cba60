"""The gate sees through the harness: what a child process ran, and what a rule read."""

import re

FILES = {
    "pyproject.toml": "[tool.pytest.ini_options]\npythonpath = ['src']\n",
    "src/tool.py": """
        import sys

        def greet():
            return "hello"

        def leave():
            return "bye"

        print(greet() if sys.argv[1] == "greet" else leave())
    """,
    "src/server.py": """
        import os, socket

        def motto():
            return "ready"

        print(motto())
        listener = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
        while True:
            listener.accept()[0].close()
    """,
    "lib/short.py": "x = 1\n",
    "tests/test_all.py": """
        import contextlib, os, sys, pytest
        from pinfold.harness import no_files
        from pinfold.rules import assert_sizes

        def test_command(cli_harness):
            assert cli_harness([sys.executable, "-m", "tool"]).run_ok("greet").stdout == "hello\\n"

        def test_server(service_process):
            server = service_process([sys.executable, "-m", "server"])
            server.kill()
            assert server.log == "ready\\n"

        def test_rule():
            assert_sizes("lib", file_lines=1)

        def test_guard(tmp_path):
            for touch in (os.path.exists, os.listdir, open, lambda path: os.open(path, 0)):
                with pytest.raises(AssertionError), no_files(), contextlib.suppress(OSError):
                    touch(tmp_path / "absent")
    """,
}


def test_changes_behind_the_harness_reach_their_tests(project):
    def gate(**env):
        done = project.pinfold("gate", "-rA", env=env)
        lines = re.findall(r"^(PASSED|FAILED) \S+::test_(\w+)", done.stdout, re.MULTILINE)
        assert done.returncode == any(state == "FAILED" for state, _ in lines), done.stdout
        return {test: state for state, test in lines}

    project.write(FILES).commit()
    assert gate() == dict.fromkeys(["command", "guard", "rule", "server"], "PASSED")
    project.write({"README.md": "Unrelated."})
    assert gate(UNRELATED="1") == {}
    project.write(
        {
            "src/tool.py": FILES["src/tool.py"].replace("hello", "howdy"),
            "src/server.py": FILES["src/server.py"].replace("ready", "steady"),
            "lib/long.py": "x = 1\ny = 2\n",
        }
    )
    assert gate() == dict.fromkeys(["command", "rule", "server"], "FAILED")
