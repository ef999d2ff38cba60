"""What the API reads and writes."""

from datetime import datetime
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, Field


class Settings(BaseModel):
    instructions: str | None = None
    tone: Literal["plain", "formal"] = "plain"
    refund_limit: Decimal | None = None
    labels: dict[str, str] = {}


class NewAgent(BaseModel):
    name: str = Field(min_length=1, max_length=80)
    settings: Settings = Settings()


class AgentOut(NewAgent):
    id: int
    created_at: datetime


class Page(BaseModel):
    items: list[AgentOut]
    total: int
    next_offset: int | None


class Question(BaseModel):
    text: str = Field(min_length=1)
    stream: bool = False
