"""Kinds of change that the gate must not miss. They are in the `.txt` files beside this one.

`=== name` starts a kind, which becomes a package, and `--- path` one of its files. `<<old|new>>` is
the change, and `PKG` the package's name. A file whose text is `ABSENT` does not exist. The change
breaks exactly the tests named `test_hit*`. Each kind also gets a test that must be spared: in its
`test_it.py` or, if the kind is `wide`, in a file of its own.
"""

import json
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

EDIT = re.compile(r"<<(.*?)\|(.*?)>>", re.DOTALL)
SETTINGS = "[pytest]\naddopts = --continue-on-collection-errors --tb=no --assert=plain\n"


def read_kinds(table):
    for block in re.split(r"^=== ", table.read_text(), flags=re.MULTILINE)[1:]:
        head, *parts = re.split(r"^--- (.+)\n", block, flags=re.MULTILINE)
        name, *flags = head.split()
        files = {"__init__.py": "", **dict(zip(parts[::2], parts[1::2], strict=True))}
        spared = "test_apart.py" if "wide" in flags else "test_it.py"
        files[spared] = files.get(spared, "") + "def test_spared(): pass\n"
        yield name, {f"{name}/{path}": text.replace("PKG", name) for path, text in files.items()}


def side(files, group):
    texts = {path: EDIT.sub(group, text) for path, text in files.items()}
    return {path: None if text.strip() == "ABSENT" else text for path, text in texts.items()}


def put(project, files):
    project.write({path: text for path, text in files.items() if text is not None})
    for path in (path for path, text in files.items() if text is None):
        (project.root / path).unlink(missing_ok=True)


def outcomes(project, *command, **env):
    """Whether each test that ran failed, by kind and name."""
    report = project.root.parent / "report.xml"
    report.unlink(missing_ok=True)
    done = project.run(*command, f"--junitxml={report}", env=env)
    assert done.returncode in (0, 1) and report.exists(), done.stdout + done.stderr
    found = {}
    for one in ElementTree.parse(report).iter("testcase"):
        kind = (one.get("classname") or one.get("name")).partition(".")[0]
        found[kind, one.get("name")] = any(part.tag in ("failure", "error") for part in one)
    assert done.returncode == any(found.values()), done.stdout
    return found


def red(found):
    return {test for test, failed in found.items() if failed}


@pytest.mark.parametrize("table", sorted(Path(__file__).parent.glob("*.txt")), ids=lambda p: p.stem)
def test_no_kind_is_missed(project, table):
    kinds = dict(read_kinds(table))
    files = {path: text for one in kinds.values() for path, text in one.items()}
    put(project, {"pytest.ini": SETTINGS, **side(files, r"\1")})
    project.commit()
    recorded = outcomes(project, "pinfold", "gate", KIND_MODE="old")
    assert not red(recorded)

    put(project, side(files, r"\2"))
    first = outcomes(project, "pinfold", "gate", KIND_MODE="new")
    second = outcomes(project, "pinfold", "gate", KIND_MODE="new")
    broken = red(outcomes(project, "pytest", KIND_MODE="new"))
    stated = {test for test in recorded if test[1].startswith("test_hit")}
    problems = {
        "breaks nothing": kinds.keys() - {kind for kind, _ in broken},
        "does not fail": stated - broken,
        "fails unstated": {test for test in broken if "test_hit" not in test[1]},
        "missed": broken - red(first),
        "green the second time": red(first) - red(second),
        "not spared": {test for test in first if test[1].startswith("test_spared")},
    }
    assert not "\n".join(f"{k}: {sorted(v)}" for k, v in problems.items() if v), str({k: v for k, v in problems.items() if v})
