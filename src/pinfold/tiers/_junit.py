"""JUnit XML for a tier, in pytest's dialect.

Written from the events, so that it exists after a crash too, and the project's own `--junitxml`
stays its own. A tier that did not pass never gives a file without a failure or an error.
"""

import re
from collections import Counter

from pinfold.tiers._events import Case, Events
from pinfold.tiers._results import TierResult

_DECLARATION = '<?xml version="1.0" encoding="utf-8"?>'
_ELEMENTS = {"failed": "failure", "error": "error", "skipped": "skipped", "xfailed": "skipped"}
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;", "\t": "&#9;"}
_FORBIDDEN = "[\0-\x1f\ud800-\udfff\ufffe\uffff]"  # even as references


def junit_xml(result: TierResult, events: Events | None, output: str) -> str:
    cases = dict(events.cases) if events else {}
    cases |= {test: Case("skipped", "not run") for test in result.not_run}
    explained = result.status == "failed" and result.failures
    if not (cases or result.gate) or not (explained or result.status == "passed"):
        outcome = {"passed": "passed", "failed": "failed"}.get(result.status, "error")
        whole = Case(outcome, f"{result.label}: {result.detail}", output)
        whole.seconds = result.seconds
        cases[f"pinfold::{result.name}"] = whole
    counts = Counter(_ELEMENTS.get(case.outcome) for case in cases.values())
    return "\n".join(
        [
            _DECLARATION,
            f'<testsuites><testsuite name="{result.name}" tests="{len(cases)}"'
            f' failures="{counts["failure"]}" errors="{counts["error"]}"'
            f' skipped="{counts["skipped"]}" time="{result.seconds:.3f}">',
            *(_testcase(test, case) for test, case in cases.items()),
            "</testsuite></testsuites>\n",
        ]
    )


def _testcase(test: str, case: Case) -> str:
    path, bracket, parameters = test.partition("[")
    file, *scopes = path.split("::")
    *classes, name = file.removesuffix(".py").replace("/", "."), *scopes
    inside = "".join(
        f'<property name="{_text(str(key))}" value="{_text(str(value))}"/>'
        for key, value in case.properties
    )
    inside = inside and f"<properties>{inside}</properties>"
    if element := _ELEMENTS.get(case.outcome):
        inside += f'<{element} message="{_text(case.message)}">{_text(case.text)}</{element}>'
    return (
        f'<testcase classname="{_text(".".join(classes))}"'
        f' name="{_text(name + bracket + parameters)}"'
        f' time="{case.seconds:.3f}">{inside}</testcase>'
    )


def _text(text: str) -> str:
    for letter, reference in _ESCAPES.items():
        text = text.replace(letter, reference)
    if text.isprintable():
        return text
    return re.sub(_FORBIDDEN, lambda found: f"#x{ord(found[0]):02X}", text)


def joined(paths: list[str]) -> str:
    """Files that `junit_xml` wrote, as one."""
    suites = []
    for path in paths:
        with open(path, encoding="utf-8") as file:
            suites.append(file.read().partition("<testsuites>")[2].rpartition("</testsuites>")[0])
    return f"{_DECLARATION}\n<testsuites>{''.join(suites)}</testsuites>\n"
