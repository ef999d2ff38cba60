"""The HTTP API. Run it with `uvicorn --factory helpdesk.api:from_environment`."""

import asyncio
import os
from pathlib import Path
from typing import Annotated

from fastapi import FastAPI, HTTPException, Query
from fastapi.responses import PlainTextResponse, Response, StreamingResponse
from openai import AsyncOpenAI
from sqlalchemy import create_engine, func, select
from sqlalchemy.orm import Session, sessionmaker
from starlette.routing import Route

from helpdesk import problems
from helpdesk.crm import Crm
from helpdesk.loop import Loop
from helpdesk.metering import Metering
from helpdesk.schemas import AgentOut, NewAgent, Page, Question
from helpdesk.tables import Agent, Base
from helpdesk.tenancy import Authenticate, caller
from helpdesk.tickets import Tickets
from helpdesk.tools import agent_tools, mcp_server


def from_environment() -> FastAPI:
    engine = create_engine(os.environ["DATABASE_URL"])
    Base.metadata.create_all(engine)
    sessions = sessionmaker(engine)
    token = Path(os.environ["CRM_TOKEN_FILE"])
    crm = Crm(os.environ["CRM_URL"], lambda: token.read_text().strip())
    return create_app(sessions, Loop(AsyncOpenAI(), Metering(sessions)), crm)


def create_app(sessions: sessionmaker[Session], loop: Loop, crm: Crm) -> FastAPI:
    tickets = Tickets(sessions)
    tools, mcp = agent_tools(tickets, crm), mcp_server(tickets)
    app = FastAPI(
        title="helpdesk",
        routes=[Route("/mcp", mcp.streamable_http_app())],
        lifespan=lambda app: mcp.session_manager.run(),
    )
    app.add_middleware(Authenticate, sessions=sessions)
    problems.install(app)

    @app.post("/agents", status_code=201)
    def create_agent(new: NewAgent) -> AgentOut:
        with sessions.begin() as session:
            session.add(row := Agent(tenant=caller.get().tenant, **dict(new)))
            session.flush()
            return AgentOut.model_validate(row, from_attributes=True)

    @app.get("/agents")
    def list_agents(
        offset: Annotated[int, Query(ge=0)] = 0, limit: Annotated[int, Query(ge=1, le=100)] = 20
    ) -> Page:
        own = select(Agent).filter_by(tenant=caller.get().tenant)
        with sessions() as session:
            total = session.scalar(select(func.count()).select_from(own.subquery())) or 0
            rows = session.scalars(own.order_by(Agent.id).offset(offset).limit(limit))
            items = [AgentOut.model_validate(row, from_attributes=True) for row in rows]
        end = offset + limit
        return Page(items=items, total=total, next_offset=end if end < total else None)

    @app.get("/agents/{agent_id}")
    def get_agent(agent_id: int) -> AgentOut:
        with sessions() as session:
            row = session.get(Agent, agent_id)
            if row is None or row.tenant != caller.get().tenant:
                raise HTTPException(404, f"There is no agent {agent_id}.")
            return AgentOut.model_validate(row, from_attributes=True)

    @app.post("/agents/{agent_id}/turns")
    async def ask(agent_id: int, question: Question) -> Response:
        settings = (await asyncio.to_thread(get_agent, agent_id)).settings
        if not await asyncio.to_thread(loop.metering.may_ask):
            raise HTTPException(402, "The free turns and the budget are used up.")
        system = f"{settings.instructions or 'Help with tickets.'} Keep a {settings.tone} tone."
        messages = [
            {"role": "system", "content": system},
            {"role": "user", "content": question.text},
        ]
        texts = loop.turn(messages, tools, settings, stream=question.stream)
        if question.stream:
            return StreamingResponse(texts, media_type="text/plain")
        return PlainTextResponse("".join([text async for text in texts]))

    @app.delete("/tickets/{key}", status_code=204)
    def delete_ticket(key: str) -> None:
        tickets.delete_ticket(key)

    return app
