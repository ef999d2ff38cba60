"""JUnit XML for a tier, in pytest's dialect.

Written from the events, so that it exists after a crash too, and the project's own `--junitxml`
stays its own. A tier that did not pass never gives a file without a failure or an error.
"""

import re
from collections import Counter
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, parse, tostring

from pinfold.tiers.plugins.events import Case, Events
from pinfold.tiers.running.results import TierResult

_ELEMENTS = {"failed": "failure", "error": "error", "skipped": "skipped", "xfailed": "skipped"}
_FORBIDDEN = "[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]"  # even as references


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
    suite = Element(
        "testsuite",
        name=result.name,
        tests=str(len(cases)),
        failures=str(counts["failure"]),
        errors=str(counts["error"]),
        skipped=str(counts["skipped"]),
        time=f"{result.seconds:.3f}",
    )
    suite.extend(_testcase(test, case) for test, case in cases.items())
    return _document([suite])


def joined(paths: list[str]) -> str:
    """Files that `junit_xml` wrote, as one."""
    return _document(suite for path in paths for suite in parse(path).getroot())


def _testcase(test: str, case: Case) -> Element:
    path, bracket, parameters = test.partition("[")
    file, *scopes = path.split("::")
    *classes, name = file.removesuffix(".py").replace("/", "."), *scopes
    name += bracket + parameters
    element = Element(
        "testcase", classname=".".join(classes), name=name, time=f"{case.seconds:.3f}"
    )
    if case.properties:
        properties = SubElement(element, "properties")
        for key, value in case.properties:
            SubElement(properties, "property", name=str(key), value=str(value))
    if kind := _ELEMENTS.get(case.outcome):
        SubElement(element, kind, message=case.message).text = case.text
    return element


def _document(suites: Iterable[Element]) -> str:
    (root := Element("testsuites")).extend(suites)
    text = re.sub(_FORBIDDEN, lambda found: f"#x{ord(found[0]):02X}", tostring(root, "unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'
