"""What the gate says to people, before and after pytest."""

from collections.abc import Collection

from pinfold.core.durations import format_duration
from pinfold.core.text import listed
from pinfold.gate.run.plan import Plan
from pinfold.gate.run.result import Checked, GateResult, plural

_MOST = 5  # entries in a list before the rest are only counted


def opening(plan: Plan) -> list[str]:
    lines = [*plan.setting.store.troubles, *plan.notes]
    if plan.changes:
        lines.append(f"Changed: {listed(plan.changes, _MOST)}")
    elif not plan.full and plan.view:
        lines.append("Nothing that a test depends on has changed.")
    if plan.full:
        recording = ", recording as it goes" if plan.setting.store.writable else ""
        lines.append(f"Full run{recording}: {plan.full}.")
    return [f"pinfold: {line}" for line in lines]


def closing(result: GateResult, said: Collection[str] = ()) -> list[str]:
    """`said` are the opening lines, which are not repeated."""
    lines = [note for note in result.notes if f"pinfold: {note}" not in said]
    if result.dry_run:
        lines += [f"  {one}" for one in result.selected]
    if result.full and not any(result.full in line for line in said):
        lines.append(f"Full run: {result.full}.")
    if not result.full:
        lines += [f"{count:>6}  {why}" for why, count in list(result.reasons.items())[:_MOST]]
        if rest := sum(list(result.reasons.values())[_MOST:]):
            lines.append(f"{rest:>6}  for other reasons; see `pinfold why TEST`")
    if result.unreached:
        lines.append(f"Changed, but no test runs: {listed(result.unreached, _MOST)}")
    for cause, count in list(result.opaque.items())[:_MOST]:
        lines.append(f"Any change reaches {plural(count, 'test')}: {cause}.")
    if result.not_run:
        lines.append(f"Not run: {listed(result.not_run, _MOST)}")
    if result.narrowed:
        lines.append(f"This verdict covers only `{' '.join(result.narrowed)}`.")
    if result.shard:
        others = plural(result.other_shards, "test")
        own, count = result.shard
        lines.append(f"This verdict covers only shard {own}/{count}; the others have {others}.")
    lines += self_check(result.checked)
    lines.append(_totals(result))
    return [line if line.startswith(" ") else f"pinfold: {line}" for line in lines]


def self_check(checked: Checked | None) -> list[str]:
    if not checked:
        return []
    if not checked.missed:
        share = f"{checked.would_run:,} of {checked.tests:,} tests"
        percent = checked.would_run / checked.tests
        return [f"Without --all, {share} ({percent:.0%}) would have run, with no miss."]
    heading = f"Without --all, the gate would have MISSED {plural(len(checked.missed), 'failure')}:"
    return [heading, *(f"  {miss.id}: {miss.cause}" for miss in checked.missed[:_MOST])]


def _totals(result: GateResult) -> str:
    counts = ((result.failed, "failed"), (result.passed, "passed"), (result.skipped, "skipped"))
    ran = ", ".join(f"{count:,} {name}" for count, name in counts if count)
    if result.dry_run:
        files = result.by == "imports" and not any("::" in one for one in result.selected)
        ran = f"{plural(len(result.selected), 'test file' if files else 'test')} would run"
        if result.at_most > len(result.selected):
            ran += f" (at most {result.at_most:,}, if they leave something else in shared state)"
    parts = [ran or ("No test ran" if result.selected or result.full else "Nothing to run")]
    if result.left_out:
        skips = (
            f" ({result.left_out_skips:,} of them skipped before)" if result.left_out_skips else ""
        )
        parts.append(
            f"{result.left_out:,} left out{skips}, saving {format_duration(result.seconds_saved)}"
        )
    if result.files_left_out > 0:
        parts.append(f"{plural(result.files_left_out, 'test file')} left out")
    if result.kept_out_by_marker:
        parts.append(f"{result.kept_out_by_marker:,} kept out by a marker")
    return "; ".join(parts) + "."
