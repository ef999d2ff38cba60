"""The four places where a turn is counted: a usage row, metrics, the free tier, the budget."""

import asyncio
import threading
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from openai.types import CompletionUsage
from sqlalchemy import func, update
from sqlalchemy.orm import Session, sessionmaker

from helpdesk.tables import Tenant, UsageRow, User
from helpdesk.tenancy import Caller, caller

INPUT_PRICE = Decimal("0.000002")
OUTPUT_PRICE = Decimal("0.000008")


class Metering:
    def __init__(self, sessions: sessionmaker[Session]) -> None:
        self.sessions = sessions
        self.metrics: Counter[str] = Counter()
        self._lock = threading.Lock()

    def may_ask(self) -> bool:
        who = caller.get()
        with self.sessions() as session:
            user = session.get_one(User, who.user_id)
            return session.get_one(Tenant, who.tenant).free_turns > 0 or user.spent < user.budget

    async def record(self, who: Caller, calls: Sequence[CompletionUsage]) -> None:
        """Count one turn. Shielded, since the provider also bills a turn that is cancelled."""
        await asyncio.shield(asyncio.to_thread(self._write, who, calls))

    def _write(self, who: Caller, calls: Sequence[CompletionUsage]) -> None:
        tokens: Counter[str] = Counter()
        for call in calls:
            cache = call.prompt_tokens_details
            tokens.update(
                input=call.prompt_tokens,
                output=call.completion_tokens,
                cache_read=(cache and cache.cached_tokens) or 0,
                cache_write=(cache and cache.cache_write_tokens) or 0,
            )
        cost = tokens["input"] * INPUT_PRICE + tokens["output"] * OUTPUT_PRICE
        with self.sessions.begin() as session:
            session.add(UsageRow(user_id=who.user_id, **tokens))
            left = func.greatest(Tenant.free_turns - 1, 0)
            session.execute(update(Tenant).filter_by(name=who.tenant).values(free_turns=left))
            session.execute(update(User).filter_by(id=who.user_id).values(spent=User.spent + cost))
        with self._lock:
            self.metrics.update(tokens)
