"""One heavy tier at a time on a machine, first come first served.

The lock file alone excludes. The queue's tickets only order the waiters, and the holder's ticket
tells them who it is. A run nested in the holder queues, with its siblings, for a lock of its own.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from pinfold.core.durations import format_duration
from pinfold.core.text import printable
from pinfold.tiers.machine import tickets
from pinfold.tiers.machine.tickets import Ticket

_POLL = 0.05
_ASLEEP = 10.0  # a waiter that has been silent so long (Ctrl-Z) holds up nobody


class Held(NamedTuple):
    ticket: Ticket
    descriptors: tuple[int, int]


def describe(holder: Ticket) -> str:
    held_for = format_duration(max(0, time.time() - holder.since))
    text = f"`{holder.label}` in {holder.folder} (pid {holder.pid}) has held it for {held_for}"
    return printable(text)


@contextmanager
def heavy_lock(
    label: str, waiting: Callable[[Ticket | None, int], None] = lambda holder, ahead: None
) -> Iterator[Held]:
    """While this waits it keeps calling `waiting(holder, waiters ahead)`, which may raise."""
    parent = tickets.enclosing(tickets.live("heavy"))
    name = f"heavy{parent}.lock"
    with ExitStack() as stack:
        lock = tickets.open_lock(name)
        stack.callback(os.close, lock)
        with tickets.hold("queue", label, parent) as (mine, descriptor):
            while (ahead := _ahead(mine)) or not tickets.try_lock(lock):
                holders = [ticket for ticket in tickets.live("heavy") if ticket.parent == parent]
                waiting(holders[0] if holders else None, ahead)
                time.sleep(_POLL)
                os.utime(descriptor)
        # A holder that was killed has left its ticket, and there may be no waiter left to find it.
        stack.callback(tickets.clear_dead, "heavy")
        ticket, descriptor = stack.enter_context(tickets.hold("heavy", label, parent))
        stack.callback(_remove, f"heavy{ticket.id}.lock")
        yield Held(ticket, (lock, descriptor))


def _ahead(mine: Ticket) -> int:
    count = 0
    for other in tickets.live("queue"):
        if other.parent == mine.parent and other.id < mine.id:
            with suppress(OSError):
                seen = os.path.getmtime(tickets.ticket_path("queue", other.id))
                count += time.time() - seen < _ASLEEP
    return count


def _remove(name: str) -> None:
    with suppress(OSError):
        os.unlink(os.path.join(tickets.machine_dir(), name))
