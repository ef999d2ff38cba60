import pytest
from adapter import HelpdeskAdapter
from fastapi.testclient import TestClient
from helpdesk.api import create_app
from helpdesk.crm import Crm
from helpdesk.loop import Loop
from helpdesk.metering import Metering
from helpdesk.tables import Base, Tenant, Ticket, User
from helpdesk.tenancy import digest
from openai import AsyncOpenAI
from sqlalchemy import NullPool, create_engine
from sqlalchemy.orm import Session, sessionmaker

USERS = {"acme": 1, "globex": 2}


def pytest_pinfold_migrate(database):
    engine = create_engine(database.sqlalchemy_url, poolclass=NullPool)
    Base.metadata.create_all(engine)
    with Session(engine) as session, session.begin():
        for tenant, user in USERS.items():
            session.add(Tenant(name=tenant))
            session.flush()
            session.add(User(id=user, tenant=tenant, key_digest=digest(f"key-of-{tenant}")))
            session.add(Ticket(tenant=tenant, key="T-1", fields={"subject": f"{tenant} printer"}))


@pytest.fixture
def database(fresh_postgres):
    return fresh_postgres


@pytest.fixture
def sessions(database):
    engine = create_engine(database.sqlalchemy_url, connect_args={"options": "-c timezone=UTC"})
    yield sessionmaker(engine)
    engine.dispose()


@pytest.fixture
def loop(sessions, scripted_model):
    return Loop(AsyncOpenAI(), Metering(sessions))


@pytest.fixture
def adapter(loop):
    return HelpdeskAdapter(loop, USERS)


@pytest.fixture
def crm_server(fake_mcp_server):
    return fake_mcp_server(tools={"get_customer": "A customer since 2019."})


@pytest.fixture
def app(sessions, loop, crm_server):
    return create_app(sessions, loop, Crm(crm_server.url, crm_server.token))


@pytest.fixture
def api(app):
    with TestClient(app, headers={"Authorization": "Bearer key-of-acme"}) as client:
        yield client


@pytest.fixture
def ask(api):
    """Asks a new agent a question, and returns the response."""
    agent = api.post("/agents", json={"name": "First line"}).json()["id"]
    return lambda text, **more: api.post(f"/agents/{agent}/turns", json={"text": text, **more})
