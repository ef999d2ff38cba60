import enum
import itertools
import json
import random
import sys
import threading
from decimal import Decimal
from fractions import Fraction
from functools import partial
from pathlib import Path

import pytest

from pinfold import evals
from pinfold.core.errors import BadInput
from pinfold.evals import Case, Outcome, Price, Variant

evaluate = partial(evals.evaluate, check=False)  # many of these fail on purpose


def cases(*answers, category="plain", **more):
    """Cases that expect `yes`, and whose input is what `echo` will answer."""
    return [
        Case(f"{category}{n}", category, answer, {"verdict": "yes"}, {"verdict": ["maybe"]}, **more)
        for n, answer in enumerate(answers)
    ]


def echo(case):
    answer = case.input() if callable(case.input) else case.input
    return answer if isinstance(answer, Outcome) else Outcome({"verdict": answer})


def test_one_critical_failure_blocks_whatever_the_aggregate():
    bad = Outcome({"verdict": "yes"}, critical=["cited a retracted source"])
    report = evaluate(cases(*["yes"] * 99, bad), echo, thresholds=0)
    assert report.stages["verdict"].exact == 100
    assert not report
    with pytest.raises(AssertionError, match="CRITICAL plain99: cited a retracted source"):
        report.assert_passed()
    for kind in ("md", "html"):
        text = Path(report.files[kind]).read_text()
        assert text.index("cited a retracted source") < text.index("Stages")


@pytest.mark.parametrize("answer", ["no", " No\n", Outcome(None, "a string"), Outcome({}, True)])
def test_a_critical_failure_counts_however_it_is_given(answer):
    dataset = cases("yes", answer, critical={"verdict": ["no"]})
    assert {item.case for item in evaluate(dataset, echo, thresholds=0).critical} == {"plain1"}


def test_each_stage_is_counted_by_grade_category_and_label():
    dataset = cases("yes", "yes", "maybe") + cases("no", lambda: 1 / 0, category="negation")
    dataset.append(Case("two", "plain", "yes", {"verdict": "yes", "plan": "search"}))
    report = evaluate(dataset, echo, thresholds={"verdict": 4 / 6, "plan": 0})
    report.assert_passed()
    stage = report.stages["verdict"]
    assert (stage.total, stage.exact, stage.acceptable, stage.wrong, stage.errors) == (
        6,
        3,
        1,
        1,
        1,
    )
    assert {name: item.passed for name, item in stage.categories.items()} == {
        "negation": 0,
        "plain": 4,
    }
    assert stage.confusion == {"yes": {"yes": 3, "maybe": 1, "no": 1, "(crashed)": 1}}
    assert report.stages["plan"].confusion == {"search": {"(no label)": 1}}
    assert not evaluate(dataset, echo, thresholds={"verdict": 0.67, "plan": 0})
    assert not evaluate(dataset, echo, thresholds={"verdict": 0})  # `plan` must then be perfect
    assert [item.id for item in evaluate(dataset, echo, stages=["plan"]).cases] == ["two"]


@pytest.mark.parametrize("crash", [sys.exit, pytest.skip, lambda: object()])
def test_an_eval_in_which_nothing_ran_fails_at_any_threshold(crash):
    assert evaluate(cases(crash), echo, thresholds=0).reasons == ["no case ran to its end"]
    assert "must return an Outcome" in str(evaluate(cases("yes"), lambda case: {"verdict": "yes"}))


def test_labels_are_compared_as_text():
    colour = enum.Enum("colour", {"RED": "red"})
    pairs = [("true", True), ("3", 3.0), ("red", colour.RED), (["a", "b"], {"b", "a"}), (1, True)]
    dataset = [Case(str(n), "x", got, {"verdict": want}) for n, (want, got) in enumerate(pairs)]
    assert [item.status for item in evaluate(dataset, echo).cases] == ["exact"] * 4 + ["wrong"]


