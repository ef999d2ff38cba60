"""CPU slots: each run's fair share of the cores. A slot never waits."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from pinfold.tiers.machine import tickets
from pinfold.tiers.machine.cores import allowed_cpus, available_cores
from pinfold.tiers.machine.tickets import Ticket


class Slot(NamedTuple):
    ticket: Ticket
    descriptor: int

    @property
    def cores(self) -> int:
        """The share at this moment: all the cores for a lone run, and never less than one."""
        mine = set(self.ticket.cpus)
        rivals = [other for other in tickets.live("slot") if mine.intersection(other.cpus)]
        return share(self.ticket, rivals, available_cores())

    def settle(self, cores: int) -> None:
        """Tell the other runs that this one will use no more than `cores`."""
        self.ticket.wants = cores
        tickets.write(self.ticket, self.descriptor)

    @property
    def env(self) -> dict[str, str]:
        """For children, so that a run inside one of them divides this share."""
        inherited = os.environ.get(tickets.INHERITED, "")
        return {tickets.INHERITED: f"{inherited} {self.ticket.id}".strip()}


@contextmanager
def cpu_slot(label: str = "", *, wants: int | None = None) -> Iterator[Slot]:
    """Count as a run on this machine. `wants` is the most cores that it can use; None is any."""
    others = tickets.live("slot")
    inherited = os.environ.get(tickets.INHERITED, "").split()
    parent = max((other.id for other in others if other.id in inherited), default="")
    with tickets.hold("slot", label, parent, wants, allowed_cpus()) as held:
        yield Slot(*held)


def share(mine: Ticket, tickets: Sequence[Ticket], cores: int) -> int:
    """Max-min fairness: what a modest run leaves is split evenly among those that want more.

    Nested runs split the share of the run around them, which wants what they want together.
    """
    known = {ticket.id: ticket for ticket in (*tickets, mine)}
    inside: dict[str, list[Ticket]] = {}
    for ticket in known.values():
        inside.setdefault(ticket.parent if ticket.parent in known else "", []).append(ticket)

    def wants(ticket: Ticket) -> int:
        return max(ticket.wants or cores, sum(map(wants, inside.get(ticket.id, []))))

    def given(ticket: Ticket) -> int:
        parent = known.get(ticket.parent)
        left = given(parent) if parent else cores
        # The youngest come first, so that the cores which do not divide go to the oldest.
        peers = sorted(inside[parent.id if parent else ""], key=lambda peer: peer.id, reverse=True)
        peers.sort(key=lambda peer: min(wants(peer), left))
        for served, peer in enumerate(peers):
            part = min(wants(peer), left // (len(peers) - served))
            if peer.id == ticket.id:
                break
            left -= part
        return max(part, 1)

    return given(mine)
