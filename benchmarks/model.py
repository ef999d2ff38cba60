"""The scripted model beside aimock, llmock and vcrpy. Needs uv and npm.

    python benchmarks/model.py start | requests | sdk | per-test | matching

Every tool answers the same Chat Completions request for the same client, in turns, and one
answer of each turn is checked. A figure is the best turn, and a turn of many calls
is their median.
"""

import argparse
import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from statistics import median

TEXT = "".join(f"w{n:02} " for n in range(50))  # 50 chunks of 4 characters for every tool
PEERS = ("aimock", "llmock", "vcrpy")
PATH = "/v1/chat/completions"
JSON = {"content-type": "application/json"}
BIN = Path(sys.executable).parent


def install(folder):
    if not (folder / "python").exists():
        target = ["--python", sys.executable, "--target", folder / "python"]
        subprocess.run(
            ["uv", "pip", "install", "-q", "--compile-bytecode", *target, "llmock", "vcrpy"],
            check=True,
        )
    if not (folder / "node_modules").exists():
        subprocess.run(
            ["npm", "install", "--silent", "--prefix", folder, "@copilotkit/aimock"], check=True
        )
    sys.path.append(str(folder / "python"))
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def question(stream=False, case="case-1"):
    return {"model": "m", "messages": [{"role": "user", "content": case}], "stream": stream}


def post(connection, body, path=PATH):
    connection.request("POST", path, body, JSON)
    response = connection.getresponse()
    data = response.read()
    assert response.status < 300, data
    return data


def check(data, stream):
    if not stream:
        assert json.loads(data)["choices"][0]["message"]["content"] == TEXT
        return
    events = [json.loads(line[5:]) for line in data.splitlines() if line.startswith(b"data: {")]
    chunks = [one["choices"][0]["delta"].get("content") for one in events if one["choices"]]
    assert "".join(filter(None, chunks)) == TEXT and len(list(filter(None, chunks))) in (50, 51)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


FLOOR = """
import socket, sys, threading
def serve(client):
    while data := client.recv(65536):
        if data.endswith(b"}"):
            client.sendall(answer)
answer, server = sys.stdin.buffer.read(), socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
while True:
    threading.Thread(target=serve, args=server.accept()[:1]).start()
"""


