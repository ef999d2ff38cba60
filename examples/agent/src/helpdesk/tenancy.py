"""Who is asking. Every query is narrowed to the caller's tenant."""

import asyncio
from contextvars import ContextVar
from dataclasses import dataclass
from hashlib import sha256

from sqlalchemy import select
from sqlalchemy.orm import Session, sessionmaker
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from helpdesk.problems import problem
from helpdesk.tables import User


@dataclass(frozen=True)
class Caller:
    tenant: str
    user_id: int


caller: ContextVar[Caller] = ContextVar("caller")


def digest(key: str) -> str:
    return sha256(key.encode()).hexdigest()


class Authenticate:
    """Middleware that turns an API key into the `caller`, for the API and for MCP alike."""

    def __init__(self, app: ASGIApp, sessions: sessionmaker[Session]) -> None:
        self.app, self.sessions = app, sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            request = Request(scope)
            key = request.headers.get("authorization", "").removeprefix("Bearer ")
            if (found := await asyncio.to_thread(self.find, key)) is None:
                refusal = problem(request, 401, "Send an API key as a bearer token.")
                refusal.headers["WWW-Authenticate"] = "Bearer"
                return await refusal(scope, receive, send)
            caller.set(found)
        return await self.app(scope, receive, send)

    def find(self, key: str) -> Caller | None:
        with self.sessions() as session:
            user = session.scalar(select(User).where(User.key_digest == digest(key)))
            return Caller(user.tenant, user.id) if user else None
