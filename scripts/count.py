"""Prints one line of totals for a folder of JUnit reports."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    return "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"


if reports := list(Path(sys.argv[1]).glob("*.xml")):
    counts = Counter(outcome(c) for one in reports for c in ElementTree.parse(one).iter("testcase"))
    print(", ".join(f"{counts[name]} {name}" for name in ("passed", "failed", "skipped")))
