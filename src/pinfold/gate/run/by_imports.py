"""Turn the import policy's choice into orders for pytest."""

from pinfold.gate.imports import SuiteLayout, select_by_imports
from pinfold.gate.imports.tree import join
from pinfold.gate.run.plan import Plan


def order_by_imports(plan: Plan) -> None:
    setting = plan.setting
    anchored = (
        join(setting.home, one.lstrip("/")) if "/" in one.rstrip("/") else one
        for one in setting.settings.escalate
    )
    chosen = select_by_imports(
        setting.workspace,
        setting.request.base,
        always=plan.always,
        escalate=list(anchored),
        layout=SuiteLayout.configured(setting.workspace, setting.folder),
    )
    plan.changes = chosen.changed
    plan.notes.append(f"Judged by imports alone, against {chosen.base_name}: this can miss tests.")
    if chosen.escalated_by:
        plan.full = f"{chosen.escalated_by} is {chosen.escalation}"
        plan.escalated_by = chosen.escalated_by
        return
    if setting.request.everything:
        plan.full = "--all was given"
        return
    plan.import_reasons = chosen.selected
    due = chosen.selected.keys() | plan.orders.added.keys()
    plan.files_left_out = len(chosen.test_files - due)
    # A changed file that is not Python may be a test itself: a feature, a doctest.
    data = [one for one in chosen.changed if not one.endswith(".py")]
    whole = [*chosen.selected, *plan.always, *data]
    plan.orders.only = plan.orders.added | {path: [""] for path in whole}
    others = [one for one in data if _may_be_test(one)]
    plan.needs_pytest = bool(chosen.selected or plan.orders.added or plan.always or others)
    request = setting.request
    # The policy's unit is a file, so a dry run needs pytest only to look closer or further.
    closer = request.arguments or request.shard or plan.orders.added or others
    if request.dry_run and not closer:
        plan.needs_pytest = False


def _may_be_test(path: str) -> bool:
    return path.endswith((".feature", ".txt", ".rst", ".yaml", ".yml", ".ipynb"))
