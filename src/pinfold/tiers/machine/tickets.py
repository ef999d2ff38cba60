"""How the runs on one machine see each other, with no daemon.

A run holds a ticket: a small file in a folder that all runs share, on which it keeps a lock. The
kernel drops the lock however the run ends, so a ticket that can be locked is dead, and whoever
finds it clears it away. The locks are flock(2) itself: it has the shared mode that lets probes
overlap, a guard process can inherit it, and it costs no import time.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from pinfold.core.errors import Missing

INHERITED = "PINFOLD_TICKETS"  # the tickets of the runs that this one runs inside


class Ticket(msgspec.Struct):
    id: str  # sorts by age
    pid: int
    label: str
    folder: str
    since: float
    parent: str = ""  # the ticket that this one is nested in
    wants: int | None = None
    cpus: list[int] = []
    version: int = 1


def machine_dir() -> str:
    # Not TMPDIR, which differs between the very runs that must find each other.
    folder = os.environ.get("PINFOLD_MACHINE_DIR") or "/tmp/pinfold-machine"
    if not os.path.isdir(folder):
        with _usable(folder):
            os.makedirs(folder, exist_ok=True)
        with suppress(PermissionError):  # another user made it a moment ago
            os.chmod(folder, 0o1777)
    return folder


def ticket_path(kind: str, ticket_id: str) -> str:
    return os.path.join(machine_dir(), f"{ticket_id}.{kind}")


@contextmanager
def hold(
    kind: str, label: str, parent: str, wants: int | None = None, cpus: list[int] | None = None
) -> Iterator[tuple[Ticket, int]]:
    """A ticket of `kind`, and the descriptor that keeps it alive."""
    name = f"{time.time_ns():020}-{os.urandom(4).hex()}"
    folder = os.getcwd().encode(errors="replace").decode()
    ticket = Ticket(name, os.getpid(), label, folder, time.time(), parent, wants, cpus or [])
    draft, final = ticket_path("draft", name), ticket_path(kind, name)
    with _usable(os.path.dirname(draft)):
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    try:
        os.fchmod(descriptor, 0o644)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        write(ticket, descriptor)
        os.rename(draft, final)  # nobody sees it unlocked or half written
        yield ticket, descriptor
    finally:
        with suppress(OSError):
            os.unlink(final)
        os.close(descriptor)


def write(ticket: Ticket, descriptor: int) -> None:
    os.pwrite(descriptor, msgspec.json.encode(ticket) + b" " * 8, 0)  # covers a longer `wants`


def live(kind: str) -> list[Ticket]:
    """The tickets of `kind` whose runs are alive, oldest first. The others are removed."""
    folder = machine_dir()
    found = []
    for name in sorted(name for name in os.listdir(folder) if name.endswith(f".{kind}")):
        path = os.path.join(folder, name)
        with suppress(OSError, msgspec.DecodeError), open(path, "rb", opener=_plainly) as file:
            if try_lock(file.fileno(), fcntl.LOCK_SH):
                os.unlink(path)
            else:
                found.append(msgspec.json.decode(file.read(2**16), type=Ticket))
    return found


def clear_dead(kind: str) -> None:
    with suppress(OSError, Missing):  # tidying up must not cost a finished run its verdict
        live(kind)


def enclosing(tickets: list[Ticket]) -> str:
    """The id of the innermost of `tickets` that this process runs inside, or "" for none."""
    inherited = os.environ.get(INHERITED, "").split()
    around = {ticket.id for ticket in tickets if ticket.id in inherited}
    if len(around) < len(tickets):
        # tox and `env -i` drop the variable, but cannot hide who started them.
        import psutil

        with suppress(psutil.Error):
            born = {process.pid: process.create_time() for process in psutil.Process().parents()}
            around |= {
                ticket.id for ticket in tickets if born.get(ticket.pid, 1e99) <= ticket.since + 2
            }
    return max(around, default="")


def open_lock(name: str) -> int:
    """A descriptor of the lock file `name`, which every user of the machine can lock."""
    path = os.path.join(machine_dir(), name)
    with _usable(path):
        # Linux refuses O_CREAT on another user's file in a sticky folder, hence two steps.
        with suppress(FileExistsError), open(path, "x") as file:
            os.fchmod(file.fileno(), 0o644)
        return _plainly(path, os.O_RDONLY)


def try_lock(descriptor: int, mode: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _plainly(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)  # anyone can write in the folder


@contextmanager
def _usable(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Missing(
            f"Cannot use {path}, where the runs on this machine meet: {error.strerror}. "
            "Set PINFOLD_MACHINE_DIR to a folder that all of them can write.",
            code="no_machine_dir",
        ) from None
