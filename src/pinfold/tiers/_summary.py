"""The table of tiers and the summary of a run, as plain text and as Markdown."""

import re
from collections.abc import Iterable, Sequence

from pinfold.core.durations import format_duration
from pinfold.tiers._results import STATUSES, TierResult
from pinfold.tiers._settings import Tier, Tiers

_NAMED = 20  # tests named in a summary; --json and the JUnit file have them all


def columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(_padded, row, widths)).rstrip() for row in rows)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - _width(text))


def _width(text: str) -> int:
    if text.isascii():  # spares most runs the import
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def failures_first(results: Iterable[TierResult]) -> list[TierResult]:
    return sorted(results, key=lambda result: STATUSES.index(result.status))


def summary_text(results: Sequence[TierResult]) -> str:
    return columns(
        [
            (one.label, one.name, _time(one), f"{one.detail}  (rerun: {one.rerun})")
            for one in failures_first(results)
        ]
    )


def some(tests: Sequence[str]) -> list[str]:
    more = len(tests) - _NAMED
    return [*tests[:_NAMED], f"and {more:,} more"] if more > 0 else list(tests)


def summary_markdown(results: Sequence[TierResult]) -> str:
    results = failures_first(results)
    rows = [
        (_plain(one.name), one.label, _plain(one.detail), _time(one), _code(one.rerun))
        for one in results
    ]
    passed = sum(one.status == "passed" for one in results)
    blocks = [
        f"### pinfold: {passed} of {len(results)} tiers passed",
        _table(("Tier", "Result", "Detail", "Time", "Rerun"), rows),
    ]
    for one in results:
        for title, tests in (("Failed", one.failures), ("Not run", one.not_run)):
            if tests:
                blocks.append(f"{title} in {_plain(one.name)}:")
                blocks.append("\n".join(f"- {_plain(test)}" for test in some(tests)))
    return "\n\n".join(blocks) + "\n\n"


def tiers_table(declared: Tiers, *, markdown: bool = False) -> str:
    code, plain = (_code, _plain) if markdown else (_one_line, _one_line)
    table = _table if markdown else lambda head, rows: columns([head, *rows])
    rows = [
        (
            code(one.name),
            code(one.command),
            *map(plain, (one.proves, ", ".join(one.needs), _notes(one))),
        )
        for one in declared.tiers.values()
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


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _plain(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", _one_line(text))


def _code(text: str) -> str:
    text = _one_line(text).replace("|", r"\|")
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"`{text}`" if fence == "`" else f"{fence} {text} {fence}"
