"""Show a drift run, and decide how it ends."""

from collections import Counter

from rich.console import Console
from rich.table import Table
from rich.text import Text

from pinfold.core.errors import CheckFailed, Incomplete
from pinfold.core.text import printable
from pinfold.features.drift import Compared, Verdict

_FAILING: dict[Verdict, str] = {
    "drift": "Drift: passes in replay, fails live",
    "failing_in_both": "Failing in both modes: not drift",
    "replay_only": "Fails in replay only: record its cassettes again",
    "unrelated": "Failed in the live run without calling the provider: not drift",
}
_TITLES = _FAILING | {
    "outage": "Provider outage, refused key or call cap: nothing is known about drift",
    "not_run": "Not run in both modes",
}


def conclude(scenarios: list[Compared]) -> object:
    console = Console(highlight=False, markup=False, emoji=False)
    for verdict, title in _TITLES.items():
        if group := [scenario for scenario in scenarios if scenario.verdict == verdict]:
            console.print(f"\n{title}", style="bold")
        for scenario in group:
            lines = [f"  {scenario.place}: {scenario.test.partition('::')[2]}"]
            lines += [f"    {line}" for line in scenario.failure.splitlines()[:12]]
            console.print(_text("\n".join(lines)), soft_wrap=True)
            if verdict == "drift":
                console.print(_side_by_side(scenario))
    counts = Counter(scenario.verdict for scenario in scenarios)
    line = ", ".join(f"{count} {verdict.replace('_', ' ')}" for verdict, count in counts.items())
    data = {"counts": dict(counts), "scenarios": scenarios}
    if counts.keys() & _FAILING:
        raise CheckFailed(
            f"Scenarios: {line}.", code="drift" if counts["drift"] else None, data=data
        )
    if counts["outage"]:
        raise Incomplete(f"Scenarios: {line}. Run it again later.", code="outage", data=data)
    if not counts["steady"]:
        message = "No scenario reached the provider, so nothing was compared. Load cassettes."
        raise CheckFailed(f"Scenarios: {line}. {message}", code="nothing_live", data=data)
    console.print(f"No drift. Scenarios: {line}.", soft_wrap=True)
    return data


def _side_by_side(scenario: Compared) -> Table:
    table = Table(show_lines=True)
    for title in ("prompt", "recorded", "live"):
        table.add_column(title, overflow="fold", max_width=24 if title == "prompt" else None)
    for replies in scenario.replies:
        live = "(the same)" if replies.live == replies.recorded else replies.live
        cells = (replies.prompt[:90], replies.recorded, live)
        table.add_row(*(_text("(no call)" if cell is None else cell) for cell in cells))
    return table


def _text(text: str) -> Text:
    """A model's words must not steer the terminal."""
    return Text("\n".join(map(printable, text.split("\n"))))
