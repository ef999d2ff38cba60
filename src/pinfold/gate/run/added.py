"""`--add`: tests that failed in CI, by id or from a JUnit file."""

import os
from collections.abc import Iterator
from xml.etree import ElementTree

from pinfold.core.errors import BadInput
from pinfold.gate.run.messages import Names
from pinfold.gate.run.request import Setting


def resolve(setting: Setting) -> Names:
    found: Names = {}
    for given in setting.request.add:
        is_report = given.lower().endswith(".xml") and "::" not in given
        for path, name in _failures(setting, given) if is_report else [_address(setting, given)]:
            found.setdefault(path, []).append(name)
    return found


def _address(setting: Setting, id: str) -> tuple[str, str]:
    file, _, name = id.partition("::")
    for folder in (setting.here, setting.folder):  # ids are copied from CI's output too
        path = setting.territory.name(os.path.join(folder, file))
        if path and os.path.isfile(setting.territory.path(path)):
            return path, name
    raise BadInput(f"--add {id} matches no test: there is no file {file}.", code="unknown_test")


def failed_cases(path: str, report: str) -> list[tuple[str, str]]:
    """The class and name of each. Captured output can be huge, so no element's text is kept."""
    failed, cases, red = [], 0, False
    try:
        for _, element in ElementTree.iterparse(path):
            tag = element.tag.rpartition("}")[2].lower()
            if tag == "testcase":
                if red:
                    failed.append((element.get("classname", ""), element.get("name", "")))
                cases += 1
            red = tag in ("failure", "error") or (red and not tag.startswith("test"))
            element.clear()
    except (OSError, ElementTree.ParseError, ValueError, LookupError) as error:  # or its encoding
        raise BadInput(f"Cannot read the JUnit file {report}: {error}") from None
    if not cases:
        raise BadInput(f"{report} holds no <testcase>. Write it with pytest's --junitxml.")
    return failed


def _failures(setting: Setting, report: str) -> Iterator[tuple[str, str]]:
    cases = failed_cases(os.path.join(setting.here, report), report)
    # pytest writes `tests/a/test_b.py::Class::name` as classname="tests.a.test_b.Class".
    files = {
        setting.shown(one).removesuffix(".py").replace("/", "."): one for one in setting.world.files
    }
    for owner, name in cases:
        parts = owner.split(".") if owner else []
        # `--junit-prefix` puts any number of parts before those.
        readings = (_test_named(parts[start:], name, files) for start in range(len(parts) + 1))
        if not (test := next(filter(None, readings), None)):
            whole = ".".join([*parts, name])
            raise BadInput(f"{report}: {whole} matches no test file here.", code="unknown_test")
        yield test


def _test_named(parts: list[str], name: str, files: dict[str, str]) -> tuple[str, str] | None:
    for cut in range(len(parts), 0, -1):
        if file := files.get(".".join(parts[:cut])):
            return file, "::".join([*parts[cut:], name])
    file = files.get(".".join([*parts, name]))  # it failed to be collected
    return (file, "") if file else None
