"""Write a plan's state to the store, as a row of its own."""

from collections.abc import Collection

from pinfold.gate.environment import key_of
from pinfold.gate.model import Address
from pinfold.gate.run.plan import IN_A_SHARD, Plan
from pinfold.gate.store.database import KEPT_BRANCHES, KEPT_STATES, Row

_RECENT = 3600.0  # seconds for which a blob may belong to a gate that has not saved its state yet


class Saving:
    def __init__(self, plan: Plan) -> None:
        self.plan, setting = plan, plan.setting
        self.store = setting.store
        environment = key_of(plan.state.environment)
        shard = bool(setting.request.shard)
        self.row = Row(0, plan.state.salt, environment, setting.worktree, setting.branch, shard)

    def save(
        self, failed: Collection[Address] = (), settled: Collection[Address] = (), *, final: bool
    ) -> None:
        plan, store = self.plan, self.store
        plan.ledger.flush()
        # A shard leaves the store as the other shards expect to find it.
        cleared = plan.owed.intersection(map("::".join, settled)) if not self.row.shard else ()
        replaced = plan.history.subsumed if not self.row.shard else []
        where = plan.environment + IN_A_SHARD * self.row.shard
        self.row = store.save(
            plan.state,
            self.row,
            ("DELETE FROM states WHERE id = ?", [(id,) for id in replaced]),
            (
                "DELETE FROM owed WHERE environment IN (?, ?) AND test = ?",
                [(plan.environment, plan.environment + IN_A_SHARD, one) for one in cleared],
            ),
            (
                "INSERT OR IGNORE INTO owed VALUES (?, ?)",
                [(where, "::".join(one)) for one in failed],
            ),
        )
        if final and len(store.rows()) > KEPT_STATES + KEPT_BRANCHES + 8:
            store.prune(age=_RECENT)
