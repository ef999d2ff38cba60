import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from helpdesk.schemas import AgentOut
from helpdesk.tables import Agent, Tenant, User
from sqlalchemy import update

from pinfold.golden import populated, serializer_probe, sparse
from pinfold.model import Reply, ToolCall


@pytest.fixture
def store(sessions):
    def store(record, tenant="acme", **changes):
        with sessions.begin() as session:
            session.add(Agent(tenant=tenant, **dict(record) | changes))

    return store


def test_errors_are_problem_details(api, ask, sessions, store, golden):
    store(sparse(AgentOut), tenant="globex", id=7)
    with sessions.begin() as session:
        session.execute(update(Tenant).values(free_turns=0))
        session.execute(update(User).values(budget=0))
    responses = {
        401: api.get("/agents", headers={"Authorization": "Bearer wrong"}),
        402: ask("Hello?"),
        404: api.get("/agents/7"),
        422: api.post("/agents", json={"name": "", "settings": {"tone": "rude"}}),
    }
    for status, response in responses.items():
        assert response.status_code == status
        assert response.headers["content-type"] == "application/problem+json"
        golden.json(f"api/error-{status}", response.content, mask=["$.timestamp"])


@pytest.mark.parametrize("build", [populated, sparse])
def test_record(build, api, store, golden):
    store(build(AgentOut), id=1)
    golden.json(f"api/agent-{build.__name__}", api.get("/agents/1").content)


def test_page_holds_the_tenants_own_agents(api, store, golden):
    for number, tenant in enumerate(["acme", "globex", "acme", "acme"], 1):
        store(sparse(AgentOut), tenant, id=number)
    golden.json("api/page", api.get("/agents?limit=2").content, sort_keys=True)


def test_serializer(app, golden):
    # Through a route with a return type and the API's response class, as every record goes.
    probe, values = FastAPI(default_response_class=app.router.default_response_class), []

    @probe.get("/")
    def give() -> dict[str, object]:
        return values.pop()

    def encode(value):
        values.append(value)
        return client.get("/").content

    with TestClient(probe) as client:
        golden.json("api/serializer", serializer_probe(encode))


@pytest.mark.parametrize("stream", [False, True])
def test_turn_reads_the_tenants_ticket_and_the_crm(stream, ask, scripted_model):
    calls = [ToolCall("get_ticket", {"key": "T-1"}), ToolCall("get_customer", {"key": "C-9"})]
    scripted_model.expect(Reply(tool_calls=calls), "It is the printer.")
    assert ask("What of T-1?", stream=stream).text == "It is the printer."
    results = [result.content for result in scripted_model.requests[1].tool_results]
    assert results == ['{"subject": "acme printer"}', "A customer since 2019."]
