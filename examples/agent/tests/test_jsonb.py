import contextvars
from uuid import uuid4

from helpdesk.schemas import Settings
from helpdesk.tables import Base, Ticket
from helpdesk.tenancy import Caller, caller
from helpdesk.tickets import Tickets

from pinfold.golden import populated, sparse
from pinfold.postgres import JsonColumns, Samples, check_containment

COLUMNS = JsonColumns(
    Base,
    {
        "agents.settings": Samples(populated=populated(Settings), sparse=sparse(Settings)),
        "tickets.fields": {"subject": "Drucker läuft nicht", "hours": 1.5, "owner": None},
    },
)


def test_serialized(golden):
    COLUMNS.check_serialized(golden)


def test_stored(golden, postgres):
    COLUMNS.check_stored(golden, postgres)


def test_search_finds_what_was_stored(sessions):
    def store(fields):
        with sessions.begin() as session:
            session.add(Ticket(tenant="acme", key=uuid4().hex, fields=fields))

    as_acme = contextvars.copy_context()
    as_acme.run(caller.set, Caller("acme", 1))
    as_acme.run(check_containment, store, Tickets(sessions).find_tickets)
