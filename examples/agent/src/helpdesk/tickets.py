"""The caller's tickets."""

import json
from dataclasses import dataclass

from sqlalchemy import delete, select
from sqlalchemy.orm import Session, sessionmaker

from helpdesk.tables import Ticket
from helpdesk.tenancy import caller


@dataclass
class Tickets:
    sessions: sessionmaker[Session]

    def get_ticket(self, key: str) -> str:
        """A ticket's fields, as JSON."""
        with self.sessions() as session:
            ticket = session.get(Ticket, (caller.get().tenant, key))
            return json.dumps(ticket.fields) if ticket else "There is no such ticket."

    def find_tickets(self, fields: dict[str, object]) -> list[str]:
        """The keys of the tickets that have these fields."""
        own = select(Ticket.key).filter_by(tenant=caller.get().tenant).order_by(Ticket.key)
        with self.sessions() as session:
            return list(session.scalars(own.where(Ticket.fields.contains(fields))))

    def delete_ticket(self, key: str) -> None:
        """Delete a ticket for good."""
        with self.sessions.begin() as session:
            session.execute(delete(Ticket).filter_by(tenant=caller.get().tenant, key=key))
