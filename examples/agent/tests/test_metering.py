from decimal import Decimal

import pytest
from helpdesk.tables import Tenant, UsageRow, User
from sqlalchemy import select

from pinfold.agents import Remaining, Rows, Spent, Totals, metering_scenarios
from pinfold.model import Reply, ToolCall, Usage


def price(usage):
    """From the price list, not from the application: $2 and $8 a million."""
    return Decimal(2 * usage.input + 8 * usage.output) / 1_000_000


@pytest.fixture
def read(sessions):
    def read(what, **where):
        with sessions() as session:
            return session.scalars(select(what).filter_by(**where)).all()

    return read


@metering_scenarios()
def test_meters(scenario, adapter, loop, read, scripted_model):
    meters = [
        Rows("usage rows", lambda: read(UsageRow)),
        Totals("metrics", lambda: loop.metering.metrics),
        Remaining("free tier", lambda: read(Tenant.free_turns, name="acme")[0], charge=lambda _: 1),
        Spent("budget", lambda: read(User.spent, id=1)[0], charge=price),
    ]
    scenario.observe(adapter, scripted_model, meters).assert_safe()


@pytest.mark.decision("A framework that meters each model call would charge for each of them.")
def test_turn_with_tools_uses_one_free_turn(ask, read, scripted_model):
    scripted_model.expect(Reply(tool_calls=[ToolCall("get_ticket", {"key": "T-1"})]), "Fixed.")
    ask("What of T-1?")
    assert read(Tenant.free_turns, name="acme") == [19]


@pytest.mark.decision("A framework that knows the provider's prices would pass its discount on.")
def test_cached_input_costs_the_full_price(ask, read, scripted_model):
    scripted_model.expect(Reply("Hello.", usage=Usage(input=1000, cache_read=900)))
    ask("Hello?")
    assert read(User.spent, id=1) == [Decimal("0.002")]
