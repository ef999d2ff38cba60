"""Bring each kind of server up, and take it down again. Runs in the supervisor."""

import hashlib
import hmac
import os
import pwd
import signal
import socket
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from pinfold.core import processes
from pinfold.core.errors import Missing
from pinfold.core.files import write_atomically
from pinfold.postgres import seed
from pinfold.postgres.database import shell_overrides
from pinfold.postgres.sources import Source, named_server

# Nothing here has to survive a crash.
_SETTINGS = (
    "fsync=off",
    "synchronous_commit=off",
    "full_page_writes=off",
    "max_connections=300",
    "timezone=UTC",
)
_OPTIONS = [word for setting in _SETTINGS for word in ("-c", setting)]
_START_SECONDS = 120


@contextmanager
def from_binaries(source: Source, folder: Path, password: str) -> Iterator[int]:
    home = folder / "server"
    home.mkdir(mode=0o700)
    account = _account()
    owner = account.get("user", -1), account.get("group", -1)
    seeded = seed.restore(source.place, home / "data", *owner)
    if account:
        folder.chmod(0o711)
        os.chown(home, *owner)
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PG")}
    locale = "C.UTF-8" if os.uname().sysname == "Linux" else "en_US.UTF-8"
    environment |= {"PGDATA": "data", "LC_ALL": locale, "TZ": "UTC"}  # TZ spares initdb a search
    log = folder / "log"

    @contextmanager
    def running(program: str, *arguments: str) -> Iterator[processes.Child]:
        with log.open("wb") as out:
            process = processes.start(
                [os.path.join(source.place, program), *arguments],
                cwd=home,
                env=environment,
                stdin=processes.PIPE,
                stdout=out,
                stderr=out,
                **account,
            )
        try:
            yield process
        finally:
            if process.poll() is None:
                # The server's immediate shutdown: it ends its children and frees shared memory.
                os.killpg(process.pid, signal.SIGQUIT)
                process.wait()
            if process.stdin:
                process.stdin.close()

    def run(program: str, *arguments: str, script: str = "") -> None:
        with running(program, *arguments) as process:
            process.communicate(script.encode())
        if process.returncode:
            raise Missing(f"{program} failed:\n{log.read_text(errors='replace')}")

    if not seeded:
        run("initdb", "--username=postgres", "--auth=reject", "--no-sync", "--encoding=UTF8")
    # Nobody else can listen in on loopback, and SCRAM's exchange would slow every connection.
    write_atomically(folder / "hba", "host all all 127.0.0.1/32 password\n")
    (folder / "hba").chmod(0o644)
    options = [*_OPTIONS, "-c", f"hba_file={folder / 'hba'}"]
    script = f"ALTER ROLE postgres PASSWORD '{_verifier(password)}'\n"
    with nullcontext() if seeded else seed.saving(source.place, home / "data"):
        run("postgres", "--single", *options, "-c", "exit_on_error=on", "postgres", script=script)
        for _ in range(5):  # another process may take the port first
            port = _free_port()
            with running(
                "postgres", "-h", "127.0.0.1", "-p", str(port), "-k", "", *options
            ) as server:
                if _became_ready(server, home / "data" / "postmaster.pid"):
                    yield port
                    return
    raise Missing(f"PostgreSQL did not start:\n{log.read_text(errors='replace')}")


def _account() -> dict[str, Any]:
    """Whom the server runs as, if not as ourselves: PostgreSQL refuses to be root."""
    if os.geteuid():
        return {}
    for name in ("postgres", "nobody"):
        with suppress(KeyError):
            entry = pwd.getpwnam(name)
            return {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": []}
    raise Missing("PostgreSQL refuses to run as root. Add an account for it: useradd postgres")


def _verifier(password: str) -> str:
    """The password as PostgreSQL stores it (RFC 5803), so that it never reaches the disk itself.

    One round: 128 random bits need no stretching, and the usual 4,096 slow every connection.
    """
    salt = os.urandom(16)
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 1)
    stored = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    parts = (salt, stored, hmac.digest(salted, b"Server Key", "sha256"))
    return "SCRAM-SHA-256$1:{}${}:{}".format(*(b64encode(part).decode() for part in parts))


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _became_ready(server: processes.Child, status: Path) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None:
        with suppress(FileNotFoundError):
            if status.read_bytes().split()[-1:] == [b"ready"]:
                return True
        if time.monotonic() > deadline:
            raise Missing(f"PostgreSQL was not ready after {_START_SECONDS} s.")
        time.sleep(0.002)
    return False


@contextmanager
def from_container(source: Source, name: str, password: str) -> Iterator[int]:
    import psycopg

    def engine(*arguments: str, check: bool = True) -> str:
        env = os.environ | {"POSTGRES_PASSWORD": password}  # anyone can read a command line
        done = processes.run([source.place, *arguments], env=env, merge=not check)
        if check and not done.ok:
            output = done.stderr.decode(errors="replace")
            raise Missing(f"`{source.place} {arguments[0]}` failed:\n{output}")
        return done.stdout.decode(errors="replace")

    try:
        access = ("--publish", "127.0.0.1::5432", "--env", "POSTGRES_PASSWORD")
        engine("run", "--detach", "--name", name, *access, source.image, *_OPTIONS)
        deadline = time.monotonic() + _START_SECONDS
        while engine("inspect", "--format", "{{.State.Running}}", name).strip() == "true":
            port = int(engine("port", name, "5432/tcp").split()[0].rpartition(":")[2])
            # The engine's proxy accepts connections long before the server does.
            with suppress(psycopg.OperationalError):
                login: dict[str, Any] = own_server(port, password)
                psycopg.connect(**login, connect_timeout=5).close()
                break
            if time.monotonic() > deadline:
                raise Missing(f"{source.image} was not ready after {_START_SECONDS} s.")
            time.sleep(0.1)
        else:
            raise Missing(f"{source.image} stopped:\n{engine('logs', name, check=False)}")
        yield port
    finally:
        engine("rm", "--force", "--volumes", name, check=False)


def own_server(port: int, password: str) -> dict[str, str]:
    place = {"host": "127.0.0.1", "port": str(port), "dbname": "postgres"}
    return place | {"user": "postgres", "password": password} | shell_overrides()


@contextmanager
def from_url(name: str) -> Iterator[int]:
    """The server is somebody else's: all that is ours is the databases named after the run."""
    try:
        yield 0
    finally:
        from pinfold.postgres.databases import Databases

        databases = Databases(name, named_server())
        databases.drop_all()
        databases.close()
