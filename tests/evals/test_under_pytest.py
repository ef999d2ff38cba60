"""What an eval does to the test that runs it."""

import io
from contextlib import redirect_stdout

import pytest

HEAD = """
import os, threading, unittest
import pytest
from pinfold.evals import *

CASES = [Case(str(n), input=n, reference="yes") for n in range(20)]

def run(wrong=0, **options):
    return evaluate(CASES, lambda case: "no" if case.input < wrong else "yes", **options)
"""


@pytest.fixture
def lean_pytester(lean_pytester, monkeypatch):
    """pytester repeats the inner run's output, whose evals would join this suite's summary."""
    run = lean_pytester.runpytest

    def quietly(*arguments):
        with redirect_stdout(io.StringIO()):
            return run(*arguments)

    monkeypatch.setattr(lean_pytester, "runpytest", quietly)
    return lean_pytester


def test_a_failed_eval_fails_its_test_unless_the_test_says_otherwise(lean_pytester):
    tests = """
@pytest.fixture
def report(): return run(1)

def test_never_asserted(): run(1)
def test_only_looked_at(): assert not run(1).passed
def test_in_a_fixture(report): pass
def test_then_skipped(): run(1); pytest.skip()
def test_then_raised_a_skip(): run(1); raise unittest.SkipTest
def test_in_a_thread():
    thread = threading.Thread(target=run, args=[1]); thread.start(); thread.join()
class Old(unittest.TestCase):
    def test_unittest(self): run(1)
    def test_unittest_skipped(self): run(1); self.skipTest("")

def test_it(): run()
def test_inspected(): assert not run(1, check=False)
def test_expected():
    with pytest.raises(AssertionError): run(1).assert_passed()
"""
    lean_pytester.makepyfile(test_quality=HEAD + tests)
    result = lean_pytester.runpytest()
    red = [report.nodeid.rpartition("::test_")[2] for report in result.reprec.getfailures()]
    assert sorted(red) == [
        *("in_a_fixture", "in_a_thread", "never_asserted", "only_looked_at", "then_raised_a_skip"),
        *("then_skipped", "unittest", "unittest_skipped"),
    ]
    lines = ["*passes check=False.", "*= evals =*", "eval quality::it: PASSED", "  answer: 20/20*"]
    result.stdout.fnmatch_lines(lines)


def test_an_eval_that_fails_during_collection_is_an_error(lean_pytester):
    lean_pytester.makepyfile(HEAD + "run(1)\ndef test_nothing(): pass")
    assert lean_pytester.runpytest().ret == pytest.ExitCode.INTERRUPTED


def test_without_the_plugin_a_failed_eval_raises(monkeypatch):
    monkeypatch.setattr("pinfold.core.eval_session.sessions", [])
    with pytest.raises(AssertionError, match="19/20"):
        exec(HEAD + "run(1)", {})
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # as in a script, which gets its report
    exec(HEAD + "assert not run(1)", {})


def test_the_committed_baseline_changes_only_on_request(lean_pytester, monkeypatch):
    test = "def test_it(): run(int(os.environ['WRONG']), thresholds=0.5, name='mine')"
    lean_pytester.makepyfile(HEAD + test)
    baseline = lean_pytester.path / "evals/baselines/mine.json"

    def passes(wrong, *arguments):
        monkeypatch.setenv("WRONG", str(wrong))
        return lean_pytester.runpytest(*arguments).ret == 0

    assert passes(0)
    assert passes(8)  # the last run is no baseline
    assert not passes(20, "--eval-baseline-update")
    assert not baseline.exists()
    assert passes(0, "--eval-baseline-update")
    assert passes(3)
    assert not passes(6)  # small steps add up, since the baseline stays where it is
    assert passes(6, "--eval-baseline-update")
    assert passes(6)


def test_resuming_is_an_option_of_pytest_and_sees_any_variable(lean_pytester, monkeypatch):
    test = """
def test_it():
    task = lambda case: Outcome(output="yes", input_tokens=10**6)
    evaluate(CASES, task, model="m", prices={"m": Price(1, 1)}, spend_limit=10)
"""
    lean_pytester.makepyfile(HEAD + test)
    lean_pytester.runpytest().stdout.fnmatch_lines(["*INCOMPLETE: 10 attempt*", "*--eval-resume*"])
    monkeypatch.setenv("DESK_REGION", "south")
    changed = lean_pytester.runpytest("--eval-resume")
    changed.stdout.fnmatch_lines(["*its environment changed", "*1 failed*"])
    lean_pytester.runpytest("--eval-resume").stdout.fnmatch_lines(["*10 answer*", "*1 passed*"])