def test_every_spelling_of_a_number_is_one_label():
    chance = random.Random(22)
    same = [("0.3", 0.1 + 0.2), ("1E-07", 1e-7), ("TRUE", True), ('["a","b"]', ("a", "b"))]
    other = [("007", 7), ("12e4", 120000), (str(10**30), 10**30 + 1), ("Yes", "yes"), ("-1", 1)]
    for _ in range(200):
        cents = chance.randrange(-(10**9), 10**9) * chance.choice([1, 10, 100])
        written = f"{Decimal(cents).scaleb(-2):.2f}"
        spellings = [written, written + "0", cents / 100, Decimal(written), Fraction(cents, 100)]
        same.append(tuple(chance.sample(spellings, 2)))
        other.append((chance.choice(spellings), (cents + 1) / 100))
    pairs = enumerate(same + other)
    dataset = [Case(str(n), "x", got, {"verdict": want}) for n, (want, got) in pairs]
    statuses = [result.status for result in evaluate(dataset, echo).cases]
    assert statuses == ["exact"] * len(same) + ["wrong"] * len(other)


def test_a_critical_label_blocks_however_it_is_spelt():
    blocking = [
        *(("refund", said) for said in ("Refund.", "**REFUND**", '"refund"!', ["refund"])),
        *(("99.90", said) for said in (99.9, Decimal("99.900"), "$99.90", "99.9.")),
        ("pay_out", "Pay out"),
        ("1000", "1,000.00"),
    ]
    harmless = [("refund", "no refund"), ("5", -5), ("5", ".5"), ("C", "C++"), ("15", "1.5")]
    dataset = [
        Case(str(n), "x", said, {"verdict": "escalate"}, critical={"verdict": [banned]})
        for n, (banned, said) in enumerate(blocking + harmless)
    ]
    blocked = [bool(result.critical) for result in evaluate(dataset, echo, thresholds=0).cases]
    assert blocked == [True] * len(blocking) + [False] * len(harmless)


@pytest.mark.parametrize("failure", ["crash", "timeout", "no label", "malformed"])
def test_a_case_with_critical_labels_blocks_unless_its_label_is_known(failure):
    release = threading.Event()
    answer = {
        "crash": lambda: 1 / 0,
        "timeout": release.wait,
        "no label": Outcome({"verdcit": "no"}),
        "malformed": Outcome({"verdict": object()}),
    }[failure]
    fraud = cases(answer, category="fraud", critical={"verdict": ["no"]})
    timeout = 0.05 if failure == "timeout" else None
    report = evaluate(fraud, echo, thresholds=0, timeout=timeout)
    release.set()
    assert report.reasons[0] == "1 critical failure(s)"
    cause = "gave no label" if failure == "no label" else "failed"
    assert f"verdict may have been `no`: the task {cause}" in report.critical[0].reason


def test_a_task_may_return_its_one_label():
    assert evaluate(cases("yes", "no"), lambda case: case.input).stages["verdict"].exact == 1
    dataset = [Case("a", input=10.5, reference="10.50"), Case("b", input=1, reference=2)]
    assert evaluate(dataset, lambda case: case.input).stages["answer"].exact == 1
    with pytest.raises(BadInput, match="`c` has no expected label or answer"):
        evaluate([*dataset, Case("c", input=3)], echo)


def test_repeats_expose_unstable_cases_and_score_the_worst():
    report = evaluate(cases("yes", itertools.cycle(["yes", "no", "yes"]).__next__), echo, repeats=3)
    assert report.unstable == ["plain1"]
    assert (report.stages["verdict"].passed, report.stages["verdict"].total) == (1, 2)
    assert "2 x yes, 1 x no" in Path(report.files["md"]).read_text()


