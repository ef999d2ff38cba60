from pathlib import Path

import pytest

from pinfold.core import eval_session
from pinfold.core.errors import BadInput
from pinfold.evals import Case, Outcome, evaluate, load_report

STORED = Path(__file__).parent / "stored"
CASES = [Case(f"c{n}", "plain", n, {"verdict": "yes"}, {"verdict": ["maybe"]}) for n in range(20)]


def failing(*wrong):
    return lambda case: "no" if case.input in wrong else "yes"


def run(task, cases=CASES, **options):
    return evaluate(cases, task, thresholds=0, check=False, **options)


@pytest.fixture
def baseline():
    run(failing(18, 19)).save_baseline("baseline.json")
    return "baseline.json"


def test_noise_passes_and_a_regression_fails(baseline):
    assert run(failing(0, 1, 2, 3), baseline=baseline).passed  # four worse, and two better
    report = run(failing(0, 1, 2, 3, 18, 19), baseline=baseline)
    assert not report.passed
    assert "verdict regressed from its baseline: 4 case(s) worse and 0 better" in str(report)
    assert "REGRESSED" in Path(report.files["md"]).read_text()
    assert run(failing(0, 1, 2, 3, 18, 19), baseline=baseline, significance=0.01).passed


def test_each_variant_is_held_to_the_baseline_of_a_lone_task(baseline):
    report = run({"same": failing(18, 19), "worse": failing(*range(10))}, baseline=baseline)
    assert [reason.partition(" regressed")[0] for reason in report.reasons] == ["verdict [worse]"]


def test_many_small_gains_do_not_hide_large_losses():
    def scored(share_of, **options):
        scorers = {"quality": lambda case, output: share_of(case.input)}
        return run(failing(), scorers=scorers, **options)

    before = scored(lambda number: 0.9)
    assert not scored(lambda number: 0.1 if number < 6 else 0.91, baseline=before)


def test_a_baseline_that_no_longer_fits_fails(baseline):
    edited = [Case(case.id, "plain", case.input + 100, case.expected) for case in CASES]
    renamed = [Case(f"new-{case.id}", "plain", case.input, case.expected) for case in CASES]
    restaged = [Case(case.id, "plain", case.input, {"other": "yes"}) for case in CASES]
    for cases in (edited[:11] + CASES[11:], renamed, restaged):
        assert "under half of these cases" in run(failing(), cases, baseline=baseline).reasons[0]
    report = run(failing(100), edited[:1] + CASES[1:], baseline=baseline)
    assert report.passed
    assert (report.comparison.edited, report.comparison.regressed) == (["c0"], [])
    with pytest.raises(BadInput, match="by one attempt, and this run would by worst of 2"):
        run(failing(), baseline=baseline, repeats=2)


def test_flips_are_listed():
    answers = ["no", "yes", "maybe", Outcome({"verdict": "yes"}, ["leak"])]
    first = run(failing(1), CASES[:5])
    second = run(lambda case: answers[case.input], CASES[:4], baseline=first.files["json"])
    flips = second.comparison
    assert [(flip.case, flip.stage) for flip in flips.regressed] == [
        ("c0", "verdict"),
        ("c3", None),
    ]
    assert [flip.case for flip in flips.fixed + flips.changed] == ["c1", "c2"]
    assert flips.removed == ["c4"]
    assert load_report(second.files["json"]).comparison == flips == second.compare(first)


def test_a_baseline_has_a_line_for_each_case(baseline):
    lines = Path(baseline).read_text().splitlines()
    assert lines[0].startswith('{"schema": "pinfold.baseline.v1"')
    assert [line.split('"')[3] for line in lines[1:-1]] == sorted(case.id for case in CASES)


def test_a_report_of_the_first_format_opens_and_serves_as_a_baseline():
    old = load_report(STORED / "report.v1.json")
    assert [result.status for result in old.cases] == ["exact", "acceptable", "exact", "critical"]
    assert (old.passed, old.stages["verdict"].rate, old.cost.input_tokens) == (False, 0.75, 40)
    assert "verdict: 3/4 = 75%" in str(old)
    report = run(failing(0), CASES[:4], baseline=STORED / "report.v1.json")
    assert [flip.case for flip in report.comparison.regressed] == ["c0"]


def test_a_report_of_a_later_format_is_refused():
    Path("later.json").write_text('{"schema": "pinfold.eval.v3"}')
    with pytest.raises(BadInput, match=r"opens reports up to pinfold\.eval\.v2"):
        load_report("later.json")


def test_stages_that_moved_share_the_level_of_the_test():
    def scored(second_fails, *wrong, **options):
        scorers = {"second": lambda case, output: case.input not in second_fails}
        return run(failing(*wrong), scorers=scorers, **options)

    before = scored([])
    assert not scored([], 0, 1, 2, 3, baseline=before)
    assert scored([9], 0, 1, 2, 3, baseline=before)
    assert not scored([9], 0, 1, 2, 3, 4, baseline=before)


def test_an_update_never_writes_over_a_whole_report(monkeypatch):
    earlier = Path(run(failing()).files["json"])
    stored = earlier.read_bytes()
    monkeypatch.setattr(eval_session.current(), "update_baselines", True)
    assert run(failing(0), baseline=earlier).passed
    assert earlier.read_bytes() == stored
