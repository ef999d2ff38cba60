import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from pinfold.core.errors import BadInput
from pinfold.model.scriptfile import follow

SCRIPT = """
expect:
  - reply: first
once:
  - when: case-1
    error: {status: 429, retry_after: 1}
rules:
  - when: case-1
    reply: {text: standing, usage: {input: 3}}
  - when: slow
    reply: at last
    hold: {name: door}
load: [plan@v1]
"""
FILES = {"script.yaml": SCRIPT, "cassettes/plan@v1/case-2.yaml": "calls: [reply: replayed]"}
CLIENT = """
import os, urllib.request
body = b'{"model": "m", "input": "hi"}'
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/responses", body)
"""


@contextmanager
def serving(project):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        ["pinfold", "serve", "script.yaml"], cwd=project.root, env=project.env, **options
    ) as server:
        try:
            yield server, server.stdout.readline().strip()
        finally:
            server.kill()


def test_serves_a_script_until_it_is_stopped(project, ask, post):
    with serving(project.write(FILES)) as (server, url), ThreadPoolExecutor() as pool:
        assert url.startswith("http://127.0.0.1:")
        heard = [ask(url, text) for text in ("x", "case-1", "case-1", "case-2")]
        assert heard == ["first", 429, "standing", "replayed"]
        slow = pool.submit(ask, url, "slow")
        assert post(url, "/pinfold/holds/door/wait", b"")[0] == 200 and not slow.done()
        post(url, "/pinfold/holds/door/release", b"")
        assert slow.result() == "at last"
        server.terminate()
        assert server.wait(60) == 0


def test_unexpected_call_sets_the_exit_code(project, ask):
    with serving(project.write({"script.yaml": "rules: []"})) as (server, url):
        assert ask(url, "surprise") == 400
        server.send_signal(signal.SIGINT)
        assert server.wait(60) == 1
        assert "surprise" in server.stderr.read()


def test_runs_a_command_against_the_server(project):
    project.write({"s.json": '{"expect": [{"reply": {"usage": {"input": 4}}}]}', "none.json": "{}"})
    data = project.json("serve", "s.json", "--", sys.executable, "-c", CLIENT)["data"]
    assert (data["usage"], data["requests"][0]["messages"][0]["text"]) == ({"input": 4}, "hi")
    assert "Never used" in project.json("serve", "s.json", "--", "true")["error"]["message"]
    assert project.json("serve", "none.json", "--", "false")["error"]["code"] == "command_failed"
    assert project.json("serve", "absent.yaml")["error"]["exit_code"] == 2


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("rule: []", r"s.yaml: \$: unknown key `rule`. Did you mean `rules`"),
        ("once: [{when: a}]", r"\$.once\[0\]: Give either"),
        ("expect: [{error: {status: 200}}]", r"\$.expect\[0\].error: .*400 to 599"),
        ("rules: [{reply: a, hold: {name: h, at: 5}}]", r"\$.rules\[0\]: Hold.at is 5"),
        ("rules: [{when: a, reply: b}, {when: a, reply: c}]", r"\$.rules\[1\]: An earlier rule"),
        ("load: [plan@v9]", r"\$.load\[0\]: No cassettes"),
        ("rules:\n\t- reply: a", r"s.yaml:2:1"),
    ],
)
def test_malformed_script_names_its_place(scripted_model, tmp_path, text, complaint):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(BadInput, match=complaint):
        follow(scripted_model, str(tmp_path / "s.yaml"))
