"""One JUnit report for all the waves of a run, each of which writes the file anew."""

from collections.abc import Collection
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from pinfold.core.files import write_atomically

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def add_earlier(path: str, earlier: bytes, failing: Collection[str]) -> None:
    """A test that ran twice is reported once: as failed, if its id is among `failing`."""
    try:
        root = ElementTree.parse(path).getroot()
        old = next(ElementTree.fromstring(earlier).iter("testsuite"))
    except (OSError, ElementTree.ParseError, StopIteration):
        return  # pytest crashed, and the verdict says so
    suite = next(root.iter("testsuite"))
    latest = {_key(case): case for case in suite.findall("testcase")}
    names = {test.rpartition("::")[2] for test in failing}
    for position, case in enumerate(old.findall("testcase")):
        again = latest.get(_key(case))
        stays_red = _is_red(case) and case.get("name") in names
        if again is not None and stays_red and not _is_red(again):
            suite.remove(latest.pop(_key(case)))
        elif again is not None:
            continue
        suite.insert(position, case)
    suite.set("tests", str(len(suite.findall("testcase"))))
    for total, tag in _COUNTED.items():
        suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    suite.set("time", f"{float(suite.get('time', 0)) + float(old.get('time', 0)):.3f}")
    write_atomically(path, ElementTree.tostring(root, "utf-8", xml_declaration=True))


def _key(case: Element) -> tuple[str | None, str | None]:
    return case.get("classname"), case.get("name")


def _is_red(case: Element) -> bool:
    return any(part.tag in ("failure", "error") for part in case)
