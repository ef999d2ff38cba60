"""The database."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from sqlalchemy import DateTime, ForeignKey, Numeric, TypeDecorator, func
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from helpdesk.schemas import Settings


class SettingsColumn(TypeDecorator[Settings]):
    impl = JSONB
    cache_ok = True

    def process_bind_param(self, value: Settings | None, dialect: object) -> Any:
        return value and value.model_dump(mode="json")

    def process_result_value(self, value: Any, dialect: object) -> Settings | None:
        return None if value is None else Settings.model_validate(value)


class Base(DeclarativeBase):
    pass


class Tenant(Base):
    __tablename__ = "tenants"
    name: Mapped[str] = mapped_column(primary_key=True)
    free_turns: Mapped[int] = mapped_column(default=20)


class User(Base):
    __tablename__ = "users"
    id: Mapped[int] = mapped_column(primary_key=True)
    tenant: Mapped[str] = mapped_column(ForeignKey("tenants.name"))
    key_digest: Mapped[str] = mapped_column(unique=True)
    budget: Mapped[Decimal] = mapped_column(Numeric(14, 8), default=Decimal(5))
    spent: Mapped[Decimal] = mapped_column(Numeric(14, 8), default=Decimal(0))


class Agent(Base):
    __tablename__ = "agents"
    id: Mapped[int] = mapped_column(primary_key=True)
    tenant: Mapped[str] = mapped_column(ForeignKey("tenants.name"))
    name: Mapped[str]
    settings: Mapped[Settings] = mapped_column(SettingsColumn)
    created_at: Mapped[datetime] = mapped_column(DateTime(timezone=True), server_default=func.now())


class Ticket(Base):
    __tablename__ = "tickets"
    tenant: Mapped[str] = mapped_column(ForeignKey("tenants.name"), primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    fields: Mapped[dict[str, Any]] = mapped_column(JSONB)


class UsageRow(Base):
    """One turn. The counts are NULL if the provider never reported any."""

    __tablename__ = "usage"
    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    input: Mapped[int | None]
    output: Mapped[int | None]
    cache_read: Mapped[int | None]
    cache_write: Mapped[int | None]