@contextmanager
def floor(port, stream):
    """A process that sends pinfold's answer back unread: what the client and the socket cost."""
    body = plain_call(port, stream)()
    kind = b"text/event-stream" if stream else b"application/json"
    head = b"HTTP/1.1 200 OK\r\ncontent-type: %b\r\ncontent-length: %d\r\n\r\n" % (kind, len(body))
    with subprocess.Popen(
        [sys.executable, "-c", FLOOR], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        try:
            process.stdin.write(head + body)
            process.stdin.close()
            yield int(process.stdout.readline())
        finally:
            process.kill()


class Bench:
    def __init__(self, peers, work):
        self.peers, self.work = peers, work
        self.env = os.environ | {"PYTHONPATH": str(peers / "python")}
        (work / "script.yaml").write_text(f'rules:\n- when: case-1\n  reply: "{TEXT}"\n')
        fixture = {"match": {"userMessage": "case-1"}, "response": {"content": TEXT}}
        (work / "aimock.json").write_text(json.dumps({"fixtures": [fixture]}))

    @contextmanager
    def server(self, tool):
        """Yields the port once the server accepts connections and knows its answer."""
        port = free_port()
        command = {
            "pinfold": [BIN / "pinfold", "serve", "script.yaml"],
            "aimock": [
                self.peers / "node_modules/.bin/llmock",
                "-f",
                "aimock.json",
                "-c",
                "4",
                "--log-level",
                "silent",
            ],
            "llmock": [
                sys.executable,
                self.peers / "python/bin/llmock",
                "serve",
                "--log-level",
                "error",
            ],
        }[tool]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        env = self.env if tool == "llmock" else None
        with subprocess.Popen(
            [*command, "--port", str(port)], cwd=self.work, env=env, **quiet
        ) as process:
            try:
                connection = http.client.HTTPConnection("127.0.0.1", port)
                while not connection.sock:
                    assert process.poll() is None, f"{tool} did not start"
                    try:
                        connection.connect()
                    except ConnectionRefusedError:
                        time.sleep(0.001)
                if tool == "llmock":
                    script = {"behaviors": [{"type": "reply", "text": TEXT, "times": None}]}
                    post(connection, json.dumps(script), "/_llmock/scenario")
                connection.close()
                yield port
            finally:
                process.kill()

    def tape(self, stream, call=None):
        """Records a vcrpy cassette, and returns its path and the port that it stands for."""
        import vcr

        path = self.work / f"vcr-{stream}.yaml"
        with self.server("pinfold") as port, vcr.use_cassette(path):
            (call or plain_call)(port, stream)()
        return path, port

    def start(self):
        path, taped = self.tape(False)
        client = (
            "c = http.client.HTTPConnection('127.0.0.1', port); "
            f"c.request('POST', {PATH!r}, {json.dumps(question())!r}); "
            "print(c.getresponse().read().decode(), flush=True)"
        )
        replay = (
            f"import http.client, vcr\nport = {taped}\n"
            f"with vcr.use_cassette({str(path)!r}): {client}"
        )

        def first_reply(tool):
            began = time.perf_counter()
            with ExitStack() as stack:
                if tool == "vcrpy":
                    process = subprocess.Popen(
                        [sys.executable, "-c", replay], env=self.env, stdout=subprocess.PIPE
                    )
                    data = stack.enter_context(process).stdout.readline()
                else:
                    data = plain_call(stack.enter_context(self.server(tool)), False)()
                check(data, False)
                return time.perf_counter() - began

        tools = ("pinfold", "aimock", "llmock", "vcrpy")
        compare("start to first reply", {t: lambda t=t: first_reply(t) for t in tools}, 11)

    def calls(self, title, call, count, verify):
        import vcr

        from pinfold.model import ScriptedModel

        with ExitStack() as stack:
            model = stack.enter_context(ScriptedModel())
            model.when("case-1").reply(TEXT)
            ports = {"pinfold": int(model.url.rpartition(":")[2])}
            ports["pinfold serve"] = stack.enter_context(self.server("pinfold"))
            ports |= {tool: stack.enter_context(self.server(tool)) for tool in ("aimock", "llmock")}
            for stream in (False, True):
                ports["floor"] = stack.enter_context(floor(ports["pinfold"], stream))
                path, ports["vcrpy"] = self.tape(stream, call)

                def turn(tool, stream=stream, path=path):
                    options = {"allow_playback_repeats": True, "record_mode": "none"}
                    with vcr.use_cassette(path, **options) if tool == "vcrpy" else nullcontext():
                        send = call(ports[tool], stream)
                        verify(send(), stream)
                        return median(timed(send) for _ in range(count))

                name = f"{'50-chunk stream' if stream else 'plain request'}, {title}"
                compare(name, {tool: lambda tool=tool: turn(tool) for tool in ports}, 7)
                path.unlink()

    def requests(self):
        self.calls("http.client", plain_call, 400, check)
        self.calls(
            "a new connection each", lambda *given: plain_call(*given, reuse=False), 200, check
        )

    def sdk(self):
        def verify(text, stream):
            assert text == TEXT

        self.calls("the openai SDK", sdk_call, 40, verify)

    def per_test(self):
        path, _ = self.tape(False)
        conftest = f"""
import http.client, time, pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(times=[]):
    began = time.perf_counter()
    result = yield
    times.append(time.perf_counter() - began)
    if len(times) == 1000:
        print("\\nseconds", sorted(times)[500])
    return result

@pytest.fixture
def nothing():
    yield

@pytest.fixture
def cassette():
    import vcr
    with vcr.use_cassette({str(path)!r}):
        yield

@pytest.fixture(scope="session")
def control(): return http.client.HTTPConnection("127.0.0.1", PORT)

@pytest.fixture
def aimock(control, monkeypatch):
    for name in ("OPENAI", "ANTHROPIC", "GOOGLE_GEMINI"):
        monkeypatch.setenv(name + "_BASE_URL", "http://127.0.0.1:PORT")
        monkeypatch.setenv(name + "_API_KEY", "dummy")
    control.request("POST", "/__aimock/reset")
    assert b"true" in control.getresponse().read()
"""
        tools = {
            "empty": ("", []),
            "pinfold": ("scripted_model", ["-p", "pinfold.plugin"]),
            "pinfold_scripted_model": ("pinfold_scripted_model", ["-p", "pinfold.plugin"]),
            "floor": ("nothing", []),
            "aimock": ("aimock", []),
            "llmock": ("llmock", ["-p", "llmock.pytest_plugin"]),
            "vcrpy": ("cassette", []),
        }

        def run(tool):
            fixture, plugins = tools[tool]
            tests = "".join(f"def test_{n}({fixture}): pass\n" for n in range(1000))
            (self.work / f"test_{tool}.py").write_text(tests)
            command = [sys.executable, "-m", "pytest", "-q", "-s", *plugins, f"test_{tool}.py"]
            env = self.env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
            done = subprocess.run(command, cwd=self.work, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout
            return float(done.stdout.partition("seconds ")[2].split()[0])

        with self.server("aimock") as port:
            (self.work / "conftest.py").write_text(conftest.replace("PORT", str(port)))
            times = measure({tool: lambda tool=tool: run(tool) for tool in tools}, 5)
        empty = times.pop("empty")
        show(
            f"added to an empty test of {empty * 1000:.3f} ms",
            {t: s - empty for t, s in times.items()},
        )

    def matching(self):
        from pinfold.model import ScriptedModel

        for count in (10, 1000, 10_000):
            folder = self.work / f"plan@{count}"
            folder.mkdir()
            for n in range(count):
                call = f'- prompt: |\n    user:\n      case-{n}\n  reply: "{TEXT}"\n'
                (folder / f"case-{n}.yaml").write_text(f"case: case-{n}\ncalls:\n{call}")
            with ScriptedModel() as model:
                loads = [timed(lambda f=folder: model.load(f.name, folder=f.parent)) for _ in "12"]
                connection = http.client.HTTPConnection(model.url.removeprefix("http://"))
                bodies = [
                    json.dumps(question(case=f"case-{n * 7919 % count}")) for n in range(3000)
                ]
                check(post(connection, bodies[0]), False)
                each = median(timed(lambda b=b, c=connection: post(c, b)) for b in bodies)
            print(
                f"{count} cassettes: {each * 1000:.3f} ms a request; "
                f"load {loads[0] * 1000:.0f} ms, again {loads[1] * 1000:.0f} ms"
            )


def plain_call(port, stream, reuse=True):
    connection, body = (
        http.client.HTTPConnection("127.0.0.1", port),
        json.dumps(question(stream)).encode(),
    )

    def send():
        data = post(connection, body)
        if not reuse:
            connection.close()
        return data

    return send


def sdk_call(port, stream):
    import openai

    create = openai.OpenAI(
        base_url=f"http://127.0.0.1:{port}/v1", api_key="k"
    ).chat.completions.create

    def send():
        answer = create(**question(stream))
        if stream:
            return "".join(one.choices[0].delta.content or "" for one in answer if one.choices)
        return answer.choices[0].message.content

    return send


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def measure(tools, rounds):
    turns = [{name: turn() for name, turn in tools.items()} for _ in range(rounds + 1)][1:]
    return {name: min(one[name] for one in turns) for name in tools}


def compare(title, tools, rounds):
    show(title, measure(tools, rounds))


def show(title, times):
    best = min(seconds for name, seconds in times.items() if name in PEERS)
    cells = ", ".join(f"{name} {seconds * 1000:.3f}" for name, seconds in times.items())
    print(f"{title} (ms): {cells}; best peer / pinfold = {best / times['pinfold']:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "figures", nargs="*", choices=["start", "requests", "sdk", "per-test", "matching"]
    )
    default = Path.home() / ".cache" / "pinfold-benchmarks" / "model"
    parser.add_argument("--peers", type=Path, default=default, help="where peers are installed")
    arguments = parser.parse_args()
    install(arguments.peers)
    for figure in arguments.figures:
        with tempfile.TemporaryDirectory() as work:
            getattr(Bench(arguments.peers, Path(work)), figure.replace("-", "_"))()


if __name__ == "__main__":
    main()
