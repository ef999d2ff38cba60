"""The table of tiers and the summary of a run, as plain text and as Markdown."""

from collections.abc import Iterable, Sequence

from pinfold.core.durations import format_duration
from pinfold.core.text import columns, markdown_code, markdown_table, markdown_text, printable, some
from pinfold.tiers.running.results import STATUSES, TierResult
from pinfold.tiers.settings import Tier, Tiers


def failures_first(results: Iterable[TierResult]) -> list[TierResult]:
    return sorted(results, key=lambda result: STATUSES.index(result.status))


def summary_text(results: Sequence[TierResult]) -> str:
    return columns(
        [
            (result.label, result.name, _time(result), f"{result.detail}  (rerun: {result.rerun})")
            for result in failures_first(results)
        ]
    )


def summary_markdown(results: Sequence[TierResult], remark: str | None = None) -> str:
    results = failures_first(results)
    rows = [
        (
            markdown_text(result.name),
            result.label,
            markdown_text(result.detail),
            _time(result),
            markdown_code(result.rerun),
        )
        for result in results
    ]
    passed = sum(result.status == "passed" for result in results)
    blocks = [
        f"### pinfold: {passed} of {len(results)} tiers passed",
        markdown_table(("Tier", "Result", "Detail", "Time", "Rerun"), rows),
    ]
    for result in results:
        for title, tests in (("Failed", result.failures), ("Not run", result.not_run)):
            if tests:
                blocks.append(f"{title} in {markdown_text(result.name)}:")
                blocks.append("\n".join(f"- {markdown_text(test)}" for test in some(tests)))
    if remark:
        blocks.append(markdown_text(remark))
    return "\n\n".join(blocks) + "\n\n"


def tiers_table(declared: Tiers, *, markdown: bool = False) -> str:
    code, plain = (markdown_code, markdown_text) if markdown else (printable, printable)
    table = markdown_table if markdown else lambda head, rows: columns([head, *rows])
    rows = [
        (
            code(tier.name),
            code(tier.command),
            *map(plain, (tier.proves, ", ".join(tier.needs), _notes(tier))),
        )
        for tier in declared.tiers.values()
    ]
    blocks = [table(("Tier", "Runs", "Proves", "Needs", "Notes"), rows)]
    profiles = [
        (code(name), plain(", ".join(tier.name for tier in declared.select([name]))))
        for name in declared.profiles
    ]
    if profiles:
        blocks.append(table(("Profile", "Tiers, in order"), profiles))
    return "\n\n".join(blocks)


def _notes(tier: Tier) -> str:
    notes = {
        "heavy": tier.heavy,
        f"after {', '.join(tier.after)}": tier.after,
        f"{tier.workers} workers": tier.workers != 1,
        f"timeout {format_duration(tier.timeout or 0)}": tier.timeout,
        f"sets {', '.join(tier.env)}": tier.env,
        "not in the gate": not tier.gate,
    }
    return "; ".join(note for note, applies in notes.items() if applies)


def _time(result: TierResult) -> str:
    return "-" if result.exit_code is None else format_duration(result.seconds)