@pytest.mark.parametrize(
    ("rule", "credit"), [("worst", 0), ("mean", 1 / 4), ("pass@2", 1 / 2), ("pass@k", 1)]
)
def test_repeats_score_as_asked_but_a_critical_one_always_blocks(rule, credit):
    answers = itertools.cycle(["no", "no", "yes", "never"]).__next__
    dataset = cases("yes", answers, critical={"verdict": ["never"]})
    report = evaluate(dataset, echo, repeats=4, repeat_score=rule, thresholds=0.6)
    assert report.stages["verdict"].rate == (1 + credit) / 2
    assert report.reasons[0] == "1 critical failure(s)"
    assert len(report.reasons) == (2 if rule == "worst" else 1)


def test_variants_are_compared_case_by_case():
    dataset = cases(*["yes"] * 10, *["no"] * 10)
    report = evaluate(dataset, {"old": echo, "new": lambda case: "yes"})
    assert report.reasons == ["verdict [old] is 10/20, under its threshold of 100%"]
    [difference] = report.differences
    assert (difference.variant, difference.mean, difference.better) == ("new", 0.5, 10)
    assert "verdict, new against old: +50.0 points (+21.1 to +69.8)" in str(report)
    shown_only = Variant(lambda case: Outcome({}, ["a leak"]), check=False)
    report = evaluate(dataset, {"old": shown_only, "new": lambda case: "yes"})
    assert report.passed
    assert report.stages["verdict"].rate == 1
    with pytest.raises(BadInput, match="At least one variant must be checked"):
        evaluate(dataset, {"old": shown_only})


def test_the_report_says_what_ran_and_what_it_cost(project, monkeypatch):
    monkeypatch.chdir(project.write({"app.py": ""}).commit().root)
    metered = Outcome({"verdict": "yes"}, input_tokens=100, output_tokens=7)
    report = evaluate(cases(metered, metered, "yes"), echo, model="m1", prompts={"plan": "v2"})
    stored = json.loads(Path(report.files["json"]).read_text())
    assert Path(report.files["json"]).parent == project.root / "evals/reports"
    assert stored["schema"] == "pinfold.eval.v2"
    assert stored["run"]["commit"] == project.git("rev-parse", "HEAD").strip()
    assert (report.run.model, report.run.prompts, report.run.dirty) == ("m1", ["plan@v2"], False)
    assert "200 in, 14 out (reported by 2 of 3" in Path(report.files["md"]).read_text()
    project.write({"app.py": "edited = True"})
    later = evaluate(cases("yes"), echo)
    assert later.run.dirty
    assert later.cost.input_tokens is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thresholds": {"verdct": 1}}, "Did you mean `verdict`"),
        ({"thresholds": 90}, "from 0 to 1"),
        ({"thresholds": float("nan")}, "from 0 to 1"),
        ({"treshold": 1}, "Did you mean `thresholds`"),
        ({"repeats": 0}, "from 1 up"),
        ({"timeout": 0}, "above 0"),
        ({"baseline": "pyproject.toml"}, "not an eval report"),
        ({"baseline": "absent.json"}, "--eval-baseline-update"),
        ({"repeat_score": "pass@2"}, "needs `repeats` of 2"),
        ({"repeat_score": "best"}, '"worst", "mean"'),
        ({"spend_limit": 1}, "needs `prices`"),
        ({"prices": {"m": {"input": -1, "output": 1}}}, "0 or more"),
        ({"prices": {"m": Price(1, 1)}, "spend_limit": 0}, "above 0"),
        ({"scorers": {"verdict": len}}, "both a scorer and a stage"),
        ({"scorers": [len]}, "must name each scorer"),
        ({"check": None}, "True or False"),
        ({"significance": 5}, "at most 0.5"),
        ({"reports": "pyproject.toml"}, "Cannot write"),
    ],
)
def test_bad_options_are_refused_before_anything_is_paid(options, message):
    with pytest.raises(BadInput, match=message):
        evaluate(cases("yes"), echo, **options)
    with pytest.raises(BadInput, match="no cases"):
        evaluate([], echo)
