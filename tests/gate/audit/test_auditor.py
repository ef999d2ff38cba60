"""The judging is tested on gates with known faults."""

import os
import sys

import pytest

from pinfold.core import processes
from pinfold.core.errors import BadInput, CheckFailed, Incomplete
from pinfold.gate.audit.auditor import Plan, audit
from pinfold.gate.audit.report import render, verdict
from pinfold.gate.audit.trial import HANG

# Runs each line of tests/checks as a test. Without --all, only those in SELECTED.
GATE = """
import json, os, sys
sys.path.insert(0, "")
with open(os.environ["CALLS"], "a") as calls:
    calls.write("A" if "--all" in sys.argv else "W" if "--warm" in sys.argv else "s")
import shop
selected = "--all" in sys.argv or os.environ["SELECTED"].split()
if selected == ["crash"]:
    raise SystemExit("the gate is broken")
cases = ""
without = json.load(open(os.environ["PINFOLD_AUDIT_WITHOUT"])) if "-p" in sys.argv else []
for line in open("tests/checks"):
    name, check = line.split(":")
    if (selected is True or name in selected) and name not in without:
        cases += f'<testcase name="{name}">{"" if eval(check) else "<failure/>"}</testcase>'
open(sys.argv[-1].partition("=")[2], "w").write(f"<testsuite>{cases}</testsuite>")
sys.exit("failure" in cases)
"""
CHECKS = "rate: shop.RATE == 1\nother: True\n"


@pytest.fixture
def run(project, tmp_path, monkeypatch):
    project.write({"shop.py": "RATE = 1\n", "tests/test_shop.py": "import shop"})
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)

    def run(selected, checks=CHECKS, **plan):
        project.write({"tests/checks": checks})
        monkeypatch.setenv("SELECTED", selected)
        plan = {"changes": 1, "kinds": ["constant"], **plan}
        gate = [sys.executable, "-S", "-c", GATE]
        return audit(str(project.root), Plan(gate=gate, **plan), print)

    run.calls = (tmp_path / "calls").read_text
    return run


def test_miss_fails_the_audit_with_its_diff(run, project):
    report = run("other", only=[7])
    assert (report.misses, report.trials[0].missed) == ([7], ["rate"])
    assert "-RATE = 1\n+RATE = 2" in "\n".join(render(report))
    with pytest.raises(CheckFailed, match="--only 7"):
        verdict(report)
    assert (project.root / "shop.py").read_text() == "RATE = 1\n"


def test_right_selection_passes_and_needless_tests_are_counted(run):
    report = run("rate other", CHECKS + "spared: True\nred: False", warm=True)
    assert verdict(report) == "No miss in 1 of 1 changes, 1 of which broke a test."
    assert (report.by_kind["constant"].needless, report.failing_before) == (1, ["red"])
    assert run.calls() == "AWWsA"


def test_warm_gate_that_differs_from_the_cold_one_fails_the_audit(run):
    report = run("rate other odd", CHECKS + "odd: '--warm' not in sys.argv", warm=True)
    assert report.trials[0].unlike_cold == ["odd"]
    with pytest.raises(CheckFailed, match="Warm and cold differ on changes 1"):
        verdict(report)


def test_failure_that_needs_a_reported_one_is_no_miss(run):
    report = run("rate", CHECKS + "after: 'failure' not in cases\nown: shop.RATE < 2")
    assert (report.trials[0].knock_on, report.trials[0].missed) == (["after"], ["own"])


def test_gate_that_ran_everything_spares_the_full_run(run):
    assert run("rate other").total.breaking == 1
    assert run.calls() == "Ass"


@pytest.mark.parametrize("passes", ["!= 2", "== 1"], ids=["fails once", "fails from then on"])
def test_flaky_test_is_no_miss(run, passes):
    report = run("rate", CHECKS + f"flaky: open(os.environ['CALLS']).read().count('A') {passes}")
    assert (report.misses, report.flaky) == ([], ["flaky"])


@pytest.mark.parametrize(("selected", "missed"), [("endless", []), ("other", [HANG])])
def test_hang_is_counted_apart_and_is_a_miss_behind_a_green_gate(
    run, selected, missed, monkeypatch
):
    real = processes.run

    def no_waiting(*command, **options):
        done = real(*command, **options)
        return done._replace(timed_out=done.returncode == 124)

    monkeypatch.setattr(processes, "run", no_waiting)
    report = run(selected, "endless: shop.RATE == 1 or os._exit(124)\nother: True")
    assert (report.hung, report.total.changes, report.trials[0].missed) == ([1], 0, missed)
    with pytest.raises(CheckFailed if missed else Incomplete):
        verdict(report)


def test_crash_of_the_gate_is_no_pass(run):
    report = run("crash")
    assert report.trials[0].crash == "the gate is broken"
    with pytest.raises(CheckFailed, match="crashed on 1 of 1"):
        verdict(report)


def test_budget_cuts_a_run_short(run):
    report = run("", "slow: __import__('time').sleep(600)", budget=0.5)
    with pytest.raises(Incomplete, match="after 0 of 1"):
        verdict(report)


def test_suite_with_no_passing_test_is_refused(run):
    with pytest.raises(BadInput, match="No test passes"):
        run("", "red: False")


def test_commits_are_replayed_each_from_its_parent(run, project):
    with pytest.raises(BadInput, match="no commit with a parent"):
        run("other", commits=5)
    project.commit("start").write({"notes.txt": ""}).commit("add notes")
    project.write({"shop.py": "RATE = 2\n"}).commit("raise the rate")
    (project.root / "notes.txt").unlink()
    project.commit("drop notes").write({"shop.py": "uncommitted ("})
    report = run("other", commits=5)
    assert [(trial.change.split(" ", 1)[1], trial.missed) for trial in report.trials] == [
        ("add notes", []),
        ("raise the rate", ["rate"]),
        ("drop notes", []),
    ]


def test_knock_on_failure_is_told_by_real_pytest(project):
    test = """
        import os, pytest, shop
        @pytest.mark.parametrize("name", ["a::b"])
        def test_rate(name):
            os.umask(0)
            assert shop.RATE == 1
            os.umask(0o22)
        def test_after():
            assert os.umask(0o22)
    """
    project.write({"shop.py": "RATE = 1\n", "test_shop.py": test})
    envelope = project.json("audit", "--changes", "1", "--kinds", "constant")
    assert envelope["ok"]
    assert envelope["data"]["trials"][0]["knock_on"] == ["test_shop::test_after"]


def test_truth_comes_from_plain_pytest(project):
    """The test is lenient under the gate, so only a run without the gate can see it break."""
    test = """
        import sys, shop
        def test_rate():
            assert shop.RATE == 1 or "pinfold.gate.run.session" in sys.modules
    """
    project.write({"shop.py": "RATE = 1\n", "test_shop.py": test})
    envelope = project.json("audit", "--changes", "1", "--kinds", "constant")
    assert envelope["data"]["trials"][0]["missed"] == ["test_shop::test_rate"]
