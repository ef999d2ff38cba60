import re
import signal
import socket
import sys
from http.client import HTTPConnection

import psutil
import pytest

from pinfold.harness import Service, eventually

# Counts its requests in a file, and has a worker.
SERVER = """
import os, pathlib, signal, socket, subprocess, sys
worker = subprocess.Popen(["sleep", "300"])
signal.signal(signal.SIGTERM, lambda *_: sys.exit(print("goodbye")))
server = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
print("worker", worker.pid, os.environ.get("GREETING"))
while True:
    with server.accept()[0] as client:
        if not (request := client.recv(999).split()):
            continue
        path = request[1].decode()
        print("asked for", path)
        with open("count", "a") as count:
            count.write("x" * (path == "/add"))
        status = b"503" if path == "/never" else b"200"
        client.sendall(b"HTTP/1.0 %s x\\r\\n\\r\\n%d" % (status, os.path.getsize("count")))
        if path == "/crash":
            os._exit(9)
"""
COMMAND = [sys.executable, "-Sc", SERVER]


def get(service, path):
    connection = HTTPConnection(service.host, service.port)
    connection.request("GET", path)
    with connection.getresponse() as response:
        return response.read().decode()


def gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_stop_kill_and_restart_keep_the_port_and_the_state(service_process):
    service = service_process(COMMAND, ready="/", env={"GREETING": "{url} {json}"})
    assert get(service, "/add") == "1"
    assert service.kill() == -signal.SIGKILL
    assert not service.running and "goodbye" not in service.log
    assert get(service.start(), "/add") == "2"
    service.env["GREETING"] = "again"
    assert get(service.restart(), "/add") == "3"
    assert service.stop() == 0
    assert service.log.count("goodbye") == 2
    workers = re.findall(r"worker (\d+) (.*)", service.log)
    assert [greeting for _, greeting in workers] == [f"{service.url} {{json}}"] * 2 + ["again"]
    assert all(gone(pid) for pid, _ in workers)


@pytest.mark.parametrize("ready", [None, re.compile(r"worker \d+"), lambda it: get(it, "/")])
def test_ways_to_be_ready(ready):
    with Service(COMMAND, ready=ready) as service:
        assert get(service, "/") == "0"
    assert gone(service.pid) and not service.folder.exists()


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("sh -c 'echo no database; exit 3'", {}, r"(?s)exit status 3 before.*log:\nno database"),
        ("no-such-server", {}, "cannot start.*no-such-server"),
        (COMMAND, {"ready": "/never", "timeout": 0.3}, "not ready after 0.3 s"),
        (COMMAND, {"ready": lambda it: False, "timeout": 0.3}, "not ready after 0.3 s"),
    ],
)
def test_a_server_that_does_not_come_up_fails_with_its_log(command, options, message):
    service = Service(command, **options)
    with pytest.raises(AssertionError, match=message), service:
        pass
    assert not service.running


def test_another_listener_on_the_port_is_not_taken_for_the_service(service_process):
    service = service_process(COMMAND)
    service.stop()
    with socket.create_server((service.host, service.port)):  # noqa: SIM117
        with pytest.raises(AssertionError, match="another process holds port"):
            service.start()


def test_an_unnoticed_crash_fails_and_an_awaited_one_does_not():
    with Service(COMMAND) as service:
        get(service, "/crash")
        assert service.wait() == 9
    with pytest.raises(AssertionError, match="crashed with exit status 9"):  # noqa: SIM117
        with Service(COMMAND) as service:
            get(service, "/crash")
            eventually(lambda: gone(service.pid))


def test_a_failing_test_gets_its_own_part_of_the_log(lean_pytester):
    lean_pytester.makepyfile(f"""
        import pytest, urllib.request
        from pinfold.harness import Service

        @pytest.fixture(scope="module")
        def api():
            with Service({COMMAND!r}, env={{"API_TOKEN": "hunter2hunter2"}}) as service:
                yield service

        get = urllib.request.build_opener(urllib.request.ProxyHandler({{}})).open

        def test_passes(api):
            get(api.url + "/first").close()

        def test_fails(api):
            get(api.url + "/second/" + api.env["API_TOKEN"]).close()
            assert False
    """)
    result = lean_pytester.runpytest()
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*log of the service at http*", "asked for /second/<API_TOKEN>"])
    result.stdout.no_fnmatch_line("asked for /first")


def test_nothing_outlives_a_killed_run(project):
    script = f"""
import os
from pinfold.harness import Service
service = Service({COMMAND!r}, ready="/", root=".").start()
print(service.pid, service.log.split()[1], flush=True)
os.kill(os.getpid(), 9)
"""
    server, worker = project.run(sys.executable, "-c", script).stdout.split()
    eventually(lambda: gone(server) and gone(worker), timeout=60)
