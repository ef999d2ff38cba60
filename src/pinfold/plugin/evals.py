"""Shows the scores of evals in passing tests, whose output pytest would otherwise hide.

PYTEST_DONT_REWRITE
"""

import re
from typing import Any


def pytest_terminal_summary(terminalreporter: Any) -> None:
    # Read from the captured output, which is what reaches us from an xdist worker too.
    summaries = [
        found
        for report in terminalreporter.stats.get("passed", ())
        for title, text in getattr(report, "sections", ())
        if title.startswith("Captured stdout") and "\n  report: " in text
        for found in re.findall(r"^eval .*: (?:PASSED|FAILED).*(?:\n  .*)+", text, re.MULTILINE)
    ]
    if summaries:
        terminalreporter.section("evals")
        terminalreporter.line("\n".join(summaries))
