"""The gate with tiers, the run log and the CPU slot."""

import json
import xml.etree.ElementTree as ET

import pytest

SETTINGS = """
    [tool.pytest.ini_options]
    addopts = "-m 'not service and not live'"
    markers = ["service", "live"]
    pythonpath = ["."]

    [tool.pinfold.gate]
    marker_expression = "not nothing"

    [tool.pinfold.tiers]
    faults = { pytest = "tests/faults", after = ["service"], env = { TIER = "faults" } }
    service = { pytest = "-m service", heavy = true, env = { TIER = "service" } }
    unit = { pytest = "tests/unit" }
    live = { pytest = "-m live", gate = false, needs = ["$NO_SUCH_KEY"] }
    lint = { run = "true" }
"""


def case(name, marker=None, body="pass"):
    mark = f"@pytest.mark.{marker}\n" if marker else ""
    note = f"print('{name}', os.getpid(), os.getenv('TIER'), file=open('../seen', 'a'))"
    return f"import os, pytest\n{mark}def test_{name}():\n    {note}\n    {body}\n"


def seen(project):
    path = project.root.parent / "seen"
    lines = [line.split() for line in path.read_text().splitlines()] if path.exists() else []
    path.unlink(missing_ok=True)
    return lines


def log(project):
    lines = (project.root / ".git/pinfold/runs.jsonl").read_text().splitlines()
    return list(map(json.loads, lines))


def test_gate_keeps_tiers_apart_and_loses_no_test(project):
    from pinfold.tiers import heavy_lock

    project.write(
        {
            "pyproject.toml": SETTINGS,
            "app.py": "def answer():\n    return 42\n",
            "tests/test_loose.py": case("loose") + case("live", "live"),
            "tests/unit/test_unit.py": case("unit", body="import app; assert app.answer() == 42")
            + case("service", "service"),
            "tests/faults/test_faults.py": case("faults"),
        }
    ).commit()
    envelope = project.json("gate", "--junitxml=../all.xml")
    assert envelope["ok"], envelope
    assert envelope["data"]["tiers_left_out"] == ["live", "lint"]
    names, processes, tiers = zip(*seen(project), strict=True)
    assert names == ("loose", "service", "faults", "unit")
    assert (len(set(processes)), tiers) == (4, ("None", "service", "faults", "None"))
    assert len(list(ET.parse(project.root / "../all.xml").iter("testcase"))) == 4
    assert {(one["command"], one["scope"]) for one in log(project)} == {("gate", "full")}

    project.write({"app.py": "def answer():\n    return 41\n"})
    with heavy_lock("another run"):  # a heavy tier with nothing to run does not wait
        envelope = project.json("run", "--gate", "service", "unit", "lint")
    assert [(one["name"], one["status"], one["rerun"]) for one in envelope["data"]["tiers"]] == [
        ("unit", "failed", "pinfold run --gate unit"),
        ("service", "passed", "pinfold run --gate service"),
        ("lint", "passed", "pinfold run lint"),
    ]
    assert [name for name, *_ in seen(project)] == ["unit"]
    assert (log(project)[-2]["scope"], log(project)[-2]["ran"]) == (
        "targeted",
        ["tests/unit/test_unit.py::test_unit"],
    )

    project.write({"tests/faults/test_faults.py": case("faults") + case("new")})
    assert project.json("gate", "test_faults.py::test_new", cwd="tests/faults")["ok"]
    assert [(name, tier) for name, _, tier in seen(project)] == [("new", "faults")]


def test_gated_tier_that_is_empty_or_crashes_is_red(project):
    project.write(
        {
            "pyproject.toml": """
                [tool.pinfold.tiers]
                none = { pytest = "none" }
                dies = { pytest = "dies" }
                skips = { pytest = "skips" }
            """,
            "none/test_none.py": "",
            "skips/test_skips.py": "import pytest\ndef test_skips(): pytest.skip()",
            "dies/test_dies.py": "import os\ndef test_dies(): os._exit(0)",
        }
    ).commit()
    envelope = project.json("gate")
    statuses = {one["name"]: one["status"] for one in envelope["data"]["tiers"]}
    assert envelope["error"]["exit_code"] == 1
    assert statuses == {"dies": "crashed", "none": "empty", "skips": "empty"}


def test_same_command_carries_on_after_a_stop(project, launch, until):
    waits = "import time\n    while not os.path.exists('../go'): time.sleep(0.02)"
    files = {"test_a.py": case("first") + case("second", body=waits)}
    project.write(files | {"pyproject.toml": "tool.pinfold.tiers.unit.pytest = ''"}).commit()
    run = launch(project, "run", "--gate", "unit")
    path = project.root.parent / "seen"
    until(lambda: path.exists() and "second" in path.read_text())
    run.terminate()  # the budget stops a tier the same way
    assert run.wait(120) == 130
    seen(project.write({"../go": ""}))
    assert project.json("run", "--gate", "unit")["ok"]
    assert [name for name, *_ in seen(project)] == ["second"]


def test_gate_without_tiers_is_logged(project):
    project.write({"test_a.py": case("a"), "test_b.py": case("b"), "conftest.py": ""}).commit()
    hook = "def pytest_runtest_setup(item): pass"
    for change in ({}, {"test_b.py": case("b", body="1 / 0")}, {"conftest.py": hook}):
        project.write(change).pinfold("gate")
    project.pinfold("gate", "--dry-run")
    assert [(one["branch"], one["scope"], one["result"], one["ran"]) for one in log(project)] == [
        ("main", "full", "passed", None),
        ("main", "targeted", "failed", ["test_b.py::test_b"]),
        ("main", "full", "failed", None),
    ]
    assert [cause["file"] for cause in log(project)[-1]["escalations"]] == ["conftest.py"]


@pytest.mark.parametrize(("work", "expected"), [(None, "4"), (0.5, "0"), (2.5, "2"), (600, "4")])
def test_auto_workers_follow_the_share_and_the_work_that_is_due(
    work, expected, tmp_path, monkeypatch
):
    from pinfold.tiers.gating.answer import worker_arguments

    monkeypatch.chdir(tmp_path)
    assert worker_arguments("auto", work, 4)[1] == ["-n", expected]
    assert worker_arguments(1, work, 4) == (1, [])
