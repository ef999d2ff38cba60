"""`--add`: tests that failed in CI, by id or from a JUnit file."""

import os
from collections.abc import Iterator
from xml.etree import ElementTree

from pinfold.core.errors import BadInput
from pinfold.gate.messages import Names
from pinfold.gate.request import Setting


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


def _failures(setting: Setting, report: str) -> Iterator[tuple[str, str]]:
    try:
        cases = list(ElementTree.parse(os.path.join(setting.here, report)).iter("testcase"))
    except (OSError, ElementTree.ParseError) as error:
        raise BadInput(f"Cannot read the JUnit file {report}: {error}") from None
    if not cases:
        raise BadInput(f"{report} holds no <testcase>. Write it with pytest's --junitxml.")
    # pytest writes `tests/a/test_b.py::Class::name` as classname="tests.a.test_b.Class".
    files = {
        setting.shown(one).removesuffix(".py").replace("/", "."): one for one in setting.world.files
    }
    for case in cases:
        if case.find("failure") is None and case.find("error") is None:
            continue
        owner, name = case.get("classname", ""), case.get("name", "")
        parts = owner.split(".") if owner else []
        cuts = (cut for cut in range(len(parts), 0, -1) if ".".join(parts[:cut]) in files)
        if cut := next(cuts, 0):
            yield files[".".join(parts[:cut])], "::".join([*parts[cut:], name])
        elif (whole := ".".join([*parts, name])) in files:  # it failed to be collected
            yield files[whole], ""
        else:
            raise BadInput(f"{report}: {whole} matches no test file here.", code="unknown_test")
