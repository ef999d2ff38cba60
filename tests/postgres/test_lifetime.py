import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from pinfold.postgres import seed, server, sources

# Says where the server is, and passes once the outer test has had its look.
WAITING = """
    import json, os, sys
    def test_it(postgres):
        with postgres.connect() as connection:
            query = "select current_setting('data_directory'), pg_backend_pid()"
            # Not so in the stand-in container's own locale.
            assert connection.execute("select lower('É')").fetchone() == ("é",)
            data, backend = connection.execute(query).fetchone()
            print(json.dumps([data, backend, postgres.name, postgres.password]), flush=True)
            sys.stdin.readline()
"""


@contextmanager
def waiting_run(project, **env):
    project.write({"test_it.py": WAITING})
    environment = {k: v for k, v in project.env.items() if k != "PINFOLD_POSTGRES_URL"} | env
    with subprocess.Popen(
        [sys.executable, "-m", "pytest", "-qs"],
        cwd=project.root,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as run:
        line = run.stdout.readline()
        assert line.startswith("["), line + run.communicate()[0]
        yield run, *json.loads(line)
        run.communicate()


def family(backend):
    """The supervisor, the server and the server's children."""
    supervisor = psutil.Process(backend).parent().parent()
    assert "pinfold.postgres.supervisor" in supervisor.cmdline()
    return [supervisor, *supervisor.children(recursive=True)]


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_it_is_closed_to_others_while_it_runs_and_gone_when_pytest_returns(project, tmp_path):
    env = {"PGPORT": "1", "PGDATA": "/nowhere", "XDG_CACHE_HOME": str(tmp_path)}  # initdb runs
    with waiting_run(project, **env) as (run, data, backend, _, password):
        supervisor, postmaster, *_ = processes = family(backend)
        folder = Path(data).parent.parent
        assert Path(data).parent.stat().st_mode & 0o077 == 0
        assert {one.laddr.ip for one in postmaster.net_connections("inet")} == {"127.0.0.1"}
        assert not postmaster.net_connections("unix")
        assert password not in " ".join(supervisor.cmdline() + postmaster.cmdline())
        small = [*folder.glob("*"), *folder.glob("server/*"), *folder.glob("server/data/*")]
        assert not any(password.encode() in one.read_bytes() for one in small if one.is_file())
    assert run.returncode == 0
    assert not folder.exists()
    assert not any(map(alive, processes[1:]))
    until(lambda: not alive(supervisor))


def test_nothing_is_left_after_kill_9_of_pytest_and_its_children(project):
    with waiting_run(project) as (run, data, backend, *_):
        processes = family(backend)
        for process in [*psutil.Process(run.pid).children(recursive=True), run]:
            process.kill()
        until(lambda: not any(map(alive, processes)))  # while pytest is still a zombie
    assert not Path(data).parent.parent.exists()


def test_the_next_run_clears_up_after_a_killed_supervisor(project):
    with waiting_run(project) as (run, data, backend, *_):
        processes, folder = family(backend), Path(data).parent.parent
        server.sweep(folder.parent)
        assert all(map(alive, processes[:2]))
        processes[0].kill()
        run.kill()
        until(lambda: not alive(processes[0]))
    server.sweep(folder.parent)
    until(lambda: not folder.exists() and not any(map(alive, processes)))


def test_a_named_server_loses_the_runs_databases_after_kill_9(project, postgres):
    with waiting_run(project, PINFOLD_POSTGRES_URL=postgres.url) as (run, _, _, name, _):
        run.kill()
    with postgres.connect(autocommit=True) as connection:
        query = "select from pg_database where starts_with(datname, %s)"
        until(lambda: not connection.execute(query, [name.removesuffix("shared")]).rowcount)


@pytest.fixture
def engine(tmp_path, monkeypatch):
    """Variables under which the stand-in is the only `docker` there is."""
    monkeypatch.delenv("PINFOLD_POSTGRES_URL", raising=False)
    program = tmp_path / "bin/docker"
    program.parent.mkdir()
    source = Path(__file__).with_name("engine_stand_in.py").read_text()
    program.write_text(f"#!{sys.executable}\n{source}")
    program.chmod(0o755)
    return {
        "PATH": str(program.parent),
        "STAND_IN_STATE": str(tmp_path),
        "STAND_IN_BINARIES": str(next(sources._binaries())),
    }


def test_a_container_is_published_on_loopback_and_removed(project, engine, tmp_path):
    project.write({"pyproject.toml": '[tool.pinfold.postgres]\nimage = "pgvector/pgvector:pg17"'})
    with waiting_run(project, **engine) as (run, *_, password):
        assert (tmp_path / "container").exists()
    assert run.returncode == 0
    assert not (tmp_path / "container").exists()
    log = (tmp_path / "calls").read_text()
    calls = {call[0]: call for call in map(json.loads, log.splitlines())}
    assert {"127.0.0.1::5432", "pgvector/pgvector:pg17"} <= set(calls["run"])
    assert calls["rm"][-1] == calls["run"][calls["run"].index("--name") + 1]
    assert password not in log


def test_a_server_that_cannot_start_errors_with_the_reason(project, engine):
    project.write({"pyproject.toml": '[tool.pinfold.postgres]\nimage = "no-such-image"'})
    project.write({"test_it.py": WAITING}).env.pop("PINFOLD_POSTGRES_URL", None)
    done = project.run(sys.executable, "-m", "pytest", env=engine)
    assert "1 error" in done.stdout and "manifest unknown" in done.stdout


def test_without_binaries_the_default_image_is_used(engine, monkeypatch, tmp_path):
    for name, value in engine.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(sources, "USUAL_PLACES", ())
    docker = os.path.join(engine["PATH"], "docker")
    assert sources.find_source(tmp_path) == ("container", docker, sources.DEFAULT_IMAGE)


def test_initdbs_work_is_reused_only_while_it_is_whole_and_of_these_binaries(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name, content in {
        "initdb": b"",
        "postgres": b"",
        "made/a/page": b"x\0\0",
        "made/nil": b"",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    binaries = str(tmp_path)

    def save():
        with seed.saving(binaries, tmp_path / "made"):
            pass

    def restored(name):
        return seed.restore(binaries, tmp_path / name, -1, -1)

    assert not restored("absent")
    save()
    assert restored("whole")
    assert [(tmp_path / "whole" / name).read_bytes() for name in ("a/page", "nil")] == [
        b"x\0\0",
        b"",
    ]
    seed.place(binaries).write_bytes(seed.place(binaries).read_bytes()[:-1])
    assert not restored("damaged")
    save()
    (tmp_path / "postgres").write_bytes(b"upgraded")
    assert not restored("stale")
