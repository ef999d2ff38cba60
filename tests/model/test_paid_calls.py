"""Ways in which a call could reach a provider by accident. A scripted model plays the provider."""

import pytest

from pinfold.model import ScriptedModel

RAW_CLIENT = """
import json, os, urllib.request

def ask(base):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "hi"}]}).encode()
    try:
        with urllib.request.urlopen(base + "/chat/completions", body) as answer:
            return json.load(answer)["choices"][0]["message"]["content"]
    except Exception as error:
        return type(error).__name__
"""


@pytest.fixture
def paid(project):
    with ScriptedModel() as model:
        model.when().reply("PAID")
        project.env |= {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "made-up-real-key"}
        project.env["SPELLED_OUT"] = model.url
        project.write({"pyproject.toml": "", "client.py": RAW_CLIENT})
        yield model


FORGETFUL = "import client, os\ndef test_b(): client.ask(os.environ['OPENAI_BASE_URL'])\n"


def test_guard_does_not_depend_on_what_is_collected(project, paid):
    project.write({"test_a.py": "def test_a(scripted_model): pass\n"}).commit()
    assert project.pinfold("gate").returncode == 0
    project.write({"test_b.py": FORGETFUL})
    for done in (project.pinfold("gate"), project.pytest("test_b.py")):
        assert done.returncode == 1
        assert "Stopped a connection" in done.stdout
    assert paid.requests == []


def test_project_without_the_scripted_model_is_guarded_only_if_it_says_so(project, paid):
    project.write({"test_b.py": FORGETFUL})
    assert (project.pytest().returncode, len(paid.requests)) == (0, 1)
    project.write({"pyproject.toml": "[tool.pinfold.model]\nguard = true\n"})
    assert (project.pytest().returncode, len(paid.requests)) == (1, 1)


def test_client_made_at_import_reaches_the_script_or_in_a_live_test_its_provider(project, paid):
    conftest = """
        import os
        os.environ.setdefault("ANTHROPIC_API_KEY", "for tests")
        os.environ["AT_IMPORT"] = os.environ["OPENAI_BASE_URL"]
        """
    tests = """
        import client, os, pytest

        def test_scripted(scripted_model):
            scripted_model.expect("scripted")
            assert client.ask(os.environ["AT_IMPORT"]) == "scripted"

        def test_forgetful(): client.ask(os.environ["AT_IMPORT"])
        def test_default_is_not_lost(): assert os.environ["ANTHROPIC_API_KEY"]

        @pytest.mark.live
        def test_live(): assert client.ask(os.environ["AT_IMPORT"]) == "PAID"
        """
    done = project.write({"conftest.py": conftest, "test_it.py": tests}).pytest()
    assert "1 failed, 3 passed" in done.stdout and "FAILED test_it.py::test_forget" in done.stdout
    [request] = paid.requests
    assert request.headers["authorization"] == "Bearer made-up-real-key"


def test_children_and_uvloop_are_guarded(project, paid):
    pytest.importorskip("uvloop")
    tests = """
        import asyncio, contextlib, os, subprocess, sys

        def test_child(scripted_model):
            code = "import client, os; client.ask(os.environ['SPELLED_OUT'])"
            subprocess.run([sys.executable, "-c", code], check=True)

        def test_uvloop():
            import uvloop

            port = int(os.environ["SPELLED_OUT"].rpartition(":")[2])
            with contextlib.suppress(Exception):
                uvloop.run(asyncio.open_connection("127.0.0.1", port))
        """
    done = project.write({"test_it.py": tests}).pytest()
    assert "2 failed" in done.stdout and done.stdout.count("\nStopped a connection") == 2
    assert paid.requests == []


def test_harness_and_dotenv(project, paid):
    pytest.importorskip("dotenv")
    del project.env["OPENAI_BASE_URL"], project.env["OPENAI_API_KEY"]
    app = """
        import client, dotenv, os
        dotenv.load_dotenv()
        print(client.ask(os.environ["OPENAI_BASE_URL"]), flush=True)
        if "PORT" in os.environ:
            import socket, time
            server = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
            time.sleep(60)
        """
    tests = """
        import sys

        def test_it(scripted_model, cli_harness, service_process):
            scripted_model.expect("one", "two")
            assert cli_harness([sys.executable, APP]).run_ok().stdout == "one\\n"
            assert service_process([sys.executable, APP]).log == "two\\n"

        def test_without_the_fixture(cli_harness):
            cli_harness([sys.executable, APP]).run_ok()

        def test_recorded(scripted_model, cli_harness):
            scripted_model.load("p@v1")
            cli_harness([sys.executable, APP]).run_ok()

        APP = __file__.replace("test_it.py", "app.py")
        """
    dotenv = f"OPENAI_BASE_URL={paid.url}\nOPENAI_API_KEY=key-from-the-file\n"
    project.write({"app.py": app, "test_it.py": tests, ".env": dotenv})
    done = project.pytest("-k", "not recorded")
    assert "1 failed, 1 passed" in done.stdout and "Stopped a connection" in done.stdout
    assert paid.requests == []
    assert project.pytest("-k", "recorded", "--model-mode=record").returncode == 0
    assert paid.requests[0].headers["authorization"] == "Bearer key-from-the-file"


def test_server_answers_under_gevent(project):
    pytest.importorskip("gevent")
    tests = """
        import client, gevent, http.client

        def test_it(scripted_model):
            scripted_model.when().reply("pong")
            address = scripted_model.url.removeprefix("http://")
            idle = [http.client.HTTPConnection(address) for _ in range(6)]
            for connection in idle:
                connection.connect()
            calls = [gevent.spawn(client.ask, scripted_model.url) for _ in range(8)]
            assert [call.get(timeout=20) for call in calls] == ["pong"] * 8
        """
    patch = "from gevent import monkey\nmonkey.patch_all()\n"
    project.write({"conftest.py": patch, "client.py": RAW_CLIENT, "test_it.py": tests})
    assert "1 passed" in project.pytest(timeout=60).stdout


def test_cassettes_load_under_pyfakefs(project):
    pytest.importorskip("pyfakefs")
    tests = """
        import client, os

        def test_it(fs, scripted_model):
            scripted_model.load("p@v1")
            assert client.ask(scripted_model.url) == "from the disk"
            assert not os.path.exists(__file__)
        """
    cassette = "calls: [reply: from the disk]"
    project.write(
        {"client.py": RAW_CLIENT, "test_it.py": tests, "cassettes/p@v1/hi.yaml": cassette}
    )
    assert "1 passed" in project.pytest("-p", "pyfakefs.pytest_plugin").stdout
