"""From a question to judged claims. After a restart it goes on from the last stage saved."""

from dataclasses import asdict

from evidence import gates
from evidence.model import Model, ModelError
from evidence.records import Claim, Plan, Source
from evidence.registry import Registry, RegistryError
from evidence.store import Row, Store


def answer(id: int, store: Store, registry: Registry, model: Model) -> None:
    row = store.get(id)
    model.tokens = row["tokens"]

    def save(**columns: object) -> None:
        store.save(id, tokens=model.tokens, **columns)
        row.update(columns)

    try:
        if row["source"] is None:
            save(source=asdict(registry.fetch(row["doi"])))
        if not gates.is_eligible(source := Source(**row["source"])):
            return save(status="ineligible")
        if row["plan"] is None:
            save(plan=asdict(model.plan(row["text"], row["doi"])))
        plan = Plan(**row["plan"])
        if row["claims"] is None:
            save(claims=[asdict(claim) for claim in model.extract(plan, source)])
        for stored in row["claims"][len(row["verdicts"]) :]:
            claim, verdict = Claim(**stored), None
            if not gates.objections(claim, source, plan):
                verdict = model.verify(row["text"], claim.doi, claim.quote)
            save(verdicts=[*row["verdicts"], verdict])
    except (ModelError, RegistryError) as error:
        return save(status="failed", error=str(error))
    return save(status="complete")


def view(row: Row) -> Row:
    """The checks run on every read, so a record that was altered since loses its standing."""
    claims = []
    for stored, verdict in zip(row["claims"] or (), row["verdicts"], strict=False):
        claim, plan = Claim(**stored), Plan(**row["plan"])
        objections = gates.objections(claim, Source(**row["source"]), plan)
        standing = {
            "objections": objections,
            "verdict": verdict,
            "direct": gates.is_direct(claim, plan),
            "verified": gates.is_verified(claim, objections, verdict),
        }
        claims.append(stored | standing)
    shown = ("id", "status", "error", "plan", "tokens", "approved_by")
    return {key: row[key] for key in shown} | {"claims": claims}


def approval_objections(row: Row, reviewer: str, reviewers: list[str]) -> list[str]:
    if not gates.may_approve(reviewer, reviewers):
        return ["reviewer"]
    if row["status"] != "complete":
        return ["completion"]
    claims = view(row)["claims"]
    if any(claim["verified"] for claim in claims):
        return []
    return [name for claim in claims for name in claim["objections"]] or ["verification"]


def summary(row: Row) -> str:
    judged = zip(row["claims"], view(row)["claims"], strict=True) if row["approved_by"] else ()
    return gates.render(Claim(**stored) for stored, shown in judged if shown["verified"])
